"""Files of ours in /etc/sysctl.d. Each notes the values that it replaced, so that removing it restores them."""

from __future__ import annotations

import contextlib
import os
import re
from functools import partial
from typing import Mapping

from ..engine.actions import Action, in_stage, mode_for, reverting, set_kernel_value, write, writing
from ..engine.plan import Plan
from ..engine.stages import Stage
from ..host import conf_folders
from ..host.errors import Refusals
from ..host.files import put
from ..host.root import Root
from ..host.units import HEADER
from . import covering, sysctl_patterns
from .sysctl_keys import Setting, are_same, at_boot, canonical, current, in_file, is_pattern, path_of

# These names sort after 99-sysctl.conf, so that their values are the last at boot.
_OURS = "/etc/sysctl.d/zz-kubenode-"
_NOTE = "# Without this file: "
# Setting one of a pair zeroes the other, and only setting that other takes it back.
_PAIRS = {
    "vm.dirty_bytes": "vm.dirty_ratio",
    "vm.dirty_background_bytes": "vm.dirty_background_ratio",
    "vm.overcommit_kbytes": "vm.overcommit_ratio",
}
_COUNTERPARTS = {**_PAIRS, **{second: first for first, second in _PAIRS.items()}}
FORWARDING = re.compile(r"net\.ipv4\.ip_forward|net\.ipv[46]\.conf\.[^.]+\.(force_)?forwarding")
# The kernel keeps these values until the next boot.
_ONE_WAY = {
    "kernel.kexec_load_disabled": "1",
    "kernel.modules_disabled": "1",
    "kernel.unprivileged_bpf_disabled": "1",
    "kernel.yama.ptrace_scope": "3",
}


def file_of(part: str) -> str:
    """Return the file with a part's sysctls. That of node_tuning is zz-kubenode-tuning.conf."""
    return f"{_OURS}{re.sub('^node_', '', part)}.conf"


def our_files(root: Root) -> list[str]:
    folder = os.path.dirname(_OURS)
    return [path for path in (f"{folder}/{name}" for name in root.names(folder)) if path.startswith(_OURS)]


def is_secret(name: str) -> bool:
    return name.endswith(("_key", "secret", "password", "token"))


def secret_values(root: Root, wanted: Mapping[str, str]) -> list[str]:
    """Return what the secret keys that we set or are to set will be, are, and were."""
    pairs: list[tuple[str, str | None]] = list(wanted.items())
    # Only root may read a file that has one.
    with contextlib.suppress(OSError):
        for file in our_files(root):
            settings = (*in_file(root, file).values(), *_notes(root, file).values())
            pairs += [(each.name, each.value) for each in settings if each]
        pairs += [(name, current(root, name)) for name, dummy in pairs if is_secret(name)]
    return [value for name, value in pairs if value and is_secret(name)]


def is_ours(file: str) -> bool:
    return file.startswith(_OURS)


def is_one_way(root: Root, name: str, value: str) -> bool:
    """Return whether setting this now could not be taken back."""
    return canonical(name, value) == _ONE_WAY.get(name) != current(root, name)


def without(root: Root, file: str, name: str) -> str | None:
    """Return the value that the kernel would have now if this file of ours had never been."""
    noted = _notes(root, file).get(name)
    return noted.value if noted else current(root, name)


def plan(root: Root, file: str, wanted: Mapping[str, str]) -> Plan:
    """Give the kernel these values, now and at boot, and restore those that the file no longer has."""
    if not (wanted or root.exists(file)):
        return Plan()
    notes = _notes(root, file)
    actions = []
    others = at_boot(root.after({file: None}))
    future = root.after({file: _text(wanted, dict.fromkeys(wanted))})
    warnings = []
    for name, original in notes.items():
        is_still_set = name in wanted or (name in others and others[name].file.startswith(_OURS))
        if is_still_set or not original:
            continue
        if is_pattern(name):
            is_forwarding = FORWARDING.fullmatch(name.lstrip("-"))
            actions += [] if is_forwarding else sysctl_patterns.restoring(future, name, original.value)
        elif current(root, name) is None:
            continue
        elif current(root, name) == _ONE_WAY.get(name):
            warnings.append(
                f"{name} stays {_ONE_WAY[name]} until the next boot, since the kernel does not let it be unset."
            )
        elif FORWARDING.fullmatch(name) and original.value == "0":
            warnings += [] if name in others else [f"{name} stays on, since pods need it. No file sets it at boot now."]
        elif original.name not in wanted:
            actions += setting(root, original.name, original.value)
    actions = reverting(actions)
    present = in_file(root, file)
    patterns = {name: value for name, value in wanted.items() if is_pattern(name)}
    is_new = {name: Setting(name.lstrip("-"), value, file) not in present.values() for name, value in patterns.items()}
    actions += sysctl_patterns.trial(root, {name: value for name, value in patterns.items() if is_new[name]})
    for name, value in wanted.items():
        actions += sysctl_patterns.setting(future, name, value) if name in patterns else setting(root, name, value)
    return Plan(_with_file(root, file, wanted, notes, actions), warnings=warnings)


