"""The role node_admin: the labels and taints that only an administrator may set."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar
from urllib.parse import quote

from ...module_utils.api import selectors
from ...module_utils.api.client import ApiError
from ...module_utils.api.node import NODES
from ...module_utils.api.taints import Taint
from ...module_utils.engine.changes import UNSET, Change
from ...module_utils.engine.plan import Disruption
from ...module_utils.host.errors import ChangeError, ProvisionError, Refusals, some
from ...module_utils.kubelet.workloads import full_name
from ...module_utils.labelling.overrides import ADMINS_MANAGER
from ...module_utils.nfd.labels import names
from ...module_utils.parts.node_admin import Claims, Spec
from ...module_utils.run.answer import Answer
from .admin_record import ANNOTATION, AdminRecord
from .objects import Objects, wait_for

_ATTEMPTS = 5
_TAMPERED = f"The Node's annotation {ANNOTATION} was changed by someone else, so nothing that it lists is removed."
_ONLY_A_RECORD = f"the annotation {ANNOTATION} differs; no label or taint changes"
T = TypeVar("T")


class Adoption(NamedTuple):
    """How to treat what someone else has set."""

    is_allowed: bool = False
    given_back_labels: Mapping[str, str] = {}
    given_back_taints: Sequence[str] = ()
    """What a rollback sets as it was before its adoption. That is then no longer ours."""


_NO_ADOPTION = Adoption()


def converge(
    connect: Callable[[], Objects],
    spec: Spec,
    claims: Claims,
    wait: float | None,
    adoption: Adoption = _NO_ADOPTION,
) -> Answer:
    """Set the Node's labels and taints. `wait` is the seconds that evicted pods have to end, or None to only plan."""
    may_have_to_remove = claims.has_digest_label or (spec.is_absent and claims.fault)
    if not (spec.labels or spec.taints or claims.rule_taints or may_have_to_remove):
        return Answer()
    objects = connect()
    if claims.fault and not claims.node_uid:
        raise ProvisionError(
            "node_admin cannot tell which Node is this host's, because the host cannot see it and has stored no uid. "
            f"{claims.fault} Run again once the host reaches the API server."
        )
    if not claims.node_name:
        return Answer(warnings=["This host has no Node yet, so node_admin sets nothing. Run again once it has joined."])
    path = f"{NODES}/{quote(claims.node_name, safe='')}"
    for dummy in range(_ATTEMPTS):
        node = objects.node(claims.node_name, claims.node_uid)
        edit = _Edit(node, spec, claims, adoption)
        if not edit.changes:
            return Answer()
        doomed = _evicted(objects, node, edit.new_taints)
        query = f"?fieldManager={ADMINS_MANAGER}{'&dryRun=All' if wait is None else ''}"
        try:
            objects.client.request("PATCH", path + query, edit.patch, "application/merge-patch+json")
        except ApiError as error:
            if error.status == 409:
                continue
            raise
        if wait is not None and any(doomed.values()):
            _wait_for_evictions(objects, node, edit.new_taints, wait)
        evictions = [f"The taint {taint.text()} evicts {some(sorted(pods))}." for taint, pods in doomed.items() if pods]
        return Answer(
            changed=True,
            changes=edit.changes,
            disruption=Disruption.LABELS if edit.can_disturb else Disruption.NONE,
            warnings=[*edit.warnings, *evictions],
            diff=[change.diff() for change in edit.changes],
            undo_on_controller={"node_admin": _undo(edit.before, claims, edit.adopted)},
        )
    raise ProvisionError(f"The Node {claims.node_name} keeps changing. Run again.")


