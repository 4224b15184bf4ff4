"""Put labels on the Node with server-side apply, and leave everyone else's alone."""

from __future__ import annotations

from typing import Callable

from ..api.client import ApiError
from ..api.node import NodeApi, NodeMetadata
from ..labels.names import full_name
from ..labels.report import Label
from .state import EMPTY, State, load, save

_MASTER_ANNOTATION = "nfd.node.kubernetes.io/feature-labels"
# A conflict, a stale version or another uid: our view of the Node was out of date.
_STALE = (404, 409, 422)
_ATTEMPTS = 5


class NodePublisher:
    def __init__(self, connect: Callable[[], NodeApi]) -> None:
        self._connect = connect
        self._api: NodeApi | None = None
        self._node: NodeMetadata | None = None

    def forget_node(self) -> None:
        """Make the next `publish` look at the Node, and not trust what it last saw."""
        self._node = None

    def publish(self, wanted: dict[str, Label], state: State) -> State:
        """Write only if the Node differs, and return what is on it then."""
        self._api = self._api or self._connect()
        try:
            return self._converge(self._api, wanted, state)
        except ApiError:
            # The kubeconfig is read anew next time, in case the server or the credentials changed.
            self._api.close()
            self._api = self._node = None
            raise

    def _converge(self, api: NodeApi, wanted: dict[str, Label], state: State) -> State:
        refusal = ApiError(409, f"The Node {api.name} keeps changing.")
        for dummy in range(_ATTEMPTS):
            node = self._node = self._node or api.metadata()
            own = state.own if state.node_uid == node.uid else frozenset()
            left_out = _left_out(node, wanted, own)
            labels = {name: label for name, label in wanted.items() if name not in left_out}
            differing = [name for name, label in labels.items() if node.labels.get(name) != label.value]
            if not differing and node.ours == set(labels):
                own = frozenset(name for name in labels if name in own or name not in node.others)
                return State(node.uid, labels, own, left_out)
            force = any(_held_by_other(node, name) for name in differing)
            try:
                self._node = api.apply_labels(node, {name: label.value for name, label in labels.items()}, force)
            except ApiError as error:
                if error.status not in _STALE:
                    raise
                self._node, refusal = None, error
        raise refusal


def prune(api: NodeApi, state_dir: str) -> list[str]:
    """Give up every label of ours, and return those that left the Node. One that another also holds stays."""
    try:
        before = api.metadata()
        after = api.apply_labels(before, {}) if before.ours else before
        removed = sorted(before.ours - set(after.labels))
    except ApiError as error:
        if error.status != 404:
            raise
        removed = []
    if load(state_dir) != EMPTY:
        save(state_dir, EMPTY)
    return removed


def _held_by_other(node: NodeMetadata, name: str) -> bool:
    return name in node.labels and (name in node.others or name not in node.ours)


def _left_out(node: NodeMetadata, wanted: dict[str, Label], own: frozenset[str]) -> dict[str, str]:
    masters = {
        full_name(name)
        for key, listed in node.annotations.items()
        if key.endswith(_MASTER_ANNOTATION)
        for name in listed.split(",")
    }
    reasons = {}
    for name, label in wanted.items():
        if name in masters:
            reasons[name] = "a stock nfd-master manages it"
        elif name not in own and _held_by_other(node, name) and node.labels[name] != label.value:
            reasons[name] = f"{node.others.get(name, 'someone else')} has set it to {node.labels[name]!r}"
    return reasons
