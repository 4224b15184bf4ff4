"""The parameters of kernel modules, now and whenever they are loaded."""

from __future__ import annotations

import os
import re
import stat
from typing import Collection, Mapping

from ..engine.actions import Action, command, kernel_value, reverting, set_kernel_value
from ..engine.changes import UNSET, Change
from ..engine.plan import Plan
from ..host import proc
from ..host.commands import Runner
from ..host.errors import ProvisionError, Refusals, suggestion
from ..host.root import Root
from . import modprobe_file, modules, passthrough

Options = Mapping[str, Mapping[str, str]]
"""For each module, the value of each parameter."""
_NOTE = "# Without this file: "
_TRUTHS = {"y": "1", "n": "0", "on": "1", "off": "0"}


def current(root: Root, module: str, name: str) -> str | None:
    """Return the value of a module's parameter, or None unless the module is loaded and shows it."""
    try:
        return kernel_value(root, _path(module, name)) if modules.is_loaded(root, module) else None
    except OSError:
        return None


def differs(shown: str | None, wanted: str) -> bool:
    """Return whether a parameter is known to differ from the wanted value.

    Only numbers and truths can be compared. A module prints other values as it likes, or not at all.
    """
    numbers = [_number(text) for text in (shown or "", wanted)]
    return None not in numbers and numbers[0] != numbers[1]


def canonical(value: str) -> str:
    """Return one spelling for a number or a truth, and any other value as it is."""
    return value if _number(value) is None else str(_number(value))


def in_our_file(root: Root) -> dict[str, dict[str, str]]:
    found: dict[str, dict[str, str]] = {}
    for module, name, value in re.findall(
        r"(?m)^options (\w+) (\w+)=(.*)", root.read_optional(modprobe_file.FILE) or ""
    ):
        found.setdefault(module, {})[name] = value
    return found


def lines(root: Root, wanted: Options) -> list[str]:
    noted, written = _noted(root), in_our_file(root)
    found = []
    for module, values in sorted(wanted.items()):
        for name, value in sorted(values.items()):
            is_new = name not in written.get(module, {})
            original = current(root, module, name) if is_new else noted.get((module, name))
            found += [f"{_NOTE}{module} {name}={original}"] if original else []
            found.append(_line(module, name, value))
    return found


def plan(root: Root, run: Runner, wanted: Options, staying: Collection[str], leaving: Collection[str]) -> Plan:
    """Plan to give modules their options, and to restore the options that are no longer wanted.

    `staying` are the modules that are to be loaded. Any other module that is not loaded now is loaded only to try its
    options. `leaving` are those that are to be blocked.
    """
    actions: list[Action] = []
    warnings: list[str] = []
    refusals = Refusals()
    with refusals.collecting():
        warnings += passthrough.check(root, wanted)
    for module, values in sorted(wanted.items()):
        with refusals.collecting():
            actions += _of_module(root, run, module, values, staying)
    refusals.raise_any()
    for module, values in in_our_file(root).items():
        going = {name: value for name, value in values.items() if name not in wanted.get(module, {})}
        if going and modules.is_loaded(root, module) and module not in leaving:
            taking_back = _taking_back(root, run, module, going)
            actions += reverting(taking_back.actions)
            warnings += taking_back.warnings
    return Plan(actions, warnings=warnings)


def _taking_back(root: Root, run: Runner, module: str, going: Mapping[str, str]) -> Plan:
    """Give a loaded module's parameters their earlier values, or else load it anew without these options."""
    noted = _noted(root)
    pending = [
        name for name in going if (module, name) not in noted or current(root, module, name) != noted[module, name]
    ]
    writable = [name for name in pending if (module, name) in noted and _is_writable(root, module, name)]
    actions = [each for name in writable for each in _setting(root, module, name, noted[module, name])]
    fixed = {name: going[name] for name in pending if name not in writable}
    if not fixed:
        return Plan(actions)
    if modules.is_built_in(root, module) or modules.use_of(root, module):
        return Plan(
            actions, warnings=[f"{module}.{name} keeps its value until the module is next loaded." for name in fixed]
        )
    words = [f"{name}={value}" for name, value in fixed.items()]
    undo = [command("rmmod", "--", module, may_fail=True), command("modprobe", "--", module, *words, may_fail=True)]

    def apply() -> None:
        run("rmmod", "--", module)
        run("modprobe", "--", module)

    return Plan([Action(apply, undo, Change(f"options of {module}", " ".join(words), UNSET)), *actions])


