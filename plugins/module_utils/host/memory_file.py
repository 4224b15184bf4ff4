"""Files that exist only in memory."""

from __future__ import annotations

import os
from typing import BinaryIO

_CLOSE_ON_EXEC = 1


def holding(content: bytes) -> BinaryIO:
    """Return an open file, which is gone once it is closed."""
    stream = os.fdopen(_create(), "wb")
    stream.write(content)
    stream.flush()
    return stream


def path_of(stream: BinaryIO) -> str:
    return f"/proc/self/fd/{stream.fileno()}"


def _create() -> int:
    if hasattr(os, "memfd_create"):
        return os.memfd_create("kubenode")
    # Portable builds of Python, such as conda's, are made for a C library that was too old to have it.
    import ctypes

    descriptor: int = ctypes.CDLL(None, use_errno=True).memfd_create(b"kubenode", _CLOSE_ON_EXEC)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor
