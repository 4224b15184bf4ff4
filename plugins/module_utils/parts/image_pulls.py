"""The part `image_pulls`: containerd's limit on downloads, its mirrors and logins, and preloaded images."""

from __future__ import annotations

from typing import Any, Mapping, NamedTuple, Sequence

from ..engine.actions import in_stage, unlisted, write
from ..engine.plan import Disruption, Plan, merged
from ..engine.stages import Stage
from ..host.errors import ProvisionError, some
from ..host.root import STATE_DIR, Root
from ..host.store import Store
from ..kubelet import config
from ..pulls import adopted_files, kubespray_mirrors
from ..pulls.images import FIRST_TO_PIN, Images
from ..pulls.mirror import Mirror
from ..resources import containerd as owner
from ..resources import registries
from ..resources.node import Node
from ..resources.wants import Alteration, Part, Wants
from ..runtime import tables
from ..runtime.fragments import Fragment
from ..runtime.overlay import Overlay
from ..runtime.settings import described

STORE = Store("image-pulls.json", format=2)
_RECORD = f"{STATE_DIR}/{STORE.name}"
_NAME = "image_pulls"


class Spec(NamedTuple):
    pulls: int = 0
    """How many the kubelet is to run at once, if the runtime's limit is to follow that."""
    max_downloads: int = 0
    is_unmanaged: bool = False
    mirrors: Mapping[str, Sequence[Mapping[str, Any]]] = {}
    """For each registry, the fields of each `Mirror`."""
    logins: Mapping[str, Mapping[str, str]] = {}
    preload: Sequence[str] = ()
    kubespray: Mapping[str, Any] = {}
    """The `registries` of `containerd_registries_mirrors`, or its `fault`."""
    has_no_fallback: bool = False
    may_adopt: Sequence[str] = ()
    """The registries for which our file may take the place of another's."""


class PullsRecord(NamedTuple):
    """What is ours on the node, among the files and images of others."""

    mirror_files: list[str]
    pinned: list[str]

    @classmethod
    def load(cls, root: Root) -> PullsRecord:
        found = STORE.load(
            root.path(STATE_DIR), lambda stored: cls(list(stored["mirror_files"]), list(stored["pinned"]))
        )
        return found or cls([], [])

    def text(self) -> str:
        return STORE.text({"mirror_files": self.mirror_files, "pinned": self.pinned})


def is_installed(root: Root) -> bool:
    return root.exists(_RECORD)


def wants(spec: Spec, node: Node, future: Root) -> Wants:
    spec = spec._replace(kubespray=_on_kubespray(spec.kubespray, node))
    if not (any(spec) or is_installed(node.root)):
        return Wants(needs_runtime=True)
    before = PullsRecord.load(node.root)
    fragment = Fragment((), spec.pulls, spec.max_downloads, spec.is_unmanaged, spec.logins)
    containerd = node.containerd
    if not containerd:
        return _without_containerd(spec, node, before)._replace(runtime=fragment)
    coming = owner.foreseen(containerd, owner.noted(future, _NAME, fragment))
    wanted = registries.Wanted(
        {registry: [Mirror(**each) for each in mirrors] for registry, mirrors in spec.mirrors.items()},
        spec.logins,
        [kubespray_mirrors.Registry.from_json(each) for each in spec.kubespray.get("registries", [])],
        falls_back=not spec.has_no_fallback,
        may_adopt=spec.may_adopt,
    )
    sources = registries.Registries(node, containerd, coming, wanted, before.mirror_files)
    pause = described(coming, containerd.command).pause_image
    # containerd 2 pulls the pause image with no login, so it has to be there already.
    images = [*([pause] if tables.is_split(coming) and sources.needs_login(pause) else []), *spec.preload]
    preloading, pinned = _preloading(list(dict.fromkeys(images)), node, future, containerd, before)
    recording = _recording(node.root, before, PullsRecord(list(sources.files), pinned))
    of_sources = sources.plan()
    return preloading._replace(
        own=merged(of_sources, preloading.own, recording),
        changes_mirrors=bool(of_sources.actions),
        runtime=sources.added_to(fragment),
        needs_runtime=True,
    )


