"""Remove exactly what we published, in either mode."""

from __future__ import annotations

import contextlib
import fcntl
import os
from typing import Iterable, Iterator, NamedTuple

from ...api import node_feature
from ...api.client import ApiError
from ...api.node import NodeApi
from ...host.errors import ProvisionError
from ...host.files import make_folder
from .. import state


class Pruned(NamedTuple):
    labels: dict[str, str]
    """What leaves the Node, at once or through its master. A label that another manager also holds stays."""
    objects: list[str]
    changed: bool


def prune(api: NodeApi, state_dir: str, namespaces: Iterable[str] = (), dry_run: bool = False) -> Pruned:
    """`namespaces` are those to look in besides the one that the state names."""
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


def is_occupied(state_dir: str) -> bool:
    """Return whether a worker runs."""
    with contextlib.suppress(ProvisionError), occupying(state_dir, alone=True):
        return False
    return True


@contextlib.contextmanager
def occupying(state_dir: str, alone: bool) -> Iterator[None]:
    """A worker holds its state folder while it runs, because it would undo a prune at once."""
    with contextlib.ExitStack() as cleanup:
        try:
            if not alone:
                make_folder(state_dir)
            descriptor = os.open(state_dir, os.O_RDONLY | os.O_DIRECTORY)
            cleanup.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB if alone else fcntl.LOCK_SH)
        except BlockingIOError:
            raise ProvisionError(
                "The worker is running, and would put its labels back. "
                "Run `systemctl stop kubenode-nfd-worker` first, or use the prune playbook."
            ) from None
        except OSError:
            pass  # The worker runs without a state folder too.
        yield
