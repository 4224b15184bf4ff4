"""The node's side of the user's hooks, which most often drain the node and uncordon it."""

from __future__ import annotations

from ..host.files import put, remove_empty_folders
from ..host.root import STATE_DIR, Root

BEFORE_HOOK = "kubelet_before_restart"
AFTER_HOOK = "kubelet_after_restart"
OWED_FILE = f"{STATE_DIR}/after-hook-owed"
_OWED_TEXT = b"A run began its hooks on this node, and has not finished kubelet_after_restart.\n"


def is_owed(root: Root) -> bool:
    return root.exists(OWED_FILE)


def set_owed(root: Root, owed: bool) -> None:
    """Write or remove the note by which a later run, from any controller, finishes what this one began."""
    put(root.path(OWED_FILE), _OWED_TEXT if owed else None)
    remove_empty_folders(root.path(STATE_DIR))
