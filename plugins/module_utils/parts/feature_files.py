"""The part `feature_files`: label files.

Writing one is final. Its labels may attract a pod at once, so they come only when the rest of the change is kept.
"""

from __future__ import annotations

import os
import time
from functools import partial
from typing import Any, NamedTuple, Sequence

from ..api.prefix import full_name, short_name
from ..engine.actions import Action, write
from ..engine.changes import Change
from ..engine.plan import Disruption, Plan
from ..host import proc
from ..host.errors import ProvisionError, some
from ..host.root import Root
from ..kubelet import layout
from ..labelling import overrides
from ..nfd.label_files import file_format, managed, withdrawal
from ..nfd.label_files.folder import FEATURES_DIR
from ..nfd.worker.publish.wait import Expected
from ..resources.node import Node
from ..resources.wants import Alteration, Part, Wants


class Spec(NamedTuple):
    files: Sequence[dict[str, Any]]
    """Each holds the fields of a LabelFile."""
    purge: bool = False
    wait_timeout: float | None = None
    """None does not wait."""
    directory: str = FEATURES_DIR
    kubeconfig: str | None = None


def is_installed(root: Root) -> bool:
    return bool(managed.ours_in(root, FEATURES_DIR))


def wants(spec: Spec, node: Node, future: Root) -> Wants:
    plan = plan_on(spec, node.root)
    future, boot = plan.leaves(future), proc.boot_id(node.root)
    names = [file["name"] for file in spec.files if file["labels"]]
    files = {name: _labels(future.read(os.path.join(spec.directory, name)).encode(), boot) for name in names}
    return Wants(plan, refusals=list(overrides.problems(future, spec.directory, files)) if files else ())


def plan_on(spec: Spec, root: Root) -> Plan:
    """Plan the files. This needs nothing of the node but the folder, so the module feature_file uses it too."""
    boot = proc.boot_id(root)
    files = [managed.LabelFile(**file) for file in spec.files]
    contents = managed.contents(root, spec.directory, files, spec.purge, time.time(), boot)
    managed.check_limits(root, spec.directory, contents)
    adding: list[Action] = []
    dropping: list[Action] = []
    dropped: set[str] = set()
    loses = False
    for path, content in contents.items():
        old_content = managed.read(root, path)
        before = _labels(old_content)
        after = _labels(content)
        gone = before.keys() - after.keys()
        for action in write(root, path, content):
            change = _change(path, None if old_content is None else before, None if content is None else after)
            apply = partial(_put, action, root.path(path), withdraws=bool(gone))
            (dropping if gone else adding).append(action._replace(apply=apply, change=change).final())
        dropped |= gone
        loses |= bool(before.items() - after.items())
    waits = []
    if spec.wait_timeout is not None and contents:
        current = {path: _labels(content, boot) for path, content in contents.items()}
        expected = Expected(layout.kubeconfig(root, spec.kubeconfig), current, dropped)
        if adding or dropping or not expected.is_shown():
            waits.append(partial(expected.wait, root, root.path(spec.directory), spec.wait_timeout))
    # Labels are added before any is dropped, so one that moves to another file is never missing.
    return Plan(adding + dropping, disruption=Disruption.LABELS if loses else Disruption.NONE, waits=waits)


def taking_back(alteration: Alteration) -> Spec:
    """Return the spec that gives each file that the change alters the content that it has now.

    The earlier spec would not do, since a file that merely leaves the spec stays on the node.
    """
    root, coming = alteration.node.root, alteration.coming
    files = [managed.LabelFile(**file) for file in coming.files]
    contents = managed.contents(root, coming.directory, files, coming.purge, time.time(), proc.boot_id(root))
    present = {path: managed.read(root, path) for path in contents}
    altered = [managed.described(path, present[path]) for path in contents if present[path] != contents[path]]
    stored = [{"name": each.name, "labels": each.labels, "expires": each.expires} for each in altered]
    first = alteration.earlier.files if alteration.is_repeated else []
    return Spec(list({file["name"]: file for file in [*stored, *first]}.values()))


def _put(action: Action, path: str, withdraws: bool) -> None:
    try:
        action.apply()
    except OSError as error:
        raise ProvisionError(f"Cannot write in {os.path.dirname(path)}: {error.strerror}.") from None
    if withdraws:
        withdrawal.announce(path)


def _labels(content: bytes | None, boot: str | None = None) -> dict[str, str]:
    """Return the labels in a file's content, by their full names.

    With `boot`, leave out the labels that have expired.
    """
    entries = file_format.parse(content or b"").entries
    current = [entry for entry in entries if boot is None or entry.is_current(time.time(), boot)]
    return {full_name(entry.name): entry.value for entry in current}


def _change(path: str, before: dict[str, str] | None, after: dict[str, str] | None) -> Change:
    """Name only the labels that differ. None is a file that is not there."""
    what = f"label file {os.path.basename(path)}"
    if before == after:
        return Change(what, "present", "rewritten with the same labels")
    return Change(what, _only_in(before, after), _only_in(after, before)).reverted(after is None)


def _only_in(labels: dict[str, str] | None, other: dict[str, str] | None) -> str:
    if labels is None:
        return "absent"
    differing = sorted(labels.items() - (other or {}).items())
    return some(f"{short_name(name)}={value}" for name, value in differing) or "unset"


PART = Part(Spec, wants, is_installed, taking_back=taking_back, is_only_labels=True)
