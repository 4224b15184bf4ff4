"""Load the user's files of tasks before any change. In mid-rollout, Ansible would end at once at one that is broken."""

from __future__ import annotations

import os
import re
from typing import Any

from ansible.errors import AnsibleError, AnsibleParserError
from ansible.playbook.helpers import load_list_of_blocks

from ...module_utils.host.errors import ProvisionError

_SECTIONS = ("block", "rescue", "always")
_OF_A_FILE = re.compile(r"(ansible\.(builtin|legacy)\.)?(include|import)_tasks")
_OF_A_ROLE = re.compile(r"(ansible\.(builtin|legacy)\.)?import_role")
_PHASE = re.compile(r"\{\{ *kubenode_gate_phase *\}\}")


class TaskFiles:
    def __init__(self, play: Any, loader: Any) -> None:
        self._play = play
        self._loader = loader
        self._seen: set[str] = set()

    def check(self, variable: str, path: str) -> None:
        """Refuse a file that Ansible cannot load, or that includes such a file by a name that is known now."""
        if path in self._seen:
            return
        self._seen.add(path)
        try:
            names = self._check_tasks(self._loader.load_from_file(path))
        except AnsibleError as error:
            # Its whole text would quote lines of the file.
            reason = str(error.message).splitlines()[0].rstrip(".:")
            raise ProvisionError(f"{variable} needs {path}, which Ansible cannot load: {reason}. Mend it.") from None
        for name in (_PHASE.sub(phase, name) for name in names for phase in ("before", "after")):
            included = os.path.normpath(os.path.join(os.path.dirname(path), name))
            if os.path.isfile(included):
                self.check(variable, included)

    def _check_tasks(self, tasks: object) -> list[str]:
        """Load each task that stands by itself, and return the names of the files that the others take in."""
        if not isinstance(tasks, (list, type(None))):
            raise AnsibleParserError("it has to be a list of tasks")
        names = []
        for task in tasks or ():
            keys = list(map(str, task)) if isinstance(task, dict) else []
            files = [task[key] for key in keys if _OF_A_FILE.fullmatch(key)]
            names += [str(each.get("file") if isinstance(each, dict) else each) for each in files]
            names += [name for key in keys if key in _SECTIONS for name in self._check_tasks(task[key])]
            if not (files or set(keys).intersection(_SECTIONS) or any(map(_OF_A_ROLE.fullmatch, keys))):
                manager = self._play.get_variable_manager()
                load_list_of_blocks([task], self._play, variable_manager=manager, loader=self._loader)
        return names
