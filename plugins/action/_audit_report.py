"""Write the audit's files on the controller."""

from __future__ import annotations

import time
from pathlib import Path

from ..module_utils.audit.findings import KINDS, SEVERITIES
from ..module_utils.host.errors import suggestion
from ..module_utils.host.times import format_time
from ..plugin_utils.action import BaseAction, Result, shown
from ..plugin_utils.audit import report
from ..plugin_utils.inputs.variables import plain

_SHOWN = 20


class ActionModule(BaseAction):
    def act(self) -> Result:
        variables = self.variables()
        folder = Path(variables["kubenode_audit_dir"]).expanduser().absolute()
        fails_on, skipped = variables["kubenode_audit_fail_on"], variables["kubenode_audit_skip"] or []
        for kind in sorted(set(skipped) - KINDS.keys()):
            variables.problems.append(f"kubenode_audit_skip has {kind!r}. {suggestion(kind, KINDS)}")
        variables.raise_problems()
        hostvars = self.task_vars["hostvars"]
        hosts = self.task_vars["ansible_play_hosts_all"]
        results = {host: plain(hostvars[host].get("__kubenode_audit", {})) for host in hosts}
        made = report.build(results, format_time(time.time()), skipped)
        try:
            report.write(made, folder)
        except OSError as error:
            return {"failed": True, "msg": f"Cannot write in {folder}: {error.strerror}. Fix kubenode_audit_dir."}
        findings = made["findings"]
        lines = report.lines(findings)[:_SHOWN]
        counts = {severity: sum(each["severity"] == severity for each in findings) for severity in SEVERITIES}
        by_severity = ", ".join(
            f"{counts[severity]} {severity}" for severity in reversed(SEVERITIES) if counts[severity]
        )
        total = f"Nodes: {len(results)}. Findings: {len(findings)}{by_severity and f' ({by_severity})'}."
        failing = SEVERITIES[SEVERITIES.index(fails_on) :] if fails_on in SEVERITIES else ()
        return {
            **shown([*lines, f"{total} See {folder / 'audit.html'}."], is_plain=True),
            "changed": False,
            "failing": sum(counts[severity] for severity in failing),
        }
