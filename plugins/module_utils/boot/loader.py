"""What we need of a boot loader."""

from __future__ import annotations

import abc
import os
import re
import stat
from typing import NamedTuple, Sequence

from ..engine.actions import Action, write
from ..host.commands import Runner
from ..host.root import Root
from . import blocks
from .arguments import Edit

TITLE = "Trial boot of kubenode.provision"
# The shell outlasts a module that is killed, so the file system never stays frozen.
_FREEZE_AND_THAW = 'trap "" HUP INT TERM; fsfreeze --freeze "$1" && fsfreeze --unfreeze "$1"'


class BootEntry(NamedTuple):
    kernel: str
    """Its release, if the file's name tells it."""
    words: Sequence[str]
    has_initramfs: bool = True
    name: str = ""
    """What the boot loader's default has to be for it. Only `entry_of` tells this."""


class BootLoader(abc.ABC):
    """A boot loader. A pin is a block of ours in its config that keeps a kernel the default."""

    def __init__(self, root: Root, run: Runner, ignores_pin: bool = False) -> None:
        self.root = root
        self.run = run
        self.ignores_pin = ignores_pin
        """With this, the default entry is the one that the distribution chooses."""

    @abc.abstractmethod
    def next_boot(self) -> BootEntry:
        """Return what an ordinary boot starts."""

    @abc.abstractmethod
    def entry_of(self, kernel: str) -> BootEntry | None:
        """Return the entry of an installed kernel."""

    @abc.abstractmethod
    def lasting(self, edit: Edit) -> list[Action]:
        """Give the edit to every ordinary boot, also with kernels that are installed later."""

    @abc.abstractmethod
    def once(self, edit: Edit) -> Action:
        """Give the edit to the next boot alone, or refuse if later ones might get it too. Its undo restores no file."""

    @abc.abstractmethod
    def pin_for(self, entry: BootEntry) -> str:
        """Return the lines that keep an entry the default, or refuse if none would."""

    @property
    @abc.abstractmethod
    def file_of_pin(self) -> str: ...

    @property
    def pin(self) -> str:
        return "" if self.ignores_pin else blocks.body_of(self.root.read_optional(self.file_of_pin) or "", blocks.PIN)

    def pinning(self, entry: BootEntry | None) -> list[Action]:
        """Return the action that keeps this entry the default, or with None, leaves that to the distribution."""
        present = self.root.read_optional(self.file_of_pin) or ""
        text = blocks.replaced(present, blocks.PIN, self.pin_for(entry) if entry else "")
        return [] if text == present else self.rewriting(self.file_of_pin, text or None)

    def only_kept_by_us(self, words: Sequence[str]) -> list[str]:
        """Return those of the words of an earlier `Edit.kept` that nobody else gives any more."""
        return []

    def still_given(self, words: Sequence[str]) -> list[str]:
        """Return those of the words that we have removed which would be back without us."""
        return list(words)

    def after_trial(self) -> list[Action]:
        """Return what keeps a trial's own arguments from kernels that are installed in that boot."""
        return []

    def flush(self) -> None:
        """Put all that was written in /boot where GRUB finds it after a power cut. It replays no journal."""
        self.run("sync")
        rows = (line.split() for line in (self.root.read_optional("/proc/mounts") or "").splitlines())
        kinds = {place: kind for dummy, place, kind, *rest in rows}
        place = "/boot" if "/boot" in kinds else "/"
        # XFS writes its journal out only for a freeze: ostreedev/ostree#1049.
        if kinds.get(place) == "xfs":
            self.run("sh", "-c", _FREEZE_AND_THAW, "flush", self.root.path(place))

    def rewriting(self, path: str, text: str | None) -> list[Action]:
        return write(self.root, path, text, self.mode_of(path))

    def mode_of(self, path: str) -> int:
        """Return the mode to write a file with: its present one, or 0644 if it is new.

        On FAT, a mode cannot be chosen.
        """
        return stat.S_IMODE(os.stat(self.root.path(path)).st_mode) if self.root.exists(path) else 0o644


def release_of(kernel_file: str) -> str:
    named = re.search(r"/vmlinu[xz]-([^/]+)$", kernel_file)
    return named[1] if named else ""
