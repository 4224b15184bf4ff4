"""The owner of the sysctls: it vets what the parts want, sets it, and makes it lasting.

Each part has a file of its own, which is also the record of what it last wanted.
"""

from __future__ import annotations

from typing import Iterator, Mapping

from ..checks import sysctl_harm, sysctl_values
from ..engine.actions import in_stage
from ..engine.plan import Plan, merged
from ..engine.stages import Stage
from ..host.errors import ProvisionError
from ..host.root import Root
from ..tuning import modules, others_sysctls, sysctl_keys, sysctls, tuned
from ..tuning.sysctl_keys import MAIN_FILE, Setting, are_same, canonical, is_pattern
from .wants import InstallersSysctls, Wants

Wanted = Mapping[str, Mapping[str, str]]
"""The sysctls of each part that this run has."""


def is_in_use(root: Root) -> bool:
    return bool(sysctls.our_files(root))


def of_parts(root: Root, wanted: Mapping[str, Wants]) -> dict[str, Mapping[str, str]]:
    """Return each part's sysctls, with those of its defaults that no part sets, in this run or before it."""
    left_out = set(sysctls.our_files(root)) - set(map(sysctls.file_of, wanted))
    taken = {name for file in left_out for name in sysctl_keys.in_file(root, file)}
    taken.update(name for wants in wanted.values() for name in wants.sysctls)
    return {
        part: {
            name: value
            for name, value in {**wants.default_sysctls, **wants.sysctls}.items()
            if name in wants.sysctls or name not in taken
        }
        for part, wants in wanted.items()
    }


def plan(future: Root, wanted: Wanted, installers: InstallersSysctls | None = None) -> Plan:
    _refuse([f"{part}: {problem}" for part in wanted for problem in _problems(future, part, wanted[part])])
    made = _setting(future, wanted)
    ours = [each for file in sysctls.our_files(made.leaves(future)) for each in _in(made.leaves(future), file)]
    if installers:
        made = merged(made, _in_installers_file(made.leaves(future), installers, ours))
    held = {each.name: each.value for each in ours} if tuned.applies_files_again(future) else {}
    setting_aside = in_stage(Stage.BOOT_FILES, others_sysctls.setting_aside(made.leaves(future), held))
    made = merged(made, Plan(setting_aside))
    if any(wanted.values()):
        sysctls.check_not_overridden(made.leaves(future))
        _refuse(list(_overridden_by_tuned(future, ours)))
    values = {name: value for each in wanted.values() for name, value in each.items()}
    return merged(made, Plan(warnings=list(_rivals(made.leaves(future), values))))


def taking_back(root: Root, wanted: Wanted) -> Plan:
    """Take back each value of ours that is no longer wanted, and set nothing new."""
    staying = {}
    for part, values in wanted.items():
        present = {(each.name, each.value) for each in _in(root, sysctls.file_of(part))}
        staying[part] = {name: value for name, value in values.items() if (name.lstrip("-"), value) in present}
    return _setting(root, staying)


def _in(root: Root, file: str) -> list[Setting]:
    return list(sysctl_keys.in_file(root, file).values())


def _refuse(problems: list[str]) -> None:
    if problems:
        raise ProvisionError("\n".join(problems))


def overridden_by_ours(root: Root) -> list[str]:
    """Name each value in an administrator's file that loses to ours."""
    ours = {name: each.value for name, each in sysctl_keys.at_boot(root).items() if sysctls.is_ours(each.file)}
    return [
        f"{theirs.file} sets {theirs.name} to {theirs.value}. Our file comes later, and wins with {ours[theirs.name]}."
        for theirs in sysctl_keys.in_any_file(root)
        if not (sysctls.is_ours(theirs.file) or theirs.file.startswith(("/usr/", "/lib/")))
        and not are_same(theirs.name, ours.get(theirs.name, theirs.value), theirs.value)
    ]


def _setting(future: Root, wanted: Wanted) -> Plan:
    plans = []
    for part, values in wanted.items():
        plans.append(sysctls.plan(future, sysctls.file_of(part), values))
        future = plans[-1].leaves(future)
    return merged(*plans)