def _on_kubespray(given: Mapping[str, Any], node: Node) -> Mapping[str, Any]:
    """Return Kubespray's mirrors if they count here, which is only where Kubespray has installed containerd."""
    if not (given and node.kubelet.is_known and node.kubelet.layout.name == "kubespray" and node.containerd):
        return {}
    if "fault" in given:
        raise ProvisionError(given["fault"])
    return given


def _without_containerd(spec: Spec, node: Node, before: PullsRecord) -> Wants:
    found = f"this node has {node.runtime.name}" if node.runtime else "none answers at the kubelet's endpoint"
    needing = [
        f"{_NAME}_{field}" for field in ("max_downloads", "mirrors", "logins", "preload") if getattr(spec, field)
    ]
    if needing:
        raise ProvisionError(f"{' and '.join(needing)} can be set only for containerd, and {found}. Unset that here.")
    if spec.pulls:
        return Wants()
    warnings = [f"{some(before.pinned)} cannot be unpinned, since containerd does not run."] if before.pinned else []
    removing = registries.writing(node.root, dict.fromkeys(reversed(before.mirror_files)), set())
    own = Plan(removing, Disruption.TUNING if removing else Disruption.NONE, warnings=warnings)
    return Wants(merged(own, _recording(node.root, before, PullsRecord([], []))))


def _preloading(
    wanted: Sequence[str], node: Node, future: Root, containerd: Overlay, before: PullsRecord
) -> tuple[Wants, list[str]]:
    """Pull, pin and unpin. Also return the images whose pin is then ours: one that others have pinned stays theirs."""
    if not (wanted or before.pinned):
        return Wants(), []
    if not containerd.running:
        return Wants(
            Plan(warnings=["No image is preloaded while containerd is down. Run again afterwards."])
        ), before.pinned
    images = Images(node.root, node.run, containerd.running)
    unpinned = [image for image in wanted if image not in images.pinned]
    missing = [image for image in unpinned if image not in images.present]
    actions = [images.pinning(image, False) for image in before.pinned if image in images.pinned - {*wanted}]
    actions += [images.pinning(image, True) for image in unpinned if image not in missing]
    kubelet_folder = config.root_dir(node.kubelet.layout.present_flags(node.root) if node.kubelet.is_known else {})
    pulling = [images.pulling(image, node.kubelet.disk_thresholds(future), kubelet_folder) for image in missing]
    # k3s and RKE2 give containerd its new settings only along with the kubelet's restart.
    actions += in_stage(Stage.DOWNLOADS if containerd.has_own_unit else Stage.PROOF, pulling)
    warnings = []
    if unpinned and () < containerd.release() < FIRST_TO_PIN:
        warnings.append("containerd before 1.6.22 ignores a pin, so preloaded images may be removed. Upgrade it.")
    disk_bytes = {containerd.running.image_folder: images.least_room()} if missing else {}
    ours = [image for image in wanted if image in (*before.pinned, *unpinned)]
    return Wants(Plan(actions, warnings=warnings), disk_bytes=disk_bytes), ours


def _recording(root: Root, before: PullsRecord, after: PullsRecord) -> Plan:
    """Write the record if it has news. One of format 1 that says the same stays as it is."""
    if any(after) and after == before:
        return Plan()
    actions = write(root, _RECORD, after.text() if any(after) else None)
    return Plan(unlisted(actions))


def taking_back(alteration: Alteration) -> Spec | None:
    """Return the earlier spec. Kubespray may have moved its mirrors since, so they go back only if this run has."""
    earlier: Spec | None = alteration.earlier
    if earlier is None or alteration.is_repeated:
        return earlier
    root = alteration.node.root
    earlier = earlier._replace(may_adopt=adopted_files.registries(root, PullsRecord.load(root).mirror_files))
    if alteration.wants.changes_mirrors:
        return earlier
    return earlier._replace(kubespray=alteration.coming.kubespray)


PART = Part(Spec, wants, is_installed, taking_back=taking_back)
