"""Put labels on the Node with server-side apply, and leave everyone else's alone."""

from __future__ import annotations

import math
import time
from typing import Callable

from ....api import kinds, node_feature
from ....api.client import ApiError
from ....api.node import NodeApi
from ....api.node_metadata import NodeMetadata
from ...label_files.managed import NODE_LABELS_FILE
from ...labels.grace import unrecorded
from ...labels.report import Label, Report
from ..state import State
from .publisher import ATTEMPTS, Published, Publisher

# A deleted Node, a conflict or a stale version: our view of the Node was out of date.
_STALE = (404, 409)
# What validation, admission policies and webhooks answer.
_REFUSED = (400, 403, 413, 422)
_KUBESPRAY = "kubectl-label"


class NodePublisher(Publisher):
    def __init__(self, connect: Callable[[], NodeApi], wake: Callable[[], None]) -> None:
        super().__init__(connect, wake)
        self._refused: dict[tuple[str, str | None], str] = {}
        """Why the server refuses a label's value, or with None, its removal."""

    def look(self) -> Published:
        node = self._node()
        return Published(node.uid, node.our_labels())

    def forget(self) -> None:
        super().forget()
        self._refused = {}

    def publish(self, report: Report, state: State) -> State:
        self.due = math.inf
        self.repaired = []
        if not state.namespace:
            return self._converge(report.labels, state)
        # The labels are ours before the NodeFeature goes, so that its master takes none with it.
        objects = node_feature.NodeFeatureApi(self._api(), state.namespace)
        found = objects.find()
        node = self._node(state.node_uid)
        inherited = node.masters & set(node_feature.labels_of(found))
        if inherited:
            self._seen = self._api().disown(node, inherited, unlist=True)
        state = self._converge(report.labels, state._replace(own=state.own | inherited))
        if node_feature.is_ours(found):
            objects.delete(found)
        return state._replace(namespace="")

    def _converge(self, wanted: dict[str, Label], state: State) -> State:
        refusal = ApiError(409, f"The Node {self._api().name} keeps changing.")
        has_resources = kinds.has(kinds.RESOURCE, wanted)
        for dummy in range(ATTEMPTS):
            node = self._node(state.node_uid, has_resources)
            now = time.monotonic()
            # Kubespray sets node_labels too. Its value wins, and once we agree, the label is ours alone to remove.
            shared = [
                name
                for name, manager in node.others.items()
                if manager == _KUBESPRAY and name in wanted and wanted[name].origin == f"local:{NODE_LABELS_FILE}"
            ]
            agreed = [name for name in shared if node.labels.get(name) == wanted[name].value]
            # A master does not write a label that has its value already, so leaving ours out would delete it.
            agreed += node.ours & node.masters
            if agreed:
                node = self._seen = self._api().disown(node, agreed)
            state = state._replace(own=state.own.difference(shared)) if shared else state
            left_out = belonging_to_others(node, wanted, state.own)
            undone = [
                name
                for name in state.own - node.ours
                if name in wanted and name not in left_out and node.labels.get(name) != wanted[name].value
            ]
            waiting = [name for name in undone if now < self._contest.next_repair(name)]
            self.due = min(map(self._contest.next_repair, waiting), default=math.inf)
            left_out.update({name: _rivalry(node, name) for name in waiting})
            labels = wanted.copy()
            for name in left_out:
                del labels[name]
            self._spare_refused(node, labels, left_out)
            values = {name: label.value for name, label in labels.items()}
            if values == node.our_labels():
                theirs = [name for name in node.others if name not in state.own]
                own = frozenset([*labels, *waiting]).difference(theirs)
                return state._replace(labels=labels, own=own, left_out=left_out)
            contested = (name for name in node.foreign if name in values and values[name] != node.labels.get(name))
            force = any(_held_by_other(node, name) for name in contested)
            try:
                self._seen = self._api().apply_labels(node, values, force)
            except ApiError as error:
                self._seen = None
                refusal = error
                if error.status not in _STALE and not (error.status in _REFUSED and self._sift(state, values)):
                    raise
                continue
            self.writes += 1
            self.repaired += sorted(name for name in undone if name in values)
            if undone:
                self._contest.note_repairs([name for name in undone if name in values], now)
        raise refusal

    def _spare_refused(self, node: NodeMetadata, labels: dict[str, Label], left_out: dict[str, str]) -> None:
        """Leave each label as it is on the Node if the server refuses its change."""
        for (name, value), why in list(self._refused.items()):
            if value != (labels[name].value if name in labels else None):
                del self._refused[name, value]
                continue
            left_out[name] = why
            label = labels.pop(name, None)
            if name in node.ours:
                labels[name] = Label(node.labels[name], (label or unrecorded(name, "")).origin)

    def _sift(self, state: State, values: dict[str, str]) -> bool:
        """Find the changes that the server refuses, by halving in dry runs. Return False if it refuses all writes."""
        node = self._node(state.node_uid, kinds.has(kinds.RESOURCE, values))
        accepted = node.our_labels()
        pending = [[], sorted(name for name in {*values, *accepted} if values.get(name) != accepted.get(name))]
        while pending:
            names = pending.pop(0)
            trial = {name: value for name, value in accepted.items() if name not in names}
            trial.update({name: values[name] for name in names if name in values})
            try:
                self._api().apply_labels(node, trial, force=True, dry_run=True)
                accepted = trial
            except ApiError as error:
                if error.status not in _REFUSED:
                    raise
                if not names:
                    return False
                if len(names) == 1:
                    self._refused[names[0], values.get(names[0])] = str(error).rstrip(".").replace("The", "the", 1)
                else:
                    pending += [names[: len(names) // 2], names[len(names) // 2 :]]
        return True


def _held_by_other(node: NodeMetadata, name: str) -> bool:
    # A kubelet that registers again sets extended resources to 0, for their owners to set anew.
    if node.others.get(name) == "kubelet" and node.labels.get(name) == "0" and kinds.has(kinds.RESOURCE, [name]):
        return False
    return name in node.labels and (name in node.others or name not in node.ours)


def belonging_to_others(node: NodeMetadata, wanted: dict[str, Label], own: frozenset[str]) -> dict[str, str]:
    reasons = {}
    for name in sorted(name for name in node.foreign if name in wanted):
        if name in node.masters:
            reasons[name] = "a stock nfd-master manages it"
        elif name not in own and _held_by_other(node, name) and node.labels[name] != wanted[name].value:
            reasons[name] = f"{node.others.get(name, 'someone else')} has set it to {node.labels[name]!r}"
    return reasons


def _rivalry(node: NodeMetadata, name: str) -> str:
    # Removing a label leaves no trace in the managed fields.
    deed = (
        f"{node.others.get(name, 'someone')} keeps changing it" if name in node.labels else "someone keeps removing it"
    )
    return f"{deed}, so it is restored less and less often"
