"""The mode `none` on a node that has published before."""

from __future__ import annotations

from typing import Callable

from ....api.node import NodeApi
from ...labels.report import Report
from ..state import EMPTY, State
from .prune import prune
from .publisher import Published, Publisher


class NonePublisher(Publisher):
    """Removes what the last mode left, and from then on never calls the server."""

    def __init__(self, connect: Callable[[], NodeApi], wake: Callable[[], None], state_dir: str, last: State) -> None:
        super().__init__(connect, wake)
        self._state_dir = state_dir
        self._last = last
        self._is_done = False

    def look(self) -> Published:
        return Published(self._last.node_uid, {})

    def publish(self, report: Report, state: State) -> State:
        if not self._is_done:
            prune(self._api(), self._state_dir, [self._last.namespace])
            self.disconnect()
            self._is_done = True
            self.writes = 1
        return EMPTY
