"""Kernel modules that are loaded now and at each boot."""

from __future__ import annotations

import difflib
import os
import re
from functools import partial
from typing import Iterator, Sequence

from ..engine.actions import Action, command, reverting, write
from ..engine.changes import Change
from ..engine.stages import Stage
from ..host import conf_folders
from ..host.commands import Runner
from ..host.errors import CommandError
from ..host.root import Root
from ..host.units import HEADER

FILE = "/etc/modules-load.d/kubenode.conf"
_NOTE = "# Not loaded without this file:"


def plain(name: str) -> str:
    """The kernel takes a dash and an underscore for the same."""
    return name.replace("-", "_")


def is_loaded(root: Root, name: str) -> bool:
    loaded = (line.partition(" ")[0] for line in (root.read_optional("/proc/modules") or "").splitlines())
    return name in loaded or name in _listed_in(root, "modules.builtin")


def yet_to_load(future: Root) -> list[str]:
    """Return the modules that a plan lists in our file, and that are not loaded now."""
    return [name for name in conf_folders.lines(future, FILE) if not is_loaded(future, name)]


def is_there_at_boot(root: Root, name: str) -> bool:
    """Return whether a boot loads it, by name or for a module that depends on it."""
    listed = {
        plain(line) for file in conf_folders.files(root, "modules-load.d") for line in conf_folders.lines(root, file)
    }
    rows = (_names(line) for line in _index(root, "modules.dep").splitlines())
    needed = {each for row in rows if row and row[0] in listed for each in row}
    return name in listed | needed or name in _listed_in(root, "modules.builtin")


def problems(root: Root, run: Runner, name: str) -> Iterator[str]:
    """Say why a boot would not load it. systemd passes over a module that is on a blacklist."""
    try:
        steps = run("modprobe", "--show-depends", "--use-blacklist", "--", name)
    except CommandError:
        close = difflib.get_close_matches(name, _listed_in(root, "modules.dep") | _listed_in(root, "modules.builtin"))
        advice = f"Did you mean {close[0]}?" if close else "Install the package that has it, or remove it."
        yield f"{name} is no module of this kernel. {advice}"
        return
    last = (steps.splitlines() or [""])[-1]
    if not last or re.match(r"install \S*/(false|true)\b", last):
        yield f"A file in modprobe.d forbids {name}, so it would not be loaded at boot. Remove it here or there."
    elif last.startswith("insmod") and _names(last)[:1] != [name]:
        yield f"{name} is an alias. Give the module's own name, {_names(last)[0]}."


def actions(root: Root, run: Runner, wanted: Sequence[str]) -> list[Action]:
    """Load these modules, and unload those that we have loaded and that are no longer wanted."""
    noted = re.search(rf"(?m)^{_NOTE}(.*)", root.read_optional(FILE) or "")
    loaded_by_us = noted[1].split() if noted else []
    missing = [name for name in wanted if not is_loaded(root, name)]
    note = " ".join([_NOTE, *(name for name in wanted if name in loaded_by_us or name in missing)])
    text = "\n".join([HEADER, note, *wanted, ""]) if wanted else None
    future = root.after({FILE: text})
    unwanted = [name for name in loaded_by_us if is_loaded(root, name) and not is_there_at_boot(future, name)]
    loading = [_loading(run, name) for name in missing]
    drops_some = bool(set(conf_folders.lines(root, FILE)) - set(wanted))
    unloading = [_unloading(run, name) for name in reversed(unwanted)]
    return loading + reverting(write(root, FILE, text), drops_some) + reverting(unloading)


def _loading(run: Runner, name: str) -> Action:
    undo = command("modprobe", "--remove", "--", name, may_fail=True)
    return Action(partial(run, "modprobe", "--", name), [undo], Change(f"module {name}", "not loaded", "loaded"))


def _unloading(run: Runner, name: str) -> Action:
    remove = command("modprobe", "--remove", "--", name, may_fail=True)
    undo = command("modprobe", "--", name, may_fail=True)
    change = Change(f"module {name}", "loaded", "unloaded, unless in use")
    return Action(partial(remove.run_with, run), [undo], change, stage=Stage.UNLOADING)


def _index(root: Root, file: str) -> str:
    release = (root.read_optional("/proc/sys/kernel/osrelease") or "").strip()
    return root.read_optional(f"/lib/modules/{release}/{file}") or ""


def _listed_in(root: Root, file: str) -> set[str]:
    return set(_names(_index(root, file)))


def _names(text: str) -> list[str]:
    return [plain(os.path.basename(word).partition(".ko")[0]) for word in text.split() if ".ko" in word]
