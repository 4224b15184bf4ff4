"""What a source of features is made of."""

from __future__ import annotations

from typing import Any, Callable, NamedTuple

from ..host.root import Root
from ..kubelet.started import Start


class Machine(NamedTuple):
    root: Root
    node_name: Callable[[], str | None]
    kubelet: Callable[[], Start]
    warn: Callable[[str], None]


def no_labels(dummy: object) -> dict[str, str]:
    return {}


class Feature(NamedTuple):
    """One of NFD's features. Each is read alone, so one that fails affects no other."""

    name: str
    kind: str
    """`attributes` (a mapping), `instances` (a list of mappings) or `flags` (a list of names)."""
    read: Callable[[Machine], Any]
    labels: Callable[[Any], dict[str, str]] = no_labels
    """From what `read` gave, the labels without their prefix and source."""


def read_attributes(root: Root, folder: str, names: list[str]) -> dict[str, str]:
    """Read one-line sysfs files. Many are absent or unreadable on healthy machines."""
    attributes = {}
    for name in names:
        try:
            attributes[name] = root.read(f"{folder}/{name}").strip()
        except OSError:
            continue
    return attributes


def flag(value: object) -> str:
    return "true" if value else "false"
