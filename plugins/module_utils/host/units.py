"""Reading and quoting systemd unit files. No systemd needs to run."""

from __future__ import annotations

import os
import re
import shlex
from typing import Iterator, NamedTuple

from .errors import ProvisionError
from .root import Root

UNIT_DIR = "/etc/systemd/system"
WANTS = f"{UNIT_DIR}/multi-user.target.wants"
WORKER_UNIT = "kubenode-nfd-worker.service"
HEADER = "# Managed by kubenode.provision, which overwrites any edit."
SEARCH_PATH = (
    UNIT_DIR,
    "/run/systemd/system",
    "/usr/local/lib/systemd/system",
    "/usr/lib/systemd/system",
    "/lib/systemd/system",
)


class Service(NamedTuple):
    words: list[str]
    """ExecStart, with its variables not yet expanded."""
    environment: dict[str, str]
    start: str
    """ExecStart as it is written."""

    def command(self) -> list[str]:
        expanded: list[str] = []
        for word in self.words:
            if re.fullmatch(r"\$\w+", word):
                expanded += split(self.environment.get(word[1:], ""), word)
            else:
                expanded.append(re.sub(r"\$\{(\w+)\}", lambda match: self.environment.get(match[1], ""), word))
        return expanded


def read_service(root: Root, unit: str) -> Service | None:
    """Merge a service's unit file and drop-ins. Return None if there is no such service."""
    main = next((f"{folder}/{unit}" for folder in SEARCH_PATH if root.exists(f"{folder}/{unit}")), None)
    if main is None:
        return None
    drop_ins = {
        name: f"{folder}/{unit}.d/{name}"
        for folder in reversed(SEARCH_PATH)
        for name in root.names(f"{folder}/{unit}.d")
        if name.endswith(".conf") and not name.startswith(".")
    }
    values: dict[str, list[str]] = {"ExecStart": [], "Environment": [], "EnvironmentFile": []}
    for path in [main, *(drop_ins[name] for name in sorted(drop_ins))]:
        for key, value in _assignments(root.read_optional(path) or ""):
            if key in values:
                values[key] = [*values[key], value] if value else []
    environment = dict(
        word.split("=", 1)
        for line in values["Environment"]
        for word in split(line.replace("%%", "%"), unit)
        if "=" in word
    )
    # These files win over Environment=, whatever the order of the lines.
    for path in values["EnvironmentFile"]:
        for key, value in _assignments(root.read_optional(path.lstrip("-")) or ""):
            environment[key] = value[1:-1] if len(value) > 1 and value[0] + value[-1] in ('""', "''") else value
    start = next(iter(values["ExecStart"]), "")
    return Service(split(start.lstrip("-+!:").replace("%%", "%"), unit), environment, start)


def is_enabled(root: Root, unit: str) -> bool:
    return unit in root.names(WANTS)


def escaped(path: str) -> str:
    """Return the name that systemd gives the unit of a path, without its ending."""
    text = re.sub(rb"^\.|[^A-Za-z0-9:_./]", lambda match: b"\\x%02x" % match[0][0], os.fsencode(path.strip("/")))
    return text.decode().replace("/", "-")


def command_line(*words: str) -> str:
    """Return an Exec line in which no word is split or expanded."""
    return " ".join(word if re.fullmatch(r"[\w/=.,:+-]+", word) else quote(word).replace("$", "$$") for word in words)


def split(text: str, origin: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError:
        raise ProvisionError(f"A quote is not closed in {origin}. See `systemctl cat`, and mend it.") from None


def quote(text: str) -> str:
    """Return `text` as one word of a unit file, with no specifier or escape in it taking effect."""
    for special, escaped in (("\\", "\\\\"), ('"', '\\"'), ("%", "%%"), ("\n", "\\n")):
        text = text.replace(special, escaped)
    return f'"{text}"'


def _assignments(text: str) -> Iterator[tuple[str, str]]:
    lines = (line.strip() for line in text.splitlines())
    joined = "\n".join(line for line in lines if not line.startswith(("#", ";"))).replace("\\\n", " ")
    for line in joined.splitlines():
        key, found, value = line.partition("=")
        if found:
            yield key.strip(), value.strip()
