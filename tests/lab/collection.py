"""Install the collection as users do, and run its playbooks."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import ClassVar

from .support import CHECKOUT, LabError, run

# Another ansible-core can be tested by naming the folder that holds its programs.
TOOLS = Path(os.environ.get("KUBENODE_ANSIBLE_BIN") or Path(sys.executable).parent)
FIRST_RELEASE = "342abc8"
SECOND_RELEASE = "fd13d22"
THIRD_RELEASE = "73c498b"
SITE = "kubenode.provision.site"
MAINTAIN = "kubenode.provision.maintain"
ROLLBACK = "kubenode.provision.rollback"
_WITH_COMPILE_CACHE = Path(__file__).with_name("guest") / "with_compile_cache.py"
AS_ROOT = {"hosts": "all", "gather_facts": False, "become": True}
"""The head of a play for lab nodes."""


def build_tarball(folder: Path) -> Path:
    _galaxy("build", "--force", "--output-path", folder, CHECKOUT)
    (tarball,) = folder.glob("kubenode-provision-*.tar.gz")
    return tarball


def install_tarball(collections: Path) -> Path:
    with tempfile.TemporaryDirectory() as scratch:
        _install(build_tarball(Path(scratch)), collections)
    return collections


def install_commit(collections: Path, commit: str) -> Path:
    """Install an earlier state from this repository's history."""
    with tempfile.TemporaryDirectory() as scratch:
        run("git", "-C", CHECKOUT, "archive", "--output", f"{scratch}/release.tar", commit)
        shutil.unpack_archive(f"{scratch}/release.tar", f"{scratch}/release")
        _install(f"{scratch}/release", collections)
    return collections


def install_from_git(collections: Path) -> Path:
    """Install from a git+file:// URL. The repository is a new one, so that uncommitted work is tested too."""
    with tempfile.TemporaryDirectory() as scratch:
        listing = run("git", "-C", CHECKOUT, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
        for name in filter(lambda name: name and os.path.lexists(CHECKOUT / name), listing.split("\0")):
            Path(scratch, name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, Path(scratch, name), follow_symlinks=False)
        identity = ["-c", "user.name=lab", "-c", "user.email=lab@lab.invalid", "-c", "commit.gpgsign=false"]
        for command in (["init"], ["add", "."], ["commit", "--message=lab"]):
            run("git", "-C", scratch, *identity, *command)
        _install(f"git+file://{scratch}", collections)
    return collections


@dataclasses.dataclass
class Outcome:
    code: int
    output: str

    @property
    def changed(self) -> int:
        return sum(map(int, re.findall(r" changed=(\d+) +unreachable", self.output)))

    @property
    def said(self) -> str:
        """The output on one line, since ansible-core 2.18 wraps its warnings."""
        return " ".join(self.output.split())

    def succeeded(self) -> Outcome:
        assert self.code == 0, self
        return self

    def failed(self) -> Outcome:
        assert self.code == 2, self
        return self

    def __repr__(self) -> str:
        return f"ansible-playbook ended with {self.code}:\n{self.output}"


@dataclasses.dataclass
class Ansible:
    collections: Path
    folder: Path
    """Where it runs, away from the checkout."""
    tools: Path = TOOLS
    compile_cache: ClassVar[Path | None] = None
    """A folder in which runs share the collection's compiled code. Tests set it, and the demo and benchmarks do not."""

    def start(self, playbook: str | list[object], inventory: str, *options: str) -> subprocess.Popen[str]:
        (self.folder / "inventory.yml").write_text(inventory)
        if not isinstance(playbook, str):
            (self.folder / "playbook.yml").write_text(json.dumps(playbook))
            playbook = "playbook.yml"
        environment = {
            **{name: value for name, value in os.environ.items() if not name.startswith("ANSIBLE_")},
            "ANSIBLE_COLLECTIONS_PATH": str(self.collections),
            "ANSIBLE_NOCOLOR": "1",
            "LC_ALL": "C.UTF-8",
        }
        launcher = [self.tools / "python", _WITH_COMPILE_CACHE, self.compile_cache] if self.compile_cache else []
        return subprocess.Popen(
            [*launcher, self.tools / "ansible-playbook", "-i", "inventory.yml", playbook, *options],
            cwd=self.folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def run(self, playbook: str | list[object], inventory: str, *options: str) -> Outcome:
        with self.start(playbook, inventory, *options) as process:
            try:
                output = process.communicate()[0]
            except BaseException:
                kill_controller(process)
                raise
        # ansible-core 2.16 warns of its own task that checks a role's arguments.
        if re.search(r"\[DEPRECATION WARNING\](?!: Using a mapping for `action`)", output) and self.tools == TOOLS:
            raise LabError(f"Ansible warns of a deprecation:\n{output}")
        return Outcome(process.returncode, output)


def kill_controller(process: subprocess.Popen[str]) -> None:
    """Kill a run and its workers.

    From ansible-core 2.19 on, each worker has a process group of its own, and would go on with its task.
    """
    process.send_signal(signal.SIGSTOP)
    workers = subprocess.run(["pgrep", "--parent", str(process.pid)], stdout=subprocess.PIPE, check=False).stdout
    for group in (*map(int, workers.split()), process.pid):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(group, signal.SIGKILL)


def _install(source: object, collections: Path) -> None:
    _galaxy(
        "install",
        "--force",
        "--offline",
        "--collections-path",
        collections,
        source,
        ANSIBLE_COLLECTIONS_PATH=str(collections),
    )


def _galaxy(*arguments: object, **environment: str) -> None:
    run(
        TOOLS / "ansible-galaxy",
        "collection",
        *arguments,
        env={**os.environ, "LC_ALL": "C.UTF-8", **environment},
        stdin=subprocess.DEVNULL,
    )
