"""What `status` prints."""

from __future__ import annotations

import math
import time

from ....api import kinds
from ...labels.report import Label, Report
from ..state import State


def table(report: Report, last: State) -> str:
    rows = [("LABEL", "FROM", "STATE")]
    for name, label in sorted({**last.labels, **report.labels}.items()):
        rows.append((kinds.pair(name, label.value), label.origin, _verdict(name, label, report, last)))
    rows += [(f"taint:{taint.text()}", "a rule", "only for node_admin_rule_taints") for taint in report.taints.values()]
    widths = [max(len(row[column]) for row in rows) for column in (0, 1)]
    lines = [f"{label:{widths[0]}}  {origin:{widths[1]}}  {verdict}" for label, origin, verdict in rows]
    return "\n".join([*lines, *(f"Warning: {warning}" for warning in report.warnings), ""])


def _verdict(name: str, label: Label, report: Report, last: State) -> str:
    if name in last.left_out:
        return f"left out: {last.left_out[name]}"
    if name not in report.labels:
        return "published, but no longer found"
    if report.is_kept(name):
        return "kept, because its origin cannot be read"
    if report.held.get(name, math.inf) < math.inf:
        return f"gone, and held for {math.ceil(report.held[name] - time.monotonic())} s more"
    return "published" if name in last.labels and last.labels[name].value == label.value else "not published"
