"""Decide where one manifest takes the scheduling keys, or what to tell the user instead."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from ...module_utils.host.errors import ProvisionError, some
from . import operators, schemas, templates
from .paths import Path, at, dotted, expand
from .site import POD, Fields, Site

_TEMPLATE = ("spec", "template", "spec")
_WORKLOADS = {
    **dict.fromkeys(
        ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ReplicationController", "Job"), _TEMPLATE
    ),
    "CronJob": ("spec", "jobTemplate", *_TEMPLATE),
}


class Found(NamedTuple):
    sites: Sequence[Site] = ()
    warnings: Sequence[str] = ()


class Finder:
    def __init__(self, manifest: dict[str, Any], name: str, schema: schemas.Schema | None) -> None:
        self._manifest = manifest
        self._name = name
        self._schema = schema
        self._kind = str(manifest.get("kind"))
        self._group = str(manifest.get("apiVersion", "")).rpartition("/")[0]

    def find(self, other_kinds: set[str]) -> Found:
        if operators.never_makes_pods(self._group, self._kind):
            return Found()
        if warnings := operators.of_indirect_pods(self._manifest, self._group, self._kind, self._name):
            return Found(warnings=warnings)
        if operators.is_listed(self._group, self._kind):
            return self._by_table(other_kinds)
        if self._kind == "Pod" and not self._group:
            return Found([Site(("spec",))])
        template = _WORKLOADS.get(self._kind)
        if template and (at(self._manifest, template) is not None or "." not in self._group):
            return self._of_workload(template)
        fields = {path: self._fields_at(path) for path in templates.pod_specs(self._manifest)}
        if self._schema:
            by_schema = schemas.places(self._schema, self._manifest)
            fields.update({path: found for path, found in by_schema if not _is_within(path, list(fields))})
        sites = [self._site(path, found) for path, found in fields.items()]
        return Found(sites, self._of_the_rest(list(fields)) if sites else self._why_not())

    def at_paths(self, patterns: Sequence[str], known: Sequence[Site]) -> Found:
        """Return the sites at the paths where the user says that the keys go.

        A site that we know there keeps its layout.
        """
        sites = []
        by_path = {site.path: site for site in known}
        for pattern in patterns:
            paths = expand(self._manifest, pattern)
            if not paths:
                raise ProvisionError(f"The override's path {pattern} leads to no item. Fix the path.")
            for path in paths:
                if not self._fields_at(path):
                    raise ProvisionError(f"Its CRD takes no scheduling key at {dotted(path)}. {self._advice()}")
                sites.append(by_path.get(path) or self._site(path, self._fields_at(path)))
        return Found(sites)

    def is_known(self) -> bool:
        return operators.is_listed(self._group, self._kind)

    def _by_table(self, other_kinds: set[str]) -> Found:
        sites, warnings = operators.sites(self._manifest, self._group, self._kind)
        parent = operators.parent_kind(self._group, self._kind)
        if parent and not sites and parent not in other_kinds:
            warnings.append(f"It takes its pod template from its {parent}, which is not among these manifests.")
        return Found(sites, warnings)

    def _of_workload(self, template: Path) -> Found:
        if at(self._manifest, template) is None:
            return Found(warnings=[f"It is not placed, because it has no {dotted(template)}."])
        return Found([self._site(template, POD)])

    def _site(self, path: Path, fields: Fields) -> Site:
        return Site(path, fields, templates.runs_everywhere(self._manifest, path))

    def _fields_at(self, path: Path) -> Fields:
        if not self._schema:
            return POD
        there = schemas.below(self._schema, path)
        return POD if schemas.is_open(there) else schemas.fields_of(there or {})

    def _of_the_rest(self, placed: list[Path]) -> list[str]:
        left = [dotted(path) for path in templates.left_beside(self._manifest, placed)]
        return [f"It is placed only in part, and not at {some(left)}. {self._advice()}"] if left else []

    def _why_not(self) -> list[str]:
        if templates.hints_at_pods(self._manifest.get("spec")):
            may_make_pods = "." in self._group and not self._group.endswith(".k8s.io")
        elif self._schema and not schemas.is_open(schemas.below(self._schema, ("spec",))):
            may_make_pods = any(schemas.possible_paths(self._schema)) or schemas.names_an_image(self._schema)
        else:
            may_make_pods = not operators.rarely_makes_pods(self._group, self._kind)
        return [f"It may lead to pods, and is not placed. {self._advice()}"] if may_make_pods else []

    def _advice(self) -> str:
        key = f"{self._kind}/{self._name}"
        silence = f"To leave it alone, give the override `{key}: {{}}`."
        paths = [dotted(path) for path in schemas.possible_paths(self._schema or {})]
        if paths:
            example = f"`{key}: {{path: {paths[0]}}}`"
            return f"Its CRD takes the keys at {some(paths)}: give an override such as {example}. {silence}"
        if self._schema and not schemas.is_open(schemas.below(self._schema, ("spec",))):
            return f"Its CRD names no scheduling key, so see its operator's own settings. {silence}"
        return (
            "Add its CRD to the manifests, which tells where it takes which keys. Or look that up with "
            f"`kubectl explain {self._kind} --recursive`, and give `{key}` an override with that path. {silence}"
        )


def _is_within(path: Path, others: list[Path]) -> bool:
    return any(path[: len(other)] == other for other in others)
