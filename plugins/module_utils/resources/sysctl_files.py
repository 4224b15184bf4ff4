"""The owner of the sysctls: it vets what the parts want, sets it, and makes it lasting.

Each part has a file of its own, which is also the record of what it last wanted.
"""

from __future__ import annotations

from typing import Mapping

from ..checks import sysctl_harm, sysctl_values
from ..engine.plan import Plan, merged
from ..host.errors import ProvisionError
from ..host.root import Root
from ..tuning import modules, sysctls

Wanted = Mapping[str, Mapping[str, str]]
"""The sysctls of each part that this run has."""


def is_in_use(root: Root) -> bool:
    return bool(sysctls.our_files(root))


def plan(future: Root, wanted: Wanted) -> Plan:
    problems = [f"{part}: {problem}" for part in wanted for problem in _problems(future, part, wanted[part])]
    if problems:
        raise ProvisionError("\n".join(problems))
    made = _setting(future, wanted)
    if any(wanted.values()):
        sysctls.check_not_overridden(made.leaves(future))
    values = {name: value for each in wanted.values() for name, value in each.items()}
    return made._replace(warnings=[*made.warnings, *(_in_sysctl_conf(future, values) if made.actions else [])])


def taking_back(root: Root, wanted: Wanted) -> Plan:
    """Take back each value of ours that is no longer wanted, and set nothing new."""
    staying = {}
    for part, values in wanted.items():
        present = sysctls.in_file(root, sysctls.file_of(part))
        staying[part] = {name: each.value for name, each in present.items() if values.get(name) == each.value}
    return _setting(root, staying)


def _setting(future: Root, wanted: Wanted) -> Plan:
    plans = []
    for part, values in wanted.items():
        plans.append(sysctls.plan(future, sysctls.file_of(part), values))
        future = plans[-1].leaves(future)
    return merged(*plans)


def _problems(future: Root, part: str, values: Mapping[str, str]) -> list[str]:
    if not values:
        return []
    loading = modules.yet_to_load(future)
    unusable = {name: list(sysctl_values.problems(future, name, value, loading)) for name, value in values.items()}
    usable = {name: value for name, value in values.items() if not unusable[name]}
    harmful = sysctl_harm.problems(future, sysctls.file_of(part), usable)
    return [*(problem for problems in unusable.values() for problem in problems), *harmful]


def _in_sysctl_conf(root: Root, values: Mapping[str, str]) -> list[str]:
    return [
        f"/etc/sysctl.conf sets {name} to {setting.value}. Ours holds at boot, but `sysctl --system` would undo it."
        for name, setting in sysctls.in_file(root, "/etc/sysctl.conf").items()
        if values.get(name, setting.value) != setting.value
    ]
