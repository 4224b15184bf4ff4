"""The kubelet's command line."""

from __future__ import annotations

import functools
from typing import Any, Sequence

from ..host.errors import ProvisionError
from . import schema

# Most flags differ from their field only in spelling. These do not.
_RENAMED = {
    "anonymous-auth": "authentication.anonymous.enabled",
    "authentication-token-webhook": "authentication.webhook.enabled",
    "authentication-token-webhook-cache-ttl": "authentication.webhook.cacheTTL",
    "authorization-mode": "authorization.mode",
    "authorization-webhook-cache-authorized-ttl": "authorization.webhook.cacheAuthorizedTTL",
    "authorization-webhook-cache-unauthorized-ttl": "authorization.webhook.cacheUnauthorizedTTL",
    "client-ca-file": "authentication.x509.clientCAFile",
    "contention-profiling": "enableContentionProfiling",
    "event-qps": "eventRecordQPS",
    "kube-api-content-type": "contentType",
    "log-flush-frequency": "logging.flushFrequency",
    "logging-format": "logging.format",
    "manifest-url": "staticPodURL",
    "manifest-url-header": "staticPodURLHeader",
    "minimum-image-ttl-duration": "imageMinimumGCAge",
    "image-gc-high-threshold": "imageGCHighThresholdPercent",
    "image-gc-low-threshold": "imageGCLowThresholdPercent",
    "pod-manifest-path": "staticPodPath",
    "pod-max-pids": "podPidsLimit",
    "registry-qps": "registryPullQPS",
    "reserved-cpus": "reservedSystemCPUs",
    "rotate-server-certificates": "serverTLSBootstrap",
    "v": "logging.verbosity",
}


def parse(command: Sequence[str]) -> dict[str, str]:
    """Map each flag to its value. The kubelet takes no other arguments, so a bare word is a value."""
    flags: dict[str, str] = {}
    for word, following in zip(command, [*command[1:], "-"]):
        if word.startswith("--") or word.partition("=")[0] == "-v":
            name, joined, value = word.lstrip("-").partition("=")
            name = name.replace("_", "-")
            value = value if joined else "true" if following.startswith("-") else following
            adds_up = name in flags and isinstance(_shape(field_of(name)), dict)
            flags[name] = f"{flags[name]},{value}" if adds_up else value
    return flags


def field_of(flag: str) -> tuple[str, ...]:
    """Return the path of the config field that a flag sets, which is empty if there is none."""
    path = _RENAMED.get(flag) or _spellings().get(flag.replace("-", ""))
    return tuple(path.split(".")) if path else ()


def apply(flags: dict[str, str], config: dict[str, Any]) -> dict[str, Any]:
    """Return the config with the flags over it.

    A flag replaces its whole field, even a map. Only feature gates are merged.
    """
    config = dict(config)
    for flag, text in flags.items():
        path = field_of(flag)
        if not path:
            continue
        section = config
        for name in path[:-1]:
            section[name] = dict(section[name]) if isinstance(section.get(name), dict) else {}
            section = section[name]
        try:
            value = _convert(text, _shape(path))
        except ValueError:
            raise ProvisionError(f"The kubelet's flag --{flag} is {text!r}. Make it a number.") from None
        merges = flag == "feature-gates" and isinstance(section.get(path[-1]), dict)
        section[path[-1]] = {**section[path[-1]], **value} if merges else value
    return config


def _convert(text: str, shape: Any) -> Any:
    if shape == "bool":
        return text.strip().lower() in ("1", "t", "true")
    if shape in ("int32", "int64"):
        return int(text)
    parts = [part.strip() for part in text.split(",") if part.strip()]
    if shape == {schema.ITEMS: "text"}:
        return parts
    if isinstance(shape, dict) and isinstance(shape.get(schema.ANY_KEY), str):
        pairs = (part.replace("<", "=", 1).partition("=") for part in parts)
        return {key.strip(): _convert(value, shape[schema.ANY_KEY]) for key, dummy, value in pairs}
    return text


def _shape(path: tuple[str, ...]) -> Any:
    return functools.reduce(lambda below, name: below[name], path, schema.tree()) if path else None


@functools.lru_cache(maxsize=None)
def _spellings() -> dict[str, str]:
    return {field.lower(): field for field in schema.tree()}
