"""Ansible's own objects for plays, tasks and roles. It has no public way to load or to inspect one."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from ansible.playbook.helpers import load_list_of_blocks
from ansible.playbook.role.include import RoleInclude


def load_task(task: object, play: Any, loader: Any) -> None:
    """Load one task as this play would, and raise AnsibleError if it is broken."""
    load_list_of_blocks([task], play, variable_manager=play.get_variable_manager(), loader=loader)


def folder_of_role(name: str, play: Any, loader: Any) -> str:
    """Return where this play would find a role, or raise AnsibleError."""
    return str(
        RoleInclude.load(name, play, variable_manager=play.get_variable_manager(), loader=loader).get_role_path()
    )


def host_of(result: Any) -> str:
    """Return the host of a result that a callback is given."""
    return str(result._host.get_name())


def play_of(result: Any) -> Any:
    return result._task.get_play()


def task_and_parents(result: Any) -> Iterator[Mapping[str, Any]]:
    """Yield the result's task as it was written, and then each block or include around it."""
    item = result._task
    while item is not None:
        if isinstance(item.get_ds(), dict):
            yield item.get_ds()
        item = item._parent
