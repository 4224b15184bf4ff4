"""Nodes that are folders, for quick tests of whole playbooks. Ansible and our modules are real, and systemd is not.

Their kubelets have not joined, so they never restart. Restarts are tested on lab nodes.
"""

from __future__ import annotations

import json
import re
import shlex
from pathlib import Path
from typing import Any

from .collection import ROLLBACK, SITE, Ansible, Outcome
from .root_folder import RootFolder
from .worker import PYTHON

_SCRIPT = Path(__file__).with_name("guest") / "stand_in.py"


def swappiness(value: int, **more: object) -> dict[str, object]:
    """Return the variables of a small change that goes in batches."""
    return {"node_tuning_sysctls": {"vm.swappiness": value}, "nfd_worker_state": "absent", **more}


def run_id_in(outcome: Outcome) -> str:
    return re.findall(r"The run (\S+) has (?:finished|stopped)", outcome.output)[-1]


class StandIns:
    def __init__(self, ansible: Ansible, *names: str) -> None:
        self.ansible = ansible
        self._folder = ansible.folder / "nodes"
        self.nodes = {name: self._make(name) for name in names}

    def __getitem__(self, name: str) -> RootFolder:
        return self.nodes[name]

    def inventory(self, variables: dict[str, Any], **groups: list[str]) -> str:
        """Return the nodes' inventory. A variable that is named after a node holds that node's own variables."""
        common = {name: value for name, value in variables.items() if name not in self.nodes}
        hosts = {name: {**self._connection(name), **variables.get(name, {})} for name in self.nodes}
        children = {group: {"hosts": dict.fromkeys(members)} for group, members in groups.items()}
        # With children, Ansible would list the hosts of groups after the others.
        ordered = {"every": {"hosts": hosts}, **children}
        return json.dumps({"all": {"children": ordered, "vars": common}})

    def site(self, variables: dict[str, Any], *options: str, **groups: list[str]) -> Outcome:
        return self.ansible.run(SITE, self.inventory(variables, **groups), *options)

    def rollback(self, variables: dict[str, Any] | None = None, *options: str, **groups: list[str]) -> Outcome:
        return self.ansible.run(ROLLBACK, self.inventory(variables or {}, **groups), *options)

    def gate(self, fails_when: str = "false") -> str:
        """Return a file of tasks that logs its phase."""
        task = {
            "shell": f"echo {{{{ inventory_hostname }}}} gate-{{{{ kubenode_gate_phase }}}} >> {self.log}",
            "delegate_to": "localhost",
            "failed_when": fails_when,
            "vars": {"ansible_python_interpreter": "{{ ansible_playbook_python }}"},
        }
        path = self.ansible.folder / "gate.yml"
        path.write_text(json.dumps([task]))
        return str(path)

    def role_that_notifies(self, handler: dict[str, Any]) -> str:
        """Write the role `role` beside the inventory, whose one task notifies this handler. Return its path."""
        role = self.ansible.folder / "role"
        task = {"debug": None, "changed_when": True, "notify": "h"}
        for part, entry in (("tasks", task), ("handlers", {"name": "h", **handler})):
            (role / part).mkdir(parents=True)
            (role / part / "main.yml").write_text(json.dumps([entry]))
        return str(role)

    def swappiness(self) -> dict[str, int]:
        return {name: int(node.at("/proc/sys/vm/swappiness").read_text()) for name, node in self.nodes.items()}

    def events(self, containing: str) -> list[str]:
        """Return the node of each command that held this text, in order. A plan or a change is `module`."""
        lines = [line.split(" ", 1) for line in self.log.read_text().splitlines() if " " in line]
        return [node for node, command in lines if containing in command]

    @property
    def log(self) -> Path:
        return self._folder / "events"

    def _make(self, name: str) -> RootFolder:
        node = RootFolder(self._folder / name)
        node.at("/run/systemd/system").mkdir(parents=True)
        node.write("/proc/sys/kernel/random/boot_id", f"boot-of-{name}\n")
        node.write("/etc/ssh/ssh_host_ed25519_key", f"the key of {name}")
        command = shlex.join([*PYTHON, str(_SCRIPT), str(self.ansible.collections / "compiled"), str(node.path)])
        node.write("/ssh", f"#!/bin/sh\nexec {command}\n").chmod(0o755)
        self.log.touch()
        return node

    def _connection(self, name: str) -> dict[str, object]:
        return {
            "ansible_ssh_executable": str(self._folder / name / "ssh"),
            "ansible_python_interpreter": PYTHON[0],
            "ansible_pipelining": True,
            "ansible_become": False,
        }
