"""A thread that keeps a watch open. It only brings news: all writing stays with the thread that made it."""

from __future__ import annotations

import abc
import random
import threading
import time
from typing import Callable

from ..host.errors import ProvisionError
from .backoff import Backoff
from .client import ApiError
from .node import NodeApi

_LIFETIME = (300, 600)
# When a server goes, every node loses its watch at the same moment. They come back over this many seconds.
_SPREAD = 20
_EXPIRED = 410


class Watcher(abc.ABC):
    def __init__(self, connect: Callable[[], NodeApi], wake: Callable[[], None]) -> None:
        """Start the thread that watches. A subclass must therefore call this last."""
        self._connect = connect
        self._wake = wake
        self._stopped = threading.Event()
        self._hurry = threading.Event()
        self._open: NodeApi | None = None
        self.problem = ""
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._stopped.set()
        self._interrupt()
        self._thread.join(1)

    @abc.abstractmethod
    def _watch(self, seconds: int) -> None:
        """Run one watch, and return once it has ended."""

    def _note_open(self, api: NodeApi) -> None:
        self._open = api
        self.problem = ""
        self._hurry.clear()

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
