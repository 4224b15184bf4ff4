"""The code that a node gets, as zipapps and as bundles. It is this collection's own, and the controller's PyYAML.

Ansible runs each host's task in a fork of its main process. So what every host needs is made once, on import.
"""

from __future__ import annotations

import importlib.metadata
import io
import zipfile
from collections.abc import Sequence
from pathlib import Path

import yaml

from ..module_utils import bundle
from ..module_utils.host.errors import ProvisionError
from ..module_utils.nfd.worker import program

_COLLECTION = Path(__file__).resolve().parents[2]
_SOURCE = _COLLECTION / "plugins/module_utils"
_PACKAGES = ("host", "api", "nfd")
# The worker only reads the kubelet's state. A new check of a kubelet's config is no reason to restart every worker.
_OF_KUBELET = ("config", "flags", "layout", "process", "rancher", "schema", "started")
_MAIN = """\
import sys

from kubenode.nfd.worker.cli import main

sys.exit(main(sys.argv[1:], revision="{revision}"))
"""
_START_MAIN = """\
import sys

if sys.argv[1] == "kubelet":
    from kubenode.kubelet.give_way import main
else:
    from kubenode.runtime.start import main

sys.exit(main(sys.argv[2:]))
"""
# Where distributions move the licence when they package PyYAML.
_SYSTEM_LICENCES = ("usr/share/doc/python3-yaml/copyright", "usr/share/licenses/*[yY][aA][mM][lL]*/LICENSE")


def _own_code(packages: Sequence[str], of_kubelet: Sequence[str]) -> dict[str, bytes]:
    files = {}
    paths = [path for package in packages for path in (_SOURCE / package).rglob("*.py")]
    for path in paths + [_SOURCE / f"kubelet/{name}.py" for name in of_kubelet]:
        name = program.PACKAGE / path.relative_to(_SOURCE)
        files[str(name)] = path.read_bytes()
        files.update({f"{package}/__init__.py": b"" for package in name.parents[:-1]})
    return files


def _pyyaml() -> dict[str, bytes]:
    # Without cyaml.py, PyYAML never looks for its C extension.
    paths = (path for path in Path(yaml.__file__).parent.glob("*.py") if path.name != "cyaml.py")
    return {f"yaml/{path.name}": path.read_bytes() for path in paths}


def _pyyaml_licence() -> bytes | None:
    try:
        installed = importlib.metadata.files("PyYAML") or []
    except importlib.metadata.PackageNotFoundError:
        installed = []
    candidates = [Path(str(file.locate())) for file in installed if file.name.startswith("LICENSE")]
    candidates += [path for pattern in _SYSTEM_LICENCES for path in sorted(Path("/").glob(pattern))]
    return next((path.read_bytes() for path in candidates if path.is_file()), None)


def _zip(files: dict[str, bytes]) -> bytes:
    """Return a zip archive of these files.

    Equal files give equal bytes, since their order and dates are fixed, and since they are not compressed.
    """
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in sorted(files):
            entry = zipfile.ZipInfo(name)
            entry.create_system = 3
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, files[name])
    return buffer.getvalue()


_WORKER_CODE = _own_code(_PACKAGES, _OF_KUBELET)
_START_CODE = _own_code(["host", "runtime"], ["config", "flags", "give_way", "schema"])
PYYAML = _pyyaml()
_PYYAML_LICENCE = _pyyaml_licence()
REVISION = program.revision(_WORKER_CODE)
START_REVISION = program.revision(_START_CODE)
NODE_FILES = {**_own_code([""], []), **PYYAML}
CODE = bundle.pack(NODE_FILES)
"""All that an internal module imports."""
LIBRARIES = bundle.pack(PYYAML)
"""PyYAML alone, for the other modules."""


def check_licence() -> bytes:
    if _PYYAML_LICENCE is None:
        raise ProvisionError(
            "The worker ships the controller's PyYAML, whose licence file is missing. "
            "On the controller, run `pip install --force-reinstall PyYAML`."
        )
    return _PYYAML_LICENCE


def worker() -> bytes:
    return _zipapp(_WORKER_CODE, _MAIN.format(revision=REVISION))


def start_program() -> bytes:
    return _zipapp(_START_CODE, _START_MAIN)


def _zipapp(code: dict[str, bytes], main: str) -> bytes:
    files = {
        **code,
        **PYYAML,
        "__main__.py": main.encode(),
        "LICENSE": (_COLLECTION / "LICENSE").read_bytes(),
        "yaml/LICENSE": check_licence(),
    }
    return _zip(files)
