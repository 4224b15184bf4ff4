"""Kernel modules that are unloaded, and kept out."""

from __future__ import annotations

from functools import partial
from typing import Sequence

from ..engine.actions import Action, command
from ..engine.changes import Change
from ..engine.plan import Plan
from ..host import proc
from ..host.commands import Runner
from ..host.errors import ProvisionError
from ..host.root import Root
from . import modprobe_file, modules

_VARIABLE = "node_tuning_blocked_modules"


def lines(names: Sequence[str]) -> list[str]:
    """Return the lines for modprobe.d that block these modules.

    `blacklist` alone lets a module load by its name, or for another that depends on it.
    """
    return [line for name in names for line in (f"blacklist {name}", f"install {name} /bin/false")]


def is_blocked(root: Root, name: str) -> bool:
    return modprobe_file.has(root, f"blacklist {name}")


def plan(root: Root, run: Runner, names: Sequence[str]) -> Plan:
    problems, warnings, actions = [], [], []
    for name in names:
        takes = f"Keeping it out takes module_blacklist={name} in node_boot_kernel_args, and a reboot."
        is_loaded = modules.is_loaded(root, name)
        is_barred = name in modules.barred_by(proc.kernel_arguments(root))
        is_news = is_loaded or not is_blocked(root, name)
        is_early = is_news and not is_barred and modules.is_in_initramfs(root, run, name)
        if modules.is_built_in(root, name):
            problems.append(
                f"{name} is built into the kernel. Keeping it off takes initcall_blacklist= with its init function "
                "in node_boot_kernel_args. Remove it here."
            )
        elif modules.use_of(root, name):
            problems.append(f"{name} cannot be unloaded, since {modules.use_of(root, name)}. {takes}")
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
