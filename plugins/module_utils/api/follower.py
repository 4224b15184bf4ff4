"""Watch the metadata of the node's own object in one collection."""

from __future__ import annotations

import collections
import math
import random
import time
from typing import Any, Callable

from .node import NodeApi
from .watcher import Watcher

# A watch that has not shown what we already know after this many seconds is half-open.
_LAG = (4, 8)


class Follower(Watcher):
    def __init__(self, connect: Callable[[], NodeApi], collection: str, wake: Callable[[], None]) -> None:
        self._collection = collection
        self._news: collections.deque[dict[str, Any]] = collections.deque(maxlen=1)
        self._version = self._known = 0
        self._awaited = (0, math.inf)
        super().__init__(connect, wake)

    def news(self, known: str | None) -> dict[str, Any] | None:
        """Return metadata that is newer than the version `known`, {} if the caller must look itself, or None."""
        if known and self._known != _number(known):
            self._known = _number(known)
            if not self._open:
                self._hurry.set()  # The server answers again, and this node is not idle.
        if self._is_stuck(_number(known)):
            self._interrupt()
            return {}
        latest = self._news.pop() if self._news else None
        return None if latest and _number(latest["resourceVersion"]) <= _number(known) else latest

    def _is_stuck(self, known: int) -> bool:
        version, deadline = self._awaited
        stuck = self._version < version and time.monotonic() > deadline
        if not self._open or stuck or not known:
            self._awaited = (0, math.inf)
        elif self._version >= version:
            self._awaited = (known, time.monotonic() + random.uniform(*_LAG))
        return stuck

    def _watch(self, seconds: int) -> None:
        api = self._connect()
        # Version 0 is served from the server's cache, begins with the present state, and is never too old.
        path = f"{self._collection}?fieldSelector=metadata.name%3D{api.segment}&resourceVersion=0"
        for event in api.client.watch(path, seconds):
            if not event:
                self._version = 0
                self._note_open(api)
            if self._stopped.is_set():
                return
            if event:
                metadata = event["object"]["metadata"]
                self._version = _number(metadata["resourceVersion"])
                self._news.append({} if event["type"] == "DELETED" else metadata)
                self._wake()


def _number(version: str | None) -> int:
    """Return a resourceVersion as a number, or 0 if it is none.

    Versions of one kind of object are numbers that grow, which Kubernetes has promised since 1.35.
    """
    return int(version) if version and version.isdecimal() else 0
