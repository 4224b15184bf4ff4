"""Telling the worker that a file lost labels because the user asked for that.

The message is a hidden file that exists for an instant. The worker sees its name in an inotify event,
and nothing stays behind that could later pass for a new request.
"""

from __future__ import annotations

import contextlib
import os
import zlib

PREFIX = ".kubenode-withdrawn-"


def token(file_name: str) -> str:
    return f"{PREFIX}{zlib.crc32(os.fsencode(file_name)):08x}"


def announce(path: str) -> None:
    folder, name = os.path.split(path)
    # If this fails, the labels only go later.
    with contextlib.suppress(OSError):
        signal = os.path.join(folder, token(name))
        os.close(os.open(signal, os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW, 0o600))
        os.unlink(signal)