def check_not_overridden(future: Root) -> None:
    """Refuse if a later file would give one of our keys another value at boot."""
    last = at_boot(future)
    ours = [file for file in conf_folders.files(future, "sysctl.d") if file.startswith(_OURS)]
    refusals = Refusals()
    for file in ours:
        for name, own in in_file(future, file).items():
            rival = last[name]
            if not are_same(name, rival.value, own.value):
                fix = "Set it with one variable only." if rival.file in ours else "Remove it there."
                refusals.texts.append(
                    f"{file} sets {name} to {own.value}, but at boot {rival.file} would then set it to "
                    f"{rival.value}. {fix}"
                )
    refusals.raise_any()


def _with_file(
    root: Root, file: str, wanted: Mapping[str, str], notes: Mapping[str, Setting | None], live: list[Action]
) -> list[Action]:
    """Add the writing of the file to the actions that set its values. No value gets there before it is live."""
    originals = {name: _original(root, name, notes) for name in wanted}
    one_way = {name for name, value in wanted.items() if is_one_way(root, name, value)}
    undoable = {name: value for name, value in wanted.items() if name not in one_way}

    def note_originals() -> None:
        """Note the values of the keys that a module has brought since the plan was made."""
        originals.update({name: _original(root, name, notes) for name in wanted if not originals[name]})

    def writing_file(before: Root, values: Mapping[str, str]) -> list[Action]:
        def apply() -> None:
            text = _text(values, originals)
            put(root.path(file), text.encode() if values else None, mode_for(root, file, text))

        planned = write(before, file, _text(values, originals) if values else None)
        return [action._replace(apply=apply) for action in planned]

    awaits_module = any(current(root, name) is None for name in wanted if not is_pattern(name))
    noting = [Action(note_originals, stage=Stage.SYSCTLS)] if awaits_module else []
    drops_some = bool(in_file(root, file).keys() - {name.lstrip("-") for name in wanted})
    first = reverting(writing_file(root, undoable), drops_some)
    last = writing_file(Plan(first).leaves(root), wanted) if one_way else []
    # Otherwise systemd would apply a removed pattern to the test pod's new interface.
    if root.run and any(is_pattern(name) and name not in wanted for name in notes):
        first = covering.actions(root, root.run, file, _text(undoable, originals), first)
    return [*noting, *live, *first, *in_stage(Stage.FINAL, last)]


def setting(root: Root, name: str, value: str) -> list[Action]:
    """Give the running kernel a value."""
    actions = set_kernel_value(root, name, path_of(name), value, are_same=partial(are_same, name))
    if is_one_way(root, name, value):
        return in_stage(Stage.ONE_WAY, actions)
    back = _value_to_restore(root, name)
    if back:
        actions = [action._replace(undo=[writing(root.path(path_of(back.name)), back.value)]) for action in actions]
    return in_stage(Stage.SYSCTLS, actions)


def _value_to_restore(root: Root, name: str) -> Setting | None:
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


def _text(values: Mapping[str, str], originals: Mapping[str, Setting | None]) -> str:
    lines = [HEADER]
    for name, value in values.items():
        original = originals[name]
        if original:
            lines.append(_NOTE + (original.value if original.name == name else f"{original.name} = {original.value}"))
        lines.append(f"{name} = {value}")
    return "\n".join([*lines, ""])


def _original(root: Root, name: str, notes: Mapping[str, Setting | None]) -> Setting | None:
    """Return the setting that takes a key back. The key may have moved here from another file of ours."""
    if name in notes:
        return notes[name]
    if is_pattern(name):
        return Setting(name, sysctl_patterns.note(root, name))
    return next(filter(None, (_notes(root, file).get(name) for file in our_files(root))), None) or _value_to_restore(
        root, name
    )
