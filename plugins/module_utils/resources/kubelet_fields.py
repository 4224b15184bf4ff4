"""The owner of the kubelet's fields: it merges, vets and writes what the parts want.

Each part has a drop-in of its own, which is also the record of what it last wanted.
"""

from __future__ import annotations

import json
from typing import Collection, Mapping, NamedTuple, Sequence

from ..checks import kubelet_config, kubelet_setup
from ..checks.proposal import Proposal
from ..engine.actions import Action, in_stage, with_diff, write, write_unit
from ..engine.changes import Change, shown
from ..engine.plan import Plan
from ..engine.stages import Stage
from ..host.errors import ProvisionError
from ..host.root import Root
from ..host.units import HEADER, UNIT_DIR
from ..kubelet import config, drop_in, give_way, version
from ..kubelet.config import Config
from ..kubelet.layout import find as find_layout
from ..kubelet.setup import Setup, as_if_joined
from . import give_way_step, kubelet_restart
from .node import Node

USERS_PART = "kubelet"
"""The part whose fields are the user's own. Its drop-in comes last, and is rendered from the role's template."""
DROP_IN = "kubelet_drop_in"
"""We ask the controller for this with the fields, and get the text. It has the value of a secret field itself."""
_MODE = 0o600

Wanted = Mapping[str, Config]
"""The fields of each part that this run has."""


class FieldsPlan(NamedTuple):
    plan: Plan = Plan()
    fields: frozenset[str] = frozenset()
    """The fields that this run answers for: those that its parts want, and those that they wanted before."""
    restart_reasons: Sequence[str] = ()


def is_in_use(root: Root) -> bool:
    found = find_layout(root)
    return bool(drop_in.all_of_ours(root, found)) or root.exists(drop_in.unit_drop_in(found))


def of_part(node: Node, root: Root, part: str) -> Config:
    """Return the fields in a part's drop-in on the machine at `root`."""
    drop_ins = (drop_in.settings_at(root, path) for path in sorted(_paths_of(node, part)))
    return {field: value for fields in drop_ins for field, value in fields.items()}


def foreseen(node: Node, future: Root, wanted: Wanted) -> Root:
    """Return the machine as it would be with these fields. A part may build on that, or try a value out."""
    for files in _drop_ins(node, future, wanted).values():
        future = future.after(files.files)
    return future


def without_ours(node: Node, root: Root) -> Setup:
    """Return what the next kubelet would get from its installer alone."""
    return node.kubelet.at_next_start(root.after(dict.fromkeys(drop_in.all_of_ours(root, node.kubelet.found))))


def all_of_ours(node: Node, future: Root, wanted: Wanted) -> Config:
    """Merge the fields of every part, also of those that this run leaves out."""
    found: Config = {}
    kept = [drop_in.settings_at(future, path) for path in drop_in.all_of_ours(future, node.kubelet.found)]
    for fields in (*kept, *(wanted[part] for part in sorted(wanted, key=USERS_PART.__eq__))):
        found = config.merge(found, fields)
    return found


def plan(node: Node, future: Root, wanted: Wanted) -> FieldsPlan:
    kubelet = node.kubelet
    drop_ins = _drop_ins(node, future, wanted)
    if not drop_ins:
        return FieldsPlan()
    files = _writing(node, drop_ins)
    step = give_way_step.plan(node, files.leaves(future))
    files = Plan([*step.actions, *files.actions], needs={**step.needs, **files.needs})
    if not kubelet.is_installed:
        # There is no kubelet to break, and the files of one that was uninstalled can go.
        return FieldsPlan(files)
    ours = _merged(wanted)
    fields = _answered_for(node, wanted)
    coming = kubelet.at_next_start(files.leaves(future))
    reasons = _restart_reasons(node, coming, fields, bool(files.actions))
    changes = bool(files.actions or reasons)
    warnings = kubelet_setup.check_version(kubelet.layout, kubelet.version, ours) if changes and ours else []
    for each in drop_ins.values():
        drop_in.check_not_overridden(coming.root, coming.flags, each.path, each.settings)
    kubelet_setup.check_pulls(coming)
    if not changes:
        return FieldsPlan(fields=fields)
    warnings += kubelet_config.review(_proposal(node, coming, ours, fields), must_serve=node.options.verify_pod)
    warnings += kubelet_setup.advice(kubelet.layout, coming, wanted.get(USERS_PART, {}))
    # At every point of a change, a kubelet that starts must accept the swap that it finds.
    stage = Stage.CONFIG_WITHOUT_SWAP if coming.config["failSwapOn"] else Stage.CONFIG
    made = files._replace(
        actions=in_stage(stage, files.actions),
        summary=_field_changes(node, coming, fields, _given_up(node, wanted)) or files.changes(),
        warnings=warnings,
    )
    return FieldsPlan(made, fields, reasons)


def _name_of(part: str) -> str:
    return drop_in.NAME if part == USERS_PART else f"80-kubenode-{part}.conf"


def _paths_of(node: Node, part: str) -> set[str]:
    return {f"{folder}/{_name_of(part)}" for folder in node.drop_in_folders}


def _drop_ins(node: Node, future: Root, wanted: Wanted) -> dict[str, drop_in.DropIns]:
    """Plan the files of each part that wants fields or has had some. Removals come last, so the flag stays if used."""
    kubelet = node.kubelet
    planned = {}
    for part, fields in sorted(wanted.items(), key=lambda item: not item[1]):
        if not (
            fields or any(map(future.exists, _paths_of(node, part))) or (part == USERS_PART and _is_flag_left(node))
        ):
            continue
        layout = kubelet.layout if fields or kubelet.is_installed else kubelet.found
        seen = as_if_joined(future, layout) if layout and kubelet.is_installed else future
        planned[part] = drop_in.plan(seen, layout, dict(fields), _name_of(part))
        future = future.after(planned[part].files)
    return planned


