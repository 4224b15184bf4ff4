"""The flags and config of one start of the kubelet."""

from __future__ import annotations

import os
from typing import NamedTuple

from ..host.root import Root
from . import config, give_way, rancher
from .config import Config
from .layout import Layout


class Setup(NamedTuple):
    root: Root
    """The machine that the kubelet starts on."""
    flags: dict[str, str]
    config: Config
    """The config in effect, with the defaults of the fields that we reason about."""

    @classmethod
    def at_next_start(cls, root: Root, layout: Layout) -> Setup:
        joined = as_if_joined(root, layout)
        flags = layout.next_flags(joined)
        if flags.get("config-dir"):
            joined = joined.after(give_way.rewritten(joined, os.path.normpath(flags["config-dir"])))
        return cls(joined, flags, config.with_defaults(config.effective(joined, flags)))

    def hard_thresholds(self) -> dict[str, str]:
        return config.eviction_thresholds(self.root, self.flags)

    def disk_thresholds(self) -> list[object]:
        """Return each amount of free disk space below which the kubelet evicts pods."""
        kinds = (self.hard_thresholds(), self.config.get("evictionSoft") or {})
        return [kind[signal] for kind in kinds for signal in config.DISK_SIGNALS if signal in kind]

    def differing_fields(self, other: Setup) -> set[str]:
        """Name the fields that a restart would change. An empty map counts as unset, as it does in a drop-in."""
        fields = {*self.config, *other.config} - {"apiVersion", "kind", *config.AT_REGISTRATION}
        return {field for field in fields if self.config.get(field, {}) != other.config.get(field, {})}


def as_if_joined(root: Root, layout: Layout) -> Root:
    """Stand in for the config that the installer writes when the node joins."""
    if layout.has_joined(root):
        return root
    given = layout.next_flags(root)
    if layout.is_rancher:
        files = {f"{given['config-dir']}/00-{layout.name}-defaults.conf": rancher.DEFAULTS}
    else:
        files = {given["config"]: ""} if given.get("config") else {}
    return root.after({path: text for path, text in files.items() if not root.exists(path)})