def _undo(before: AdminRecord, claims: Claims, adopted: AdminRecord) -> dict[str, object]:
    """Return the spec and the claims that give the Node the labels and taints that it had."""
    own = [taint.text() for slot, taint in before.taints.items() if slot not in before.of_rules]
    of_rules = [before.taints[slot].text() for slot in before.of_rules]
    spec = Spec(before.labels, own, rule_taints=True)
    return {
        "spec": spec._asdict(),
        "claims": claims._replace(has_digest_label=True, rule_taints=of_rules, knows_taints=True)._asdict(),
        "adoption": Adoption(False, adopted.labels, [taint.text() for taint in adopted.taints.values()])._asdict(),
    }


class _Edit:
    def __init__(self, node: dict[str, Any], spec: Spec, claims: Claims, adoption: Adoption) -> None:
        metadata = node["metadata"]
        found = AdminRecord.on(metadata)
        self.before = before = found or AdminRecord()
        self.warnings = [] if found else [_TAMPERED]
        listed = node["spec"].get("taints") or []
        present = {taint.slot: taint for taint in map(Taint.from_json, listed)}
        present_labels = metadata.get("labels") or {}
        of_rules = _of_rules(spec, claims, before)
        listed_by_user = {taint.slot: taint for taint in map(Taint.from_text, spec.taints)}
        wanted_taints = {**of_rules, **listed_by_user}
        # A rule's taint is only the node's word, so it never takes another's over.
        self.adopted = adopted = AdminRecord(
            _of_others(present_labels, before.labels, spec.labels) if adoption.is_allowed else {},
            _of_others(present, before.taints, listed_by_user) if adoption.is_allowed else {},
        )
        """What this edit takes over, with the values that others gave it."""
        refusals = Refusals()
        our_labels, labels = _settle(
            "label", present_labels, {**before.labels, **adopted.labels}, spec.labels, refusals
        )
        our_taints, taints = _settle("taint", present, {**before.taints, **adopted.taints}, wanted_taints, refusals)
        refusals.raise_any()
        labels = _giving_back(labels, present_labels, adoption.given_back_labels)
        taints = _giving_back(
            taints, present, {each.slot: each for each in map(Taint.from_text, adoption.given_back_taints)}
        )
        after = AdminRecord(our_labels, our_taints, frozenset(our_taints.keys() - listed_by_user.keys()))
        self.new_taints = [taint for taint in taints.values() if taint]
        self.can_disturb = bool(self.new_taints or labels.keys() & present_labels.keys())
        self.changes = [
            _adopted(_change(f"label {name}", present_labels.get(name), value), name in adopted.labels)
            for name, value in {**adopted.labels, **labels}.items()
        ]
        self.changes += [
            _adopted(_of_taint(present.get(slot), taint), slot in adopted.taints)
            for slot, taint in {**adopted.taints, **taints}.items()
        ]
        if after != found and not self.changes:
            self.changes.append(Change("the Node's list of our labels and taints", "stale", "updated", _ONLY_A_RECORD))
        record = after.as_patch()
        record["labels"].update(labels)
        self.patch: dict[str, object] = {"metadata": {"resourceVersion": metadata["resourceVersion"], **record}}
        if taints:
            # The list is replaced whole, which is why the patch names the version that it was made from.
            staying = [each for each in listed if Taint.from_json(each).slot not in taints]
            self.patch["spec"] = {"taints": staying + [taint._asdict() for taint in self.new_taints]}


def _of_rules(spec: Spec, claims: Claims, before: AdminRecord) -> dict[str, Taint]:
    """Return the taints that the node's rules ask for, by slot, without those that a rule may not set.

    They are only the node's word, so they are checked here too. While the node does not know its taints, the earlier
    ones stay.
    """
    if not spec.rule_taints:
        return {}
    kept = {} if claims.knows_taints else {slot: before.taints[slot] for slot in before.of_rules}
    claimed = map(Taint.from_text, claims.rule_taints)
    return {**kept, **{taint.slot: taint for taint in claimed if not names.taint_problem(taint, is_from_rule=True)}}


