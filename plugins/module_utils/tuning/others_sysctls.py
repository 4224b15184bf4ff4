"""The two edits that we make in sysctl files of others. Every other byte of such a file stays."""

from __future__ import annotations

import os
from typing import Callable, Mapping

from ..engine.actions import Action, with_diff, write
from ..engine.changes import Change
from ..host.files import FileChange
from ..host.root import Root
from .sysctl_keys import MAIN_FILE, are_same, parse_line

_SET_ASIDE = "# Set aside by kubenode.provision, since tuned would apply it over ours: "


def setting_aside(root: Root, ours: Mapping[str, str]) -> list[Action]:
    """Make a comment of each line of /etc/sysctl.conf that differs from these values, and of no other."""

    def edited(line: str) -> str:
        theirs = line[len(_SET_ASIDE) :] if line.startswith(_SET_ASIDE) else line
        setting = parse_line(theirs)
        differs = setting and not are_same(setting.name, ours.get(setting.name, setting.value), setting.value)
        return _SET_ASIDE + theirs if differs else theirs

    return _editing(root, MAIN_FILE, lambda lines: list(map(edited, lines)))


def as_kubespray_does(root: Root, file: str, values: Mapping[str, str]) -> list[Action]:
    """Write these values in the place of a key's lines, or else at the end."""

    def edited(lines: list[str]) -> list[str]:
        result = []
        missing = dict(values)
        for line in lines:
            setting = parse_line(line)
            if setting and setting.name in values and not are_same(setting.name, setting.value, values[setting.name]):
                result.append(f"{setting.name}={values[setting.name]}\n")
            else:
                result.append(line)
            missing.pop(setting.name if setting else "", None)
        if missing and result and not result[-1].endswith("\n"):
            result[-1] += "\n"
        return result + [f"{name}={value}\n" for name, value in missing.items()]

    return _editing(root, file, edited)


def _editing(root: Root, file: str, edit: Callable[[list[str]], list[str]]) -> list[Action]:
    path = root.resolved(file)
    found = FileChange.plan(root.path(path), None)
    content = (root.read_optional(path) or "").encode() if root.is_planned(path) else found.before or b""
    before = [os.fsdecode(line) for line in content.splitlines(True)]
    after = edit(before)
    if after == before:
        return []
    mode = found.mode_before or 0o644
    # The rest of the file may hold someone's secret, so the diff has only our lines.
    old, new = ("".join(line for line in one if line not in other) for one, other in ((before, after), (after, before)))
    actions = write(root, path, os.fsencode("".join(after)), 0o600 if root.secrets.are_in(new) else mode)
    keys = {each.name for each in map(parse_line, (old + new).replace(_SET_ASIDE, "").splitlines()) if each}
    change = Change(path, "as it was", f"edited for {', '.join(sorted(keys))}")
    return with_diff([action._replace(change=change) for action in actions], path, _printable(old), _printable(new))


def _printable(text: str) -> str:
    return os.fsencode(text).decode("utf-8", "replace")
