"""The node checks of the CIS Kubernetes Benchmark, in our own words."""

from __future__ import annotations

from typing import Collection, NamedTuple

from ..host.errors import ProvisionError
from ..resources.node import Node
from . import cis_files, cis_kubelet
from .findings import Finding

BENCHMARK = "CIS Kubernetes Benchmark 1.12"
CHECKS = (*(f"4.1.{number}" for number in range(1, 11)), *(f"4.2.{number}" for number in range(1, 15)), "4.3.1")


class CisResult(NamedTuple):
    outcomes: dict[str, str]
    """For each check: passed, failed, skipped, or not judged."""
    findings: list[Finding]


def run(node: Node, skipped: Collection[str]) -> CisResult:
    running = node.kubelet.running
    if not running:
        raise ProvisionError("No kubelet is running.")
    layout = node.kubelet.layout
    verdicts = {**cis_files.verdicts(node.root, layout, running), **cis_kubelet.verdicts(layout, running)}
    result = CisResult({}, [])
    for check in CHECKS:
        failure = verdicts.get(check)
        if check in skipped:
            result.outcomes[check] = "skipped"
        elif failure:
            result.outcomes[check] = "failed"
            result.findings.append(failure._replace(problem=f"Check {check} of the {BENCHMARK}: {failure.problem}"))
        else:
            result.outcomes[check] = "passed" if check in verdicts else "not judged"
    return result
