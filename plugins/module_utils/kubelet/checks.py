"""Reasons not to change a kubelet, and reasons to think twice, found before anything is touched."""

from __future__ import annotations

from typing import Collection

from ..host import proc
from ..host.errors import ProvisionError
from ..host.root import Root
from . import config, fields, schema
from .config import UNLIMITED
from .layout import Layout

_LEAVE_OUT = "or leave the host out with kubenode_hosts."


def check_layout(found: Layout | None, expected: str) -> Layout:
    if found is None:
        raise ProvisionError(f"This host has no kubelet. Install it first, {_LEAVE_OUT}")
    if found.name == "unknown" or not found.unit:
        seen = f"runs as process {found.process.pid}" if found.process else "has left files"
        how = f"{found.unit} does not start it directly" if found.unit else "no systemd unit for it was found"
        raise ProvisionError(
            f"The kubelet's layout is unknown: it {seen}, but {how}. "
            f"Start it from a unit whose ExecStart is kubelet, k3s or rke2, {_LEAVE_OUT}"
        )
    if expected not in ("auto", found.name):
        raise ProvisionError(
            f"kubelet_layout is {expected}, but {found.unit} has the layout {found.name}. Set it to that, or to auto."
        )
    return found


def check_unlimited(layout: Layout) -> None:
    if layout.name == "kubespray":
        raise ProvisionError(
            "kubelet_max_parallel_image_pulls is 'unlimited', which Kubespray would copy into a field for numbers, "
            f"so that the kubelet would not start. Use {UNLIMITED}."
        )


def release_of(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")[:2]))


def check_version(layout: Layout, version: str, settings: config.Config) -> list[str]:
    release = release_of(version)
    oldest = (1, 32) if layout.is_rancher else (1, 30)
    if release < oldest:
        what = layout.name if layout.is_rancher else "The kubelet"
        raise ProvisionError(f"{what} is version {version}. Upgrade it to 1.{oldest[1]} or newer, {_LEAVE_OUT}")
    newer = f"Kubernetes {version} is newer than 1.{schema.NEWEST[1]}, the last whose fields we know."
    return ([newer] if release > schema.NEWEST else []) + fields.check(settings, release)


def check_pulls(future: Root, given: dict[str, str]) -> None:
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
    if config.swap_behavior(settings) == "LimitedSwap" and not proc.has_cgroup_v2(future):
        raise ProvisionError(
            "kubelet_swap_behavior is LimitedSwap, but this node uses cgroup v1, so the kubelet would not start. "
            "Boot it with cgroup v2, or use NoSwap."
        )


def advice(future: Root, given: dict[str, str], after: config.Config, ours: Collection[str]) -> list[str]:
    warnings = []
    cap = after.get("maxParallelImagePulls") or UNLIMITED
    burst = after.get("registryBurst") or 10
    touches_pulls = {"maxParallelImagePulls", "serializeImagePulls", "registryBurst", "registryPullQPS"} & set(ours)
    if touches_pulls and after.get("registryPullQPS", 5) and not after["serializeImagePulls"] and cap > burst:
        warnings.append(
            f"More than registryBurst ({burst}) images may be pulled at once, and the kubelet fails the pulls beyond "
            "that. Raise it, or set registryPullQPS to 0, in kubelet_config_extra_args."
        )
    unset = sorted(set(config.EVICTION_DEFAULTS) - set(config.eviction_thresholds(future, given)))
    if "evictionHard" in ours and unset:
        warnings.append(
            f"evictionHard would lack {', '.join(unset)}, so those thresholds are 0, not their defaults. Set them too."
        )
    return warnings
