"""From what each host said to the audit's two files."""

from __future__ import annotations

import base64
import hashlib
import json
import re
import textwrap
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
from markupsafe import Markup, escape

from ...module_utils.audit.findings import SEVERITIES, UNCHECKED_FIX, Finding
from ...module_utils.engine.changes import REVERTED, Change
from ...module_utils.host.errors import some
from ...module_utils.host.files import put
from ...module_utils.kubelet import config
from ..rollout.report.review import hosts_of_each

FORMAT = 1
_PROBLEMS_OF_A_GROUP = 3
_LONGEST_LINE = 1000
_COMPARED = ("layout", "version", "pulls", "swap_mebibytes", "swap_behavior", "worker")


def build(results: Mapping[str, Mapping[str, Any]], time: str, skipped: Collection[str] = ()) -> dict[str, Any]:
    nodes = [{"host": host, **(result.get("audit") or _silent(result))} for host, result in results.items()]
    is_survey = not any(result.get("has_settings", True) for result in results.values() if result.get("audit"))
    for node in nodes:
        has_settings = results[node["host"]].get("has_settings", True)
        found = [*node["findings"], *results[node["host"]].get("bad_values", ())]
        counted = (each for each in found if has_settings or _holds_with_no_variables(each, is_survey))
        node["findings"] = [finding for finding in counted if finding["kind"] not in skipped]
    findings = [{"host": node["host"], **finding} for node in nodes for finding in node["findings"]]
    for node in nodes:
        node["findings"] = len(node["findings"])
    answered = [node for node in nodes if results[node["host"]].get("audit")]
    return {"format": FORMAT, "time": time, "nodes": nodes, "differences": _differences(answered), "findings": findings}


def _holds_with_no_variables(finding: Mapping[str, Any], is_survey: bool) -> bool:
    """Return whether a finding counts for a host that has none of our variables.

    Such a host is never `unmanaged`. `is_survey` says that no host has any, and then a finding that reverts a setting
    does not count either: that inventory says nothing on what the nodes should have, and `site` refuses it too.
    """
    reverts = any(change["why"] == REVERTED for change in finding["changes"])
    return finding["kind"] != "unmanaged" and not (is_survey and reverts)


def write(report: dict[str, Any], folder: Path) -> None:
    # A lone surrogate, as from a file's name, cannot be encoded.
    put(str(folder / "audit.json"), json.dumps(report, indent=1).encode() + b"\n")
    put(str(folder / "audit.html"), page(report).encode("utf-8", "backslashreplace"))


def page(report: dict[str, Any]) -> str:
    template, script = (
        Path(__file__).with_name(name).read_text(encoding="utf-8") for name in ("page.html.j2", "page.js")
    )
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.globals["history_text"] = _history_text
    environment.filters["with_code"] = _with_code
    groups = grouped(report["findings"])
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    notes = hosts_of_each({node["host"]: node.get("notes", ()) for node in report["nodes"]})
    return environment.from_string(template).render(**report, groups=groups, notes=notes, script=script, digest=digest)


class Group(NamedTuple):
    """Findings that one fix fixes. Their problems may differ in a figure or a name."""

    severity: str
    kind: str
    fix: str
    hosts: list[str]
    problems: dict[str, list[str]]
    """The hosts of each problem, the most common first."""


def grouped(findings: list[dict[str, Any]]) -> list[Group]:
    by_fix: dict[tuple[str, str, str], dict[str, list[str]]] = {}
    for finding in sorted(findings, key=lambda finding: -SEVERITIES.index(finding["severity"])):
        problems = by_fix.setdefault((finding["severity"], finding["kind"], finding["fix"]), {})
        problems.setdefault(_in_full(finding), []).append(finding["host"])
    groups = []
    for key, problems in by_fix.items():
        hosts = list(dict.fromkeys(host for each in problems.values() for host in each))
        groups.append(Group(*key, hosts, dict(sorted(problems.items(), key=lambda item: -len(item[1])))))
    return groups


def _in_full(finding: Mapping[str, Any]) -> str:
    """Return a finding's problem with all of its changes. The problem's own text names only the first few."""
    lines = [Change.from_json(change).line() for change in finding["changes"]]
    return str(finding["problem"]).replace(some(lines, "; "), "; ".join(lines))


def lines(findings: list[dict[str, Any]]) -> list[str]:
    """Return what the console shows."""
    shown = []
    for group in grouped(findings):
        for problem, hosts in list(group.problems.items())[:_PROBLEMS_OF_A_GROUP]:
            shown.append(
                f"{some(hosts)}: {group.severity}: {textwrap.shorten(problem, _LONGEST_LINE)} Fix: {group.fix}"
            )
        if len(group.problems) > _PROBLEMS_OF_A_GROUP:
            shown[-1] += f" That also fixes {len(group.problems) - _PROBLEMS_OF_A_GROUP} more."
    return shown


def _with_code(text: str) -> Markup:
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def _history_text(entries: list[dict[str, Any]]) -> str:
    """Return a node's history as text, with the last change first."""
    lines = []
    for entry in reversed(entries):
        lines.append(f"{entry['time']}, {entry['outcome']}. {entry['error']}".strip())
        lines += [f"  {Change.from_json(change).line()}" for change in entry["changes"]]
        if entry["more_changes"]:
            lines.append(f"  and {entry['more_changes']} more")
    return "\n".join(lines)


def _silent(result: Mapping[str, Any]) -> dict[str, Any]:
    problem = str(result.get("msg", "No answer.")).strip()
    if result.get("unreachable"):
        finding = Finding("unreachable", problem, "Bring it back, or leave it out with `kubenode_hosts`.")
    else:
        finding = Finding("unchecked", problem, UNCHECKED_FIX)
    return {"labels": {}, "config": {}, "findings": [finding.to_json()]}


def _differences(nodes: list[dict[str, Any]]) -> list[dict[str, Any]]:
    traits = [
        {
            **{name: node.get(name) for name in _COMPARED},
            **{f"kubelet: {'.'.join(map(str, path))}": value for path, value in config.leaves(node["config"])},
            **{f"label: {name}": value for name, value in node["labels"].items()},
            **{f"{kind}: {name}": each[name] for kind, each in node.get("survey", {}).items() for name in each},
        }
        for node in nodes
    ]
    differences = []
    for name in sorted({name for found in traits for name in found}, key=lambda name: (":" in name, name)):
        hosts: dict[str, list[str]] = {}
        for node, found in zip(nodes, traits, strict=True):
            value = found.get(name)
            shown = "(unset)" if value is None else value if isinstance(value, str) else json.dumps(value)
            hosts.setdefault(shown, []).append(node["host"])
        if len(hosts) > 1:
            values = [
                {"value": value, "hosts": hosts[value]} for value in sorted(hosts, key=lambda value: -len(hosts[value]))
            ]
            differences.append({"name": name, "values": values})
    return differences
