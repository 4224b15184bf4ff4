"""The part `kubelet`: the drop-in with the user's settings."""

from __future__ import annotations

import json
from typing import NamedTuple

from ..engine.actions import Action, with_diff, write, write_unit
from ..engine.changes import Change, shown
from ..engine.plan import Plan
from ..host.errors import ProvisionError
from ..host.root import Root
from ..host.units import UNIT_DIR
from ..kubelet import checks, config, drop_in, layout
from ..kubelet.outlook import Next, as_if_joined
from ..kubelet.preflight.proposal import Proposal
from ..kubelet.preflight.review import review
from . import kubelet_needs, kubelet_restart
from .node import Node

DROP_IN = "kubelet_drop_in"
"""We ask the controller for this with the fields, and get the text that its template makes of them.

A field has a value only if it was worked out here. The controller has the user's own, which may be secret.
"""
_MODE = 0o600


class Spec(NamedTuple):
    settings: config.Config
    """The fields that the user set. With none, our files go."""
    is_absent: bool = False
    says_unlimited: bool = False
    reservation: str | None = None
    raises_rate: bool = False
    """Whether the rate of pulls is to follow their number."""


def is_installed(root: Root) -> bool:
    return drop_in.is_present(root, layout.find(root)) or any(map(root.exists, kubelet_needs.FILES))


def plan(spec: Spec, node: Node, future: Root) -> Plan:
    kubelet = node.kubelet
    derived = kubelet_needs.derived_fields(node, spec.settings, spec.reservation, spec.raises_rate)
    spec = spec._replace(settings={**spec.settings, **derived})
    needed = kubelet_needs.plan(node, future, spec.settings)
    if not (spec.settings or needed.actions or drop_in.is_present(node.root, kubelet.found)):
        return Plan()
    if not (spec.settings or kubelet.is_installed):
        # There is no kubelet to break, and the files of one that was uninstalled can go.
        return Plan([*_files(node, drop_in.plan(future, kubelet.found, {}), {}).actions, *needed.actions])
    if spec.says_unlimited:
        checks.check_unlimited(kubelet.layout)
    kubelet.claim(derived)
    target = drop_in.plan(as_if_joined(future, kubelet.layout), kubelet.layout, spec.settings)
    files = _files(node, target, derived)
    coming = Next(future.after(target.files), kubelet.layout)
    restarts = [kubelet_restart.request(node, reason) for reason in _restart_reasons(node, coming, files)]
    restarts += needed.restarts
    changes = bool(files.actions or needed.actions or restarts)
    warnings = checks.check_version(kubelet.layout, kubelet.version, spec.settings) if changes and spec.settings else []
    drop_in.check_not_overridden(coming.root, coming.flags, target.path, target.settings)
    checks.check_pulls(coming.root, coming.flags)
    if not changes:
        return Plan()
    warnings += review(_proposal(spec, node, coming), must_serve=kubelet.options.verify_pod)
    writing = kubelet_restart.noting_the_running_kubelet(node, list(files.actions))
    return files._replace(
        # At no point may a kubelet that starts lack what its settings need.
        actions=[*needed.actions, *writing]
        if spec.settings.get("protectKernelDefaults")
        else [*writing, *needed.actions],
        restarts=restarts,
        disruption=needed.disruption,
        summary=(_field_changes(node, coming) or files.changes()) + needed.changes(),
        warnings=[*warnings, *needed.warnings, *checks.advice(coming.root, coming.flags, coming.config, spec.settings)],
    )


def _files(node: Node, target: drop_in.DropIns, derived: config.Config) -> Plan:
    actions: list[Action] = []
    needs = {}
    for path, text in target.files.items():
        if path.startswith(UNIT_DIR):
            actions += write_unit(node.root, node.run, path, text)
            continue
        settings = target.settings if path == target.path else {}
        rendered = _rendered(node, path, settings) if settings else None
        if settings and not rendered:
            needs[DROP_IN] = {field: derived.get(field) for field in sorted(settings)}
        before = _as_diff(drop_in.settings_at(node.root, path))
        actions += with_diff(write(node.root, path, rendered or text, _MODE), path, before, _as_diff(settings))
    return Plan(actions, needs=needs)


def _rendered(node: Node, path: str, settings: config.Config) -> str | None:
    """Return the installed drop-in if it has these settings, or else the controller's once it has sent one."""
    texts = (node.root.read_optional(path), node.supplies.get(DROP_IN))
    return next((text for text in texts if drop_in.holds(text, settings)), None)


def _as_diff(settings: config.Config) -> str:
    fields = sorted(config.without_secrets(settings).items())
    return "".join(f"{field}: {json.dumps(value, sort_keys=True)}\n" for field, value in fields)


def _proposal(spec: Spec, node: Node, coming: Next) -> Proposal:
    kubelet = node.kubelet
    before = kubelet.running.config if kubelet.running else _installers_config(node)
    changing = {field for field in kubelet.our_fields if before.get(field) != coming.config.get(field)}
    return Proposal(
        root=coming.root,
        run=node.run,
        layout=kubelet.layout,
        release=checks.release_of(kubelet.version),
        flags=coming.flags,
        before=before,
        after=coming.config,
        ours=spec.settings,
        changing=changing,
        has_joined=kubelet.has_joined,
        workloads=kubelet.workloads if changing else None,
        runtime=kubelet.runtime(coming.config) if changing else None,
    )


def _installers_config(node: Node) -> config.Config:
    """With no kubelet running, none of our settings has been seen to work."""
    without_ours = node.root.after(dict.fromkeys(drop_in.paths(node.root, node.kubelet.found)))
    return Next(without_ours, node.kubelet.layout).config


def _restart_reasons(node: Node, coming: Next, files: Plan) -> list[str]:
    kubelet = node.kubelet
    if not kubelet.running:
        can_mend = kubelet.has_joined and (files.actions or kubelet_restart.stale_checkpoints(node, coming))
        return [kubelet_restart.NOT_RUNNING] if can_mend else []
    differing = sorted((kubelet.running.differing_fields(coming) & kubelet.our_fields) - config.AT_REGISTRATION)
    if differing:
        return [f"{', '.join(differing)} changed"]
    if kubelet.our_fields and not kubelet.running.start.certain:
        return ["its config files changed after it started"]
    return []


def _field_changes(node: Node, coming: Next) -> list[Change]:
    """Compare the values in effect, which are the installer's wherever we set none."""
    kubelet = node.kubelet
    try:
        present = kubelet.running.config if kubelet.running else Next(node.root, kubelet.layout).config
    except ProvisionError:
        return []
    changes = []
    for field in sorted(kubelet.our_fields):
        before = {field: present.get(field)}
        after = {field: coming.config.get(field)}
        old, new = (dict(config.leaves(config.without_secrets(each))) for each in (before, after))
        # Two secrets look alike once they are hidden.
        paths = [path for path in sorted({*old, *new}) if old.get(path) != new.get(path)]
        if before != after and old == new:
            paths = list(new)
        changes += [Change(f"kubelet {'.'.join(path)}", shown(old.get(path)), shown(new.get(path))) for path in paths]
    return changes
