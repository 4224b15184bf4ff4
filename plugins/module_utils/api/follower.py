"""A thread that watches the node's own object in one collection.

It only brings news, and reads no more than metadata. All writing stays with the thread that made it.
"""

from __future__ import annotations

import collections
import math
import random
import threading
import time
from typing import Any, Callable

from ..host.errors import ProvisionError
from .backoff import Backoff
from .client import ApiError
from .node import NodeApi

_LIFETIME = (300, 600)
# A watch that has not shown what we already know after this many seconds is half-open.
_LAG = (4, 8)
# When a server goes, every node loses its watch at the same moment. They come back over this many seconds.
_SPREAD = 20
_EXPIRED = 410


class Follower:
    def __init__(self, connect: Callable[[], NodeApi], collection: str, wake: Callable[[], None]) -> None:
        self._connect = connect
        self._collection = collection
        self._wake = wake
        self._news: collections.deque[dict[str, Any]] = collections.deque(maxlen=1)
        self._stopped = threading.Event()
        self._hurry = threading.Event()
        self._open: NodeApi | None = None
        self._version = self._known = 0
        self._awaited = (0, math.inf)
        self.problem = ""
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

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

    def close(self) -> None:
        self._stopped.set()
        self._interrupt()
        self._thread.join(1)

    def _is_stuck(self, known: int) -> bool:
        version, deadline = self._awaited
        stuck = self._version < version and time.monotonic() > deadline
        if not self._open or stuck or not known:
            self._awaited = (0, math.inf)
        elif self._version >= version:
            self._awaited = (known, time.monotonic() + random.uniform(*_LAG))
        return stuck

    def _interrupt(self) -> None:
        api = self._open
        self._hurry.set()
        if api:
            api.client.interrupt()

    def _run(self) -> None:
        backoff = Backoff(1, 8)
        while not self._stopped.is_set():
            seconds = random.randint(*_LIFETIME)
            began = time.monotonic()
            failure = None
            self._hurry.clear()
            try:
                self._watch(seconds)
            except (ProvisionError, OSError) as error:
                failure = error
                self.problem = str(error)
            self._open = None
            lasted = time.monotonic() - began
            if lasted > _SPREAD:
                backoff.reset()
            self._stopped.wait(backoff.next(failure))
            is_cut_off = failure.status != _EXPIRED if isinstance(failure, ApiError) else lasted < seconds - 1
            if is_cut_off and not self._stopped.is_set():
                self._hurry.wait(random.uniform(0, _SPREAD))

    def _watch(self, seconds: int) -> None:
        api = self._connect()
        # Version 0 is served from the server's cache, begins with the present state, and is never too old.
        path = f"{self._collection}?fieldSelector=metadata.name%3D{api.segment}&resourceVersion=0"
        for event in api.client.watch(path, seconds):
            if not event:
                self._open = api
                self._version = 0
                self.problem = ""
                self._hurry.clear()
            if self._stopped.is_set():
                return
            if event:
                metadata = event["object"]["metadata"]
                self._version = _number(metadata["resourceVersion"])
                self._news.append({} if event["type"] == "DELETED" else metadata)
                self._wake()


def _number(version: str | None) -> int:
    """Versions of one kind of object are numbers that grow, which Kubernetes has promised since 1.35."""
    return int(version) if version and version.isdecimal() else 0
