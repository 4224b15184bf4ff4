"""Runs before each start of containerd, and works out its command and config from the installer's as they are then.

containerd always starts. If this fails, or if containerd did not come up on the same config at its last try, it gets
the installer's config alone.
"""

from __future__ import annotations

import hashlib
import os
import shlex
import sys
from typing import Sequence

from ..host import commands, unit_syntax
from ..host.commands import Runner
from ..host.errors import ProvisionError
from ..host.files import put
from ..host.root import STATE_DIR, Root
from ..host.units import HEADER, UNIT_DIR, Service, read_service
from . import dumped, tables, wishes
from .dumped import Dump
from .settings import config_file, dump

FOLDER = "/run/kubenode-containerd"
CONFIG = f"{FOLDER}/config.toml"
SCRIPT = f"{FOLDER}/start.sh"
"""The unit runs this if it is there."""
ATTEMPT = f"{FOLDER}/attempt"
"""It has the digest of the config, from just before a start until containerd is up."""


def drop_in_of(unit: str) -> str:
    return f"{UNIT_DIR}/{unit}.d/90-kubenode.conf"


def installers_service(root: Root, unit: str) -> Service | None:
    return read_service(root.after({drop_in_of(unit): None}), unit)


def config_text(values: Dump) -> str:
    """Return these settings as a config that requires the CRI plugin, so that a start fails if that does not load."""
    disabled, required = (dumped.texts_in(values.get((f"{kind}_plugins",), "")) for kind in ("disabled", "required"))
    if tables.CRI[1] not in (*disabled, *required):
        values = {**values, ("required_plugins",): dumped.toml([*required, tables.CRI[1]])}
    return f"{HEADER}\n{dumped.as_text(values)}"


def prepare(root: Root, run: Runner, unit: str) -> None:
    service = installers_service(root, unit)
    if not service:
        raise ProvisionError(f"{unit} has no file.")
    # This process has the unit's variables, also those that systemd adds.
    command = unit_syntax.expanded(service.words, os.environ)
    _start_with(root, command)
    recorded = wishes.STORE.load(root.path(STATE_DIR), wishes.parse) or {}
    theirs = dump(run, command[0], config_file(command))
    text = config_text(wishes.applied(theirs, recorded.values(), command))
    digest = hashlib.sha256(text.encode()).hexdigest()
    if root.read_optional(ATTEMPT) == digest:
        put(root.path(ATTEMPT), None)
        raise ProvisionError("containerd did not come up with them at its last start.")
    put(root.path(CONFIG), text.encode(), 0o600, durable=False)
    dump(run, command[0], root.path(CONFIG))
    put(root.path(ATTEMPT), digest.encode(), 0o600, durable=False)
    # containerd refuses both forms of a flag at once, and takes the last of one form.
    is_short = any(word.partition("=")[0] == "-c" for word in command)
    _start_with(root, [*command, "-c" if is_short else "--config", CONFIG])


def main(arguments: Sequence[str]) -> int:
    (unit,) = arguments
    try:
        prepare(Root(), commands.run, unit)
    except (ProvisionError, OSError) as error:
        sys.stderr.write(f"containerd starts without the settings of kubenode.provision: {error}\n")
    return 0


def _start_with(root: Root, command: Sequence[str]) -> None:
    put(root.path(SCRIPT), os.fsencode(f"exec {shlex.join(command)}\n"), 0o600, durable=False)
