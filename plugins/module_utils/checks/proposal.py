"""The config that the kubelet is to get, and all that a check needs to judge it."""

from __future__ import annotations

from typing import Any, Collection, NamedTuple

from ..host.commands import Runner
from ..host.root import Root
from ..kubelet import config
from ..kubelet.layout import Layout
from ..kubelet.workloads import Workloads
from ..runtime.settings import Runtime


class Proposal(NamedTuple):
    root: Root
    """The machine as the change leaves it."""
    run: Runner
    layout: Layout
    release: tuple[int, ...]
    flags: dict[str, str]
    before: config.Config
    after: config.Config
    ours: config.Config
    """The fields that our drop-ins set."""
    changing: Collection[str]
    """The fields that get a new value. Only those are judged: the others have been seen to work."""
    has_joined: bool
    workloads: Workloads | None
    runtime: Runtime | None

    def changes(self, *fields: str) -> bool:
        return any(field in self.changing for field in fields)

    def value(self, path: str) -> Any:
        """Return the coming value at a path such as authentication.x509.clientCAFile."""
        return config.value_at(self.after, tuple(path.split(".")))

    def old_value(self, path: str) -> Any:
        return config.value_at(self.before, tuple(path.split(".")))

    def new_value(self, path: str) -> Any:
        """Return the coming value if it is new, and otherwise None."""
        is_new = self.changes(path.partition(".")[0]) and self.value(path) != self.old_value(path)
        return self.value(path) if is_new else None
