"""The plan as JSON, and how a later run's plan differs from it. docs/review.md describes the format."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ...module_utils.api import kinds
from ...module_utils.engine.changes import Change
from ...module_utils.host.errors import ProvisionError
from ...module_utils.host.store import check_format
from .schedule import HostPlan, Schedule

FORMAT = 1


class Approved(NamedTuple):
    """One node's part of the file."""

    changes: list[Change]
    labels_lost: dict[str, str]
    seal: str


def text(plans: Mapping[str, HostPlan], schedule: Schedule, missing: Mapping[str, str]) -> str:
    nodes = {
        host: {
            "changes": [change._asdict() for change in plan.answer.changes],
            "labels_gained": plan.answer.labels.gained,
            "labels_lost": plan.answer.labels.lost,
            "disruption": plan.answer.disruption.name.lower(),
            "warnings": plan.answer.warnings,
            "seal": plan.answer.seal,
        }
        for host, plan in plans.items()
    }
    whole = {"format": FORMAT, "nodes": nodes, "batches": schedule.all_batches(), "missing": missing}
    return json.dumps(whole, indent=2, ensure_ascii=False) + "\n"


def read(path: Path) -> dict[str, Approved]:
    try:
        stored = json.loads(path.read_bytes())
        check_format(stored, FORMAT, str(path))
        return {host: _approved(node) for host, node in stored["nodes"].items()}
    except OSError as error:
        raise ProvisionError(f"Cannot read {path}: {error.strerror}. Fix kubenode_approved_plan.") from None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise ProvisionError(
            f"kubenode_approved_plan is {path}, which is no plan in JSON. Write one with kubenode_plan_file=plan.json."
        ) from None


def difference(approved: Approved | None, plan: HostPlan) -> str:
    """Return why the node may not go on. One that has nothing left to do for the same request has made its change."""
    answer = plan.answer
    approved = approved or Approved([], {}, answer.seal)
    if not (approved.changes or answer.changed):
        return ""
    is_same_request = approved.seal == answer.seal
    if is_same_request and not answer.changed:
        return ""
    wanted, found = _lines(approved.changes, approved.labels_lost), _lines(list(answer.changes), answer.labels.lost)
    lines = [f"approved, but not planned now: {line}" for line in wanted if line not in found]
    lines += [f"planned now, but not approved: {line}" for line in found if line not in wanted]
    if not lines and not is_same_request:
        lines = ["The lines are the same, but its variables or the collection have changed, perhaps in a hidden value."]
    return (
        "\n".join(["Its change is not the approved one. Write a new plan, and review that.", *lines]) if lines else ""
    )


def _approved(node: Mapping[str, Any]) -> Approved:
    return Approved([Change(**each) for each in node["changes"]], dict(node["labels_lost"]), str(node["seal"]))


def _lines(changes: list[Change], lost: Mapping[str, str]) -> list[str]:
    """Return the lines by which two plans are compared.

    Their reasons are left out, since those may name pods, which come and go.
    """
    lines = [change._replace(why="").line() for change in changes]
    return lines + [f"label lost: {kinds.pair(name, value)}" for name, value in lost.items()]
