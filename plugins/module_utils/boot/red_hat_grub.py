"""GRUB in the Red Hat family. grubby is only asked: it merges repeated arguments, and forgets old ones."""

from __future__ import annotations

import functools
import re
from functools import partial

from ..engine.actions import Action, command
from ..engine.changes import Change
from ..engine.stages import Stage
from ..host.errors import ProvisionError
from ..host.files import put
from . import arguments, entry_files
from .arguments import Edit
from .grub import BOTH_VARIABLES, Grub
from .loader import TITLE, BootEntry

ENTRIES = "/boot/loader/entries"
_DEFAULTS = "/etc/default/grub"
_ASSIGNMENT = re.compile(r"""(?m)^((?:export )?GRUB_CMDLINE_LINUX(_DEFAULT)?=(["']))(.*)(\3[ \t]*(?:#.*)?)$""")
_EMPTY_ASSIGNMENT = 'GRUB_CMDLINE_LINUX=""\n'
# Release 8 keeps the arguments of all entries in this variable of grubenv.
_SHARED = "kernelopts"
# The menu is sorted by these names, and this one comes last.
_TRIAL = "0-0-kubenode-trial"


class RedHatGrub(Grub):
    def next_boot(self) -> BootEntry:
        return self._entry(self._default)

    def entry_of(self, kernel: str) -> BootEntry | None:
        path = entry_files.of_kernel(self, ENTRIES, kernel)
        return self._entry(self.root.read(path))._replace(name=path[len(ENTRIES) + 1 : -len(".conf")]) if path else None

    def trial_commands(self, edit: Edit) -> str:
        linux, initrd = (entry_files.field(self._default, name) for name in ("linux", "initrd"))
        return f"\tlinux {linux} {self._options_with(edit)}" + (f"\n\tinitrd {initrd}" if initrd else "")

    def once(self, edit: Edit) -> Action:
        """Give the edit to the next boot alone. The config of Image Builder reads no custom.cfg, so it gets a file."""
        if self.reads_custom_file:
            return super().once(edit)
        self.check_boots_only_once()
        path = self.root.path(f"{ENTRIES}/{_TRIAL}.conf")
        lines = re.sub(r"(?m)^(title|version|id|options)\s.*\n?", "", self._default).rstrip()

        def apply() -> None:
            put(path, f"title {TITLE}\nversion 0\n{lines}\noptions {self._options_with(edit)}\n".encode())
            self.run(*self.editing_environment("set", f"next_entry={_TRIAL}"))

        return Action(apply, [command(*self.editing_environment("unset", "next_entry")), command("rm", "-f", path)])

    def lasting(self, edit: Edit) -> list[Action]:
        actions = []
        for path, text in entry_files.of_this_system(self, ENTRIES).items():
            is_shared = f"${_SHARED}" in entry_files.field(text, "options")
            own = Edit([], [], removed=edit.removed) if is_shared else edit
            actions += self.rewriting(path, entry_files.edited(text, own))
        return [*actions, *self._sharing(edit), *self._for_mkconfig(edit), *entry_files.for_new_kernels(self, edit)]

    def after_trial(self) -> list[Action]:
        return entry_files.after_trial(self)

    @functools.cached_property
    def _default(self) -> str:
        if not re.search(r"(?m)^\s*blscfg\b", self.root.read(self.config)):
            raise ProvisionError(
                f"{self.config} has a menu of its own, and does not read {ENTRIES}. Set GRUB_ENABLE_BLSCFG=true in "
                f"{_DEFAULTS}, and run grub2-mkconfig."
            )
        pinned = self.pinned_name and self.root.read_optional(f"{ENTRIES}/{self.pinned_name}.conf")
        named = None if pinned else re.search(r'(?m)^id="(.*)"', self.run("grubby", "--info=DEFAULT"))
        text = self.root.read_optional(f"{ENTRIES}/{named[1]}.conf") if named else pinned
        if not text:
            raise ProvisionError(f"The default entry is not in {ENTRIES}. Choose one with `grubby --set-default`.")
        return text

    @functools.cached_property
    def _shared(self) -> str:
        """The value of `kernelopts`. The config has one for when grubenv has none."""
        fallback = re.search(rf'(?m)^\s*set (?:default_)?{_SHARED}="(.*)"', self.root.read(self.config))
        is_used = f"${_SHARED}" in self._default
        return self.environment.get(_SHARED) or (fallback[1] if fallback and is_used else "")

    def _entry(self, text: str) -> BootEntry:
        options = entry_files.field(text, "options").replace(f"${_SHARED}", self._shared)
        return BootEntry(
            entry_files.field(text, "version"), options.split(), entry_files.has_initramfs(self, text, "/boot")
        )

    def _options_with(self, edit: Edit) -> str:
        """Return the default entry's arguments in the order that `lasting` gives them."""
        options = entry_files.field(self._default, "options")
        if f"${_SHARED}" not in options:
            return edit.applied_to_text(options)
        own = Edit([], [], removed=edit.removed).applied_to_text(options)
        return own.replace(f"${_SHARED}", edit.applied_to_text(self._shared))

    def _sharing(self, edit: Edit) -> list[Action]:
        after = edit.applied_to_text(self._shared)
        if not self._shared or after == self._shared:
            return []
        earlier = ("set", f"{_SHARED}={self._shared}") if _SHARED in self.environment else ("unset", _SHARED)
        setting = partial(self.run, *self.editing_environment("set", f"{_SHARED}={after}"))
        change = Change(f"{_SHARED} in grubenv", "present", "rewritten")
        return [Action(setting, [command(*self.editing_environment(*earlier))], change, stage=Stage.BOOT_FILES)]

    def _for_mkconfig(self, edit: Edit) -> list[Action]:
        """Return the actions that put the edit in /etc/default/grub, or refuse if the shell would not find it there.

        grub2-mkconfig may write every entry's arguments anew from this file.
        """
        present = self.root.read_optional(_DEFAULTS)
        if present is None:
            return []
        has_line = bool(re.search(r"(?m)^[^#\n]*GRUB_CMDLINE_LINUX=", present))
        text = _edited(present if has_line else _EMPTY_ASSIGNMENT + present, edit)
        if text.startswith(_EMPTY_ASSIGNMENT) and not present.startswith(_EMPTY_ASSIGNMENT):
            text = text[len(_EMPTY_ASSIGNMENT) :]
        coming = self.run("sh", "-c", f'{{\n:\n{text}\n}} >&2\nprintf %s "{BOTH_VARIABLES}"').split()
        lost = [*arguments.missing(coming, edit.added), *edit.staying_in(coming)]
        if lost:
            raise ProvisionError(
                f"The next grub2-mkconfig would take back the change of {' '.join(lost)}. In {_DEFAULTS}, put the "
                'arguments on one line GRUB_CMDLINE_LINUX="...", and leave no other value for those.'
            )
        return self.rewriting(_DEFAULTS, text)


def _edited(defaults: str, edit: Edit) -> str:
    """Return /etc/default/grub with the edit in its last GRUB_CMDLINE_LINUX. The others only lose what is removed."""
    last = max((line.start() for line in _ASSIGNMENT.finditer(defaults) if not line[2]), default=None)

    def edited(line: re.Match[str]) -> str:
        own = edit if line.start() == last else Edit([], [], removed=edit.removed)
        return f"{line[1]}{own.applied_to_text(line[4])}{line[5]}"

    return _ASSIGNMENT.sub(edited, defaults)
