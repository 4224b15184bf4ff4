"""The worker's zipapp, built from this collection's code and the controller's PyYAML."""

from __future__ import annotations

import importlib.metadata
import io
import zipfile
from pathlib import Path

import yaml

from ..module_utils.host.errors import ProvisionError

_COLLECTION = Path(__file__).resolve().parents[2]
_PACKAGES = ("host", "api", "kubelet", "discovery", "rules", "labels", "worker")
_MAIN = b"""\
import sys

from kubenode.host import zip_imports

zip_imports.speed_up()

from kubenode.worker.cli import main

sys.exit(main(sys.argv[1:]))
"""
# Where distributions move the licence when they package PyYAML.
_SYSTEM_LICENCES = ("usr/share/doc/python3-yaml/copyright", "usr/share/licenses/*[yY][aA][mM][lL]*/LICENSE")


def worker() -> bytes:
    files = {"__main__.py": _MAIN, "kubenode/__init__.py": b"", "LICENSE": (_COLLECTION / "LICENSE").read_bytes()}
    for package in _PACKAGES:
        files[f"kubenode/{package}/__init__.py"] = b""
        for path in (_COLLECTION / "plugins/module_utils" / package).glob("*.py"):
            files[f"kubenode/{package}/{path.name}"] = path.read_bytes()
    return _zip({**files, **_pyyaml(), "yaml/LICENSE": _pyyaml_licence()})


def libraries() -> bytes:
    """Return PyYAML alone, for a module to import while it runs."""
    return _zip(_pyyaml())


def _pyyaml() -> dict[str, bytes]:
    # Without cyaml.py, PyYAML never looks for its C extension.
    paths = (path for path in Path(yaml.__file__).parent.glob("*.py") if path.name != "cyaml.py")
    return {f"yaml/{path.name}": path.read_bytes() for path in paths}


def _pyyaml_licence() -> bytes:
    try:
        installed = importlib.metadata.files("PyYAML") or []
    except importlib.metadata.PackageNotFoundError:
        installed = []
    candidates = [Path(str(file.locate())) for file in installed if file.name.startswith("LICENSE")]
    candidates += [path for pattern in _SYSTEM_LICENCES for path in sorted(Path("/").glob(pattern))]
    for path in candidates:
        if path.is_file():
            return path.read_bytes()
    raise ProvisionError(
        "The worker ships the controller's PyYAML, whose licence file is missing. "
        "On the controller, run `pip install --force-reinstall PyYAML`."
    )


def _zip(files: dict[str, bytes]) -> bytes:
    """Equal files give equal bytes: fixed order and dates, and no compression, which differs between zlibs."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in sorted(files):
            entry = zipfile.ZipInfo(name)
            entry.create_system, entry.external_attr = 3, 0o100644 << 16
            archive.writestr(entry, files[name])
    return buffer.getvalue()
