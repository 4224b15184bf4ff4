"""Remove exactly what we published, in either mode."""

from __future__ import annotations

import contextlib
from typing import Iterable, NamedTuple

from ....api import node_feature
from ....api.client import ApiError
from ....api.node import NodeApi
from .. import state


class Pruned(NamedTuple):
    labels: dict[str, str]
    """What leaves the Node, at once or through its master. A label that another manager also holds stays."""
    objects: list[str]
    changed: bool


def prune(api: NodeApi, state_dir: str, namespaces: Iterable[str] = (), dry_run: bool = False) -> Pruned:
    """Remove our labels from the Node, delete our NodeFeatures, and return what has gone.

    `namespaces` are those to look in besides the one that the state names.
    """
    last = state.load(state_dir)
    labels: dict[str, str] = {}
    objects = []
    searched = sorted({last.namespace, *namespaces} - {""})
    for namespace in searched:
        calls = node_feature.NodeFeatureApi(api, namespace)
        found = calls.find()
        if node_feature.is_ours(found):
            labels.update(node_feature.labels_of(found))
            objects.append(f"NodeFeature {namespace}/{api.name}")
            if not dry_run:
                calls.delete(found)
    try:
        node = api.metadata()
    except ApiError as error:
        if error.status != 404 and not (error.status == 403 and searched):
            raise
        node = None
    if node and node.ours:
        remaining = api.apply_labels(node, {}, dry_run=dry_run).labels
        labels.update({name: value for name, value in node.our_labels().items() if name not in remaining})
    if last != state.EMPTY and not dry_run:
        with contextlib.suppress(OSError):
            state.save(state_dir, state.EMPTY)
    return Pruned(dict(sorted(labels.items())), objects, bool(objects or (node and node.ours)))
