"""systemd-boot, with entries that name a kernel and its arguments."""

from __future__ import annotations

import fnmatch
import functools
import json
import os
import re
from typing import Any

from ..engine.actions import Action, command
from ..host.errors import CommandError, ProvisionError
from ..host.files import put
from . import blocks, entry_files
from .arguments import Edit
from .loader import TITLE, BootEntry, BootLoader

# An entry with no sort-key and this name comes last, and so does not become the default.
_TRIAL = "a-kubenode-trial.conf"
_DEFAULT_OF_FIRMWARE = "/sys/firmware/efi/efivars/LoaderEntryDefault-4a67b082-0a4c-41cf-b6c7-440b29bb8c4f"


class SystemdBoot(BootLoader):
    def next_boot(self) -> BootEntry:
        return self._entry(self._default)

    def entry_of(self, kernel: str) -> BootEntry | None:
        path = entry_files.of_kernel(self, os.path.dirname(self._default), kernel)
        ids = [each["id"] for each in self._ask_for_entries() if os.path.normpath(each.get("path", "")) == path]
        return self._entry(path)._replace(name=ids[0]) if ids else None

    def lasting(self, edit: Edit) -> list[Action]:
        default = self._default
        texts = {default: self.root.read(default), **entry_files.of_this_system(self, os.path.dirname(default))}
        actions = [each for path in texts for each in self.rewriting(path, entry_files.edited(texts[path], edit))]
        return [*actions, *entry_files.for_new_kernels(self, edit)]

    def once(self, edit: Edit) -> Action:
        path = self.root.path(f"{os.path.dirname(self._default)}/{_TRIAL}")
        lines = re.sub(r"(?m)^(title|version|sort-key|machine-id)\s.*\n", "", self.root.read(self._default))

        def apply() -> None:
            put(path, f"title {TITLE}\n{entry_files.edited(lines, edit)}".encode())
            if self._ask_for_default().get("id") == _TRIAL:
                raise ProvisionError("A trial entry would become the default. Name the default in loader.conf.")
            self.run("bootctl", "set-oneshot", _TRIAL)

        return Action(apply, [command("rm", "-f", path), command("bootctl", "set-oneshot", "", may_fail=True)])

    def after_trial(self) -> list[Action]:
        return entry_files.after_trial(self)

    @functools.cached_property
    def file_of_pin(self) -> str:
        return f"{self.run('bootctl', '--print-esp-path').strip()}/loader/loader.conf"

    def pin_for(self, entry: BootEntry) -> str:
        if self.root.exists(_DEFAULT_OF_FIRMWARE):
            raise ProvisionError("The firmware names the default entry. Clear that with `bootctl set-default ''`.")
        if self._pattern_of_others.startswith("@"):
            raise ProvisionError(f"{self.file_of_pin} has `default {self._pattern_of_others}`. Take that line out.")
        # With the blank, a task that looks for ^default does not take this line for the user's own.
        return f" default {entry.name}"

    @property
    def _pattern_of_others(self) -> str:
        text = blocks.replaced(self.root.read_optional(self.file_of_pin) or "", blocks.PIN, "")
        return str(["*", *re.findall(r"(?m)^\s*default\s+(\S+)", text)][-1])

    def _entry(self, path: str) -> BootEntry:
        text = self.root.read(path)
        has_initramfs = entry_files.has_initramfs(self, text, path.rpartition("/loader/entries/")[0])
        return BootEntry(entry_files.field(text, "version"), entry_files.field(text, "options").split(), has_initramfs)

    @functools.cached_property
    def _default(self) -> str:
        """The path of the default entry."""
        entry = (self.ignores_pin and self._default_without_pin()) or self._ask_for_default()
        if not (entry.get("linux") and entry.get("path", "").endswith(".conf")):
            raise ProvisionError(
                f"The default entry {entry.get('id')} is a unified kernel image, which has its arguments built in. "
                "Build it with these arguments."
            )
        return os.path.normpath(str(entry["path"]))

    def _default_without_pin(self) -> dict[str, Any] | None:
        """Return the entry that the rest of loader.conf chooses, or None if no pin is in effect."""
        text = self.root.read_optional(self.file_of_pin) or ""
        if not blocks.body_of(text, blocks.PIN) or self.root.exists(_DEFAULT_OF_FIRMWARE):
            return None
        entries, pattern = self._ask_for_entries(), self._pattern_of_others.lower()
        return next((each for each in entries if fnmatch.fnmatch(each["id"].lower(), pattern)), entries[0])

    def _ask_for_default(self) -> dict[str, Any]:
        entries = self._ask_for_entries()
        if any("isDefault" in each for each in entries):
            return next((each for each in entries if each.get("isDefault")), {})
        # Before systemd 254, only the list for people marks the default.
        marked = re.search(r"(?m)^\s*title: .*\(default\).*\n\s*id: (\S+)", self.run("bootctl", "list", "--no-pager"))
        return next((each for each in entries if marked and each["id"] == marked[1]), {})

    def _ask_for_entries(self) -> list[dict[str, Any]]:
        """Return the entries in the order of the menu. Before systemd 254, each is a line of its own, and no list."""
        try:
            lines = list(map(json.loads, filter(None, self.run("bootctl", "list", "--json=short").splitlines())))
        except (CommandError, ValueError) as error:
            raise ProvisionError(f"bootctl cannot list the entries as JSON, which takes systemd 251: {error}") from None
        return [entry for line in lines for entry in (line if isinstance(line, list) else [line])]
