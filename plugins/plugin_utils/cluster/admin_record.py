"""The labels and taints that the role node_admin has set on a Node.

The list is in an annotation. A node can write its own annotations, and could so have us remove a taint of others. So
the list counts only with its digest, which is in a label that no node can set.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from ...module_utils.api.taints import Taint
from ...module_utils.host.store import check_format
from ...module_utils.parts.node_admin import DIGEST_LABEL

ANNOTATION = "kubenode.provision/admin"
_FORMAT = 1


class AdminRecord(NamedTuple):
    labels: Mapping[str, str] = {}
    taints: Mapping[str, Taint] = {}
    of_rules: frozenset[str] = frozenset()
    """The taints, by key and effect, that rules have asked for."""

    @classmethod
    def on(cls, metadata: Mapping[str, Any]) -> AdminRecord | None:
        """Return the record on a Node, which is empty if it has none, or None if it has been tampered with."""
        text = (metadata.get("annotations") or {}).get(ANNOTATION)
        if (text and _digest(text)) != (metadata.get("labels") or {}).get(DIGEST_LABEL):
            return None
        stored = json.loads(text) if text else {"labels": {}, "taints": [], "of_rules": []}
        check_format(stored, _FORMAT, f"The Node's annotation {ANNOTATION}")
        taints = {taint.slot: taint for taint in map(Taint.from_text, stored["taints"])}
        return cls(stored["labels"], taints, frozenset(stored["of_rules"]))

    def as_patch(self) -> dict[str, dict[str, str | None]]:
        taints = sorted(taint.text() for taint in self.taints.values())
        stored = {"format": _FORMAT, "labels": self.labels, "taints": taints, "of_rules": sorted(self.of_rules)}
        text = json.dumps(stored, sort_keys=True) if self.labels or self.taints else None
        return {"annotations": {ANNOTATION: text}, "labels": {DIGEST_LABEL: text and _digest(text)}}


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]
