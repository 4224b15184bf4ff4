"""Write the audit's files on the controller."""

from __future__ import annotations

import time
from pathlib import Path

from ..module_utils.host.times import format_time
from ..plugin_utils.action import Action, Result
from ..plugin_utils.audit import report
from ..plugin_utils.inputs.variables import plain

_SHOWN = 20


class ActionModule(Action):
    def act(self) -> Result:
        variables = self.variables()
        folder = Path(variables["kubenode_audit_dir"]).expanduser().absolute()
        variables.raise_problems()
        hostvars = self.task_vars["hostvars"]
        hosts = self.task_vars["ansible_play_hosts_all"]
        results = {host: plain(hostvars[host].get("__kubenode_audit", {})) for host in hosts}
        made = report.build(results, format_time(time.time()))
        try:
            report.write(made, folder)
        except OSError as error:
            return {"failed": True, "msg": f"Cannot write in {folder}: {error.strerror}. Mend kubenode_audit_dir."}
        findings = made["findings"]
        lines = report.lines(findings)[:_SHOWN]
        total = f"Nodes: {len(results)}. Findings: {len(findings)}. See {folder / 'audit.html'}."
        return {"changed": False, "lines": [*lines, total], "findings": len(findings)}
