"""What the tasks of one playbook tell each other.

Ansible runs each host's task in a process of its own, so they share a folder. Reading one host's entry there costs
the same in a fleet of any size, which `hostvars` and `group_by` do not.
"""

from __future__ import annotations

import contextlib
import json
import os
import shutil
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from ansible import constants

from ...module_utils.host.files import put


class Ledger:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    @classmethod
    def of_this_run(cls, role: str = "") -> Ledger:
        """Return the ledger of the playbooks, or of a role that runs on its own, perhaps in one of their hooks.

        Ansible makes its temporary folder for one run, for its user alone, and deletes it at the end.
        """
        return cls(Path(constants.DEFAULT_LOCAL_TMP, f"kubenode-{role}"))

    def clear(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def write(self, topic: str, value: object, host: str = "") -> None:
        """Store an entry, or with None, remove it. Another host's task that reads it meanwhile sees it whole."""
        put(str(self.path(topic, host)), None if value is None else json.dumps(value).encode(), durable=False)

    def hosts(self, topic: str) -> list[str]:
        """Return the hosts that have an entry for this topic."""
        return [unquote(path.name[1:]) for path in self._folder.glob(f"{topic}/=*")]

    def read(self, topic: str, host: str = "") -> Any:
        """Return an entry, or None if there is none."""
        try:
            return json.loads(self.path(topic, host).read_text(encoding="utf-8"))
        except FileNotFoundError:
            return None

    def claim(self, topic: str, host: str) -> str:
        """Claim a topic for this host, and return the host that has claimed it first."""
        self.path(topic).parent.mkdir(parents=True, exist_ok=True)
        with contextlib.suppress(FileExistsError):
            self.path(topic).symlink_to(quote(host, safe=""))
        return unquote(os.readlink(self.path(topic)))

    def path(self, topic: str, host: str = "") -> Path:
        return self._folder / topic / f"={quote(host, safe='')}"
