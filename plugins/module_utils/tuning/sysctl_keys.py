"""The names and values of sysctls, as the kernel has them now and as the files of a boot give them."""

from __future__ import annotations

import fnmatch
import os
import re
from typing import NamedTuple

from ..engine.actions import kernel_value
from ..host import conf_folders, proc
from ..host.root import Root

MAIN_FILE = "/etc/sysctl.conf"
"""systemd reads it only through a link in sysctl.d. tuned and `sysctl --system` apply it after all others."""
OF_AN_INTERFACE = re.compile(r"(net\.\w+\.(?:conf|neigh))\.([^.]+)\.(\w+)")
LIST_OF_NUMBERS = re.compile(r"(\d{1,5}(-\d{1,5})?(,|$))*")
_SEPARATORS = str.maketrans("./", "/.")
_NUMBER = re.compile(r"-?(0[xX][0-9a-fA-F]{1,16}|0[0-7]{0,22}|[1-9][0-9]{0,19})")
_SETS_OF_NUMBERS = ("reserved_ports", "watchdog_cpumask")
_IN_HEXADECIMAL = ("tcp_fastopen_key", "flow_limit_cpu_bitmap", "rps_default_mask", "stable_secret")


class Setting(NamedTuple):
    name: str
    value: str
    file: str = ""


def dotted(name: str) -> str:
    """Spell a key with dots, so that net/ipv4/conf/eth0.5/rp_filter becomes net.ipv4.conf.eth0/5.rp_filter."""
    name = name.strip("/")
    return name.translate(_SEPARATORS) if "/" in name.partition(".")[0] else name


def path_of(name: str) -> str:
    return f"/proc/sys/{name.translate(_SEPARATORS)}"


def current(root: Root, name: str) -> str | None:
    return kernel_value(root, path_of(name))


def is_a_set(name: str) -> bool:
    return name.endswith(_SETS_OF_NUMBERS)


def is_hexadecimal(name: str) -> bool:
    return name.endswith(_IN_HEXADECIMAL)


def canonical(name: str, value: str) -> str:
    """Return one spelling for all that mean the same to the kernel. It sorts and joins lists, and reads 010 as 8."""
    if is_a_set(name):
        ranges = _as_ranges(proc.numbers_in(value)) if LIST_OF_NUMBERS.fullmatch(value) else ""
        return ranges or value
    if is_hexadecimal(name):
        return re.sub(r"\b0+(?=\w)", "", value.lower())
    if name.endswith("allowed_congestion_control"):
        return " ".join(sorted(value.split()))
    words = value.split()
    if all(map(_NUMBER.fullmatch, words)):
        return " ".join(str(int(word, 8 if re.fullmatch(r"-?0\d+", word) else 0)) for word in words)
    return value


def are_same(name: str, first: str | None, second: str | None) -> bool:
    return first == second or (
        first is not None and second is not None and canonical(name, first) == canonical(name, second)
    )


def parse_line(line: str) -> Setting | None:
    name, equals, value = line.strip().partition("=")
    is_setting = equals and not name.startswith(("#", ";"))
    return Setting(dotted(name.lstrip("-").strip()), " ".join(value.split())) if is_setting else None


def in_file(root: Root, file: str) -> dict[str, Setting]:
    # A plan names the file that a link leads to.
    lines = conf_folders.lines(root, file if root.is_planned(file) else root.resolved(file))
    return {each.name: each._replace(file=file) for each in filter(None, map(parse_line, lines))}


def at_boot(root: Root) -> dict[str, Setting]:
    files = conf_folders.files(root, "sysctl.d")
    return {name: setting for file in files for name, setting in in_file(root, file).items()}


def in_any_file(root: Root) -> list[Setting]:
    """Return each setting of each file that some program applies, also one that a later file overrides."""
    files = {root.resolved(file): file for file in (*conf_folders.files(root, "sysctl.d"), MAIN_FILE)}
    return [setting for file in files.values() for setting in in_file(root, file).values()]


def is_pattern(name: str) -> bool:
    """Return whether the name stands for any number of interfaces. After a dash, one that is missing is no fault."""
    return bool(re.search(r"^-|[*?\[]", name))


def covered_by(root: Root, pattern: str) -> list[str]:
    """Return each key of the kernel that the pattern fits."""
    parts = OF_AN_INTERFACE.fullmatch(pattern.lstrip("-"))
    if not parts:
        return []
    folder, interfaces, key = parts.groups()
    present = (name.translate(_SEPARATORS) for name in root.names(path_of(folder)))
    names = (f"{folder}.{interface}.{key}" for interface in fnmatch.filter(present, interfaces))
    return [name for name in names if os.path.exists(root.path(path_of(name)))]


def set_by(root: Root, pattern: str) -> list[str]:
    """Return the keys that systemd sets for the pattern. A wildcard passes over a key that any file names itself."""
    if not is_pattern(pattern.lstrip("-")):
        return covered_by(root, pattern)
    lines = (line for file in conf_folders.files(root, "sysctl.d") for line in conf_folders.lines(root, file))
    named = {dotted(line.partition("=")[0].lstrip("-").strip()) for line in lines}
    return [name for name in covered_by(root, pattern) if name not in named]


def _as_ranges(numbers: set[int]) -> str:
    firsts = sorted(number for number in numbers if number - 1 not in numbers)
    lasts = sorted(number for number in numbers if number + 1 not in numbers)
    return ",".join(str(first) if first == last else f"{first}-{last}" for first, last in zip(firsts, lasts))
