"""What a killed run leaves when there is nothing to undo, and what release 0.3.0 left even after an undo."""

from __future__ import annotations

import contextlib
import os
import shutil
from functools import partial

from ..engine import recovery
from ..engine.actions import Action
from ..engine.changes import Change
from ..engine.plan import Plan
from ..host.errors import ProvisionError, some
from ..host.files import is_abandoned_draft, put
from ..host.root import CONFIG_DIR, STATE_DIR, Root
from ..host.units import HEADER, UNIT_DIR
from ..nfd.label_files import withdrawal
from ..nfd.label_files.folder import FEATURES_DIR
from ..proof.pod import manifest_path
from ..resources.node import Node
from ..tuning import sysctl_patterns
from .catalog import NodeSpec

_FOLDERS_WITH_SUBFOLDERS = (STATE_DIR, CONFIG_DIR, UNIT_DIR, "/etc/containerd/certs.d", "/etc/docker/certs.d")
_FOLDERS = (
    FEATURES_DIR,
    *("/etc/sysctl.d", "/run/sysctl.d", "/etc/modprobe.d", "/run/modprobe.d", "/etc/modules-load.d"),
    *("/etc/tmpfiles.d", "/etc/systemd/logind.conf.d", "/usr/local/bin", "/opt/bin"),
    *("/etc/default", "/etc/default/grub.d", "/etc/kernel", "/boot/grub", "/boot/grub2", "/boot/loader/entries"),
)


def plan(spec: NodeSpec, node: Node) -> Plan:
    """Plan to remove the leftovers. The caller holds the node's lock, so no change is under way."""
    paths = _find(spec, node)
    if not paths:
        return Plan()
    change = Change("leftovers of an interrupted run", some(paths), "absent")
    return Plan([Action(partial(remove, spec, node), change=change).final()])


def remove(spec: NodeSpec, node: Node) -> None:
    """Remove the leftovers. The caller holds the node's lock for a change."""
    for path in _find(spec, node):
        if path == recovery.FOLDER:
            shutil.rmtree(node.root.path(path))
        else:
            put(_unfollowed(node.root, path), None)


def _find(spec: NodeSpec, node: Node) -> list[str]:
    root = node.root
    if recovery.pending(root):
        return []
    found = [*recovery.leftovers(root), *filter(root.exists, [sysctl_patterns.TRIAL_FILE])]
    found += _test_pod(spec, node)
    for folder in _folders(spec, node):
        # Check mode may run as a user who cannot read it.
        with contextlib.suppress(OSError):
            hidden = (f"{folder}/{name}" for name in root.names(folder) if name.startswith("."))
            found += [path for path in hidden if _is_leftover(root, path)]
    return found


def _test_pod(spec: NodeSpec, node: Node) -> list[str]:
    """Return the test pod's manifest, if it is there. The proof of a one-way sysctl has no undo to remove it."""
    with contextlib.suppress(ProvisionError, OSError):
        manifest = None if spec.is_only_labels else manifest_path(node.kubelet.config)
        if manifest and node.root.exists(manifest):
            return [manifest]
    return []


def _folders(spec: NodeSpec, node: Node) -> list[str]:
    """Return the folders in which a change writes files."""
    folders = {*_FOLDERS, *_FOLDERS_WITH_SUBFOLDERS}
    for parent in _FOLDERS_WITH_SUBFOLDERS:
        with contextlib.suppress(OSError), os.scandir(node.root.path(parent)) as entries:
            folders.update(f"{parent}/{entry.name}" for entry in entries if entry.is_dir(follow_symlinks=False))
    if not spec.is_only_labels:
        with contextlib.suppress(ProvisionError, OSError):
            folders.update(node.drop_in_folders)
            folders.add(str(node.kubelet.config.get("staticPodPath")))
    return sorted(folder for folder in folders - {recovery.FOLDER} if os.path.isabs(folder))


def _is_leftover(root: Root, path: str) -> bool:
    if path.startswith(f"{FEATURES_DIR}/{withdrawal.PREFIX}"):
        return True
    if not is_abandoned_draft(_unfollowed(root, path)):
        return False
    # Another program could name its drafts as release 0.3.0 did.
    has_our_name = "kubenode" in os.path.basename(path) or path.startswith((f"{STATE_DIR}/", f"{CONFIG_DIR}/"))
    return has_our_name or (root.read_optional(path) or "").startswith(HEADER)


def _unfollowed(root: Root, path: str) -> str:
    return os.path.join(root.path(os.path.dirname(path)), os.path.basename(path))
