"""The part `image_pulls`: containerd's limit on downloads, its mirrors, and images pulled ahead of their pods."""

from __future__ import annotations

import json
import os
from functools import partial
from typing import Mapping, NamedTuple, Sequence

from ..engine.actions import Action, add_folder, write, write_all
from ..engine.changes import Change, shown
from ..engine.plan import Disruption, Draft, Plan
from ..host.errors import ProvisionError, some
from ..host.files import remove_empty_folders
from ..host.root import STATE_DIR, Root
from ..kubelet import config
from ..kubelet.outlook import Next
from ..runtime import downloads, mirrors
from ..runtime.images import Images
from ..runtime.overlay import Overlay, UnsafeError, as_toml
from ..runtime.settings import Runtime
from . import runtime_restart
from .node import Node

RECORD = f"{STATE_DIR}/image-pulls.json"
_FORMAT = 1


class Spec(NamedTuple):
    pulls: int | None = None
    """How many the kubelet is to run at once. None unless the runtime's limit is to follow that."""
    max_downloads: int | None = None
    mirrors: Mapping[str, Sequence[Mapping[str, str]]] = {}
    preload: Sequence[str] = ()


class Record(NamedTuple):
    """What is ours on the node, among the files and images of others."""

    overlay: Sequence[str] = ()
    mirror_files: Sequence[str] = ()
    pinned: Sequence[str] = ()

    @classmethod
    def load(cls, root: Root) -> Record:
        try:
            found = json.loads(root.read(RECORD))
            return cls(*(list(found[field]) for field in cls._fields))
        except (OSError, ValueError, KeyError, TypeError):
            return cls()

    def text(self) -> str | None:
        return json.dumps({"format": _FORMAT, **self._asdict()}) if any(self) else None


def is_installed(root: Root) -> bool:
    return root.exists(RECORD)


def plan(spec: Spec, node: Node, future: Root) -> Plan:
    if not (any(spec) or is_installed(node.root)):
        return Plan()
    before = Record.load(node.root)
    runtime = node.kubelet.runtime(node.kubelet.settings)
    if not (runtime and runtime.is_containerd):
        return _without_containerd(spec, node, before, runtime)
    overlay = Overlay(node.root, node.run, runtime)
    folder = mirrors.folder_of(overlay.theirs)
    if spec.mirrors and node.kubelet.found and node.kubelet.found.is_rancher and "/agent/etc/" in folder:
        name = node.kubelet.found.name
        raise ProvisionError(
            f"{name} writes containerd's mirrors anew at each start. Put them in /etc/rancher/{name}/registries.yaml, "
            "and leave image_pulls_mirrors empty for this host."
        )
    mirror_files = mirrors.files(node.root, folder, spec.mirrors, before.mirror_files)
    preloading, pinned = _preloading(spec, node, future, runtime, folder, before)
    steps = Draft(future)
    steps.add("mirrors", _mirroring(node.root, {**dict.fromkeys(reversed(before.mirror_files)), **mirror_files}))
    steps.add("images", preloading)
    steps.add("settings", _configuring(spec, node, runtime, overlay, before))
    after = Record([path for path in overlay.paths if steps.future.exists(path)], list(mirror_files), pinned)
    steps.add("record", _recording(node.root, after))
    return steps.merged([])


def _without_containerd(spec: Spec, node: Node, before: Record, runtime: Runtime | None) -> Plan:
    found = f"this node has {runtime.name}" if runtime else "none answers at the kubelet's endpoint"
    needing = [f"image_pulls_{field}" for field in ("mirrors", "preload") if getattr(spec, field)]
    if needing:
        raise ProvisionError(
            f"{' and '.join(needing)} can be set only for containerd, and {found}. Start it, or unset that."
        )
    if spec.max_downloads:
        return Plan(warnings=[f"image_pulls_max_downloads can be set only for containerd, and {found}."])
    if spec.pulls:
        return Plan()
    actions = write_all(node.root, node.run, dict.fromkeys(reversed(before.overlay)))
    actions += _mirroring(node.root, dict.fromkeys(reversed(before.mirror_files))).actions
    warnings = [f"{some(before.pinned)} cannot be unpinned, since containerd does not run."] if before.pinned else []
    return Plan([*actions, *_recording(node.root, Record()).actions], warnings=warnings)


