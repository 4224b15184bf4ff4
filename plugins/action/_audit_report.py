"""Write the audit's files on the controller."""

from __future__ import annotations

import time
from pathlib import Path
from typing import Any

from ansible.plugins.action import ActionBase

from ..module_utils.host.times import format_time
from ..plugin_utils.audit import report
from ..plugin_utils.variables import plain

_SHOWN = 20


class ActionModule(ActionBase):  # type: ignore[misc]
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        known, folder = task_vars or {}, Path(self._task.args["folder"]).expanduser().absolute()
        results = {
            host: plain(known["hostvars"][host].get("__kubenode_audit", {})) for host in known["ansible_play_hosts_all"]
        }
        made = report.build(results, format_time(time.time()))
        try:
            report.write(made, folder)
        except OSError as error:
            return {"failed": True, "msg": f"Cannot write in {folder}: {error.strerror}. Mend kubenode_audit_dir."}
        findings = made["findings"]
        lines = [f"{each['host']}: {each['problem']} Fix: {each['fix']}" for each in findings[:_SHOWN]]
        total = f"Nodes: {len(results)}. Findings: {len(findings)}. See {folder / 'audit.html'}."
        return {"changed": False, "lines": [*lines, total], "findings": len(findings)}
