"""Which kernel a reboot of ours starts. A new one is tried for one boot, while the running one stays the default."""

from __future__ import annotations

import contextlib
import functools
import re
from typing import Iterator

from ..boot import kept_kernel, loaders, trial
from ..boot.arguments import Edit
from ..boot.kept_kernel import Kept
from ..boot.loader import BootEntry, BootLoader
from ..engine.actions import Action, in_stage, unlisted, write
from ..engine.changes import Change
from ..engine.plan import Plan
from ..engine.stages import Stage
from ..host import proc
from ..host.errors import ProvisionError, some
from .node import Node

RETRY = "To try it all the same, set kubenode_reboot_retry: true."
_DKMS = ("/usr/sbin/dkms", "/usr/bin/dkms")
# Before DKMS 3, a comma stands between a module's name and its version.
_BUILT_BY_DKMS = re.compile(r"(?m)^([^/,\s]+)(?:/|, )[^,\s]+, ([^,\s]+), [^:\s]+: installed")


class Kernels:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._root = node.root
        self.running = proc.kernel_name(node.root)
        self.kept = kept_kernel.load(node.root)

    @property
    def held_back(self) -> str:
        """The distribution's default kernel, if it has failed its trial and the running one is pinned in its place."""
        failed = self.kept.failed if self.kept else ""
        is_chosen = failed and failed != self.running and self._chosen and self._chosen.kernel == failed
        return failed if is_chosen and self._with_pin().next_boot().kernel == self.running else ""

    @functools.cached_property
    def new(self) -> str:
        """The kernel that a reboot of ours starts, if that is known to differ from the running one."""
        kernel = self._chosen.kernel if self._chosen else ""
        if self.held_back and not self._node.options.retries_kernel:
            return ""
        return kernel if kernel != self.running and kernel in self._root.names("/lib/modules") else ""

    @property
    def loader(self) -> BootLoader:
        """The boot loader, with the entry that a reboot of ours starts as its default."""
        return loaders.find(self._root, self._node.run, ignores_pin=bool(self.new or not self.held_back))

    @functools.cached_property
    def why_no_trial(self) -> str:
        """Why the node could not come back from another kernel, or an empty text."""
        if not self._chosen:
            return "Its boot loader is none with which we can make a trial."
        try:
            loader = self.loader
            own = loader.entry_of(self.running)
            if not own:
                return f"The boot loader has no entry for the running kernel, {self.running}."
            loader.pin_for(own)
            trial.once(loader, Edit([], []))
        except ProvisionError as error:
            return str(error)
        return ""

    def refusals(self) -> Iterator[str]:
        """Yield what the new kernel lacks that the running one has."""
        if not (self.new and self._chosen) or self._node.options.retries_kernel:
            return
        if self.kept and self.kept.failed == self.new:
            yield f"The kernel {self.new} has failed its trial, and no other is kept in its place any more. {RETRY}"
        own = self.loader.entry_of(self.running)
        if not self._chosen.has_initramfs and (own.has_initramfs if own else self._has_initramfs_file()):
            yield f"The kernel {self.new} has no initramfs, and the running one has. Build one. {RETRY}"
        program = next(filter(self._root.exists, _DKMS), None)
        built = _BUILT_BY_DKMS.findall(self._node.run("dkms", "status")) if program else []
        lacking = sorted({name for name, kernel in built if kernel == self.running and (name, self.new) not in built})
        if lacking:
            yield (
                f"DKMS has built {some(lacking)} for the running kernel, and not for {self.new}. Install that kernel's "
                f"headers, and run `dkms autoinstall -k {self.new}`. {RETRY}"
            )

    def warnings(self) -> list[str]:
        if self.new and self.why_no_trial:
            return [f"There is no way back from the kernel {self.new}. {self.why_no_trial}"]
        return [f"{self.why_held_back()} {RETRY}"] if self.held_back and not self.new else []

    def why_held_back(self) -> str:
        why = self.kept.why.partition("\n")[0] if self.kept else ""
        return f"Boots keep the kernel {self.running}, because {self.held_back} has failed its trial. {why}"

    def keep_running_one(self, kept: Kept | None = None) -> None:
        """Record the pin, and then make the running kernel the default. The record of a failed kernel stays."""
        kept_kernel.save(self._root, (kept or self.kept or Kept(""))._replace(kernel=self.running))
        loader = self._with_pin()
        for action in loader.pinning(loader.entry_of(self.running)):
            action.apply()
        loader.flush()

    def releasing(self) -> Plan:
        """Plan to leave the default to the distribution again."""
        if not self.kept:
            return Plan()
        actions = write(self._root, kept_kernel.FILE, None)
        with contextlib.suppress(ProvisionError):
            loader = self._with_pin()
            actions = [*loader.pinning(None), Action(loader.flush), *actions]
        line = Change("default kernel", self.kept.kernel, "the distribution's choice")
        hidden = unlisted(actions)
        return Plan(in_stage(Stage.BOOT_FILES, hidden), summary=[line])

    def settling(self) -> Plan:
        """Plan to release the default, unless a kernel still waits for its trial or has failed it."""
        return self.releasing() if self.kept and not (self.new or self.held_back) else Plan()

    @functools.cached_property
    def _chosen(self) -> BootEntry | None:
        """The entry that the distribution chooses, if the boot loader is one that we can read."""
        try:
            return loaders.find(self._root, self._node.run, ignores_pin=True).next_boot()
        except ProvisionError:
            return None

    def _with_pin(self) -> BootLoader:
        return loaders.find(self._root, self._node.run)

    def _has_initramfs_file(self) -> bool:
        return any(name.startswith("init") and self.running in name for name in self._root.names("/boot"))