def _configuring(spec: Spec, node: Node, runtime: Runtime, overlay: Overlay, before: Record) -> Plan:
    """What cannot be set safely is left to the user, and the run goes on."""
    settings: dict[str, int | str] = {**downloads.settings_for(overlay.theirs, spec.max_downloads, spec.pulls)}
    warnings = []
    for_mirrors = mirrors.settings_for(overlay.theirs) if spec.mirrors else {}
    try:
        if for_mirrors:
            mirrors.check_can_read(node.root, runtime.values, before.mirror_files)
        settings.update(for_mirrors)
    except UnsafeError as error:
        warnings.append(_left_to_the_user(overlay, for_mirrors, error))
    try:
        actions = write_all(node.root, node.run, overlay.files(settings))
        if actions:
            overlay.check_restart()
    except UnsafeError as error:
        if not settings:
            raise ProvisionError(f"Our settings cannot be taken from containerd, because {error}. Mend that.") from None
        return Plan(warnings=[*warnings, _left_to_the_user(overlay, settings, error)])
    if not actions:
        return Plan(warnings=warnings)
    coming = {**overlay.theirs, **{key: str(value) for key, value in settings.items()}}
    changes = [
        Change(f"containerd {key.rpartition('.')[2]}", shown(runtime.values.get(key) or None), shown(value or None))
        for key, value in coming.items()
        if key.startswith("plugins.") and value != runtime.values.get(key)
    ]
    restart = runtime_restart.request(node, runtime, "its settings changed")
    return Plan(actions, [restart], summary=changes, warnings=warnings)


def _left_to_the_user(overlay: Overlay, settings: Mapping[str, int | str], reason: UnsafeError) -> str:
    is_generated = "/agent/etc/containerd/" in overlay.their_file
    place = f"the template of {overlay.their_file}" if is_generated else overlay.their_file
    effect = (
        "Pods do not use the mirrors" if any(key.endswith("config_path") for key in settings) else "Its limit stays"
    )
    return (
        f"We cannot change containerd safely, because {reason}. {effect} until you add this to {place} and "
        f"restart it: {' '.join(as_toml(settings).splitlines())}"
    )


def _mirroring(root: Root, files: Mapping[str, str | None]) -> Plan:
    """An empty folder for a registry would hide the settings in `_default`."""
    kept = {os.path.dirname(path) for path, text in files.items() if text}
    emptied = {os.path.dirname(path) for path in files} - kept
    actions = [
        action._replace(change=None)
        for folder in sorted(kept | set(map(os.path.dirname, kept)))
        for action in add_folder(root, folder)
    ]
    actions += [action for path, text in files.items() for action in write(root, path, text)]
    if emptied:
        folders = [root.path(folder) for folder in [*emptied, *map(os.path.dirname, emptied)]]
        actions.append(Action(partial(remove_empty_folders, *folders)).final())
    return Plan(actions, disruption=Disruption.TUNING if actions else Disruption.NONE)


def _preloading(
    spec: Spec, node: Node, future: Root, runtime: Runtime, hosts_folder: str, before: Record
) -> tuple[Plan, list[str]]:
    """Also return the images whose pin is then ours. One that someone else has pinned stays theirs."""
    if not (spec.preload or before.pinned):
        return Plan(), []
    images = Images(node.root, node.run, runtime)
    thresholds: list[object] = [config.EVICTION_DEFAULTS[signal] for signal in config.DISK_SIGNALS]
    if node.kubelet.is_installed:
        thresholds = Next(future, node.kubelet.layout).disk_thresholds()
    unpinned = [image for image in spec.preload if image not in images.pinned]
    actions = [images.pinning(image, False) for image in before.pinned if image in images.pinned - {*spec.preload}]
    for image in unpinned:
        is_there = image in images.present
        actions.append(images.pinning(image, True) if is_there else images.pulling(image, hosts_folder, thresholds))
    warnings = []
    if unpinned and not images.can_pin():
        warnings.append("containerd before 1.6.22 ignores a pin, so the kubelet may remove the preloaded images.")
    return Plan(actions, warnings=warnings), [image for image in spec.preload if image in (*before.pinned, *unpinned)]


def _recording(root: Root, record: Record) -> Plan:
    return Plan([action._replace(change=None, text_diff=None) for action in write(root, RECORD, record.text())])
