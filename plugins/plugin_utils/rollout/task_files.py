"""Load the user's files of tasks before any change. In mid-rollout, Ansible would end at once at one that is broken."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleError, AnsibleParserError

from ...module_utils.host.errors import ProvisionError
from ..ansible_private import playbook_objects

_SECTIONS = ("block", "rescue", "always")
_OF_A_FILE = re.compile(r"(ansible\.(builtin|legacy)\.)?(include|import)_tasks")
_OF_A_ROLE = re.compile(r"(ansible\.(builtin|legacy)\.)?import_role")
_PHASE = re.compile(r"\{\{ *kubenode_gate_phase *\}\}")


class TaskFiles:
    def __init__(self, play: Any, loader: Any) -> None:
        self._play = play
        self._loader = loader

    def digest(self, variable: str, path: str) -> str:
        """Return a digest of a file and of those that it includes by a name that is known now, or refuse one of them.

        It is the same however a checkout ends its lines.
        """
        return digest_of(self.with_included(variable, path))

    def with_included(self, variable: str, path: str) -> list[str]:
        """Return a file, and those that it includes by a name that is known now. Refuse one that is broken."""
        paths = [path]
        for each in paths:
            try:
                names = self._check_tasks(self._loader.load_from_file(each), os.path.dirname(each))
            except AnsibleError as error:
                raise ProvisionError(
                    f"{variable} needs {each}, which Ansible cannot load: {reason_of(error)}. Mend it."
                ) from None
            names = [_PHASE.sub(phase, name) for name in names for phase in ("before", "after")]
            found = (os.path.normpath(os.path.join(os.path.dirname(each), name)) for name in names)
            paths += [other for other in dict.fromkeys(found) if other not in paths and os.path.isfile(other)]
        return paths

    def _check_tasks(self, tasks: object, folder: str, is_conditional: bool = False) -> list[str]:
        """Load each task that stands by itself, and return the names of the files that the others take in."""
        if not isinstance(tasks, (list, type(None))):
            raise AnsibleParserError("it has to be a list of tasks")
        names = []
        for task in tasks or ():
            keys = list(map(str, task)) if isinstance(task, dict) else []
            may_be_skipped = is_conditional or "when" in keys
            for key in filter(_OF_A_FILE.fullmatch, keys):
                names.append(str(task[key].get("file") if isinstance(task[key], dict) else task[key]))
                if key.endswith("import_tasks") or not may_be_skipped:
                    _check_exists(names[-1], folder)
            for key in (key for key in keys if key in _SECTIONS):
                names += self._check_tasks(task[key], folder, may_be_skipped or key != "block")
            if not any(key in _SECTIONS or _OF_A_FILE.fullmatch(key) or _OF_A_ROLE.fullmatch(key) for key in keys):
                playbook_objects.load_task(task, self._play, self._loader)
        return names


def digest_of(paths: Sequence[str], more: str = "") -> str:
    lines = [line for each in paths for line in Path(each).read_bytes().splitlines()]
    return hashlib.sha256(b"\n".join(lines) + more.encode("utf-8", "replace")).hexdigest()[:16]


def reason_of(error: AnsibleError) -> str:
    """Return the first line of an error. Its whole text would quote lines of the file."""
    return str(error.message).splitlines()[0].rstrip(".:")


def _check_exists(name: str, folder: str) -> None:
    """Refuse a plain name that is in none of the places in which Ansible could look for it."""
    places = (os.path.join(top, inner, name) for top in (folder, os.getcwd()) for inner in ("", "tasks"))
    if re.fullmatch(r"[\w./-]+", name) and not any(map(os.path.isfile, places)):
        raise AnsibleParserError(f"it includes {name}, which is no file")
