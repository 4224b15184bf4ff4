"""Python packages that the controller sends in one option of a module. They are imported from memory.

PyYAML comes this way, since a node may lack it. So does our own code for the internal modules, under the name
`kubenode`. As module_utils, Ansible would search all of it for imports in every run, and a node would compile it for
every module. Both take longer than the plan of a node itself.
"""

from __future__ import annotations

import base64
import contextlib
import gc
import hashlib
import importlib
import importlib.util
import json
import marshal
import os
import shutil
import sys
import zlib
from importlib.machinery import ModuleSpec
from types import CodeType, ModuleType
from typing import TYPE_CHECKING, Mapping

if TYPE_CHECKING:
    from ansible.module_utils.basic import AnsibleModule

UNLOGGED = {"type": "str", "no_log": True}
COMPILED = "/run/kubenode.compiled"
"""A digest, and then the compiled code. Any other bundle or Python, and any damage, gives another digest."""
_DIGEST_SIZE = hashlib.sha256().digest_size
# systemd refuses to reload with under 16 MiB free in /run.
_SPARE_BYTES = 32 * 2**20


def pack(files: Mapping[str, bytes]) -> str:
    sources = {path: content.decode() for path, content in sorted(files.items())}
    return base64.b64encode(zlib.compress(json.dumps(sources).encode())).decode()


def offer(packed: str, may_keep: bool = False) -> None:
    """Make the packages importable. Any that the node has itself come first."""
    sys.meta_path.append(_Importer(_kept(packed) or _unpacked(packed, may_keep)))


def run(module: AnsibleModule, name: str, may_keep: bool = False) -> None:
    """Hand an internal module over to the file of this name in the package `calls`."""
    # What is imported stays until the process ends, so it is not worth searching for garbage.
    gc.disable()
    offer(module.params["_code"], may_keep)
    call = importlib.import_module(f"kubenode.calls.{name}")
    gc.freeze()
    gc.enable()
    call.main(module)


class _Importer:
    def __init__(self, files: Mapping[str, str | CodeType]) -> None:
        self._files = files

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        stem = name.replace(".", "/")
        for file, is_package in ((f"{stem}/__init__.py", True), (f"{stem}.py", False)):
            if file in self._files:
                return ModuleSpec(name, self, origin=file, is_package=is_package)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        """Return None, so that Python makes the module as usual."""

    def exec_module(self, module: ModuleType) -> None:
        file = str(module.__spec__ and module.__spec__.origin)
        exec(_compiled(file, self._files[file]), vars(module))  # pylint: disable=exec-used


def _unpacked(packed: str, may_keep: bool) -> Mapping[str, str | CodeType]:
    sources: dict[str, str] = json.loads(zlib.decompress(base64.b64decode(packed)))
    if not may_keep:
        return sources
    files = {path: _compiled(path, source) for path, source in sources.items()}
    _keep(packed, marshal.dumps(files))
    return files


def _compiled(path: str, source: str | CodeType) -> CodeType:
    return compile(source, path, "exec", dont_inherit=True) if isinstance(source, str) else source


def _digest(packed: str, code: bytes) -> bytes:
    return hashlib.sha256(importlib.util.MAGIC_NUMBER + packed.encode() + code).digest()


def _kept(packed: str) -> dict[str, CodeType] | None:
    with contextlib.suppress(OSError), open(COMPILED, "rb") as stream:
        digest, code = stream.read(_DIGEST_SIZE), stream.read()
        if os.fstat(stream.fileno()).st_uid == os.geteuid() and digest == _digest(packed, code):
            return dict(marshal.loads(code))
    return None


def _keep(packed: str, code: bytes) -> None:
    """Store the compiled code for later runs, if the disk has room.

    That only saves time, so no failure here fails a run.
    """
    with contextlib.suppress(OSError):
        if shutil.disk_usage(os.path.dirname(COMPILED)).free > len(code) + _SPARE_BYTES:
            with open(os.open(COMPILED, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW, 0o600), "wb") as stream:
                stream.write(_digest(packed, code) + code)
