"""Prove mirrors and logins through containerd, by asking it for an image that does not exist."""

from __future__ import annotations

import contextlib
import re
import shutil
from typing import Iterator, Mapping, Sequence

from ..engine.actions import Action, Command, command
from ..engine.stages import Stage
from ..host.errors import ProvisionError
from ..host.files import put, remove_empty_folders
from ..host.root import Root
from ..pulls import images
from ..pulls.asking import NO_SUCH_IMAGE
from ..pulls.mirror import NO_MIRRORS, Mirror
from ..runtime import cri
from ..runtime.settings import Runtime
from .evidence import Evidence

_REGISTRY = "kubenode-probe.invalid"
_SECONDS = 40
_SECONDS_BEFORE = 10
_NO_ANSWER = re.compile(
    r"failed to do request|dial tcp|x509|tls:|CA cert|CERT file|key pair|containerd('s socket| gave)"
)
_NO_LOGIN = re.compile(r"no basic auth credentials|anonymous token")


class PullProof:
    def __init__(self, root: Root, runtime: Runtime, evidence: Evidence) -> None:
        self._root = root
        self._socket = root.path(runtime.socket)
        self._removing = images.removal_of(runtime, f'name~="{NO_SUCH_IMAGE}"')
        """containerd keeps a web page that it has got in place of that image."""
        self._evidence = evidence
        self._answered: list[str] = []

    def of_registries(self, registries: Sequence[str]) -> list[Action]:
        """Return actions which prove that each registry that answers before the change also answers after it."""

        def before() -> None:
            self._answered = [each for each in registries if not _is_fault(self._ask(each, _SECONDS_BEFORE))]

        def after() -> None:
            for registry in self._answered:
                said = self._ask(registry)
                if _is_fault(said):
                    raise ProvisionError(
                        f"containerd cannot pull from {registry}, as it could before the change: {said}"
                    )
                self._evidence.checked(f"the registry {registry}")

        return (
            [Action(before, stage=Stage.BASELINE), Action(after, [self._removing], stage=Stage.PROOF)]
            if registries
            else []
        )

    def of_mirror(self, folder: str, mirror: Mirror, has_login: bool) -> Action:
        """Return an action that proves a mirror, as the only host of a made-up registry: no other can then answer."""

        def apply() -> None:
            with as_registry(self._root, folder, mirror) as registry:
                self._expect_answer(registry, f"the mirror {mirror.url}", has_login)

        return Action(apply, [*clearing(self._root, [folder]), self._removing], stage=Stage.PROOF)

    def of_logins(self, registries: Mapping[str, str]) -> list[Action]:
        """Return an action that proves each login. `registries` has the name that images give each host."""

        def apply() -> None:
            for host, registry in registries.items():
                self._expect_answer(registry, f"the login for {host}", has_login=True)

        return [Action(apply, [self._removing], stage=Stage.PROOF)] if registries else []

    def _expect_answer(self, registry: str, what: str, has_login: bool) -> None:
        said = self._ask(registry)
        if _is_fault(said) or (has_login and _NO_LOGIN.search(said)):
            raise ProvisionError(f"containerd does not get through with {what}: {said}")
        self._evidence.checked(what)

    def _ask(self, registry: str, seconds: float = _SECONDS) -> str:
        return cri.pull(self._socket, f"{registry}/{NO_SUCH_IMAGE}:1", seconds)


@contextlib.contextmanager
def as_registry(root: Root, folder: str, mirror: Mirror) -> Iterator[str]:
    """Make a mirror the only host of a made-up registry in this folder of containerd's, and give that registry."""
    place = root.path(f"{folder}/{_REGISTRY}")
    made_folders = [] if root.unplanned().exists(folder) else [root.path(folder)]
    put(f"{place}/hosts.toml", f"{mirror.as_server()}{NO_MIRRORS}".encode(), 0o600, durable=False)
    try:
        yield _REGISTRY
    finally:
        shutil.rmtree(place)
        remove_empty_folders(*made_folders)


def clearing(root: Root, folders: Sequence[str]) -> list[Command]:
    """Return the commands that remove what `as_registry` leaves in these folders if it is cut short."""
    removing = [command("rm", "-rf", root.path(f"{folder}/{_REGISTRY}")) for folder in folders]
    new = [folder for folder in folders if not root.exists(folder)]
    return removing + [command("rmdir", root.path(folder), may_fail=True) for folder in new]


def _is_fault(said: str) -> bool:
    """Return whether containerd's complaint shows a host that it cannot reach, or one that is no registry.

    A registry has no such image, so containerd fails to resolve it. Any later failure follows a 200 with no manifest.
    """
    return bool(_NO_ANSWER.search(said) or (said and "failed to resolve" not in said))
