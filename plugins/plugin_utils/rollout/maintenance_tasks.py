"""The tasks of `maintain`: what is refused in them, and what counts as a change of them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleError

from ...module_utils.host.errors import ProvisionError
from ..ansible_private import playbook_objects
from ..inputs.variables import plain
from .task_files import TaskFiles, digest_of, reason_of

TASKS = "kubenode_tasks"
_OF_A_ROLE = re.compile(r"(ansible\.(builtin|legacy)\.)?(include|import)_role")
_META = re.compile(r"(ansible\.(builtin|legacy)\.)?meta")
_ENDINGS = ("end_host", "end_batch", "end_play")
_WORD = re.compile(r"[A-Za-z_]\w*")
# Ansible's own variables, our facts, and those that only say how the run goes about it.
_NOT_OF_THE_USER = re.compile(
    r"(ansible_|kubenode_|inventory_|role_|__).*|hostvars|vars|groups|omit|play_hosts|environment|kubelet|node_features"
)


class MaintenanceTasks:
    def __init__(self, play: Any, loader: Any) -> None:
        self._play = play
        self._loader = loader

    def digest(self, path: str, task_vars: Mapping[str, Any]) -> str:
        """Return a digest of the file, of the files and roles that it takes in, and of the variables that they name."""
        own = TaskFiles(self._play, self._loader).with_included(TASKS, path)
        unread, of_roles = list(own), []
        for file in unread:
            for task in _every_task(self._load(file)):
                _check(task, file)
                for folder in self._roles_of(task):
                    new = [each for each in _files_in(folder) if each not in of_roles]
                    of_roles += new
                    unread += [each for each in new if re.search(r"/tasks/.*\.ya?ml$", each)]
        texts = [str(self._load(each)) for each in own]
        texts += [Path(each).read_text(encoding="utf-8", errors="replace") for each in of_roles]
        return digest_of([*own, *of_roles], repr(_variables_named_in(" ".join(texts), task_vars)))

    def _load(self, file: str) -> object:
        try:
            return self._loader.load_from_file(file)
        except AnsibleError as error:
            raise ProvisionError(f"{TASKS} needs {file}, which Ansible cannot load: {reason_of(error)}.") from None

    def _roles_of(self, task: Mapping[str, Any]) -> Iterator[str]:
        """Yield the folder of the role that a task takes in, if its name is known now."""
        for given in (task[key] for key in task if _OF_A_ROLE.fullmatch(str(key))):
            name = str(given.get("name", "") if isinstance(given, Mapping) else given).removeprefix("name=")
            if not re.fullmatch(r"[\w./~-]+", name):
                continue
            try:
                yield playbook_objects.folder_of_role(name, self._play, self._loader)
            except AnsibleError:
                raise ProvisionError(
                    f"{TASKS} needs the role {name}, which Ansible does not find. Give its path, or set roles_path."
                ) from None


def _every_task(tasks: object) -> Iterator[Mapping[str, Any]]:
    for task in (task for task in (tasks if isinstance(tasks, list) else ()) if isinstance(task, Mapping)):
        yield task
        for section in ("block", "rescue", "always"):
            yield from _every_task(task.get(section))


def _check(task: Mapping[str, Any], file: str) -> None:
    # Every task inherits the tag `always` from our own, and that wins.
    if "never" in _WORD.findall(str(task.get("tags", ""))):
        raise ProvisionError(f"A task in {file} has the tag never, and maintain would run it. Give it a `when`.")
    for ending in (task[key] for key in task if _META.fullmatch(str(key)) and task[key] in _ENDINGS):
        raise ProvisionError(f"{file} has {ending}, which would leave the node drained. Use kubenode_tasks_when.")


def _files_in(folder: str) -> list[str]:
    paths = (path for path in Path(folder).rglob("*") if path.is_file() and path.suffix != ".pyc")
    return sorted(str(path) for path in paths if not any(part[0] == "." for part in path.relative_to(folder).parts))


def _variables_named_in(text: str, task_vars: Mapping[str, Any]) -> dict[str, object]:
    """Return each variable of the user's whose name is in the text, or in the value of another such variable."""
    found: dict[str, object] = {}
    names = sorted(set(_WORD.findall(text)))
    for name in names:
        if name in task_vars and name not in found and not _NOT_OF_THE_USER.fullmatch(name):
            try:
                found[name] = plain(task_vars[name])
            except AnsibleError:
                found[name] = None
            names += _WORD.findall(str(found[name]))
    return found
