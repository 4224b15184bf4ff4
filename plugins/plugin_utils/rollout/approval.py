"""How a run differs from the plan that was approved: in a node's change, or in the care with which that is made."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ...module_utils.api import kinds
from ...module_utils.engine.changes import Basis, Change
from .host_plan import HostPlan, Safeguards
from .schedule import schedule

DRAINS = ("never", None, "needed", "always")
"""From the fewest drains to the most."""


class Approved(NamedTuple):
    """One node's part of the plan."""

    changes: Sequence[Change]
    labels_lost: Mapping[str, str]
    fingerprint: str
    safeguards: Safeguards | None = None
    """A plan of release 0.3.0 has none."""


class Approval(NamedTuple):
    nodes: Mapping[str, Approved]
    largest_batch: int
    """Of those whose change can disturb pods."""
    max_down: int | None
    """None in a plan of release 0.3.0."""


def differences(approval: Approval, plans: Mapping[str, HostPlan], down: int, max_down: int) -> dict[str, str]:
    """Return why each host may not go on that differs. `down` workers are left out of the run."""
    too_large = _in_larger_batches(approval, plans, down)
    found = {}
    for host, plan in plans.items():
        approved = approval.nodes.get(host)
        weaker = []
        if plan.goes_in_batches and approved and approved.safeguards:
            weaker = list(_weaker(approved.safeguards, plan.safeguards))
        weaker += [too_large[host]] if host in too_large else []
        if plan.goes_in_batches and approval.max_down is not None and max_down > approval.max_down:
            weaker.append(f"kubenode_max_down was at most {approval.max_down}, and is {max_down}")
        care = ["It would be changed with less care than was approved. Restore that, or review a new plan.", *weaker]
        text = of_change(approved, plan) or ("\n".join(care) if weaker else "")
        if text:
            found[host] = text
    return found


def of_change(approved: Approved | None, plan: HostPlan) -> str:
    """Return how a node's change differs. One that has nothing left to do for the same request has made its change."""
    answer = plan.answer
    approved = approved or Approved([], {}, answer.fingerprint, plan.safeguards)
    wanted, planned = list(approved.changes), list(answer.changes)
    is_same_request = approved.fingerprint == answer.fingerprint
    if not approved.safeguards:
        # That release has planned with its own worker, and signed a rollback with what is gone once it is made.
        is_same_request = bool(plan.takes_back) or approved.fingerprint == answer.fingerprint_of_0_3
        of_worker = {each.what for each in planned if each.basis is Basis.RELEASE}
        wanted, planned = ([each for each in lines if each.what not in of_worker] for lines in (wanted, planned))
    if not (wanted or planned) or (is_same_request and not planned):
        return ""
    measured = {each.what for each in planned if each.basis is Basis.MEASUREMENT}
    wanted = [each._replace(basis=Basis.MEASUREMENT) if each.what in measured else each for each in wanted]
    before, now = _lines(wanted, approved.labels_lost), _lines(planned, answer.labels.lost)
    lines = [f"approved, but not planned now: {before[key]}" for key in before if key not in now]
    lines += [f"planned now, but not approved: {now[key]}" for key in now if key not in before]
    if not lines and not is_same_request:
        lines = ["The lines are the same, but its variables or the collection have changed, perhaps in a hidden value."]
    return (
        "\n".join(["Its change is not the approved one. Write a new plan, and review that.", *lines]) if lines else ""
    )


def _lines(changes: Sequence[Change], lost: Mapping[str, str]) -> dict[object, str]:
    """Return the words for each thing by which two plans are compared."""
    of_changes: dict[object, str] = {each.compared(): each._replace(why="").line() for each in changes}
    return {**of_changes, **{pair: f"label lost: {kinds.pair(*pair)}" for pair in lost.items()}}


def _weaker(approved: Safeguards, now: Safeguards) -> Iterator[str]:
    for name, digest in approved.task_files.items():
        if now.task_files.get(name) != digest:
            yield f"{name} has other tasks" if name in now.task_files else f"{name} is no longer set"
    facts = {
        f"kubenode_soak was {approved.soak}, and is {now.soak}": now.soak < approved.soak,
        f"kubenode_drain was {approved.drain or 'unset'}, and is {now.drain or 'unset'}": (
            DRAINS.index(now.drain) < DRAINS.index(approved.drain)
        ),
        "kubenode_reboot was never, and is needed": now.may_reboot and not approved.may_reboot,
        "kubelet_allow_pod_loss was false, and is true": now.allows_pod_loss and not approved.allows_pod_loss,
        "kubelet_verify_pod was true, and is false": approved.verifies_pod and not now.verifies_pod,
        "kubelet_verify_kubeconfig is no longer set": approved.has_verify_kubeconfig and not now.has_verify_kubeconfig,
        "kubenode_kubeconfig is no longer set": approved.has_kubeconfig and not now.has_kubeconfig,
        "it no longer counts as a control plane": approved.is_control_plane and not now.is_control_plane,
    }
    yield from (text for text, is_so in facts.items() if is_so)


def _in_larger_batches(approval: Approval, plans: Mapping[str, HostPlan], down: int) -> dict[str, str]:
    """Name the hosts whose batch is larger than approved, or spans what were two zones.

    A run that resumes has fewer hosts, and so other batches. It is compared with those that the approved variables
    would give it.
    """
    had = {host: each.safeguards for host, each in approval.nodes.items() if each.safeguards}
    as_approved = {host: plan._replace(safeguards=had.get(host, plan.safeguards)) for host, plan in plans.items()}
    sizes = {host: len(batch) for batch in schedule(as_approved, down).careful_batches() for host in batch}
    found = {}
    for batch in schedule(plans, down).careful_batches():
        spans_zones = len({as_approved[host].safeguards.zone for host in batch}) > 1
        for host in batch:
            maximum = sizes[host] if had else max(approval.largest_batch, 1)
            if len(batch) > maximum:
                found[host] = f"its batch would have {len(batch)} hosts, and was approved for at most {maximum}"
            elif spans_zones:
                found[host] = "its batch would span values of kubenode_batch_by that the plan kept apart"
    return found
