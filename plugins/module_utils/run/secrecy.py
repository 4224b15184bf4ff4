"""What a run does so that no secret shows, besides hiding them in what it says."""

from __future__ import annotations

import os
import stat
from functools import partial
from typing import Any

from ..engine import history
from ..engine.actions import Action, with_diff, write
from ..engine.changes import Change
from ..engine.plan import Plan
from ..host import secrets
from ..host.errors import ProvisionError
from ..host.root import STATE_DIR, Root
from ..kubelet.config import SECRET_FIELDS
from ..resources.kubelet_fields import DROP_IN, USERS_PART
from ..tuning import sysctls
from .catalog import NodeSpec

_RECORD = f"{STATE_DIR}/{secrets.STORE.name}"


def learn(root: Root, spec: NodeSpec | None = None) -> None:
    """Add the secrets that the node has, and those that it is to get, to `root.secrets`."""
    root.secrets.add_recorded(root.path(STATE_DIR))
    root.secrets.add(text for texts in (spec.secrets.values() if spec else ()) for text in texts)
    tuning = spec.parts.get("node_tuning") if spec else None
    wanted = {**tuning.kubespray.get("values", {}), **tuning.sysctls} if tuning else {}
    root.secrets.add(sysctls.secret_values(root, wanted))


def plan(root: Root, spec: NodeSpec) -> Plan:
    return Plan([*_recording(root, spec), *_closing_history(root)])


def without_known_values(root: Root, needs: dict[str, Any], spec: NodeSpec) -> dict[str, Any]:
    """Return `needs` without the values that the controller has itself.

    With -vvv, Ansible prints all that a node answers, so the user's own values are not sent back.
    """
    if DROP_IN not in needs:
        return needs
    if spec.goes_back:
        if root.secrets.are_in(needs) or needs[DROP_IN].keys() & SECRET_FIELDS:
            raise ProvisionError(
                "The kubelet's earlier drop-in no longer fits, and holds a secret. "
                "Put the earlier values in the inventory, and run site."
            )
        return needs
    return {**needs, DROP_IN: _unknown(needs[DROP_IN], spec.parts[USERS_PART].given_values())}


def _unknown(value: object, known: object) -> object:
    if isinstance(value, dict) and isinstance(known, dict):
        return {key: _unknown(item, known.get(key)) for key, item in value.items()}
    return None if value == known else value


def _recording(root: Root, spec: NodeSpec) -> list[Action]:
    wanted = {**secrets.recorded(root.path(STATE_DIR)), **spec.secrets}
    parts = {part: texts for part, texts in sorted(wanted.items()) if texts}
    actions = write(root, _RECORD, secrets.STORE.text({"parts": parts}) if parts else None, secrets.STORE.mode)
    return with_diff(actions, _RECORD, "", "# The list of hidden values changes.\n")


def _closing_history(root: Root) -> list[Action]:
    path = root.path(history.FILE)
    if not os.path.isfile(path) or stat.S_IMODE(os.stat(path).st_mode) == history.STORE.mode:
        return []
    change = Change(history.FILE, "readable by all", "root's alone")
    return [Action(partial(os.chmod, path, history.STORE.mode), change=change).final()]
