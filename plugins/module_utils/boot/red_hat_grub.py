"""GRUB in the Red Hat family. grubby is only asked: it merges repeated arguments, and forgets old ones."""

from __future__ import annotations

import functools
import re
from functools import partial

from ..engine.actions import Action, command
from ..engine.changes import Change
from ..engine.stages import Stage
from ..host.errors import ProvisionError
from . import entry_files
from .arguments import Edit
from .grub import Grub
from .loader import Entry

ENTRIES = "/boot/loader/entries"
_DEFAULTS = "/etc/default/grub"
_ASSIGNMENT = re.compile(r"""(?m)^(GRUB_CMDLINE_LINUX=(["']))(.*)(\2\s*)$""")
# Release 8 keeps the arguments of all entries in this variable of grubenv.
_SHARED = "kernelopts"


class RedHatGrub(Grub):
    def next_boot(self) -> Entry:
        options = entry_files.field(self._default, "options").replace(f"${_SHARED}", self.environment.get(_SHARED, ""))
        return Entry(entry_files.field(self._default, "version"), options.split())

    def trial_commands(self, edit: Edit) -> str:
        linux, initrd = (entry_files.field(self._default, name) for name in ("linux", "initrd"))
        return f"\tlinux {linux} {' '.join(edit.applied(self.next_boot().words))}\n\tinitrd {initrd}"

    def lasting(self, edit: Edit) -> list[Action]:
        actions = []
        for path, text in entry_files.of_this_system(self, ENTRIES).items():
            if f"${_SHARED}" not in entry_files.field(text, "options"):
                actions += self.rewriting(path, entry_files.edited(text, edit))
        return [*actions, *self._shared(edit), *self._for_mkconfig(edit), *entry_files.for_new_kernels(self, edit)]

    @functools.cached_property
    def _default(self) -> str:
        named = re.search(r'(?m)^id="(.*)"', self.run("grubby", "--info=DEFAULT"))
        text = self.root.read_optional(f"{ENTRIES}/{named[1]}.conf") if named else None
        if not text:
            raise ProvisionError(f"The default entry is not in {ENTRIES}. Choose one with `grubby --set-default`.")
        return text

    def _shared(self, edit: Edit) -> list[Action]:
        before = self.environment.get(_SHARED, "")
        after = edit.applied_to_text(before)
        if not before or after == before:
            return []
        setting, undoing = (self.editing_environment("set", f"{_SHARED}={each}") for each in (after, before))
        change = Change(f"{_SHARED} in grubenv", "present", "rewritten")
        return [Action(partial(self.run, *setting), [command(*undoing)], change, stage=Stage.BOOT_FILES)]

    def _for_mkconfig(self, edit: Edit) -> list[Action]:
        """Return the actions that put the edit in GRUB_CMDLINE_LINUX of /etc/default/grub.

        grub2-mkconfig may write every entry's arguments anew from this file.
        """
        text = self.root.read_optional(_DEFAULTS) or ""
        lines = list(_ASSIGNMENT.finditer(text))
        if not lines:
            return []
        start, end = lines[-1].span(3)
        return self.rewriting(_DEFAULTS, text[:start] + edit.applied_to_text(text[start:end]) + text[end:])
