"""Files of ours in /etc/sysctl.d. Each notes the values that it replaced, so that removing it restores them."""

from __future__ import annotations

import os
import re
from typing import Mapping, NamedTuple

from ..engine.actions import Action, kernel_value, set_kernel_value, write, writing
from ..engine.plan import Disruption, Plan
from ..host import conf_folders
from ..host.errors import ProvisionError
from ..host.files import put
from ..host.root import Root
from ..host.units import HEADER

# These names sort after 99-sysctl.conf, so that their values are the last at boot.
_OURS = "/etc/sysctl.d/zz-kubenode-"
_NOTE = "# Without this file: "
_SEPARATORS = str.maketrans("./", "/.")
# Setting one of a pair zeroes the other, and only setting that other takes it back.
_PAIRS = {
    "vm.dirty_bytes": "vm.dirty_ratio",
    "vm.dirty_background_bytes": "vm.dirty_background_ratio",
    "vm.overcommit_kbytes": "vm.overcommit_ratio",
}
_COUNTERPARTS = {**_PAIRS, **{second: first for first, second in _PAIRS.items()}}
# The kernel keeps these values until the next boot.
_ONE_WAY = {
    "kernel.kexec_load_disabled": "1",
    "kernel.modules_disabled": "1",
    "kernel.unprivileged_bpf_disabled": "1",
    "kernel.yama.ptrace_scope": "3",
}


class Setting(NamedTuple):
    name: str
    value: str
    file: str = ""


def file_of(part: str) -> str:
    return f"{_OURS}{part}.conf"


def dotted(name: str) -> str:
    """net/ipv4/conf/eth0.5/rp_filter is also net.ipv4.conf.eth0/5.rp_filter."""
    name = name.strip("/")
    return name.translate(_SEPARATORS) if "/" in name.partition(".")[0] else name


def path_of(name: str) -> str:
    return f"/proc/sys/{name.translate(_SEPARATORS)}"


def current(root: Root, name: str) -> str | None:
    return kernel_value(root, path_of(name))


def in_file(root: Root, file: str) -> dict[str, Setting]:
    found = (line.lstrip("-").partition("=") for line in conf_folders.lines(root, file))
    settings = (Setting(dotted(name.strip()), " ".join(value.split()), file) for name, equals, value in found if equals)
    return {setting.name: setting for setting in settings}


def at_boot(root: Root) -> dict[str, Setting]:
    files = conf_folders.files(root, "sysctl.d")
    return {name: setting for file in files for name, setting in in_file(root, file).items()}


def without(root: Root, file: str, name: str) -> str | None:
    """Return the value that the kernel would have now if this file of ours had never been."""
    noted = _notes(root, file).get(name)
    return noted.value if noted else current(root, name)


def plan(root: Root, file: str, wanted: Mapping[str, str]) -> Plan:
    """Give the kernel these values, now and at boot, and restore those that the file no longer has."""
    if not (wanted or root.exists(file)):
        return Plan()
    notes = _notes(root, file)
    actions = write(root, file, _text(root, wanted, notes) if wanted else None)
    if any(current(root, name) is None for name in wanted):
        # A module has yet to bring these keys, so their earlier values can be noted only then.
        def write_late() -> None:
            put(root.path(file), _text(root, wanted, notes).encode())

        actions = [action._replace(apply=write_late) for action in actions]
    others = at_boot(root.after({file: None}))
    warnings = []
    for name, original in notes.items():
        is_still_set = name in wanted or (name in others and others[name].file.startswith(_OURS))
        if is_still_set or not original or current(root, name) is None:
            continue
        if current(root, name) == _ONE_WAY.get(name):
            warnings.append(f"{name} stays {_ONE_WAY[name]} until the next boot, since the kernel never takes it back.")
        elif original.name not in wanted:
            actions += _setting(root, original.name, original.value)
    actions += [action for name, value in wanted.items() for action in _setting(root, name, value)]
    return Plan(actions, disruption=Disruption.TUNING if actions else Disruption.NONE, warnings=warnings)


def check_not_overridden(future: Root) -> None:
    """Refuse if a later file would give one of our keys another value at boot."""
    last = at_boot(future)
    ours = [file for file in conf_folders.files(future, "sysctl.d") if file.startswith(_OURS)]
    for file in ours:
        for name, setting in in_file(future, file).items():
            rival = last[name]
            if rival.value != setting.value:
                fix = "Set it with one variable only." if rival.file in ours else "Remove it there."
                raise ProvisionError(
                    f"{file} sets {name} to {setting.value}, but at boot {rival.file} would then set it to "
                    f"{rival.value}. {fix}"
                )


def _setting(root: Root, name: str, value: str) -> list[Action]:
    actions = set_kernel_value(root, name, path_of(name), value)
    if value == _ONE_WAY.get(name):
        return [action.final() for action in actions]
    back = _way_back(root, name)
    undo = [writing(root.path(path_of(back.name)), back.value)] if back else []
    return [action._replace(undo=undo) for action in actions]


def _way_back(root: Root, name: str) -> Setting | None:
    value = current(root, name)
    if value == "0" and name in _COUNTERPARTS:
        return Setting(_COUNTERPARTS[name], current(root, _COUNTERPARTS[name]) or "0")
    return None if value is None else Setting(name, value)


def _notes(root: Root, file: str) -> dict[str, Setting | None]:
    """Map each key of a file of ours to the setting that takes it back."""
    notes: dict[str, Setting | None] = dict.fromkeys(in_file(root, file))
    pattern = rf"(?m)^{_NOTE}(?:(vm\.\w+) = )?(.*)\n(\S+) ="
    for other, value, name in re.findall(pattern, root.read_optional(file) or ""):
        notes[name] = Setting(other or name, value)
    return notes


def _text(root: Root, wanted: Mapping[str, str], notes: Mapping[str, Setting | None]) -> str:
    lines = [HEADER]
    for name, value in wanted.items():
        original = notes[name] if name in notes else _inherited(root, name) or _way_back(root, name)
        if original:
            lines.append(_NOTE + (original.value if original.name == name else f"{original.name} = {original.value}"))
        lines.append(f"{name} = {value}")
    return "\n".join([*lines, ""])


def _inherited(root: Root, name: str) -> Setting | None:
    """A key may move from one of our files to another."""
    folder = os.path.dirname(_OURS)
    files = (f"{folder}/{file}" for file in root.names(folder))
    return next(filter(None, (_notes(root, file).get(name) for file in files if file.startswith(_OURS))), None)
