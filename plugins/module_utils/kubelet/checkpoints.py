"""The files in which the CPU and memory managers remember their policy. A kubelet stops if its config differs."""

from __future__ import annotations

import contextlib
import json

from ..host.root import Root
from . import config

# A static policy's checkpoint also records what is reserved.
_MANAGERS = {
    "cpu_manager_state": ("cpuManagerPolicy", ("reservedSystemCPUs", "cpuManagerPolicyOptions"), "cpu"),
    "memory_manager_state": ("memoryManagerPolicy", ("reservedMemory",), "memory"),
}


def stale(
    before: config.Config, after: config.Config, given: dict[str, str], moves_pages: bool = False
) -> dict[str, str]:
    """Map each checkpoint that the next kubelet would reject to the field that is why."""
    found = {}
    for file, (policy, details, resource) in _MANAGERS.items():
        paths = [*((field,) for field in details), ("kubeReserved", resource), ("systemReserved", resource)]
        changed = [path for path in paths if config.value_at(before, path) != config.value_at(after, path)]
        if _policy(before, policy) != _policy(after, policy):
            found[_path(file, given)] = policy
        elif _policy(after, policy) == "static" and changed:
            found[_path(file, given)] = ".".join(changed[0])
        elif _policy(after, policy) == "static" and resource == "memory" and moves_pages:
            found[_path(file, given)] = "huge pages"
    return found


def stale_while_down(root: Root, after: config.Config, given: dict[str, str], reason: str) -> dict[str, str]:
    """Map each checkpoint that the next kubelet would reject to its policy's field, while no kubelet runs.

    With no kubelet to compare with, this goes by the files themselves, and by `reason`, which is why it last stopped.
    """
    found = {}
    for file, (policy, dummy, resource) in _MANAGERS.items():
        with contextlib.suppress(FileNotFoundError):
            wanted = _policy(after, policy)
            is_blamed = (file in reason and "corrupt" in reason) or (
                wanted == "static" and f"{resource} manager" in reason
            )
            if _recorded_policy(root.read(_path(file, given))) != wanted or is_blamed:
                found[_path(file, given)] = policy
    return found


def of_static_policies(settings: config.Config, given: dict[str, str]) -> list[str]:
    """Return the checkpoints that also record the machine's CPUs or memory."""
    return [_path(file, given) for file, (policy, *dummy) in _MANAGERS.items() if _policy(settings, policy) == "static"]


def _recorded_policy(text: str) -> str:
    try:
        return str(json.loads(text)["policyName"]).lower()
    except (ValueError, LookupError, TypeError):
        return ""


def _policy(settings: config.Config, field: str) -> str:
    return str(settings.get(field) or "none").lower()


def _path(file: str, given: dict[str, str]) -> str:
    return f"{config.root_dir(given)}/{file}"
