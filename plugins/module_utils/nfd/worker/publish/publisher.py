"""What both ways to publish share: the connection, the view of the Node, and the watch that keeps it fresh."""

from __future__ import annotations

import abc
import math
from typing import Callable, NamedTuple

from ....api.client import ApiError
from ....api.follower import Follower
from ....api.node import NODES, NodeApi
from ....api.node_metadata import NodeMetadata
from ...labels.report import Report
from ..state import State
from .contest import Contest

ATTEMPTS = 5


class Published(NamedTuple):
    node_uid: str
    labels: dict[str, str]


class Publisher(abc.ABC):
    def __init__(self, connect: Callable[[], NodeApi], wake: Callable[[], None]) -> None:
        self._connect = connect
        self._wake = wake
        self._connected: NodeApi | None = None
        self._seen: NodeMetadata | None = None
        self._followers: dict[str, Follower] = {}
        self._contest = Contest()
        self.due = math.inf
        """When to publish again even if nothing has changed, on the monotonic clock."""
        self.repaired: list[str] = []
        """What the last `publish` restored."""
        self.writes = 0

    @abc.abstractmethod
    def look(self) -> Published:
        """Return what the server has of ours."""

    @abc.abstractmethod
    def publish(self, report: Report, state: State) -> State:
        """Write only if the server differs, and return what it has then."""

    def has_news(self) -> bool:
        """Take in what the watches saw, and return whether it is worth a `publish`."""
        before = self._seen
        follower = self._followers.get(NODES)
        news = follower.news(before.version if before else None) if follower else None
        if news is None:
            return False
        self._seen = before.after(news) if before and news else None
        return not (before and self._seen and before.has_same_labels(self._seen))

    def problems(self) -> list[str]:
        return [follower.problem for follower in self._followers.values() if follower.problem]

    def forget(self) -> None:
        """Make the next `publish` ask the server, and not trust what it last saw."""
        self._seen = None

    def disconnect(self) -> None:
        """Close the connection, and forget what was seen.

        The kubeconfig is read anew next time, in case the server or the credentials changed.
        """
        if self._connected:
            self._connected.close()
        self._connected = None
        self.forget()

    def close(self) -> None:
        for follower in self._followers.values():
            follower.close()
        self.disconnect()

    def _api(self) -> NodeApi:
        self._connected = self._connected or self._connect()
        return self._connected

    def _node(self, uid: str | None = None, with_resources: bool = False) -> NodeMetadata:
        """Return the Node's metadata, which is fetched only if it is not at hand, and keep watching it.

        With `uid`, fail if the Node is no longer that one.
        """
        if not self._seen or (with_resources and self._seen.capacity is None):
            self._seen = self._api().metadata(with_resources)
        if uid not in (None, self._seen.uid):
            raise ApiError(409, f"The Node {self._api().name} was registered again.")
        self._follow(NODES)
        return self._seen

    def _follow(self, collection: str) -> None:
        if collection not in self._followers:
            self._followers[collection] = Follower(self._connect, collection, self._wake)
