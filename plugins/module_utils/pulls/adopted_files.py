"""The hosts.toml files of others that we have taken over. Each is kept beside ours, and comes back when ours goes."""

from __future__ import annotations

import os
import re
from typing import Iterable

from ..engine.actions import Action, command, unlisted, write
from ..host.files import FileChange
from ..host.root import Root
from .hosts_files import KEPT, is_ours


def is_adopted(root: Root, path: str) -> bool:
    return path.endswith(".toml") and root.exists(_kept(path))


def registries(root: Root, our_files: Iterable[str]) -> list[str]:
    """Return the registries whose files we have taken over."""
    folders = (os.path.basename(os.path.dirname(path)) for path in our_files if is_adopted(root, path))
    return [re.sub(r"_(\d+)_$", r":\1", name) for name in folders]


def is_anothers(root: Root, path: str) -> bool:
    return path.endswith(".toml") and root.exists(path) and not is_ours(root, path)


def keeping(root: Root, path: str) -> list[Action]:
    """Return the actions that keep a copy of the file at `path`. Their undo gives the restored file its owner back."""
    copying = _copying(root, path, _kept(path))
    restoring = Action(lambda: None, [command("chown", "{}:{}".format(*_owner(root, path)), root.path(path))])
    return _unshown([restoring, *copying])


def giving_back(root: Root, path: str) -> list[Action]:
    """Return the action that puts the kept file in the place of ours, in one step."""
    return _copying(root, _kept(path), path)


def discarding(root: Root, path: str) -> list[Action]:
    """Return the action that removes the copy, once `path` is another's again."""
    return _unshown(write(root, _kept(path), None)) if is_adopted(root, path) else []


def _kept(path: str) -> str:
    return os.path.join(os.path.dirname(path), KEPT)


def _copying(root: Root, source: str, target: str) -> list[Action]:
    found = FileChange.plan(root.path(source), None)
    owner = _owner(root, source)

    def with_owner(writing: Action) -> Action:
        def apply() -> None:
            writing.apply()
            os.chown(root.path(target), *owner)

        return writing._replace(apply=apply)

    return list(map(with_owner, write(root, target, found.before, found.mode_before or 0o600)))


def _owner(root: Root, path: str) -> tuple[int, int]:
    status = os.stat(root.path(path))
    return status.st_uid, status.st_gid


def _unshown(actions: list[Action]) -> list[Action]:
    """Take the lines and diffs away, since the file may hold another's token."""
    return unlisted(actions)