def _problems(future: Root, part: str, given: Mapping[str, str]) -> list[str]:
    if not given:
        return []
    values = {name: canonical(name, value) for name, value in given.items()}
    loading = modules.yet_to_load(future)
    unusable = {name: list(sysctl_values.problems(future, name, value, loading)) for name, value in values.items()}
    usable = {name.lstrip("-"): value for name, value in values.items() if not unusable[name]}
    for pattern in filter(is_pattern, list(usable)):
        usable = {**dict.fromkeys(sysctl_keys.set_by(future, pattern), usable[pattern]), **usable}
    harmful = sysctl_harm.problems(future, sysctls.file_of(part), usable)
    return [*(problem for problems in unusable.values() for problem in problems), *harmful]


def _in_installers_file(future: Root, wanted: InstallersSysctls, ours: list[Setting]) -> Plan:
    """Set the values that the node lacks, and write them where the installer does. So ours cannot hide a later one."""
    taken = {each.name: each for each in ours if each.name in wanted.values}
    warnings = [
        f"{wanted.variable} sets {name} to {wanted.values[name]}, but {each.file} wins with {each.value}. Set it once."
        for name, each in taken.items()
        if not are_same(name, each.value, wanted.values[name])
    ]
    written = {name: each.value for name, each in sysctl_keys.in_file(future, wanted.file).items()}
    lacking = {
        name: value
        for name, value in wanted.values.items()
        if name not in taken
        if not (are_same(name, written.get(name), value) and are_same(name, sysctl_keys.current(future, name), value))
    }
    _refuse([f"{wanted.variable}: {problem}" for problem in _problems(future, wanted.variable, lacking)])
    live = [action for name, value in lacking.items() for action in sysctls.setting(future, name, value)]
    is_one_way = any(sysctls.is_one_way(future, name, value) for name, value in lacking.items())
    writing = others_sysctls.as_kubespray_does(future, wanted.file, lacking)
    made = Plan([*live, *in_stage(Stage.FINAL if is_one_way else Stage.BOOT_FILES, writing)], warnings=warnings)
    last = sysctl_keys.at_boot(made.leaves(future))
    _refuse(
        [
            f"{wanted.variable} sets {name} to {value}, but at boot {last[name].file} would then set it to "
            f"{last[name].value}. Remove it there."
            for name, value in lacking.items()
            if name in last and not are_same(name, last[name].value, value)
        ]
    )
    return made


def _overridden_by_tuned(root: Root, ours: list[Setting]) -> Iterator[str]:
    values = {each.name: each.value for each in ours}
    for theirs in tuned.last_word(root):
        if not are_same(theirs.name, values.get(theirs.name, theirs.value), theirs.value):
            yield (
                f"{theirs.name} is to be {values[theirs.name]}, but at boot tuned would then set it to {theirs.value}, "
                f"from {theirs.file}. Set reapply_sysctl to 1 in /etc/tuned/tuned-main.conf."
            )


def _rivals(future: Root, values: Mapping[str, str]) -> Iterator[str]:
    """Name the other files that give one of our keys another value, and that could win."""
    patterns = [name for name in values if is_pattern(name.lstrip("-"))]
    passed_over = {name: pattern for pattern in patterns for name in sysctl_keys.covered_by(future, pattern)}
    for theirs in sysctl_keys.in_any_file(future) if values else ():
        ours = values.get(theirs.name, values.get(passed_over.get(theirs.name, ""), theirs.value))
        if sysctls.is_ours(theirs.file) or are_same(theirs.name, ours, theirs.value):
            continue
        found = f"{theirs.file} sets {theirs.name} to {theirs.value}"
        if theirs.name not in values:
            yield f"{found}, and systemd lets no pattern override that. To change it, name that key too."
        elif theirs.file == MAIN_FILE:
            yield f"{found}. Ours holds at boot, but `sysctl --system` would undo it. Remove it there."
