"""What the audit reports."""

from __future__ import annotations

from typing import Any, NamedTuple, Sequence

from ..engine.changes import Change
from ..host.errors import describe, some

RUN_SITE = "Run the playbook `kubenode.provision.site`."
UNCHECKED_FIX = "Remove the cause that the message names, and run the audit again."
SEVERITIES = ("advice", "warning", "critical")
_KINDS = {
    "advice": "eviction pulls reservation swap swap_limit unmanaged",
    "warning": """
        certificate cis drift gfd held kernel labels maintenance mirror pending_reboot pressure rejected restart
        unchecked upgrade worker
    """,
    "critical": "disk gpus kubelet not_ready reboot runtime unreachable",
}
KINDS = {kind: severity for severity, kinds in _KINDS.items() for kind in kinds.split()}
"""The usual severity of each kind."""


class Finding(NamedTuple):
    """Its texts mark code with backticks."""

    kind: str
    problem: str
    fix: str
    severity: str = ""
    """By default, that of its kind."""
    changes: Sequence[Change] = ()

    def to_json(self) -> dict[str, Any]:
        changes = [change.to_json() for change in self.changes]
        return {**self._asdict(), "severity": self.severity or KINDS[self.kind], "changes": changes}


def drift(changes: Sequence[Change], is_managed: bool = True) -> Finding:
    """Return the finding for a node that a run would change.

    A node on which we never ran has not drifted, so its finding is `unmanaged`.
    """
    state = "The node differs from the inventory." if is_managed else "The inventory has never been applied here."
    problem = f"{state} A run would do this: {some((change.line() for change in changes), '; ')}."
    return Finding("drift" if is_managed else "unmanaged", problem, RUN_SITE, changes=changes)


def unchecked(what: str, error: Exception) -> Finding:
    return Finding("unchecked", f"The {what} cannot be checked. {describe(error)}", UNCHECKED_FIX)


def cis_failure(problem: str, fix: str, may_break: str) -> Finding:
    return Finding("cis", problem, f"{fix} That may break {may_break}.")
