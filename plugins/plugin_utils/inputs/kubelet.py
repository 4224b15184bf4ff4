"""From the variables of the role kubelet to fields of a KubeletConfiguration."""

from __future__ import annotations

import json
import re
from typing import Any

from ...module_utils.checks import fields
from ...module_utils.host.errors import ProvisionError, quoted, suggestion
from ...module_utils.kubelet.config import UNLIMITED, Config, merge, value_at
from . import kubespray
from .argument_specs import VARIABLES
from .variables import Variables

_PULLS = "kubelet_max_parallel_image_pulls"
_BEHAVIOR = "kubelet_swap_behavior"
_EXTRA = "kubelet_config_extra_args"


def spec(variables: Variables) -> dict[str, Any]:
    if variables["kubelet_state"] == "absent":
        return {"settings": {}, "is_absent": True}
    settings = _extra_fields(variables)
    with variables.checking():
        if variables[_PULLS] is not None:
            cap = _pull_cap(variables[_PULLS])
            pair = {"serializeImagePulls": cap == 1, "maxParallelImagePulls": cap}
            settings = _add(settings, _PULLS, variables[_PULLS], pair)
    with variables.checking():
        fail_swap_on = variables["kubelet_fail_swap_on"]
        if fail_swap_on is not None:
            settings = _add(settings, "kubelet_fail_swap_on", fail_swap_on, {"failSwapOn": fail_swap_on})
    with variables.checking():
        _check_not_removed(_BEHAVIOR, variables.raw(_BEHAVIOR))
        behavior = variables[_BEHAVIOR]
        if behavior is not None:
            settings = _add(settings, _BEHAVIOR, behavior, {"memorySwap": {"swapBehavior": behavior}})
    downloads = "unmanaged" if variables["image_pulls_state"] == "absent" else variables["image_pulls_max_downloads"]
    return {
        "settings": settings,
        "says_unlimited": variables[_PULLS] == "unlimited",
        "reservation": variables["kubelet_reservation"],
        "raises_rate": downloads != "unmanaged",
        "raises_downloads": downloads == "auto",
        "kubespray": kubespray.for_the_kubelet(variables),
    }


def pull_slots(variables: Variables) -> int | None:
    """Return how many pulls at once the user asks the kubelet for."""
    with variables.checking():
        if variables[_PULLS] is not None and variables["kubelet_state"] != "absent":
            return _pull_cap(variables[_PULLS])
    return None


def unknown_fields(settings: Config) -> list[str]:
    """Return a message for each field that we do not know.

    Only the node can refuse these, since a newer kubelet may know them.
    """
    return fields.FieldReview(settings).unknown


def _extra_fields(variables: Variables) -> Config:
    given = {}
    for field, value in (variables[_EXTRA] or {}).items():
        if not isinstance(field, str) or not re.fullmatch(r"[a-z][A-Za-z0-9]*", field):
            variables.problems.append(
                f"{_EXTRA} has the key {field!r}, which is no config field. "
                "Use names such as maxPods, not flags such as max-pods, and nest fields instead of using dots."
            )
        elif field not in ("apiVersion", "kind"):
            given[field] = value
    review = fields.FieldReview(given)
    variables.problems += review.wrong
    behavior = value_at(review.settings, ("memorySwap", "swapBehavior"))
    with variables.checking():
        _check_behavior(f"memorySwap.swapBehavior in {_EXTRA}", behavior)
    try:
        return dict(json.loads(json.dumps(review.settings, allow_nan=False, default=str)))
    except (TypeError, ValueError):
        variables.problems.append(f"{_EXTRA} holds a key or number that JSON cannot carry. Quote it.")
        return {}


def _pull_cap(pulls: object) -> int:
    if pulls == "unlimited":
        return UNLIMITED
    # INI inventories, -e and Jinja all give numbers as text.
    if re.fullmatch(r"[0-9]{1,10}", str(pulls)) and 1 <= int(str(pulls)) <= UNLIMITED:
        return int(str(pulls))
    raise ProvisionError(
        f"{_PULLS} is {quoted(pulls)}. Set it to 1 to pull one image at a time, "
        "to a larger whole number to allow that many, or to unlimited."
    )


def _check_not_removed(name: str, behavior: object) -> None:
    if behavior == "UnlimitedSwap":
        raise ProvisionError(f"{name} is 'UnlimitedSwap', which Kubernetes 1.30 removed. Use LimitedSwap or NoSwap.")


def _check_behavior(name: str, behavior: object) -> None:
    _check_not_removed(name, behavior)
    known = [*filter(None, VARIABLES[_BEHAVIOR]["choices"]), "WorkloadControlledSwap"]
    if behavior and behavior not in known:
        raise ProvisionError(f"{name} is {quoted(behavior)}. {suggestion(str(behavior), known)}")


def _add(settings: Config, variable: str, value: object, ours: Config) -> Config:
    for field, needed in ours.items():
        theirs = settings.get(field)
        if theirs is not None and merge({field: needed}, {field: theirs}) != merge({field: theirs}, {field: needed}):
            raise ProvisionError(
                f"{variable} is {quoted(value)}, which needs {field} to be {needed!r}, "
                f"but {_EXTRA} sets it to {quoted(theirs)}. "
                f"Remove {field} from {_EXTRA}."
            )
    return {**settings, **merge({field: settings.get(field) for field in ours}, ours)}
