"""What the audit reports."""

from __future__ import annotations

from typing import Iterable, NamedTuple

from ..engine.changes import Change
from ..host.errors import describe, some

RUN_SITE = "Run the playbook `kubenode.provision.site`."


class Finding(NamedTuple):
    """Its texts mark code with backticks."""

    kind: str
    problem: str
    fix: str


def drift(changes: Iterable[Change]) -> Finding:
    lines = some((change.line() for change in changes), "; ")
    return Finding("drift", f"The node differs from the inventory. A run would do this: {lines}.", RUN_SITE)


def unchecked(what: str, error: Exception) -> Finding:
    return Finding("unchecked", f"The {what} cannot be checked. {describe(error)}", "Mend that, and audit again.")


def cis_failure(problem: str, fix: str, may_break: str) -> Finding:
    return Finding("cis", problem, f"{fix} That may break {may_break}.")
