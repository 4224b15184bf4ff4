"""Writing files so that a reader, or a power cut, sees the old content or the new."""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import os
import re
import shlex
import stat
import time
from typing import NamedTuple

from .errors import ProvisionError

# Up to release 0.3.0, a draft had no "kubenode-" in its name, and its writer held no lock on it.
_DRAFT = re.compile(r"\..+\.(?P<is_locked>kubenode-)?[0-9a-f]{8}\.tmp")
_SECONDS_TO_WRITE = 60


class FileChange(NamedTuple):
    """One file's content now and afterwards. None means that it does not exist."""

    path: str
    before: bytes | None
    after: bytes | None
    mode: int = 0o644
    mode_before: int | None = None

    @classmethod
    def plan(cls, path: str, content: str | bytes | None, mode: int = 0o644) -> FileChange:
        after = content.encode() if isinstance(content, str) else content
        try:
            found = os.stat(path)
        except FileNotFoundError:
            return cls(path, b"" if os.path.islink(path) else None, after, mode)
        if not stat.S_ISREG(found.st_mode):
            raise ProvisionError(f"{path} is not a regular file. Move it away.")
        with open(path, "rb") as stream:
            return cls(path, stream.read(), after, mode, stat.S_IMODE(found.st_mode))

    @property
    def changed(self) -> bool:
        return self.before != self.after or (self.after is not None and self.mode != self.mode_before)

    def apply(self) -> None:
        put(self.path, self.after, self.mode)

    def diff(self) -> dict[str, str]:
        if self.before == self.after:
            return diff(self.path, f"mode {self.mode_before or 0:04o}\n", f"mode {self.mode:04o}\n")
        return diff(self.path, _readable(self.before), _readable(self.after))


def diff(title: str, before: str, after: str) -> dict[str, str]:
    return {"before_header": title, "after_header": title, "before": before, "after": after}


def put(path: str, content: bytes | None, mode: int = 0o644, durable: bool = True) -> None:
    """Replace a file in one step, or remove it if `content` is None."""
    folder = os.path.dirname(path)
    if content is None:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(path)
            sync_folder(folder)
        return
    make_folder(folder)
    # The kubelet, systemd and NFD all pass over a hidden file with this ending.
    draft = f"{_draft_prefix(path)}{os.urandom(4).hex()}.tmp"
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(_unlink_if_present, draft)
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as stream:
            # The lock marks the draft as in use. Its own descriptor lets `stream` close before the rename, so that
            # a watcher sees no write to the file itself.
            with contextlib.suppress(OSError):
                fcntl.flock(cleanup.enter_context(open(draft, "rb")), fcntl.LOCK_EX | fcntl.LOCK_NB)
            stream.write(content)
            stream.flush()
            os.fchmod(stream.fileno(), mode)
            if durable:
                os.fsync(stream.fileno())
        os.replace(draft, path)
    if durable:
        sync_folder(folder)


def drafts_pattern(path: str) -> str:
    """Return a pattern for a shell that matches the drafts which `put` makes for this file."""
    return f"{shlex.quote(_draft_prefix(path))}????????.tmp"


def is_abandoned_draft(path: str) -> bool:
    """Return whether this is a draft of `put` whose writer is gone. The worker writes without the node's lock."""
    match = _DRAFT.fullmatch(os.path.basename(path))
    if not match:
        return False
    try:
        found = os.lstat(path)
        if not stat.S_ISREG(found.st_mode):
            return False
        # A writer takes its lock before the first byte, so only the age can tell of an empty draft.
        if not (match["is_locked"] and found.st_size):
            return abs(time.time() - found.st_mtime) > _SECONDS_TO_WRITE
        with open(path, "rb") as stream:
            fcntl.flock(stream, fcntl.LOCK_SH | fcntl.LOCK_NB)
            # The writer may have renamed it, and let go, since it was opened here.
            return os.path.exists(path)
    except OSError:
        return False


def link(path: str, target: str | None) -> None:
    """Make a symbolic link, or remove it if `target` is None."""
    put(path, None)
    if target is not None:
        make_folder(os.path.dirname(path))
        os.symlink(target, path)
        sync_folder(os.path.dirname(path))


def make_folder(path: str) -> None:
    """Make a folder and its missing parents with mode 0755, under any umask."""
    if path and not os.path.isdir(path):
        make_folder(os.path.dirname(path))
        with contextlib.suppress(FileExistsError):
            os.mkdir(path)
            os.chmod(path, 0o755)


def remove_empty_folders(*paths: str) -> None:
    for path in paths:
        with contextlib.suppress(OSError):
            os.rmdir(path)


def sync_folder(path: str) -> None:
    descriptor = os.open(path or ".", os.O_RDONLY | os.O_DIRECTORY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _draft_prefix(path: str) -> str:
    folder, name = os.path.split(path)
    return os.path.join(folder, f".{name[:100]}.kubenode-")


def _unlink_if_present(path: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.unlink(path)


def _readable(content: bytes | None) -> str:
    if content and b"\0" in content:
        return f"{len(content)} bytes, sha256 {hashlib.sha256(content).hexdigest()}\n"
    return (content or b"").decode("utf-8", "replace")
