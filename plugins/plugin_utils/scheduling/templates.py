"""What the shape of a manifest tells about its pods."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any

from .paths import Path, at, children

_DAEMON_SET = re.compile(r"(?i)daemon_?sets?(mode)?$|^BroadcastJob$")
_MODES = ("kind", "mode", "type", "deploymentMode", "deploymentType", "workloadType")
_COUNTS = {"count", "instances", "replicas"}
_SIGNS_OF_PODS = (
    "containers",
    "container",
    "image",
    "imageName",
    "replicas",
    "instances",
    "podTemplate",
    "tolerations",
)


def pod_specs(value: object, path: Path = ()) -> Iterator[Path]:
    """Yield the specs of pod templates, at any depth."""
    for key, item in children(value):
        if key == "metadata" or (key == "status" and not path):
            continue
        if isinstance(item, dict) and _is_pod_spec((*path, key), item):
            yield (*path, key)
        else:
            yield from pod_specs(item, (*path, key))


def _is_pod_spec(path: Path, value: dict[str, Any]) -> bool:
    """Return whether the mapping at `path` is a pod's spec.

    A resource's own spec may have containers, and yet take other keys than a pod does.
    """
    parent, key = map(str, ("", *path)[-2:])
    if key == "spec" and parent.lower().endswith("podtemplate"):
        return True
    is_named_so = (key == "spec" and len(path) > 1) or key.lower().endswith("podspec")
    return is_named_so and isinstance(value.get("containers"), list)


def runs_everywhere(manifest: dict[str, Any], path: Path) -> bool:
    """Return whether anything on the way to `path` says DaemonSet: a key, a kind, a mode or a switch."""
    words = list(path)
    for depth in range(len(path) + 1):
        for key, value in children(at(manifest, path[:depth])):
            if value is True:
                words.append(key)
            elif key in _MODES and isinstance(value, str):
                words.append(value)
    return any(_DAEMON_SET.search(str(word)) for word in words)


def left_beside(manifest: dict[str, Any], placed: Sequence[Path]) -> list[Path]:
    """Return what looks like more pods, beside the way to those that are placed: another item, or another component."""
    on_the_way = {path[:depth] for path in placed for depth in range(1, len(path) + 1)}
    forks = sorted((path for path in on_the_way if path not in placed), key=str)
    return [
        (*fork, key)
        for fork in forks
        for key, item in children(at(manifest, fork))
        if (*fork, key) not in on_the_way and isinstance(item, dict)
        if item.keys() & _COUNTS or (isinstance(key, int) and hints_at_pods(item))
    ]


def hints_at_pods(value: object) -> bool:
    return any(key in _SIGNS_OF_PODS or hints_at_pods(item) for key, item in children(value))
