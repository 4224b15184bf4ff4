"""The checks that Ansible's own tools make of a collection before it is published."""

from __future__ import annotations

import os
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from .collection import build_tarball, install_tarball
from .support import CACHE, cached, run, step

TOOLS = Path(sys.executable).parent
IMPORTER = "galaxy-importer==0.4.44"
# ansible-test fetches a script to put pip in its environments, from a host of its own. This needs only PyPI.
_GET_PIP = """\
import subprocess, sys
packages = [word for word in sys.argv[1:] if not word.startswith("-")]
subprocess.check_call([sys.executable, "-m", "ensurepip"])
subprocess.check_call([sys.executable, "-m", "pip", "uninstall", "--yes", "setuptools"])
subprocess.check_call([sys.executable, "-m", "pip", "install", *packages])
"""


def main() -> bool:
    home = CACHE / "ansible-test"
    (home / ".ansible/test/cache").mkdir(parents=True, exist_ok=True)
    (home / ".ansible/test/cache/get_pip_24_2.py").write_text(_GET_PIP)
    importer = cached("galaxy-importer", IMPORTER.encode(), _install_importer) / "bin"
    with tempfile.TemporaryDirectory() as scratch:
        collection = install_tarball(Path(scratch)) / "ansible_collections/kubenode/provision"
        path = f"{importer}:{os.environ['PATH']}"
        python = sysconfig.get_python_version()
        checks = [
            (
                [TOOLS / "ansible-test", "sanity", "--color", "no", "--python", python, "--exclude", "tests/"],
                collection,
                {"HOME": str(home)},
            ),
            ([TOOLS / "antsibull-docs", "lint-collection-docs", "--plugin-docs", collection], scratch, {}),
            (
                [importer / "python", "-m", "galaxy_importer.main", build_tarball(Path(scratch))],
                scratch,
                {"PATH": path},
            ),
        ]
        codes = [
            subprocess.call(command, cwd=folder, env={**os.environ, **environment}, stdin=subprocess.DEVNULL)
            for command, folder, environment in checks
        ]
    print(f"ansible-test, antsibull-docs and galaxy-importer ended with {codes}.")
    return not any(codes)


def _install_importer(folder: Path) -> None:
    with step("Installing galaxy-importer, which needs an ansible-lint of its own"):
        run(sys.executable, "-m", "venv", folder)
        run(folder / "bin/pip", "install", IMPORTER)
