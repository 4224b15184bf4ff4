"""A test pod around a change to the runtime or the kernel, either of which can keep pods from starting."""

from __future__ import annotations

import time

from ..engine.actions import Action, command
from ..engine.plan import Draft, Plan, Report
from ..host.errors import ProvisionError
from ..kubelet import canary
from . import kubelet_restart, runtime_restart
from .node import Node

BEFORE = "a pod before the change"
AFTER = "a pod after the change"


def add(node: Node, draft: Draft) -> None:
    """If the kubelet restarts too, its own test is the one after the change."""
    kubelet = node.kubelet
    is_due = draft.acts("node_tuning") or draft.acts(runtime_restart.SERVICE)
    if not (is_due and kubelet.options.verify_pod and kubelet.is_installed and kubelet.running):
        return
    settings = kubelet.running.config
    test = kubelet.pod_test(settings)
    manifest = canary.manifest_path(settings)
    clearing = [command("rm", "-f", node.root.path(manifest), may_fail=True)] if manifest else []
    draft.add(BEFORE, Plan([Action(lambda: test.before_change(settings), clearing)]))
    reports = []

    def prove() -> None:
        try:
            for dummy in test.after_change(settings):
                time.sleep(0.5)
        except canary.PodError as error:
            raise ProvisionError(f"The node cannot start a new pod, as it could before: {error}") from None
        except ProvisionError as error:
            raise ProvisionError(f"The kubelet {error}.") from None
        unchecked = test.why_not_checked
        line = f"Not checked: a new pod ({unchecked})." if unchecked else "Checked: a new pod on the host's network."
        reports.append(Report([line], test.warnings))

    if not draft.acts(kubelet_restart.SERVICE):
        draft.add(AFTER, Plan([Action(prove)], reports=[lambda: next(iter(reports), Report())]))
