"""Note each host for which a task of the user's gate or hook could not connect.

Ansible would run no further task for such a host, not even its rollback. So the rollout has it ignore the loss, and
only a callback is then told of it. Ansible loads this one by itself because it lies beside the plays. One in the
collection's `plugins` would have to be enabled by every user.
"""

from __future__ import annotations

from typing import Any

from ansible.plugins.callback import CallbackBase
from ansible_collections.kubenode.provision.plugins.plugin_utils.ansible_private import playbook_objects
from ansible_collections.kubenode.provision.plugins.plugin_utils.rollout import state

DOCUMENTATION = """
name: kubenode_losses
type: aggregate
short_description: Tell a rollout of hosts that are lost in the user's tasks (internal)
description: Internal to the playbooks of kubenode.provision. It prints nothing.
"""
_OUR_MARK = "__kubenode_notes_losses"


class CallbackModule(CallbackBase):  # type: ignore[misc]
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "kubenode_losses"
    CALLBACK_NEEDS_ENABLED = False

    def __init__(self) -> None:
        super().__init__()
        state.listening().set(True)

    def v2_runner_on_unreachable(self, result: Any) -> None:
        if _is_ignored_by_us(result):
            steps = str(playbook_objects.play_of(result).vars["__kubenode_steps"])
            state.Run.of_playbook().lost[playbook_objects.host_of(result)] = steps


def _is_ignored_by_us(result: Any) -> bool:
    """Return whether the nearest `ignore_unreachable` above a task is ours. The user's own keeps its meaning."""
    for written in playbook_objects.task_and_parents(result):
        if "ignore_unreachable" in written:
            return _OUR_MARK in written.get("vars", {})
    return False
