"""The swap that will come on at the next boot."""

from __future__ import annotations

import re

from ..host import boot_units, fstab, units
from ..host.boot_units import BootUnit
from ..host.root import Root
from ..host.unit_syntax import escaped
from . import area

_SWAP_SERVICES = ("zramswap.service", "zram-config.service", "dphys-swapfile.service")
_ZRAM_GENERATOR = "/usr/lib/systemd/system-generators/zram-generator"
_ZRAM_PLACES = ("/usr/lib/systemd", "/usr/local/lib/systemd", "/etc/systemd")


def at_boot(root: Root) -> list[str]:
    """Name each unit, line of /etc/fstab and generator that turns swap on."""
    ours = [found.unit for found in area.with_units(root) if units.is_enabled(root, found.unit)]
    starting = boot_units.find(root)
    if any(re.search(r"\bswapoff\s[^;\n]*(-\w*a|--all)\b", unit.commands) for unit in starting.values()):
        return ours
    # systemd may still list ours, which this change removes.
    known = {found.unit for found in area.with_units(root.unplanned())}
    others = [name for name, unit in sorted(starting.items()) if name not in known and _turns_swap_on(name, unit)]
    # Kubespray and many guides turn swap off for good by masking its target.
    generated = [] if units.is_masked(root, "swap.target") else _in_fstab(root) + _in_zram_config(root)
    return generated + others + ours


def _turns_swap_on(name: str, unit: BootUnit) -> bool:
    if name.endswith(".swap"):
        # Each boot makes these anew from their settings, which may have been edited since the last.
        return unit.source != "/etc/fstab" and not re.fullmatch(r"dev-zram\d+\.swap", name)
    return name in _SWAP_SERVICES or bool(re.search(r"\bswapon\b", unit.commands))


def _in_fstab(root: Root) -> list[str]:
    areas = [entry for entry in fstab.at_boot(root) if entry.kind == "swap"]
    return [f"{each.source} in /etc/fstab" for each in areas if not units.is_masked(root, f"{escaped(each.path)}.swap")]


def _in_zram_config(root: Root) -> list[str]:
    if not root.exists(_ZRAM_GENERATOR):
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
    swapping = (device for device in named_in if device not in mounted)
    return [f"zram in {named_in[device]}" for device in swapping if not units.is_masked(root, f"dev-{device}.swap")]


def _is_there(root: Root, path: str) -> bool:
    """A link to /dev/null counts, since it hides the file of a package."""
    folder, dummy, name = path.rpartition("/")
    return name in root.names(folder)
