"""Data that an action plugin hands to its module.

It travels as one opaque option, so that Ansible neither logs it nor reads Jinja in it.
"""

from __future__ import annotations

import atexit
import base64
import sys
import zlib

from . import memory_file, zip_imports


def pack(data: bytes) -> str:
    return base64.b64encode(zlib.compress(data)).decode()


def unpack(text: str) -> bytes:
    return zlib.decompress(base64.b64decode(text))


def offer_libraries(packed: str) -> None:
    """Make the controller's PyYAML importable. The node's own, which is already compiled, comes first."""
    # In memory, so that facts and check mode write nothing to the node.
    stream = memory_file.holding(unpack(packed))
    atexit.register(stream.close)  # This keeps it open until then.
    zip_imports.speed_up()
    sys.path.append(memory_file.path_of(stream))
