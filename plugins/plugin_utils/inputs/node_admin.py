"""The variables of the role node_admin."""

from __future__ import annotations

import datetime
from typing import Any

from ...module_utils.api.taints import Taint
from ...module_utils.host.errors import ProvisionError, quoted
from ...module_utils.nfd.labels import names
from ...module_utils.parts.node_admin import DIGEST_LABEL
from .variables import Variables

# The control plane sets and removes these taints as a node's state changes.
_OF_THE_CONTROL_PLANE = ("node.kubernetes.io/", "node.cloudprovider.kubernetes.io/")


def spec(variables: Variables) -> dict[str, Any]:
    if variables["node_admin_state"] == "absent":
        return {"is_absent": True}
    labels = {}
    for name, value in (variables["node_admin_labels"] or {}).items():
        with variables.checking("node_admin_labels"):
            labels[str(name)] = _label_value(str(name), value)
    taints: dict[str, Taint] = {}
    for text in variables["node_admin_taints"] or []:
        with variables.checking("node_admin_taints"):
            taint = _taint(text)
            if taints.setdefault(taint.slot, taint) != taint:
                raise ProvisionError(f"{taint.slot} is there with two values. Remove one.")
    texts = [taint.text() for taint in taints.values()]
    return {"labels": labels, "taints": texts, "rule_taints": variables["node_admin_rule_taints"]}


def _label_value(name: str, value: object) -> str:
    """Check a label, and return its value as text.

    Null gives an empty text, since a label for a node's role has no value, which YAML may also give as null.
    """
    if not isinstance(value, (str, int, datetime.date, type(None))):
        raise ProvisionError(f"{name} is {quoted(value)}, which is not text. Quote it.")
    text = "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
    fault = (
        f"{DIGEST_LABEL} is the role's own. Remove it."
        if name == DIGEST_LABEL
        else names.syntax_problem("label", name, text)
    )
    if fault:
        raise ProvisionError(fault)
    return text


def _taint(text: str) -> Taint:
    taint = Taint.from_text(text)
    fault = names.taint_problem(taint, is_from_rule=False)
    if fault:
        raise ProvisionError(f"{fault} Write a taint as key=value:Effect.")
    if taint.key.startswith(_OF_THE_CONTROL_PLANE):
        raise ProvisionError(f"The control plane sets and removes {taint.key} itself. Use a key of your own.")
    return taint
