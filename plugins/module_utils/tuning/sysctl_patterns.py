"""Sysctls for every network interface that fits a pattern, such as net.ipv4.conf.lxc*.rp_filter.

systemd sets these on each interface as it appears. Interfaces come and go with pods, also in the middle of a change.
"""

from __future__ import annotations

import collections
import contextlib
import json
from functools import partial
from typing import Mapping

from ..engine.actions import Action, command, set_kernel_value, writing
from ..engine.changes import UNSET, Change
from ..engine.stages import Stage
from ..host.errors import ProvisionError
from ..host.files import put
from ..host.root import Root
from .sysctl_keys import are_same, current, path_of, set_by

# A boot empties /run, so a harmful pattern cannot outlast one.
TRIAL_FILE = "/run/sysctl.d/zzz-kubenode-trial.conf"


def note(root: Root, pattern: str) -> str:
    """Return the present values, for `restoring` to read."""
    return json.dumps({name: current(root, name) for name in set_by(root, pattern)})


def setting(future: Root, pattern: str, value: str) -> list[Action]:
    """Return the actions that give each key of a pattern this value. `future` must have the file with the pattern."""
    return _changing(future, pattern, dict.fromkeys(set_by(future, pattern), value))


def restoring(future: Root, pattern: str, noted: str) -> list[Action]:
    """Give each interface its first value back. One that came later gets the value that most of the others had."""
    first: dict[str, str] = {}
    with contextlib.suppress(ValueError, TypeError):
        first = dict(json.loads(noted))
    usual = [value for value, count in collections.Counter(first.values()).most_common(1)]
    return _changing(
        future, pattern, {name: first.get(name, value) for name in set_by(future, pattern) for value in usual}
    )


def trial(root: Root, patterns: Mapping[str, str]) -> list[Action]:
    """Have systemd apply new patterns while the change is proven, so that the test pod's interface gets them too."""
    if not patterns:
        return []
    path = root.path(TRIAL_FILE)
    text = "".join(f"{pattern} = {value}\n" for pattern, value in patterns.items())
    leaves = {path_of(pattern): value for pattern, value in patterns.items()}
    return [
        Action(partial(put, path, text.encode()), [command("rm", "-f", path)], leaves=leaves, stage=Stage.SYSCTLS),
        Action(partial(put, path, None)).final(),
    ]


def _changing(root: Root, pattern: str, values: Mapping[str, str]) -> list[Action]:
    present = {name: current(root, name) for name in values}
    before = {name: old for name, old in present.items() if old is not None and not are_same(name, old, values[name])}
    if not before:
        return []
    steps = {
        name: set_kernel_value(root, name, path_of(name), values[name], are_same=partial(are_same, name))
        for name in before
    }

    def apply() -> None:
        for name, actions in steps.items():
            try:
                for action in actions:
                    action.apply()
            except ProvisionError:
                if current(root.unplanned(), name) is not None:
                    raise

    old, new = (" or ".join(sorted({each[name] for name in before})) or UNSET for each in (before, values))
    undo = [writing(root.path(path_of(name)), value) for name, value in before.items()]
    leaves = {path_of(name): values[name] for name in before}
    return [Action(apply, undo, Change(pattern.lstrip("-"), old, new), leaves=leaves, stage=Stage.SYSCTLS)]
