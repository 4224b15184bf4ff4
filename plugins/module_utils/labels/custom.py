"""Where rules come from, and which of them rest on something that could not be read."""

from __future__ import annotations

from typing import Collection

from ..host.errors import ProvisionError
from ..host.root import Root
from ..label_files.folder import Folder
from ..rules import rule
from ..rules.engine import BACK_REFERENCES, reference
from ..rules.rule import Rule
from ..rules.shapes import within
from . import names

CUSTOM_DIR = "/etc/kubernetes/node-feature-discovery/custom.d"
MAX_FILE_SIZE = 1 << 20


def checked(given: object) -> list[Rule]:
    """Read rules, and refuse a fixed label that could never be published."""
    rules = rule.parse(given)
    for each in rules:
        with within(f"Rule {each.name!r}"):
            for name, value in each.labels.fixed.items():
                fault = names.problem(name, "" if value.startswith("@") else value)
                if fault:
                    raise ProvisionError(fault)
    return rules


def rule_folder(root: Root) -> Folder[list[Rule]]:
    return Folder(root.path(CUSTOM_DIR), _parse_file, MAX_FILE_SIZE, subfolders=True)


def _parse_file(content: bytes) -> list[Rule]:
    if len(content) > MAX_FILE_SIZE:
        raise ProvisionError(f"The file is larger than {MAX_FILE_SIZE} bytes. Split it.")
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


def in_doubt(rules: list[Rule], unread: Collection[str], rules_missing: bool) -> list[bool]:
    """Say for each rule whether it reads an unread feature, itself or through the rules before it."""
    doubtful_names: set[str] = set()
    any_name = rules_missing
    verdicts = []
    for each in rules:
        reads = [(term.feature.lower(), None if term.name else set(term.expressions or ())) for term in each.terms()]
        references = (reference(value) for value in each.labels.fixed.values() if value.startswith("@"))
        reads += [(feature, {element}) for feature, element in references]
        doubtful = any(
            feature in unread
            or (
                feature == BACK_REFERENCES and (any_name or doubtful_names & (doubtful_names if keys is None else keys))
            )
            for feature, keys in reads
        )
        if doubtful:
            doubtful_names |= {*each.labels.fixed, *each.variables.fixed}
            any_name = any_name or bool(each.labels.template or each.variables.template)
        verdicts.append(doubtful)
    return verdicts
