"""Reasons not to change a kubelet, and reasons to think twice, found before anything is touched."""

from __future__ import annotations

from typing import Collection

from ..host.errors import ProvisionError
from ..kubelet import config
from ..kubelet.config import UNLIMITED
from ..kubelet.layout import OR_LEAVE_OUT, Layout
from ..kubelet.setup import Setup
from ..kubelet.version import release as release_of
from . import fields


def check_unlimited(layout: Layout) -> None:
    if layout.name == "kubespray":
        raise ProvisionError(
            "kubelet_max_parallel_image_pulls is 'unlimited', which Kubespray would copy into a field for numbers, "
            f"so that the kubelet would not start. Use {UNLIMITED}."
        )


def check_version(layout: Layout, version: str, settings: config.Config) -> list[str]:
    """Refuse a kubelet that is too old for us or for these fields. Return warnings on what we cannot judge."""
    release = release_of(version)
    oldest = (1, 32) if layout.is_rancher else (1, 30)
    if release < oldest:
        what = layout.name if layout.is_rancher else "The kubelet"
        raise ProvisionError(f"{what} is version {version}. Upgrade it to 1.{oldest[1]} or newer, {OR_LEAVE_OUT}")
    return fields.check(settings, release)


def check_pulls(coming: Setup) -> None:
    future, given = coming.root, coming.flags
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


def advice(layout: Layout, coming: Setup, ours: Collection[str]) -> list[str]:
    """Warn of what the user's fields, named in `ours`, do not do although they seem to."""
    after = coming.config
    warnings = []
    cap = after.get("maxParallelImagePulls") or UNLIMITED
    burst = after.get("registryBurst") or 10
    touches_pulls = {"maxParallelImagePulls", "serializeImagePulls", "registryBurst", "registryPullQPS"} & set(ours)
    if touches_pulls and after.get("registryPullQPS", 5) and not after["serializeImagePulls"] and cap > burst:
        warnings.append(
            f"More than registryBurst ({burst}) images may be pulled at once, and the kubelet fails the pulls beyond "
            "that. Raise it, or set registryPullQPS to 0, in kubelet_config_extra_args."
        )
    sets_only_the_switch = "serializeImagePulls" in ours and "maxParallelImagePulls" not in ours
    if sets_only_the_switch and not after["serializeImagePulls"] and cap == 1:
        warnings.append(
            "serializeImagePulls is false, but the kubelet's own config has maxParallelImagePulls: 1, so pulls stay "
            "one at a time. Set kubelet_max_parallel_image_pulls to raise them."
        )
    # On Kubespray every plan says this, also one with no change.
    unset = sorted(set(config.EVICTION_DEFAULTS) - set(coming.hard_thresholds()))
    if "evictionHard" in ours and unset and layout.name != "kubespray":
        warnings.append(
            f"evictionHard would lack {', '.join(unset)}, so those thresholds are 0, not their defaults. Set them too."
        )
    return warnings
