"""Additions: a pool adds to a shared mapping or list with a variable named `VARIABLE__ANYTHING`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from ...module_utils.host.errors import ProvisionError
from ...module_utils.tuning import sysctl_keys
from .argument_specs import VARIABLES

_TAKING_ADDITIONS = {name for name, option in VARIABLES.items() if option["type"] in ("dict", "list")} | {
    "nfd_worker_rules"
}


def target_of(name: str) -> str | None:
    """Return the variable that this one adds to, if it is an addition."""
    target, dummy, suffix = name.partition("__")
    return target if suffix and target in _TAKING_ADDITIONS else None


def by_target(names: Iterable[str]) -> dict[str, list[str]]:
    """Map each variable that has additions to their names, in the order of their suffixes."""
    found: dict[str, list[str]] = {}
    for name in sorted(name for name in map(str, names) if "__" in name):
        if target := target_of(name):
            found.setdefault(target, []).append(name)
    return found


def joined(target: str, value: Any, additions: Mapping[str, Any]) -> Any:
    """Return a variable's value with its additions, which win over it. Refuse two that disagree."""
    names = list(additions)
    for place, name in enumerate(names):
        for earlier in names[:place]:
            path = _disagreement(additions[earlier], additions[name], (target,))
            if path:
                raise ProvisionError(
                    f"{earlier} and {name} give {'.'.join(path[1:])} different values. Set it in one of them."
                )
        value = _merged(value, additions[name], (target,))
    return value


def _merged(base: Any, addition: Any, path: tuple[str, ...]) -> Any:
    if base is not None:
        base, addition = _as_read(base, path), _as_read(addition, path)
    if isinstance(base, dict) and isinstance(addition, dict):
        return {**base, **{key: _merged(base.get(key), item, (*path, str(key))) for key, item in addition.items()}}
    if _are_appended(base, addition, path):
        # Two sizes of huge pages may have the same count.
        may_repeat = path[0] == "node_boot_kernel_args"
        return [*base, *(item for item in addition if may_repeat or item not in base)]
    return addition


def _disagreement(first: Any, second: Any, path: tuple[str, ...]) -> tuple[str, ...] | None:
    first, second = _as_read(first, path), _as_read(second, path)
    if isinstance(first, dict) and isinstance(second, dict):
        below = (_disagreement(first[key], second[key], (*path, str(key))) for key in first if key in second)
        return next(filter(None, below), None)
    # Jinja and INI files give a number as text.
    return None if _are_appended(first, second, path) or str(first) == str(second) else path


def _as_read(value: Any, path: tuple[str, ...]) -> Any:
    """Return a value that may be written in a short form as the list or the mapping that it stands for."""
    if len(path) != 2 or value in (None, ""):
        return value
    if path[0] == "node_tuning_sysctls" and sysctl_keys.is_a_set(path[1]) and isinstance(value, (str, int)):
        return str(value).replace(",", " ").split()
    if path[0] == "image_pulls_mirrors" and not isinstance(value, list):
        return [value]
    if path[0] == "node_tuning_module_options" and isinstance(value, str):
        return module_parameters(value)
    return value


def module_parameters(text: str) -> dict[str, object]:
    """Return the parameters of a module that are written as in modprobe.d."""
    return {word.partition("=")[0]: word.partition("=")[2] or 1 for word in text.split()}


def _are_appended(first: Any, second: Any, path: tuple[str, ...]) -> bool:
    """Return whether two values are lists to be joined, and not rivals for one setting.

    The numbers of a sysctl such as tcp_rmem are one value, although they are written as a list.
    """
    is_one_value = path[0] == "node_tuning_sysctls" and not sysctl_keys.is_a_set(path[-1])
    return isinstance(first, list) and isinstance(second, list) and not is_one_value
