"""Prove mirrors and logins through containerd, by asking it for an image that does not exist."""

from __future__ import annotations

import os
import re
import shutil
from typing import Mapping, Sequence

from ..engine.actions import Action, command
from ..engine.stages import Stage
from ..host.errors import ProvisionError
from ..host.files import put
from ..host.root import Root
from ..pulls.mirror import NO_MIRRORS, Mirror
from ..runtime import cri
from ..runtime.dumped import toml
from .evidence import Evidence

_IMAGE = "kubenode-probe/no-such-image:1"
_REGISTRY = "kubenode-probe.invalid"
_SECONDS = 40
_SECONDS_BEFORE = 10
_NO_ANSWER = re.compile(
    r"failed to do request|dial tcp|x509|tls:|CA cert|CERT file|key pair|containerd('s socket| gave)"
)
_NO_LOGIN = re.compile(r"no basic auth credentials|anonymous token")


class PullProof:
    def __init__(self, root: Root, socket: str, evidence: Evidence) -> None:
        self._root = root
        self._socket = socket
        self._evidence = evidence
        self._answered: list[str] = []

    def of_registries(self, registries: Sequence[str]) -> list[Action]:
        """Return actions which prove that each registry that answers before the change also answers after it."""

        def before() -> None:
            self._answered = [each for each in registries if not _NO_ANSWER.search(self._ask(each, _SECONDS_BEFORE))]

        def after() -> None:
            for registry in self._answered:
                said = self._ask(registry)
                if _NO_ANSWER.search(said):
                    raise ProvisionError(
                        f"containerd cannot pull from {registry}, as it could before the change: {said}"
                    )
                self._evidence.checked(f"the registry {registry}")

        return [Action(before, stage=Stage.BASELINE), Action(after, stage=Stage.PROOF)] if registries else []

    def of_mirror(self, folder: str, mirror: Mirror, has_login: bool) -> Action:
        """Return an action that proves a mirror, as the only host of a made-up registry: no other can then answer."""
        place = self._root.path(f"{folder}/{_REGISTRY}")

        def apply() -> None:
            put(
                os.path.join(place, "hosts.toml"),
                f"server = {toml(mirror.url)}\n{mirror.options()}{NO_MIRRORS}".encode(),
                0o600,
                False,
            )
            try:
                self._expect_answer(_REGISTRY, f"the mirror {mirror.url}", has_login)
            finally:
                shutil.rmtree(place)

        return Action(apply, [command("rm", "-rf", place)], stage=Stage.PROOF)

    def of_logins(self, registries: Mapping[str, str]) -> list[Action]:
        """Return an action that proves each login. `registries` has the name that images give each host."""

        def apply() -> None:
            for host, registry in registries.items():
                self._expect_answer(registry, f"the login for {host}", has_login=True)

        return [Action(apply, stage=Stage.PROOF)] if registries else []

    def _expect_answer(self, registry: str, what: str, has_login: bool) -> None:
        said = self._ask(registry)
        if _NO_ANSWER.search(said) or (has_login and _NO_LOGIN.search(said)):
            raise ProvisionError(f"containerd does not get through with {what}: {said}")
        self._evidence.checked(what)

    def _ask(self, registry: str, seconds: float = _SECONDS) -> str:
        return cri.pull(self._root.path(self._socket), f"{registry}/{_IMAGE}", seconds)
