"""Reasons not to change a kubelet, found before anything is touched."""

from __future__ import annotations

from ..host.commands import Runner
from ..host.errors import ProvisionError
from ..host.root import Root
from . import config, drop_in, facts, layout

OLDEST = (1, 30)


def check_layout(root: Root, name: str | None) -> None:
    if name is None:
        raise ProvisionError(
            "This host has no kubelet. Install and join it first, or leave it out with kubenode_hosts."
        )
    if name != "kubeadm":
        raise ProvisionError(
            f"This node's kubelet has the layout {name}, and only kubeadm's can be changed safely. "
            "Unset the kubelet_ and swap_ variables for this host, or leave it out with kubenode_hosts."
        )
    main = drop_in.next_flags(root).get("config")
    if main and not root.exists(main):
        raise ProvisionError(f"The kubelet's config {main} does not exist. Join the node first, then run again.")


def check_version(root: Root, run: Runner, settings: config.Config) -> None:
    version = facts.version(root, run, layout.command(root, None)[0])
    release = tuple(map(int, version.split(".")[:2]))
    if release < OLDEST:
        raise ProvisionError(f"The kubelet is version {version}. Upgrade it to {OLDEST[0]}.{OLDEST[1]} or newer.")
    if release < (1, 32) and "resolvConf" in settings:
        raise ProvisionError(
            f"kubelet_config_extra_args sets resolvConf, which kubelet {version} ignores in a drop-in. "
            "Set it in the kubelet's main config, or upgrade to 1.32."
        )


def check_pulls(future: Root) -> None:
    given = drop_in.next_flags(future)
    merged = config.effective(future, given)
    # The main file gets its defaults before any drop-in is merged into it.
    main = config.with_defaults(config.read(future, given["config"]) if given.get("config") else {})
    cap = merged.get("maxParallelImagePulls")
    if isinstance(cap, int) and (
        cap < 1 or (cap > 1 and merged.get("serializeImagePulls", main["serializeImagePulls"]))
    ):
        raise ProvisionError(
            f"maxParallelImagePulls would be {cap}{' while serializeImagePulls is true' if cap > 1 else ''}, so the "
            "kubelet would not start. Set kubelet_max_parallel_image_pulls instead, which keeps the two in step."
        )


def check_swap(future: Root, settings: config.Config, swap: list[str], alone: bool) -> None:
    """`swap` names what the kubelet could find on. `alone` means that its config is not part of this change."""
    if swap and settings["failSwapOn"]:
        fix = (
            "Set kubelet_fail_swap_on to false, and use the site playbook or run the kubelet role before this one."
            if alone
            else "Set kubelet_fail_swap_on to false and kubelet_state to present, or remove the swap first. "
            "With swap_state set to absent, the site playbook removes our own swap in the same step."
        )
        raise ProvisionError(
            f"The node would have swap ({', '.join(swap)}) while failSwapOn is true, "
            f"so the kubelet would not start. {fix}"
        )
    if config.swap_behavior(settings) == "LimitedSwap" and not future.exists("/sys/fs/cgroup/cgroup.controllers"):
        raise ProvisionError(
            "kubelet_swap_behavior is LimitedSwap, but this node uses cgroup v1, so the kubelet would not start. "
            "Boot it with cgroup v2, or use NoSwap."
        )
