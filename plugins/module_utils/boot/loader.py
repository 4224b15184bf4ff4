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
from .arguments import Edit

TITLE = "Trial boot of kubenode.provision"


class Entry(NamedTuple):
    kernel: str
    """Its release, if the file's name tells it."""
    words: Sequence[str]


class Loader(abc.ABC):
    def __init__(self, root: Root, run: Runner) -> None:
        self.root = root
        self.run = run

    @abc.abstractmethod
    def next_boot(self) -> Entry:
        """Return what an ordinary boot starts."""

    @abc.abstractmethod
    def lasting(self, edit: Edit) -> list[Action]:
        """Give the edit to every ordinary boot, also with kernels that are installed later."""

    @abc.abstractmethod
    def once(self, edit: Edit) -> Action:
        """Give the edit to the next boot alone, or refuse if later ones might get it too. Its undo restores no file."""

    def only_kept_by_us(self, words: Sequence[str]) -> list[str]:
        """Return those of the words of an earlier `Edit.kept` that nobody else gives any more."""
        return []

    def rewriting(self, path: str, text: str) -> list[Action]:
        return write(self.root, path, text, self.mode_of(path))

    def mode_of(self, path: str) -> int:
        """Return the mode to write a file with: its present one, or 0644 if it is new.

        On FAT, a mode cannot be chosen.
        """
        return stat.S_IMODE(os.stat(self.root.path(path)).st_mode) if self.root.exists(path) else 0o644


def release_of(kernel_file: str) -> str:
    named = re.search(r"/vmlinu[xz]-([^/]+)$", kernel_file)
    return named[1] if named else ""