def _of_others(present: Mapping[str, T], ours: Mapping[str, T], wanted: Mapping[str, T]) -> dict[str, T]:
    """Return those of the wanted names that someone else has set, with their present values."""
    return {name: present[name] for name in wanted if name in present and name not in ours}


def _settle(
    kind: str, present: Mapping[str, T], ours: Mapping[str, T], wanted: Mapping[str, T], refusals: Refusals
) -> tuple[dict[str, T], dict[str, T | None]]:
    """Return what is ours afterwards, and what has to change. What others have set stays theirs."""
    theirs = _of_others(present, ours, wanted)
    refusals.texts += [
        f"node_admin is to set the {kind} {name} to {_shown(wanted[name])}, but someone else has set it to "
        f"{_shown(value)}. Remove it from the inventory, or set kubenode_adopt: true to take it over."
        for name, value in theirs.items()
        if value != wanted[name]
    ]
    leaving = [name for name in ours if name not in wanted and present.get(name) == ours[name]]
    changing = {name: value for name, value in wanted.items() if present.get(name) != value}
    return {name: value for name, value in wanted.items() if name not in theirs}, {**dict.fromkeys(leaving), **changing}


def _giving_back(
    changes: Mapping[str, T | None], present: Mapping[str, T], earlier: Mapping[str, T]
) -> dict[str, T | None]:
    """Return the changes with each removal of something adopted turned into its earlier value."""
    restored = {name: earlier.get(name) if value is None else value for name, value in changes.items()}
    return {name: value for name, value in restored.items() if value != present.get(name)}


def _adopted(change: Change, is_adopted: bool) -> Change:
    return change._replace(why="kubenode_adopt takes it over") if is_adopted else change


def _change(what: str, before: object, after: object) -> Change:
    return Change(what, _shown(before), _shown(after)).reverted(after is None)


def _of_taint(before: Taint | None, after: Taint | None) -> Change:
    """Return the change of a taint, which is spelt as kubectl does."""
    old, new = (each.text() if each else "none" for each in (before, after))
    return Change("taint", old, new).reverted(after is None)


def _shown(found: object) -> str:
    return UNSET if found is None else (found.value if isinstance(found, Taint) else str(found)) or "set"


def _evicted(objects: Objects, node: dict[str, Any], taints: list[Taint]) -> dict[Taint, dict[str, float]]:
    """For each taint, name the pods that it evicts, with the seconds for which each tolerates it first."""
    evicting = [taint for taint in taints if taint.effect == "NoExecute"]
    path = f"/api/v1/pods?fieldSelector=spec.nodeName%3D{quote(node['metadata']['name'], safe='')}"
    pods = objects.client.request("GET", path)["items"] if evicting else []
    doomed: dict[Taint, dict[str, float]] = {taint: {} for taint in evicting}
    for pod in (pod for pod in pods if pod["status"].get("phase") not in ("Succeeded", "Failed")):
        for taint in evicting:
            # Kubernetes goes by the first toleration that fits.
            toleration = next(iter(selectors.tolerations_of(pod["spec"], taint._asdict())), {"tolerationSeconds": 0})
            seconds = toleration.get("tolerationSeconds")
            if seconds is not None:
                doomed[taint][full_name(pod) + (f" (after {seconds} s)" if seconds > 0 else "")] = seconds
    return doomed


def _wait_for_evictions(objects: Objects, node: dict[str, Any], taints: list[Taint], timeout: float) -> None:
    """Wait until the pods that these taints evict at once have gone.

    Without this, the batches would follow each other before any pod had moved.
    """

    def lingering() -> list[str]:
        return [name for pods in _evicted(objects, node, taints).values() for name in pods if pods[name] <= 0]

    try:
        wait_for("the evictions", lambda: not lingering(), timeout)
    except ChangeError:
        raise ChangeError(
            f"The Node has its taints, but after {timeout:g} s it still runs {some(lingering())}. "
            "See why with kubectl, or raise kubenode_drain_timeout, and run again to go on."
        ) from None
