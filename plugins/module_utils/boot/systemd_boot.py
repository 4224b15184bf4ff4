"""systemd-boot, with entries that name a kernel and its arguments."""

from __future__ import annotations

import functools
import json
import os
import re
from typing import Any

from ..engine.actions import Action, command
from ..host.errors import CommandError, ProvisionError
from ..host.files import put
from . import entry_files
from .arguments import Edit
from .loader import TITLE, Entry, Loader

# An entry with no sort-key and this name comes last, and so does not become the default.
_TRIAL = "a-kubenode-trial.conf"


class SystemdBoot(Loader):
    def next_boot(self) -> Entry:
        text = self.root.read(self._default["path"])
        return Entry(entry_files.field(text, "version"), entry_files.field(text, "options").split())

    def lasting(self, edit: Edit) -> list[Action]:
        default = self._default["path"]
        texts = {default: self.root.read(default), **entry_files.of_this_system(self, os.path.dirname(default))}
        actions = [each for path in texts for each in self.rewriting(path, entry_files.edited(texts[path], edit))]
        return [*actions, *entry_files.for_new_kernels(self, edit)]

    def once(self, edit: Edit) -> Action:
        default = self._default["path"]
        path = self.root.path(f"{os.path.dirname(default)}/{_TRIAL}")
        lines = re.sub(r"(?m)^(title|version|sort-key|machine-id)\s.*\n", "", self.root.read(default))

        def apply() -> None:
            put(path, f"title {TITLE}\n{entry_files.edited(lines, edit)}".encode())
            if self._ask_for_default()["path"] != default:
                raise ProvisionError("A trial entry would become the default. Name the default in loader.conf.")
            self.run("bootctl", "set-oneshot", _TRIAL)

        return Action(apply, [command("rm", "-f", path), command("bootctl", "set-oneshot", "", may_fail=True)])

    @functools.cached_property
    def _default(self) -> dict[str, Any]:
        entry = self._ask_for_default()
        if entry.get("type") != "type1" or not entry.get("linux"):
            raise ProvisionError(
                f"The default entry {entry.get('id')} is a unified kernel image, which has its arguments built in. "
                "Build it with these arguments."
            )
        return entry

    def _ask_for_default(self) -> dict[str, Any]:
        try:
            entries = json.loads(self.run("bootctl", "list", "--json=short"))
        except (CommandError, ValueError) as error:
            raise ProvisionError(f"bootctl cannot list the entries as JSON, which takes systemd 251: {error}") from None
        return next((entry for entry in entries if entry.get("isDefault")), {})