def _is_flag_left(node: Node) -> bool:
    found = node.kubelet.found
    return node.root.exists(drop_in.unit_drop_in(found)) and not drop_in.all_of_ours(node.root, found)


def _merged(wanted: Wanted) -> Config:
    """Merge the parts' fields, and refuse two values for one."""
    owners: dict[tuple[str, ...], tuple[str, object]] = {}
    for part, fields in wanted.items():
        for path, value in config.leaves(fields):
            other, theirs = owners.setdefault(path, (part, value))
            if theirs != value:
                raise ProvisionError(
                    f"The roles {other} and {part} give the kubelet's {'.'.join(path)} different values. Set it in one."
                )
    # The user's fields come first and stay as they are. A merge would drop their nulls, which the checks have to see.
    found = dict(wanted.get(USERS_PART, {}))
    for part in wanted.keys() - {USERS_PART}:
        found = config.merge(found, wanted[part])
    return found


def _answered_for(node: Node, wanted: Wanted) -> frozenset[str]:
    fields = {field for each in wanted.values() for field in each}
    for path in (path for part in wanted for path in _paths_of(node, part)):
        fields.update(drop_in.settings_at(node.root, path))
    return frozenset(drop_in.with_pull_pair(fields))


def _writing(node: Node, drop_ins: Mapping[str, drop_in.DropIns]) -> Plan:
    texts = {path: text for each in drop_ins.values() for path, text in each.files.items()}
    holders = {each.path: (part, each.settings) for part, each in drop_ins.items() if each.settings}
    actions: list[Action] = []
    needs = {}
    for path, text in texts.items():
        if path.startswith(UNIT_DIR):
            actions += write_unit(node.root, node.run, path, text)
            continue
        if path.endswith(give_way.ENDING):
            actions += with_diff(write(node.root, path, text, _MODE), path, "", "# What Kubespray's file has now.\n")
            continue
        part, fields = holders.get(path, ("", {}))
        content = text and f"{HEADER}\n{text}\n"
        if part == USERS_PART:
            rendered = _rendered(node, path, fields)
            content = rendered or text
            if not rendered:
                needs[DROP_IN] = {name: None if name in config.SECRET_FIELDS else fields[name] for name in fields}
        before = _as_diff(drop_in.settings_at(node.root, path))
        actions += with_diff(write(node.root, path, content, _MODE), path, before, _as_diff(fields))
    return Plan(actions, needs=needs)


def _rendered(node: Node, path: str, fields: Config) -> str | None:
    """Return the installed drop-in if it has these fields, or else the controller's once it has sent one."""
    texts = (node.root.read_optional(path), node.supplies.get(DROP_IN))
    return next((text for text in texts if drop_in.holds(text, fields)), None)


def _as_diff(fields: Config) -> str:
    shown_fields = sorted(config.without_secrets(fields).items())
    return "".join(f"{field}: {json.dumps(value, sort_keys=True)}\n" for field, value in shown_fields)


def _proposal(node: Node, coming: Setup, ours: Config, fields: frozenset[str]) -> Proposal:
    kubelet = node.kubelet
    # With no kubelet running, none of our fields has been seen to work.
    before = (kubelet.running or without_ours(node, node.root)).config
    changing = {field for field in fields if before.get(field) != coming.config.get(field)}
    return Proposal(
        root=coming.root,
        run=node.run,
        layout=kubelet.layout,
        release=version.release(kubelet.version),
        flags=coming.flags,
        before=before,
        after=coming.config,
        ours=ours,
        changing=changing,
        has_joined=kubelet.has_joined,
        workloads=kubelet.workloads if changing else None,
        runtime=kubelet.runtime(coming.config) if changing else None,
    )


def _restart_reasons(node: Node, coming: Setup, fields: frozenset[str], writes_files: bool) -> list[str]:
    kubelet = node.kubelet
    if not (kubelet.running and kubelet.start):
        can_mend = kubelet.has_joined and (writes_files or kubelet_restart.stale_checkpoints(node, coming))
        return [kubelet_restart.NOT_RUNNING] if can_mend else []
    differing = sorted(kubelet.running.differing_fields(coming) & fields)
    if differing:
        return [f"{', '.join(differing)} changed"]
    return ["its config files changed after it started"] if fields and not kubelet.start.certain else []


def _given_up(node: Node, wanted: Wanted) -> set[tuple[str, ...]]:
    """Return the paths of the settings that the parts of this run had, and that none of them wants now."""
    earlier = (drop_in.settings_at(node.root, path) for part in wanted for path in _paths_of(node, part))
    had, have = (
        {path for fields in each for path, value in config.leaves(fields)} for each in (earlier, wanted.values())
    )
    return had - have


def _field_changes(
    node: Node, coming: Setup, fields: frozenset[str], given_up: Collection[tuple[str, ...]]
) -> list[Change]:
    """Compare the values in effect, which are the installer's wherever we set none."""
    try:
        present = node.kubelet.config
    except ProvisionError:
        return []
    changes = []
    for field in sorted(fields):
        before = {field: present.get(field)}
        after = {field: coming.config.get(field)}
        old, new = (dict(config.leaves(config.without_secrets(each))) for each in (before, after))
        # Two secrets look alike once they are hidden.
        paths = [path for path in sorted({*old, *new}) if old.get(path) != new.get(path)]
        if before != after and old == new:
            paths = list(new)
        for path in paths:
            change = Change(f"kubelet {'.'.join(path)}", shown(old.get(path)), shown(new.get(path)))
            changes.append(change.reverted(path in given_up))
    return changes
