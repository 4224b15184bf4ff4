"""The steps of the module `_visit` that only read or write a note, such as the lock.

Each rollout runs several of them in a row, so they import nothing that looks at the kubelet.
"""

from __future__ import annotations

from typing import Any, Callable, Mapping

from ..host import proc, rollout_lock
from ..host.errors import NewerFormatError
from ..host.files import put
from ..host.rollout_lock import Holder, Unfinished
from ..host.root import Root

REBOOT_OWED_FILE = "/run/kubenode-reboot-owed"
"""It marks a node that `kubenode_reboot_all` has yet to come to. The node's reboot removes it."""


def _lock(root: Root, holder: Mapping[str, Any], dead: Mapping[str, Any] | None = None) -> dict[str, Any]:
    try:
        attempt = rollout_lock.take(root, Holder.from_json(holder), Holder.from_json(dead) if dead else None)
    except NewerFormatError as error:
        # A run goes on without a host whose module fails, so this must not be a failure.
        return {"refusal": str(error)}
    return {"refusal": "", **attempt.to_json()}


def _renew(root: Root, holder: Mapping[str, Any], unfinished: Mapping[str, Any]) -> dict[str, Any]:
    return {"is_held": rollout_lock.renew(root, Holder.from_json(holder), Unfinished.from_json(unfinished))}


def _unlock(root: Root, holder: Mapping[str, Any], unfinished: Mapping[str, Any] | None) -> dict[str, Any]:
    rollout_lock.release(root, Holder.from_json(holder), Unfinished.from_json(unfinished) if unfinished else None)
    return {}


def _tell_unfinished(root: Root) -> dict[str, Any]:
    note = rollout_lock.unfinished_run(root)
    return {"unfinished": note.to_json() if note else None}


def _tell_boot(root: Root) -> dict[str, Any]:
    return {"boot": proc.boot_id(root)}


def _owe_reboot(root: Root) -> dict[str, Any]:
    put(root.path(REBOOT_OWED_FILE), b"", durable=False)
    return {}


STEPS: dict[str, Callable[..., dict[str, Any]]] = {
    "lock": _lock,
    "renew": _renew,
    "unlock": _unlock,
    "owe_reboot": _owe_reboot,
    "tell_boot": _tell_boot,
    "tell_unfinished": _tell_unfinished,
}
"""Each gets the node's root, and the step's options by name."""
