"""The kubelet's command line."""

from __future__ import annotations

from typing import Any, Callable, Sequence

from ..host.errors import ProvisionError


def _boolean(text: str) -> bool:
    return text.lower() in ("1", "t", "true")


def _gates(text: str) -> dict[str, bool]:
    pairs = (pair.partition("=") for pair in text.split(",") if pair.strip())
    return {name.strip(): _boolean(value.strip()) for name, dummy, value in pairs}


# The flags whose value we can put into the effective config: flag, config field, type.
_FIELDS: dict[str, tuple[str, Callable[[str], object]]] = {
    "cgroup-driver": ("cgroupDriver", str),
    "container-runtime-endpoint": ("containerRuntimeEndpoint", str),
    "fail-swap-on": ("failSwapOn", _boolean),
    "feature-gates": ("featureGates", _gates),
    "healthz-bind-address": ("healthzBindAddress", str),
    "healthz-port": ("healthzPort", int),
    "max-pods": ("maxPods", int),
    "port": ("port", int),
    "registry-burst": ("registryBurst", int),
    "registry-qps": ("registryPullQPS", int),
    "serialize-image-pulls": ("serializeImagePulls", _boolean),
}


def parse(command: Sequence[str]) -> dict[str, str]:
    """Map each flag to its last value. The kubelet takes no other arguments, so a bare word is a value."""
    flags: dict[str, str] = {}
    for word, following in zip(command, [*command[1:], "-"]):
        if word.startswith("--"):
            name, joined, value = word[2:].partition("=")
            name = name.replace("_", "-")
            value = value if joined else "true" if following.startswith("-") else following
            flags[name] = f"{flags[name]},{value}" if name == "feature-gates" and name in flags else value
    return flags


def config_fields(flags: dict[str, str]) -> dict[str, Any]:
    fields = {}
    for flag, (field, convert) in _FIELDS.items():
        if flag in flags:
            try:
                fields[field] = convert(flags[flag])
            except ValueError:
                raise ProvisionError(f"The kubelet's flag --{flag} is {flags[flag]!r}. Make it a number.") from None
    return fields


def namesake(flags: dict[str, str], field: str) -> str | None:
    """Return the flag that sets a config field, if it is given. Most differ from it only in spelling."""
    for flag in flags:
        if (_FIELDS[flag][0].lower() if flag in _FIELDS else flag.replace("-", "")) == field.lower():
            return flag
    return None
