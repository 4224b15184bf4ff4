"""The swap that will come on at the next boot."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from ..host import boot_units, fstab, proc, units
from ..host.boot_units import BootUnit
from ..host.root import Root
from ..host.unit_syntax import escaped
from . import area, scripts

HOLD = "90-kubenode-off.conf"
"""The drop-in with which we keep a unit of others from starting."""
_ZRAM_SERVICES = ("zramswap.service", "zram-config.service")
_DPHYS = "dphys-swapfile.service"
_SWAP_SERVICES = (*_ZRAM_SERVICES, _DPHYS)
_ZRAM_GENERATOR = "/usr/lib/systemd/system-generators/zram-generator"
_ZRAM_PLACES = ("/usr/lib/systemd", "/usr/local/lib/systemd", "/etc/systemd")


class Source(NamedTuple):
    """Something that turns swap on at boot."""

    name: str
    unit: str
    is_only_for_swap: bool = True


def at_boot(root: Root) -> list[str]:
    """Name each unit, line of /etc/fstab and generator that turns swap on."""
    ours = [found.unit for found in area.with_units(root) if units.is_enabled(root, found.unit)]
    return [source.name for source in of_others(root, starting_units(root))] + ours


def starting_units(root: Root) -> dict[str, BootUnit]:
    """Return the units that the next boot starts, or none if no unit of others could turn swap on or off.

    systemd takes long to list them all, and most nodes have no such unit.
    """
    ours = {found.unit for found in area.with_units(root.unplanned())}
    for path in units.all_files(root):
        name = os.path.basename(path)
        if name not in ours and (name.endswith(".swap") or name in _SWAP_SERVICES or _speaks_of_swap(root, path)):
            return boot_units.find(root)
    return {}


def of_others(root: Root, starting: dict[str, BootUnit]) -> list[Source]:
    if turned_off_by(root, starting):
        return []
    # systemd may still list ours, which this change removes.
    known = {found.unit for found in area.with_units(root.unplanned())}
    others = [
        Source(name, name, name.endswith(".swap") or name in _SWAP_SERVICES)
        for name, unit in sorted(starting.items())
        if name not in known and _turns_swap_on(root, name, unit)
    ]
    # Kubespray and many guides turn swap off for good by masking its target.
    generated = [] if units.is_masked(root, "swap.target") else _in_fstab(root) + _in_zram_config(root)
    return [source for source in generated + others if not root.exists(hold_of(source.unit))]


def has_source(root: Root, starting: dict[str, BootUnit], path: str) -> bool:
    """Return whether a line, unit or generator is known to stand for this area, even one that no longer starts."""
    named = [entry.path for entry in fstab.at_boot(root) if entry.kind == "swap"]
    named += [unit.what for name, unit in starting.items() if name.endswith(".swap") and unit.what]
    if root.resolved(path) in map(root.resolved, named):
        return True
    if path.startswith("/dev/zram"):
        return bool(_in_zram_config(root) or starting.keys() & set(_ZRAM_SERVICES))
    return _DPHYS in starting and path == _file_of_dphys(root)


def commands_of_other_units(root: Root) -> dict[str, str]:
    """Return the commands of each unit that a boot starts, but for the known services for swap."""
    return {name: unit.commands for name, unit in boot_units.find(root).items() if name not in _SWAP_SERVICES}


def hold_of(unit: str) -> str:
    return f"{units.UNIT_DIR}/{unit}.d/{HOLD}"


def turned_off_by(root: Root, starting: dict[str, BootUnit]) -> list[str]:
    """Name each unit and file that runs `swapoff --all` at boot."""
    found = [name for name, unit in starting.items() if scripts.ALL_OFF.search(unit.commands)]
    return found + scripts.turning_all_off(root)


def _file_of_dphys(root: Root) -> str:
    named = re.findall(r"(?m)^CONF_SWAPFILE=[\"']?([^\s\"']+)", root.read_optional("/etc/dphys-swapfile") or "")
    return str(named[-1]) if named else "/var/swap"


def _speaks_of_swap(root: Root, path: str) -> bool:
    try:
        return path.endswith((".service", ".conf")) and bool(re.search("swapo(n|ff)", root.read_optional(path) or ""))
    except OSError:
        return True


def _turns_swap_on(root: Root, name: str, unit: BootUnit) -> bool:
    if name.endswith(".swap"):
        # Each boot makes these anew from their settings, which may have been edited since the last.
        is_generated = unit.source == "/etc/fstab" or re.fullmatch(r"dev-zram\d+\.swap", name)
        return not (is_generated or _is_gone(root, unit.what))
    return name in _SWAP_SERVICES or bool(re.search(r"\bswapon\b", unit.commands))


def _is_gone(root: Root, path: str) -> bool:
    """Return whether a swap file or device is known to be missing.

    A boot may yet make a mapped device, and a copy of a machine has no devices. An escaped name is not judged.
    """
    may_come = path.startswith("/dev/mapper/") or (path.startswith("/dev/") and not root.exists("/dev/disk"))
    return path.startswith("/") and not (may_come or "\\" in path or root.exists(path))


def _is_turned_off(root: Root, *options: str) -> bool:
    """Return whether the kernel's command line has one of these options as false."""
    given = dict(word.partition("=")[::2] for word in proc.kernel_arguments(root))
    return any(given.get(option) in ("0", "no", "false", "off") for option in options)


def _in_fstab(root: Root) -> list[Source]:
    if _is_turned_off(root, "systemd.swap", "fstab"):
        return []
    areas = [entry for entry in fstab.at_boot(root) if entry.kind == "swap" and not _is_gone(root, entry.path)]
    sources = (Source(f"{each.source} in /etc/fstab", f"{escaped(each.path)}.swap") for each in areas)
    return [source for source in sources if not units.is_masked(root, source.unit)]


def _in_zram_config(root: Root) -> list[Source]:
    if not root.exists(_ZRAM_GENERATOR) or _is_turned_off(root, "systemd.zram"):
        return []
    main = [path for path in (f"{place}/zram-generator.conf" for place in _ZRAM_PLACES) if _is_there(root, path)]
    folders = [f"{place}/zram-generator.conf.d" for place in _ZRAM_PLACES]
    drop_ins = {name: f"{folder}/{name}" for folder in folders for name in root.names(folder) if name.endswith(".conf")}
    named_in = {}
    mounted = set()
    for path in [*main[-1:], *drop_ins.values()]:
        for device, settings in re.findall(r"(?m)^\[(zram\d+)\]((?:\n(?!\[).*)*)", root.read_optional(path) or ""):
            named_in[device] = path
            if re.search(r"(?m)^\s*(mount-point\s*=\s*/|fs-type\s*=\s*(?!swap)\w)", settings):
                mounted.add(device)
    sources = (
        Source(f"zram in {path}", f"dev-{device}.swap") for device, path in named_in.items() if device not in mounted
    )
    return [source for source in sources if not units.is_masked(root, source.unit)]


def _is_there(root: Root, path: str) -> bool:
    """Return whether the path's folder lists it. A link to /dev/null counts, since it hides the file of a package."""
    folder, dummy, name = path.rpartition("/")
    return name in root.names(folder)
