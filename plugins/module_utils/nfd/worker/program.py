"""The worker's program on the node: a zipapp behind a line that names its Python."""

from __future__ import annotations

import io
import zipfile
import zlib
from typing import Mapping

from .service import digest

PACKAGE = "kubenode"


def executable(archive: bytes, interpreter: str) -> bytes:
    return f"#!{interpreter}\n".encode() + archive


def revision(files: Mapping[str, bytes]) -> str:
    """Return a digest that tells versions of our own code apart.

    The PyYAML beside it differs between controllers, and does not count.
    """
    ours = sorted(name for name in files if name.startswith(f"{PACKAGE}/"))
    return digest(b"".join(b"%s\0%s\0" % (name.encode(), files[name]) for name in ours))


def revision_of(content: bytes) -> str | None:
    """Return the revision of a zipapp, or None if it is damaged anywhere."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return revision({name: archive.read(name) for name in archive.namelist()})
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError, NotImplementedError, RuntimeError):
        return None
