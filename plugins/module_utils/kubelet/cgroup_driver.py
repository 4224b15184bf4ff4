"""The cgroup driver of the running kubelet, which may have taken it from the runtime when it started."""

from __future__ import annotations

from .view import Kubelet

_TOPS = ("/sys/fs/cgroup", "/sys/fs/cgroup/memory")
_CGROUPS_OF_PODS = {"systemd": "kubepods.slice", "cgroupfs": "kubepods"}


def running(kubelet: Kubelet) -> str:
    """Return `systemd` or `cgroupfs`, or an empty text if no kubelet runs."""
    if not kubelet.running:
        return ""
    root, config = kubelet.root, kubelet.running.config
    made = [driver for driver, name in _CGROUPS_OF_PODS.items() if any(root.exists(f"{top}/{name}") for top in _TOPS)]
    if len(made) == 1:
        return made[0]
    # Both are there after a change of the driver in this boot. The kubelet's pods then work only if the two agree.
    runtime = kubelet.runtime(config)
    return str(
        runtime.cgroup_driver if runtime and runtime.tells_its_driver else config.get("cgroupDriver") or "cgroupfs"
    )
