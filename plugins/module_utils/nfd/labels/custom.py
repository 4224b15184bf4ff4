"""The rules that a node's own files and config give."""

from __future__ import annotations

from typing import Iterator

from ...api import kinds
from ...host.errors import ProvisionError
from ...host.root import Root
from ..label_files.folder import Folder
from ..rules import rule
from ..rules.rule import Rule
from ..rules.shapes import within
from . import names

CUSTOM_DIR = "/etc/kubernetes/node-feature-discovery/custom.d"
MAX_FILE_SIZE = 1 << 20


def checked(given: object) -> list[Rule]:
    """Read rules, and refuse a fixed label, annotation or resource that could never be published."""
    rules = rule.parse(given)
    for each in rules:
        with within(f"Rule {each.name!r}"):
            for fault in filter(None, _faults(each)):
                raise ProvisionError(fault)
    return rules


def _faults(each: Rule) -> Iterator[str | None]:
    for name, value in each.labels.fixed.items():
        yield names.problem(name, "" if value.startswith("@") else value)
    for name, value in each.annotations.items():
        yield names.problem_of(kinds.ANNOTATION, name, value)
    for name, value in each.resources.items():
        yield names.problem_of(kinds.RESOURCE, name, "0" if value.startswith("@") else value)


def rule_folder(root: Root) -> Folder[list[Rule]]:
    return Folder(root.path(CUSTOM_DIR), _parse_file, MAX_FILE_SIZE, subfolders=True)


def _parse_file(content: bytes) -> list[Rule]:
    return checked(content.decode("utf-8-sig", "replace"))


BUILT_IN = checked(
    [
        {
            "name": "RDMA capable",
            "labels": {"rdma.capable": True},
            "matchFeatures": [{"feature": "pci.device", "matchExpressions": ["vendor=15b3"]}],
        },
        {
            "name": "RDMA available",
            "labels": {"rdma.available": True},
            "matchFeatures": [{"feature": "kernel.loadedmodule", "matchExpressions": ["ib_uverbs", "rdma_ucm"]}],
        },
    ]
)
