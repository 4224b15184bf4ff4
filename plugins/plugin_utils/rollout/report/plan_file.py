"""The plan as JSON. docs/review.md describes the format."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ....module_utils.engine.changes import Change
from ....module_utils.host.errors import NewerFormatError, ProvisionError
from ....module_utils.host.store import check_format
from .. import batches
from ..approval import DRAINS, Approval, Approved
from ..host_plan import HostPlan, Safeguards
from ..schedule import Schedule

FORMAT = 1


def text(plans: Mapping[str, HostPlan], schedule: Schedule, missing: Mapping[str, str], max_down: int = 0) -> str:
    nodes = {
        host: {
            "changes": [change.to_json() for change in plan.answer.changes],
            "labels_gained": plan.answer.labels.gained,
            "labels_lost": plan.answer.labels.lost,
            "disruption": plan.answer.disruption.name.lower(),
            "warnings": plan.answer.warnings,
            "seal": plan.answer.fingerprint,
            "safeguards": _written(plan.safeguards),
        }
        for host, plan in plans.items()
    }
    whole = {"format": FORMAT, "nodes": nodes, "batches": schedule.all_batches(), "missing": missing}
    return json.dumps({**whole, "max_down": max_down}, indent=2, ensure_ascii=False) + "\n"


def read(path: Path) -> Approval:
    try:
        stored = json.loads(path.read_bytes())
        check_format(stored, FORMAT, str(path))
        nodes = stored["nodes"]
        careful = [each for each in stored["batches"] if nodes[each[0]]["disruption"] != "none"]
        # A plan of release 0.3.0 has neither of these two keys.
        max_down = int(stored["max_down"]) if "max_down" in stored else None
        approved = {host: _approved(node, has_safeguards=max_down is not None) for host, node in nodes.items()}
        return Approval(approved, max(map(len, careful), default=0), max_down)
    except OSError as error:
        raise ProvisionError(f"Cannot read {path}: {error.strerror}. Fix kubenode_approved_plan.") from None
    except NewerFormatError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, ProvisionError):
        raise ProvisionError(
            f"kubenode_approved_plan is {path}, which is no plan in JSON. Write one with kubenode_plan_file=plan.json."
        ) from None


def _approved(node: Mapping[str, Any], has_safeguards: bool) -> Approved:
    safeguards = _safeguards(node["safeguards"]) if has_safeguards else None
    changes = list(map(Change.from_json, node["changes"]))
    return Approved(changes, dict(node["labels_lost"]), str(node["seal"]), safeguards)


def _written(safeguards: Safeguards) -> dict[str, object]:
    return {
        "serial": safeguards.serial,
        "zone": safeguards.zone,
        "soak": safeguards.soak,
        "task_files": safeguards.task_files,
        "drain": safeguards.drain,
        "may_reboot": safeguards.may_reboot,
        "allow_pod_loss": safeguards.allows_pod_loss,
        "verify_pod": safeguards.verifies_pod,
        "verify_kubeconfig": safeguards.has_verify_kubeconfig,
        "kubeconfig": safeguards.has_kubeconfig,
        "control_plane": safeguards.is_control_plane,
    }


def _safeguards(stored: Mapping[str, Any]) -> Safeguards:
    return Safeguards(
        serial=batches.parse_serial(stored["serial"]),
        zone=str(stored["zone"]),
        soak=int(stored["soak"]),
        task_files=dict(stored["task_files"]),
        drain=DRAINS[DRAINS.index(stored["drain"])],
        may_reboot=bool(stored["may_reboot"]),
        allows_pod_loss=bool(stored["allow_pod_loss"]),
        verifies_pod=bool(stored["verify_pod"]),
        has_verify_kubeconfig=bool(stored["verify_kubeconfig"]),
        has_kubeconfig=bool(stored["kubeconfig"]),
        is_control_plane=bool(stored["control_plane"]),
    )
