"""GRUB on Debian and Ubuntu, where grub-mkconfig writes each entry from /etc/default/grub and grub.d."""

from __future__ import annotations

import os
import re
import shlex
from typing import Sequence

from ..engine.actions import Action, Command, Restore, command, write
from ..engine.changes import Change
from ..engine.stages import Stage
from ..host.errors import ProvisionError
from ..host.files import put
from ..host.units import HEADER
from . import arguments, grub_menu
from .arguments import Edit
from .grub import Grub
from .grub_menu import LINUX
from .loader import Entry, release_of

CONFIG = "/boot/grub/grub.cfg"
FILE = "/etc/default/grub.d/zz-kubenode.cfg"
_OF_MKCONFIG_ITSELF = re.compile(r"root=.*|rootflags=.*|ro|panic=-1|\$\w+")
# With these, GRUB would remember the trial, or wait at its menu after a failed one.
_NOT_FOR_A_TRIAL = re.compile(r"(?m)^\s*(savedefault|recordfail)\s*$")


class DebianGrub(Grub):
    def next_boot(self) -> Entry:
        return self._default_of(self.root.read(self.config))

    def trial_commands(self, edit: Edit) -> str:
        body = _NOT_FOR_A_TRIAL.sub("", self._default_body(self.root.read(self.config)))
        return LINUX.sub(lambda line: f"{line[1]}{line[2]} {' '.join(edit.applied(line[3].split()))}", body)

    def lasting(self, edit: Edit) -> list[Action]:
        line = f'GRUB_CMDLINE_LINUX_DEFAULT="$GRUB_CMDLINE_LINUX_DEFAULT {" ".join(edit.added)}"'
        writing = write(self.root, FILE, f"{HEADER}\n{line}\n" if edit.added else None)
        present = self.next_boot().words
        if not writing and edit.applied(present) == present:
            return []
        self._check_nothing_else_comes(edit, line)
        return [*writing, self._regenerating(edit.applied(present))]

    def _default_body(self, config: str) -> str:
        return grub_menu.default_body(config, self.environment.get("saved_entry", ""))

    def _default_of(self, config: str) -> Entry:
        line = LINUX.search(self._default_body(config))
        if not line:
            raise ProvisionError(f"The default entry of {self.config} starts no Linux. Run update-grub.")
        return Entry(release_of(line[2]), line[3].split())

    def _check_nothing_else_comes(self, edit: Edit, line: str) -> None:
        """Refuse if grub-mkconfig would lose our arguments, or bring along someone else's untried edit.

        The shell is asked for the arguments that grub-mkconfig will get, with our line in the place of our file.
        """
        folder, own_name = os.path.split(FILE)
        names = sorted({own_name, *(name for name in self.root.names(folder) if name.endswith(".cfg"))})
        files = ["/etc/default/grub", *(f"{folder}/{name}" for name in names)]
        paths = [each for each in files if each == FILE or self.root.exists(each)]
        steps = [line if path == FILE else f". {shlex.quote(self.root.path(path))} >&2" for path in paths]
        steps.append('printf %s "$GRUB_CMDLINE_LINUX $GRUB_CMDLINE_LINUX_DEFAULT"')
        coming = self.run("sh", "-c", "\n".join(steps)).split()
        if arguments.missing(coming, edit.added):
            raise ProvisionError(f"A file in {folder} that sorts after {own_name} overrides our arguments. Rename it.")
        tried = edit.applied(self.next_boot().words)
        going = [word for word in arguments.without(tried, coming) if not _OF_MKCONFIG_ITSELF.fullmatch(word)]
        differing = [*arguments.without(coming, tried), *going]
        if differing:
            raise ProvisionError(
                f"/etc/default/grub and {self.config} differ in {' '.join(differing)}, so an edit of someone else's "
                "would come along untried. Revert that edit, or run update-grub."
            )

    def _regenerating(self, words: Sequence[str]) -> Action:
        """Return the action that generates GRUB's config anew, and checks that its default entry has `words`.

        It works on a draft. update-grub writes the file in place, so a power cut could leave half of it.
        """
        path = self.root.path(self.config)
        draft, mode = f"{path}.kubenode", self.mode_of(self.config)

        def apply() -> None:
            self.run("grub-mkconfig", "--output", draft)
            with open(draft, "rb") as stream:
                content = stream.read()
            put(draft, None)
            made = self._default_of(content.decode("utf-8", "replace")).words
            if sorted(made) != sorted(words):
                raise ProvisionError(f"grub-mkconfig gives `{' '.join(made)}`, and not `{' '.join(words)}`.")
            put(path, content, mode)
            # GRUB replays no journal.
            self.run("sync")

        with open(path, "rb") as stream:
            undo: list[Command | Restore] = [
                Restore(path, stream.read(), mode),
                command("rm", "-f", draft, f"{draft}.new"),
            ]
        return Action(apply, undo, Change(self.config, "present", "generated anew"), stage=Stage.BOOT_FILES)
