"""What GRUB does alike on every distribution: a single boot from an entry in custom.cfg."""

from __future__ import annotations

import abc
import functools
import os
import re

from ..engine.actions import Action, command
from ..host.commands import Runner
from ..host.errors import ProvisionError
from ..host.files import put
from ..host.root import Root
from . import blocks
from .arguments import Edit
from .loader import TITLE, BootEntry, BootLoader

BOTH_VARIABLES = "$GRUB_CMDLINE_LINUX $GRUB_CMDLINE_LINUX_DEFAULT"
_ID = "kubenode-trial"
_BLOCK = f"/^# BEGIN {_ID}$/,/^# END {_ID}$/"
_REMOVE_ENTRY = f'test ! -e "$1" || {{ sed -i "{_BLOCK}d" "$1" && {{ test -s "$1" || rm "$1"; }}; }}'
_READ_ONLY_TO_GRUB = {"btrfs", "zfs"}


class Grub(BootLoader):
    def __init__(self, root: Root, run: Runner, ignores_pin: bool, config: str, name: str) -> None:
        """Take the path of GRUB's config, and its `name`: grub or grub2, as in its folder and its programs."""
        super().__init__(root, run, ignores_pin)
        self.config = config
        self._name = name
        self._environment_file = f"/boot/{name}/grubenv"

    @property
    def file_of_pin(self) -> str:
        """custom.cfg, which the config reads last. No package writes it, so it outlasts a new kernel's install."""
        return f"{os.path.dirname(self.config)}/custom.cfg"

    @property
    def reads_custom_file(self) -> bool:
        return "custom.cfg" in self.root.read(self.config)

    @property
    def pinned_name(self) -> str:
        named = re.search(r"set default='(.*?)'", self.pin)
        return named[1] if named else ""

    def pin_for(self, entry: BootEntry) -> str:
        if not (self.reads_custom_file and "boot_once=true" in self.root.read(self.config)):
            raise self._lack_of_lines()
        if ">" in entry.name and "superusers" in self.root.read(self.config):
            raise ProvisionError(
                "GRUB would ask for its password in the submenu of older kernels. Set GRUB_DISABLE_SUBMENU=y in "
                "/etc/default/grub, and run update-grub."
            )
        # With boot_once, an entry does not save itself as the default.
        return f"""if [ -z "${{boot_once}}" ]; then set default='{entry.name}'; set boot_once=true; fi"""

    @functools.cached_property
    def environment(self) -> dict[str, str]:
        return dict(re.findall(r"(?m)^(\w+)=(.*)", self.root.read_optional(self._environment_file) or ""))

    def editing_environment(self, *words: str) -> tuple[str, ...]:
        return (f"{self._name}-editenv", self.root.path(self._environment_file), *words)

    @abc.abstractmethod
    def trial_commands(self, edit: Edit) -> str:
        """Return the body of an entry that is like the default one but for the edit."""

    def once(self, edit: Edit) -> Action:
        self.check_boots_only_once()
        if not self.reads_custom_file:
            raise self._lack_of_lines()
        custom = self.file_of_pin
        entry = f"menuentry '{TITLE}' --unrestricted --id {_ID} {{\n{self.trial_commands(edit)}\n}}"

        def apply() -> None:
            text = blocks.replaced(self.root.read_optional(custom) or "", _ID, entry)
            put(self.root.path(custom), text.encode(), self.mode_of(custom))
            self.run(*self.editing_environment("set", f"next_entry={_ID}"))

        removing = command("sh", "-c", _REMOVE_ENTRY, "remove", self.root.path(custom))
        return Action(apply, [command(*self.editing_environment("unset", "next_entry")), removing])

    def check_boots_only_once(self) -> None:
        """Refuse unless we can choose an entry for the next boot alone.

        GRUB itself has to clear `next_entry`, which it can do only where it can write.
        """
        folder = self.root.path(os.path.dirname(self.root.resolved(self._environment_file)))
        layers, kind = (self.run(f"{self._name}-probe", f"--target={each}", folder) for each in ("abstraction", "fs"))
        obstacles = [*layers.split(), *_READ_ONLY_TO_GRUB.intersection(kind.split())]
        if obstacles:
            raise ProvisionError(
                f"{self._environment_file} is on {', '.join(obstacles)}, where GRUB cannot write. So a trial boot that "
                "fails would repeat for ever. Put /boot on a plain partition."
            )
        if "save_env next_entry" not in self.root.read(self.config):
            raise self._lack_of_lines()
        if self.environment.get("next_entry", "") not in ("", _ID):
            raise ProvisionError(
                f"Someone has chosen the entry {self.environment['next_entry']} for the next boot. Let that boot "
                f"happen, or run `{' '.join(self.editing_environment('unset', 'next_entry'))}`."
            )

    def _lack_of_lines(self) -> ProvisionError:
        return ProvisionError(
            f"{self.config} lacks the lines for a single boot, which 00_header and 41_custom in /etc/grub.d give. "
            f"Write it anew with {self._name}-mkconfig."
        )