def _of_module(
    root: Root, run: Runner, module: str, values: Mapping[str, str], staying: Collection[str]
) -> list[Action]:
    given = {word.replace("-", "_") for word in proc.kernel_arguments(root)}
    pending = {
        name: value
        for name, value in values.items()
        if f"{module}.{name}={value}".replace("-", "_") not in given
        if differs(current(root, module, name), value) or not modprobe_file.has(root, _line(module, name, value))
    }
    if not pending:
        return []
    _check_names(root, run, module, pending)
    is_loaded = modules.is_loaded(root, module)
    lacking = {name: value for name, value in pending.items() if not _is_shown(current(root, module, name), value)}
    fixed = [name for name in lacking if not (is_loaded and _is_writable(root, module, name))]
    if modules.is_built_in(root, module):
        obstacle = "it is built into the kernel"
    elif is_loaded and modules.is_in_initramfs(root, run, module):
        obstacle = "the initramfs loads it"
    else:
        obstacle = modules.use_of(root, module) if fixed else ""
    if obstacle:
        words = " ".join(f"{module}.{name}={value}" for name, value in pending.items())
        advice = f"That takes {words} in node_boot_kernel_args, and a reboot."
        if ";" in words:
            advice = (
                "A boot loader would end its command at the semicolon. So put the options in a file of your own in "
                "/etc/modprobe.d, make the initramfs anew, and reboot."
            )
        raise ProvisionError(f"node_tuning_module_options cannot reach {module}, since {obstacle}. {advice}")
    if fixed:
        return [_loading(root, run, module, lacking, is_loaded, staying)]
    return [each for name, value in lacking.items() for each in _setting(root, module, name, value)]


def _check_names(root: Root, run: Runner, module: str, names: Collection[str]) -> None:
    """Refuse an unknown module, or a parameter that a loaded module lacks.

    The kernel itself would load a module with a parameter that it does not know.
    """
    if modules.unknown(root, module):
        raise ProvisionError(f"node_tuning_module_options: {modules.unknown(root, module)}")
    known = {*re.findall(r"(?m)^(\w+):", run("modinfo", "--parameters", "--", module))}
    known.update(root.names(f"/sys/module/{module}/parameters"))
    # Only a module that is loaded shows the parameters that have no description.
    unknown = sorted(set(names) - known) if modules.is_loaded(root, module) else ()
    if unknown:
        problems = (f"{module} has no parameter {name}. {suggestion(name, known)}" for name in unknown)
        raise ProvisionError("\n".join(f"node_tuning_module_options: {problem}" for problem in problems))


def _loading(
    root: Root, run: Runner, module: str, values: Mapping[str, str], was_loaded: bool, staying: Collection[str]
) -> Action:
    """Load the module anew, which reads our file."""
    removing = modules.unload_commands(root, module, lambda name: name in staying or modules.is_loaded(root, name))

    def apply() -> None:
        now = root.unplanned()
        if was_loaded:
            run("rmmod", "--", module)
        run("modprobe", "--", module)
        _check_names(now, run, module, values)
        for name, value in values.items():
            if differs(current(now, module, name), value):
                raise ProvisionError(f"{module}.{name} was to be {value}, but is {current(now, module, name)}.")
        if not (was_loaded or module in staying):
            for each in removing:
                each.run_with(run)

    undo = [*modprobe_file.ending_trial(root), *removing]
    undo += [command("modprobe", "--", module, may_fail=True)] if was_loaded else []
    before = " ".join(f"{name}={current(root, module, name) or UNSET}" for name in values)
    after = " ".join(f"{name}={value}" for name, value in values.items())
    return Action(apply, undo, Change(f"options of {module}", before, after))


def _setting(root: Root, module: str, name: str, value: str) -> list[Action]:
    return set_kernel_value(root, f"{module}.{name}", _path(module, name), value, are_same=_is_shown)


def _is_shown(shown: str | None, wanted: str) -> bool:
    return shown == wanted or (_number(wanted) is not None and _number(shown or "") == _number(wanted))


def _number(text: str) -> int | None:
    try:
        return int(_TRUTHS.get(text.lower(), text), 0)
    except ValueError:
        return None


def _noted(root: Root) -> dict[tuple[str, str], str]:
    notes = re.findall(rf"(?m)^{_NOTE}(\w+) (\w+)=(.*)", root.read_optional(modprobe_file.FILE) or "")
    return {(module, name): value for module, name, value in notes}


def _is_writable(root: Root, module: str, name: str) -> bool:
    path = root.path(_path(module, name))
    return os.path.exists(path) and bool(os.stat(path).st_mode & stat.S_IWUSR)


def _line(module: str, name: str, value: str) -> str:
    return f"options {module} {name}={value}"


def _path(module: str, name: str) -> str:
    return f"/sys/module/{module}/parameters/{name}"
