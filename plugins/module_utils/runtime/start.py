"""Runs before each start of containerd, and works out its command and config from the installer's as they are then.

containerd gets the first of these that it does not refuse: the installer's config with our settings, the last such
config that worked, and the installer's config alone. A start that has failed for another reason changes nothing.
"""

from __future__ import annotations

import contextlib
import os
import shlex
import sys
from functools import partial
from typing import Callable, Sequence

from ..host import commands, unit_syntax
from ..host.commands import Runner
from ..host.errors import ProvisionError
from ..host.files import put
from ..host.root import STATE_DIR, Root
from ..host.units import HEADER, UNIT_DIR, Service, read_service
from . import dumped, fragments, last_good, rehearsal, tables
from .dumped import Dump
from .settings import config_file, dump

FOLDER = "/run/kubenode-containerd"
CONFIG = f"{FOLDER}/config.toml"
SCRIPT = f"{FOLDER}/start.sh"
"""The unit runs this if it is there."""
ATTEMPT = f"{FOLDER}/attempt"
"""It is there from just before a start on our config until containerd is up."""
Rehearse = Callable[[str, Dump, str], str]


def drop_in_of(unit: str) -> str:
    return f"{UNIT_DIR}/{unit}.d/90-kubenode.conf"


def installers_service(root: Root, unit: str) -> Service | None:
    return read_service(root.after({drop_in_of(unit): None}), unit)


def config_text(values: Dump, comments: str = "") -> str:
    return f"{HEADER}\n{comments}{dumped.as_text(_requiring_cri(values))}"


def prepare(root: Root, run: Runner, unit: str, rehearse: Rehearse = rehearsal.complaint) -> str:
    """Write the command for this start. Return a line for the journal if containerd does not get all our settings."""
    service = installers_service(root, unit)
    if not service:
        raise ProvisionError(f"{unit} has no file.")
    # This process has the unit's variables, also those that systemd adds.
    start = _Start(root, run, unit_syntax.expanded(service.words, os.environ), rehearse)
    try:
        start.on(start.merged())
    except ProvisionError as error:
        return f"containerd starts {start.fall_back()}: {error}"
    return ""


def main(arguments: Sequence[str]) -> int:
    (unit,) = arguments
    try:
        line = prepare(Root(), commands.run, unit)
    except (ProvisionError, OSError) as error:
        line = f"The settings of kubenode.provision cannot be worked out: {error}"
    sys.stderr.write(line and f"{line}\n")
    return 0


class _Start:
    def __init__(self, root: Root, run: Runner, command: Sequence[str], rehearse: Rehearse) -> None:
        self._root = root
        self._run = run
        self._command = command
        self._rehearse = rehearse
        self._dump = partial(dump, run, command[0])
        self._follows_failure = root.exists(ATTEMPT)
        self._theirs: Dump | None = None
        """It stays None if containerd cannot read the installer's config."""

    def merged(self) -> str:
        """Return the installer's config with our settings."""
        self._theirs = self._dump(config_file(self._command))
        recorded = fragments.STORE.load(self._root.path(STATE_DIR), fragments.parse)
        if recorded is None:
            raise ProvisionError(f"{STATE_DIR}/{fragments.STORE.name} is missing or damaged.")
        values = fragments.applied(self._theirs, recorded.values(), self._command)
        return config_text(values, last_good.origin(self._root, self._run, self._command, self._theirs))

    def on(self, text: str) -> None:
        """Have containerd start on this config, or raise if it refuses that."""
        put(self._root.path(CONFIG), text.encode(), 0o600, durable=False)
        self._dump(self._root.path(CONFIG))
        complaint = self._complaint(dumped.parse(text)) if self._follows_failure else ""
        # What stops the installer's config too, such as a missing module, is no fault of ours.
        if complaint and not (self._theirs and self._complaint(_requiring_cri(self._theirs))):
            raise ProvisionError(complaint)
        put(self._root.path(ATTEMPT), b"", 0o600, durable=False)
        # containerd refuses both forms of a flag at once, and takes the last of one form.
        is_short = any(word.partition("=")[0] == "-c" for word in self._command)
        self._write_script("-c" if is_short else "--config", CONFIG)

    def fall_back(self) -> str:
        """Have containerd start on the last good config, or else on the installer's. Say which it is."""
        text = self._root.read_optional(last_good.FILE)
        # An edit that containerd cannot read has no effect to hide.
        if text and (self._theirs is None or last_good.is_current(text, self._run, self._command)):
            with contextlib.suppress(ProvisionError):
                self.on(text)
                return "with the last settings of kubenode.provision that worked"
        put(self._root.path(ATTEMPT), None)
        self._write_script()
        return "without the settings of kubenode.provision"

    def _complaint(self, values: Dump) -> str:
        return self._rehearse(self._command[0], values, self._root.path(FOLDER))

    def _write_script(self, *flags: str) -> None:
        text = f"exec {shlex.join([*self._command, *flags])}\n"
        put(self._root.path(SCRIPT), os.fsencode(text), 0o600, durable=False)


def _requiring_cri(values: Dump) -> Dump:
    """Return these settings with the CRI plugin as a required one, so that a start fails if that does not load."""
    disabled, required = (dumped.texts_in(values.get((f"{kind}_plugins",), "")) for kind in ("disabled", "required"))
    if tables.CRI[1] in (*disabled, *required):
        return values
    return {**values, ("required_plugins",): dumped.toml([*required, tables.CRI[1]])}
