"""What a change to containerd or its mirrors has to prove besides a pod: a pull, and each handler that it touches.

As with every check, what did not work before the change is not held against it.
"""

from __future__ import annotations

import contextlib
from functools import partial
from typing import Callable, Mapping, Sequence

from ..engine.actions import Action, Command
from ..engine.stages import Stage
from ..host.errors import ProvisionError
from ..host.root import Root
from ..pulls import images
from ..pulls.mirror import Mirror
from ..runtime import cri, handlers
from ..runtime.dumped import Dump
from ..runtime.settings import Runtime
from . import pulls
from .evidence import FAILED_BEFORE, Evidence
from .tiny_registry import TinyImage, serving

PULL = "a pull"
_NO_SANDBOX_BEFORE = "no sandbox started before the change"
_SECONDS = 60
_SECONDS_AFTER_A_FAULT = 15
_CGROUP_PARENTS = {"systemd": "/system.slice", "cgroupfs": "/kubepods"}


class RuntimeProof:
    def __init__(self, root: Root, runtime: Runtime, seconds: float, evidence: Evidence) -> None:
        """Prepare to prove `runtime`, which is containerd as it is before the change. A check then gets `seconds`."""
        self._root = root
        self._runtime = runtime
        self._socket = root.path(runtime.socket)
        self._seconds = max(seconds, _SECONDS)
        self._evidence = evidence

    def of_pull(self, folders_before: Sequence[str], folders_after: Sequence[str]) -> list[Action]:
        """Return the actions that pull and unpack an image. The folders are those in which containerd finds mirrors."""
        first, second = TinyImage(), TinyImage()
        before, after = self._comparing(
            partial(self._pull, first, folders_before[:1], _SECONDS),
            {PULL: partial(self._pull, second, folders_after[:1])},
            lambda name: "containerd cannot pull and unpack an image, as it could before the change",
            FAILED_BEFORE,
        )
        return [
            before._replace(undo=self._clearing(first, folders_before[:1])),
            after._replace(undo=self._clearing(second, folders_after[:1])),
        ]

    def of_handlers(self, coming: Dump, names: Sequence[str]) -> list[Action]:
        """Return the actions that start a sandbox with each of these handlers. The default one shows that any can."""
        present = self._runtime.values
        tries = {
            f"the handler {name}": partial(self._start_sandbox, coming, name)
            for name in names
            if not _is_kata(coming, name)
        }

        def note_untried() -> None:
            for name in (name for name in names if _is_kata(coming, name)):
                self._evidence.not_checked(f"the handler {name}", "Kata Containers cannot use the host's network")

        first_try = partial(self._start_sandbox, present, handlers.default(present), _SECONDS)
        if _is_kata(present, handlers.default(present)):
            first_try = partial(cri.ask_version, self._socket, _SECONDS)
        trying = self._comparing(
            first_try, tries, lambda name: f"containerd cannot start a sandbox with {name}", _NO_SANDBOX_BEFORE
        )
        return [*(trying if tries else ()), Action(note_untried, stage=Stage.PROOF)]

    def _comparing(
        self,
        first_try: Callable[[], str],
        tries: Mapping[str, Callable[[float], str]],
        failure: Callable[[str], str],
        excuse: str,
    ) -> tuple[Action, Action]:
        """Return an action for before the change, and one for after it.

        If `first_try` passes, all `tries` have to. Otherwise one that fails is not checked, with the `excuse`. Each
        gets the seconds that it may take.
        """
        faults_before: list[str] = []

        def after() -> None:
            for name, find_fault in tries.items():
                fault = find_fault(_SECONDS_AFTER_A_FAULT if any(faults_before) else self._seconds)
                if not fault:
                    self._evidence.checked(name)
                elif any(faults_before):
                    self._evidence.not_checked(name, excuse)
                else:
                    raise ProvisionError(f"{failure(name)}: {fault}")

        return Action(lambda: faults_before.append(first_try()), stage=Stage.BASELINE), Action(after, stage=Stage.PROOF)

    def _pull(self, image: TinyImage, folders: Sequence[str], seconds: float) -> str:
        try:
            with contextlib.ExitStack() as stack:
                registry = stack.enter_context(serving(image))
                # Without a hosts.toml of its own, the pull would go to the mirrors of `_default`, and might end there.
                for folder in folders:
                    registry = stack.enter_context(pulls.as_registry(self._root, folder, Mirror(f"http://{registry}")))
                name = f"{registry}/{cri.SANDBOX}:{image.tag}"
                return cri.pull(self._socket, name, seconds) or cri.remove_image(self._socket, name, seconds)
        # A low limit on threads can keep the server's from starting.
        except (OSError, RuntimeError) as error:
            return f"the node cannot start a registry on loopback: {error}"

    def _clearing(self, image: TinyImage, folders: Sequence[str]) -> list[Command]:
        """Return the commands that remove what a pull leaves if the process is killed in it."""
        removing = images.removal_of(self._runtime, f"target.digest=={image.digest}")
        return [*pulls.clearing(self._root, folders), removing._replace(in_process=lambda: None)]

    def _start_sandbox(self, values: Dump, name: str, seconds: float) -> str:
        model = name if handlers.is_like_runc(values, name) else handlers.default(values)
        return cri.try_sandbox(self._socket, name, _CGROUP_PARENTS[handlers.driver_of(values, model)], seconds)


def _is_kata(values: Dump, name: str) -> bool:
    """Return whether a handler is of Kata Containers, which takes over the interfaces of its network."""
    return "kata" in handlers.shim_of(values, name) + handlers.kind_of(values, name)
