"""The part `image_pulls`: containerd's limit on downloads, its mirrors, and images pulled ahead of their pods."""

from __future__ import annotations

import os
from functools import partial
from typing import Mapping, NamedTuple, Sequence

from ..engine.actions import Action, add_folder, reverting, write
from ..engine.plan import Disruption, Plan, merged
from ..host.errors import ProvisionError, some
from ..host.files import remove_empty_folders
from ..host.root import STATE_DIR, Root
from ..host.store import Store
from ..pulls import mirrors
from ..pulls.images import Images
from ..resources.node import Node
from ..resources.wants import Part, Wants
from ..runtime import downloads
from ..runtime.overlay import Overlay, UnsafeError

STORE = Store("image-pulls.json", format=2)
_RECORD = f"{STATE_DIR}/{STORE.name}"


class Spec(NamedTuple):
    pulls: int | None = None
    """How many the kubelet is to run at once. None unless the runtime's limit is to follow that."""
    max_downloads: int | None = None
    is_unmanaged: bool = False
    mirrors: Mapping[str, Sequence[Mapping[str, str]]] = {}
    preload: Sequence[str] = ()


class Record(NamedTuple):
    """What is ours on the node, among the files and images of others."""

    mirror_files: list[str]
    pinned: list[str]

    @classmethod
    def load(cls, root: Root) -> Record:
        found = STORE.load(root.path(STATE_DIR), lambda stored: cls(*(list(stored[name]) for name in cls._fields)))
        return found or cls([], [])


def is_installed(root: Root) -> bool:
    return root.exists(_RECORD)


def wants(spec: Spec, node: Node, future: Root) -> Wants:
    if not (any(spec) or is_installed(node.root)):
        return Wants()
    before = Record.load(node.root)
    containerd = node.containerd
    if not containerd:
        return _without_containerd(spec, node, before)
    folder = mirrors.folder_of(containerd.theirs)
    if spec.mirrors and node.kubelet.found and node.kubelet.found.is_rancher and "/agent/etc/" in folder:
        name = node.kubelet.found.name
        raise ProvisionError(
            f"{name} writes containerd's mirrors anew at each start. Put them in /etc/rancher/{name}/registries.yaml, "
            "and leave image_pulls_mirrors empty for this host."
        )
    mirror_files = mirrors.files(node.root, folder, spec.mirrors, before.mirror_files)
    mirroring = _mirroring(node.root, {**dict.fromkeys(reversed(before.mirror_files)), **mirror_files})
    settings, warnings = _settings(spec, node, containerd, before)
    preloading, pinned = _preloading(spec, node, future, containerd, before)
    recording = _recording(node.root, before, Record(list(mirror_files), pinned))
    return preloading._replace(
        own=merged(mirroring, preloading.own, recording, Plan(warnings=warnings)),
        runtime_settings=settings,
        parallel_pulls=spec.pulls or 0,
    )


def _without_containerd(spec: Spec, node: Node, before: Record) -> Wants:
    found = f"this node has {node.runtime.name}" if node.runtime else "none answers at the kubelet's endpoint"
    needing = [f"image_pulls_{field}" for field in ("mirrors", "preload") if getattr(spec, field)]
    if needing:
        raise ProvisionError(
            f"{' and '.join(needing)} can be set only for containerd, and {found}. Start it, or unset that."
        )
    # A containerd that is only down keeps the limit that it has.
    keeping = Wants(parallel_pulls=spec.pulls or spec.max_downloads or 0)
    if spec.max_downloads:
        warning = f"image_pulls_max_downloads can be set only for containerd, and {found}."
        return keeping._replace(own=Plan(warnings=[warning]))
    if spec.pulls:
        return keeping
    warnings = [f"{some(before.pinned)} cannot be unpinned, since containerd does not run."] if before.pinned else []
    mirroring = _mirroring(node.root, dict.fromkeys(reversed(before.mirror_files)))
    return Wants(merged(mirroring, _recording(node.root, before, Record([], [])), Plan(warnings=warnings)))


def _settings(
    spec: Spec, node: Node, containerd: Overlay, before: Record
) -> tuple[dict[str, int | str | None], list[str]]:
    """Return the settings that we want of containerd, and a warning for any that we have to leave to the user."""
    settings: dict[str, int | str | None] = {}
    if spec.max_downloads or spec.is_unmanaged:
        settings[downloads.limit_of(containerd.theirs).key] = spec.max_downloads
    for_mirrors = mirrors.settings_for(containerd.theirs) if spec.mirrors else {}
    try:
        if for_mirrors:
            mirrors.check_can_read(node.root, containerd.runtime.values, before.mirror_files)
    except UnsafeError as error:
        return settings, [containerd.left_to_the_user(for_mirrors, error)]
    return {**settings, **for_mirrors}, []


def _mirroring(root: Root, files: Mapping[str, str | None]) -> Plan:
    """Write and remove the mirrors' files. An empty folder goes too, since it would hide the settings in `_default`."""
    kept = {os.path.dirname(path) for path, text in files.items() if text}
    emptied = {os.path.dirname(path) for path in files} - kept
    actions = [
        action._replace(change=None)
        for folder in sorted(kept | set(map(os.path.dirname, kept)))
        for action in add_folder(root, folder)
    ]
    actions += [action for path, text in files.items() for action in reverting(write(root, path, text), not text)]
    if emptied:
        folders = [root.path(folder) for folder in [*emptied, *map(os.path.dirname, emptied)]]
        actions.append(Action(partial(remove_empty_folders, *folders)).final())
    return Plan(actions, disruption=Disruption.TUNING if actions else Disruption.NONE)


def _preloading(spec: Spec, node: Node, future: Root, containerd: Overlay, before: Record) -> tuple[Wants, list[str]]:
    """Pull, pin and unpin. Also return the images whose pin is then ours: one that others have pinned stays theirs."""
    if not (spec.preload or before.pinned):
        return Wants(), []
    images = Images(node.root, node.run, containerd.runtime)
    unpinned = [image for image in spec.preload if image not in images.pinned]
    missing = [image for image in unpinned if image not in images.present]
    actions = [images.pinning(image, False) for image in before.pinned if image in images.pinned - {*spec.preload}]
    actions += [images.pinning(image, True) for image in unpinned if image not in missing]
    folder = mirrors.folder_of(containerd.theirs)
    actions += [images.pulling(image, folder, node.kubelet.disk_thresholds(future)) for image in missing]
    warnings = []
    if unpinned and not images.can_pin():
        warnings.append("containerd before 1.6.22 ignores a pin, so the kubelet may remove the preloaded images.")
    disk_bytes = {containerd.runtime.image_folder: images.least_room()} if missing else {}
    ours = [image for image in spec.preload if image in (*before.pinned, *unpinned)]
    return Wants(Plan(actions, warnings=warnings), disk_bytes=disk_bytes), ours


def _recording(root: Root, before: Record, after: Record) -> Plan:
    """Write the record if it has news. One of format 1 that says the same stays as it is."""
    if any(after) and after == before:
        return Plan()
    actions = write(root, _RECORD, STORE.text(after._asdict()) if any(after) else None)
    return Plan([action._replace(change=None, text_diff=None) for action in actions])


PART = Part(Spec, wants, is_installed)
