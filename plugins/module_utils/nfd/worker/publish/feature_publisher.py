"""Publish a NodeFeature object, and leave the Node to a stock nfd-master."""

from __future__ import annotations

import math
import os
import time
from typing import Any, Callable

from ....api import kinds, node_feature
from ....api.client import ApiError
from ....api.node import NodeApi
from ....api.node_metadata import NodeMetadata
from ....host.errors import ProvisionError
from ....host.root import Root
from ...labels.report import Report
from ..config import service_options
from ..config.config_file import Config
from ..state import State
from .publisher import ATTEMPTS, Published, Publisher

NAMESPACE_FILE = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"
# How long a master has to take over the labels that we had put on the Node ourselves.
HAND_OVER_SECONDS = 10
_OBJECT = "the NodeFeature"
_ONLY_LABELS = "a NodeFeature holds only labels, so give its rule to the master as a NodeFeatureRule"
_NOT_ASKED = object()


def namespace(root: Root, configured: str) -> str:
    for where, found in (
        ("The namespace", configured),
        (NAMESPACE_FILE, (root.read_optional(NAMESPACE_FILE) or "").strip()),
        ("KUBERNETES_NAMESPACE", os.environ.get("KUBERNETES_NAMESPACE", "").strip()),
    ):
        if found:
            return str(service_options.check("namespace", found, where))
    raise ProvisionError(
        "The mode nodefeature needs the namespace in which nfd-master runs, and it is empty. "
        "Set nfd_worker_namespace, --namespace or KUBERNETES_NAMESPACE."
    )


class FeaturePublisher(Publisher):
    def __init__(
        self, connect: Callable[[], NodeApi], wake: Callable[[], None], config: Config, namespace: str
    ) -> None:
        super().__init__(connect, wake)
        self._config = config
        self._namespace = namespace
        self._collection = node_feature.collection(namespace)
        self._found: Any = _NOT_ASKED
        """The object as we last saw it, or None if there is none."""
        self._last_sent: dict[str, Any] | None = None
        self._may_read_node = True
        self._hand_over_by = math.inf

    def look(self) -> Published:
        node = self._readable_node()
        labels = {**(node.our_labels() if node else {}), **node_feature.labels_of(self._object())}
        return Published(node.uid if node else "", labels)

    def has_news(self) -> bool:
        known = self._found["metadata"]["resourceVersion"] if isinstance(self._found, dict) else None
        follower = self._followers.get(self._collection)
        changed = bool(follower and follower.news(known) is not None)
        if changed:
            self._found = _NOT_ASKED
        return super().has_news() or changed

    def forget(self) -> None:
        super().forget()
        self._found = _NOT_ASKED
        self._may_read_node = True

    def publish(self, report: Report, state: State) -> State:
        self.due = math.inf
        self.repaired = []
        owner = state.node_uid if self._config.owned_by_node else ""
        values = kinds.only(kinds.LABEL, report.values())
        rival = self._store(node_feature.build(self._api().name, owner, values, self._features(report)))
        if rival:
            why = f"{rival} the NodeFeature, so it is restored less and less often"
            return state._replace(left_out=dict.fromkeys(report.labels, why))
        if state.namespace not in ("", self._namespace):
            objects = node_feature.NodeFeatureApi(self._api(), state.namespace)
            former = objects.find()
            if node_feature.is_ours(former):
                objects.delete(former)
        self._hand_over()
        labels = {name: label for name, label in report.labels.items() if name in values}
        left_out = dict.fromkeys(sorted(report.labels.keys() - values.keys()), _ONLY_LABELS)
        return state._replace(labels=labels, own=frozenset(), left_out=left_out, namespace=self._namespace)

    def _store(self, wanted: dict[str, Any]) -> str:
        """Write the NodeFeature if it differs.

        Return an empty text, or what a rival does to it if that is why the write has to wait.
        """
        for dummy in range(ATTEMPTS):
            found = self._object()
            now = time.monotonic()
            if node_feature.matches(found, wanted):
                self._last_sent = wanted
                return ""
            undone = bool(self._last_sent) and not node_feature.matches(found, self._last_sent or {})
            if undone and now < self._contest.next_repair(_OBJECT):
                self.due = self._contest.next_repair(_OBJECT)
                return f"{node_feature.last_writer(found)} keeps changing" if found else "someone keeps deleting"
            try:
                self._found = self._objects().store(found, wanted)
            except ApiError as error:
                self._found = _NOT_ASKED
                if error.status == 409 or (error.status == 404 and found):
                    continue
                if error.status == 404:
                    raise ApiError(404, f"{error} Install NFD's CRDs, and make the namespace.") from None
                raise
            self._last_sent = wanted
            self.writes = self.writes + 1
            self._follow(self._collection)
            if undone:
                self.repaired = [_OBJECT]
                self._contest.note_repairs(self.repaired, now)
            return ""
        raise ApiError(409, "The NodeFeature keeps changing.")

    def _hand_over(self) -> None:
        """Give up the labels of the mode `node`. Those that the master lists stay in place, as its own."""
        node = self._readable_node()
        now = time.monotonic()
        if not (node and node.ours):
            return
        self._hand_over_by = min(self._hand_over_by, now + HAND_OVER_SECONDS)
        taken = node.ours & node.masters
        if not taken and now < self._hand_over_by:
            self.due = self._hand_over_by
            return
        node = self._api().disown(node, taken) if taken else node
        self._seen = self._api().apply_labels(node, {}) if node.ours else node

    def _features(self, report: Report) -> dict[str, Any]:
        patterns = self._config.unpublished_features
        beginnings = tuple(pattern[:-1] for pattern in patterns if pattern.endswith("*"))
        last = (self._object() or {}).get("spec", {}).get("features", {})
        features = {}
        for kind, found in report.features.items():
            # The master's rules would drop their labels if a feature that cannot be read went missing.
            kept = {name: item for name, item in last.get(kind, {}).items() if _is_unread(report, name)}
            features[kind] = {
                name: item
                for name, item in {**found, **kept}.items()
                if name not in patterns and not name.startswith(beginnings)
            }
        return features

    def _objects(self) -> node_feature.NodeFeatureApi:
        return node_feature.NodeFeatureApi(self._api(), self._namespace)

    def _object(self) -> Any:
        if self._found is _NOT_ASKED:
            self._found = self._objects().find()
        if self._found:
            self._follow(self._collection)
        return self._found

    def _readable_node(self) -> NodeMetadata | None:
        """Return the Node's metadata, or None if we may not read it.

        A service account may be allowed NodeFeatures and nothing else.
        """
        try:
            return self._node() if self._may_read_node else None
        except ApiError as error:
            if error.status != 403:
                raise
            self._may_read_node = False
            return None


def _is_unread(report: Report, feature: str) -> bool:
    return feature in report.unread or (feature.startswith("local.") and "local" in report.unread)
