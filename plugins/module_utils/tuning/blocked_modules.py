"""Kernel modules that are unloaded, and kept out."""

from __future__ import annotations

import re
from functools import partial
from typing import Collection, Mapping, Sequence

from ..engine.actions import Action, command, reverting
from ..engine.changes import Change
from ..engine.plan import Plan
from ..host import conf_folders, proc
from ..host.commands import Runner
from ..host.errors import ProvisionError
from ..host.root import Root
from . import modprobe_file, modules

_VARIABLE = "node_tuning_blocked_modules"
_NOTE = "# To be loaded again once unblocked:"


def lines(root: Root, names: Sequence[str]) -> list[str]:
    """Return the lines for modprobe.d that block these modules, and that note those which we unload.

    `blacklist` alone lets a module load by its name, or for another that depends on it.
    """
    loaded = {name for name in names if modules.is_loaded(root, name)}.difference(modules.loaded_by_us(root))
    loaded.update(_unloaded_by_us(root))
    unloaded = [name for name in names if name in loaded]
    note = [" ".join([_NOTE, *unloaded])] if unloaded else []
    return [*note, *(line for name in names for line in (f"blacklist {name}", f"install {name} /bin/false"))]


def blocked(root: Root) -> list[str]:
    found = (line.split() for line in conf_folders.lines(root, modprobe_file.FILE))
    return [words[-1] for words in found if words[0] == "blacklist"]


def plan(root: Root, run: Runner, names: Sequence[str], needs: Mapping[str, str]) -> Plan:
    """Plan to unload these modules, and refuse those that cannot be blocked.

    `needs` are the modules that the node cannot do without, each with the reason.
    """
    problems, warnings, actions = [], [], []
    blocked_now = blocked(root)
    for name in modules.users_first(root, names):
        takes = f"Keeping it out takes {modules.argument_barring(root, name)} in node_boot_kernel_args, and a reboot."
        is_loaded = modules.is_loaded(root, name)
        is_barred = name in modules.barred_by(proc.kernel_arguments(root))
        is_news = is_loaded or name not in blocked_now
        is_early = is_news and not is_barred and modules.is_in_initramfs(root, run, name)
        use = modules.use_of(root, name, going=names)
        if name in needs:
            problems.append(f"{name} cannot be blocked, since {needs[name]}. Remove it here.")
        elif modules.is_built_in(root, name):
            problems.append(
                f"{name} is built into the kernel. Keeping it off takes initcall_blacklist= with its init function "
                "in node_boot_kernel_args. Remove it here."
            )
        elif use:
            problems.append(f"{name} cannot be unloaded, since {use}. {takes}")
        elif is_loaded and is_early:
            problems.append(f"{name} is in the initramfs, so the next boot would load it again. {takes}")
        elif is_loaded:
            undo = command("modprobe", "--ignore-install", "--", name, may_fail=True)
            change = Change(f"module {name}", "loaded", "unloaded")
            actions.append(Action(partial(run, "rmmod", "--", name), [undo], change))
        elif is_early:
            warnings.append(f"{name} is in the initramfs, which could load it for a new device. {takes}")
        elif is_news and "Did you mean" in modules.unknown(root, name):
            warnings.append(f"{_VARIABLE}: {modules.unknown(root, name)}")
    if problems:
        raise ProvisionError("\n".join(f"{_VARIABLE}: {problem}" for problem in problems))
    return Plan(actions, warnings=warnings)


def unblocking(root: Root, run: Runner, still_blocked: Collection[str], loaded_anyway: Collection[str]) -> list[Action]:
    """Return the actions that load each module again which we have unloaded, and which is no longer to be blocked."""
    others = {*still_blocked, *loaded_anyway}
    freed = [name for name in _unloaded_by_us(root) if name not in others and not modules.is_loaded(root, name)]
    dependencies = modules.dependencies(root) if freed else {}
    barred = {*still_blocked, *modules.barred_by(proc.kernel_arguments(root))}
    # A later kernel may lack the module.
    loadable = [name for name in freed if name in dependencies and not barred.intersection([name, *dependencies[name]])]
    # Another file may forbid it by now, which is no reason to keep our own block.
    return reverting(modules.loading(root, run, name, may_fail=True) for name in loadable)


def _unloaded_by_us(root: Root) -> list[str]:
    noted = re.search(rf"(?m)^{_NOTE}(.*)", root.read_optional(modprobe_file.FILE) or "")
    return noted[1].split() if noted else []
