"""From the role's variables to config fields, and the checks that need no node."""

from __future__ import annotations

import re

from ..host.errors import ProvisionError, suggestion
from .config import Config, merge

# The field is an int32, and before 1.32 a drop-in cannot unset it.
UNLIMITED = 2147483647
SWAP_BEHAVIORS = ("NoSwap", "LimitedSwap")
_PULLS = "kubelet_max_parallel_image_pulls"
_EXTRA = "kubelet_config_extra_args"


def build(pulls: object, fail_swap_on: bool | None, swap_behavior: object, extra: object) -> Config:
    """Return the fields that the user set. None leaves a field alone."""
    if not isinstance(extra, (dict, type(None))):
        raise ProvisionError(f"{_EXTRA} is a {type(extra).__name__}. Make it a mapping of KubeletConfiguration fields.")
    settings: Config = {field: value for field, value in (extra or {}).items() if field not in ("apiVersion", "kind")}
    for field in settings:
        if not isinstance(field, str) or not re.fullmatch(r"[a-z][A-Za-z0-9]*", field):
            raise ProvisionError(
                f"{_EXTRA} has the key {field!r}, which is no config field. "
                "Use names such as maxPods, not flags such as max-pods, and nest fields instead of using dots."
            )
    if pulls is not None:
        cap = _pull_cap(pulls)
        settings = _add(settings, _PULLS, pulls, {"serializeImagePulls": cap == 1, "maxParallelImagePulls": cap})
    if fail_swap_on is not None:
        settings = _add(settings, "kubelet_fail_swap_on", fail_swap_on, {"failSwapOn": fail_swap_on})
    if swap_behavior is not None:
        _check_behavior("kubelet_swap_behavior", swap_behavior)
        settings = _add(
            settings, "kubelet_swap_behavior", swap_behavior, {"memorySwap": {"swapBehavior": swap_behavior}}
        )
    if isinstance(settings.get("memorySwap"), dict) and settings["memorySwap"].get("swapBehavior"):
        _check_behavior(f"memorySwap.swapBehavior in {_EXTRA}", settings["memorySwap"]["swapBehavior"])
    return settings


def _pull_cap(pulls: object) -> int:
    if pulls == "unlimited":
        return UNLIMITED
    # INI inventories, -e and Jinja all give numbers as text.
    if re.fullmatch(r"[0-9]{1,10}", str(pulls)) and 1 <= int(str(pulls)) <= UNLIMITED:
        return int(str(pulls))
    raise ProvisionError(
        f"{_PULLS} is {pulls!r}. Set it to 1 to pull one image at a time, "
        "to a larger whole number to allow that many, or to unlimited."
    )


def _check_behavior(name: str, value: object) -> None:
    if value == "UnlimitedSwap":
        raise ProvisionError(f"{name} is 'UnlimitedSwap', which Kubernetes 1.30 removed. Use LimitedSwap or NoSwap.")
    if value not in SWAP_BEHAVIORS:
        raise ProvisionError(f"{name} is {value!r}. {suggestion(str(value), SWAP_BEHAVIORS)}")


def _add(settings: Config, variable: str, value: object, fields: Config) -> Config:
    for field, ours in fields.items():
        theirs = settings.get(field)
        if theirs is not None and merge({field: ours}, {field: theirs}) != merge({field: theirs}, {field: ours}):
            raise ProvisionError(
                f"{variable} is {value!r}, which needs {field} to be {ours!r}, but {_EXTRA} sets it to {theirs!r}. "
                f"Remove {field} from {_EXTRA}."
            )
    return {**settings, **merge({field: settings.get(field) for field in fields}, fields)}
