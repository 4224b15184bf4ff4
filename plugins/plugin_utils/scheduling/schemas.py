"""What a CustomResourceDefinition says about where its objects take scheduling keys."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import Any

from .blocks import AFFINITIES
from .paths import EACH, Path, at, children
from .site import POD, Fields

Schema = dict[str, Any]
_ANYTHING = "x-kubernetes-preserve-unknown-fields"
# Creating another key, such as spec.exporter, might turn a component on.
_ONLY_WRAPS = re.compile(
    r"(?i)spec|affinity|(pod)?(template|config|options|settings)?|.*(placement|scheduling)(config)?"
)


def index(manifests: Iterable[dict[str, Any]]) -> dict[tuple[str, str], Schema]:
    """Return the schema of each apiVersion and kind that the manifests define."""
    schemas = {}
    for manifest in manifests:
        if manifest.get("kind") != "CustomResourceDefinition":
            continue
        for dummy, version in children(at(manifest, "spec.versions")):
            schema = at(version, "schema.openAPIV3Schema")
            if isinstance(schema, dict):
                api_version = f"{at(manifest, 'spec.group')}/{version.get('name')}"
                schemas[api_version, str(at(manifest, "spec.names.kind"))] = schema
    return schemas


def below(schema: Schema, path: Path) -> Schema | None:
    """Return the schema of what is at `path`, or None if the schema rejects the path."""
    for key in path:
        found = at(schema, ("properties", key)) or schema.get(
            "items" if isinstance(key, int) else "additionalProperties"
        )
        if not isinstance(found, dict):
            return {_ANYTHING: True} if found or schema.get(_ANYTHING) else None
        schema = found
    return schema


def is_open(schema: Schema | None) -> bool:
    return bool(schema and schema.get(_ANYTHING))


def fields_of(schema: Schema) -> Fields:
    """Map each scheduling key that the schema takes to its path there.

    Only what the schema names counts. A nodeSelector with matchLabels is something else.
    """
    names = _properties(schema)
    fields = {kind: kind for kind in AFFINITIES if kind in names}
    if "affinity" in names:
        fields.update({kind: POD[kind] for kind in AFFINITIES if below(schema, ("affinity", kind)) is not None})
    if (
        "nodeSelector" in names
        and at(names, "nodeSelector.type") == "object"
        and not _properties(names["nodeSelector"])
    ):
        fields["nodeSelector"] = "nodeSelector"
    if at(names, "tolerations.type") == "array":
        fields["tolerations"] = "tolerations"
    return fields


def places(schema: Schema, value: object, path: Path = ()) -> Iterator[tuple[Path, Fields]]:
    """Yield the places that take the keys and are in the object, or can be made with no other effect."""
    fields = fields_of(schema)
    if _schedules(fields):
        yield path, fields
    own = {where.partition(".")[0] for where in fields.values()} if _schedules(fields) else set()
    present = {key: item for key, item in children(value) if isinstance(item, (dict, list))}
    makeable: dict[str, object] = {
        key: {}
        for key, each in _properties(schema).items()
        if not _schedules(fields) and _ONLY_WRAPS.fullmatch(str(key)) and not at(each, "required")
    }
    for key, item in {**makeable, **present}.items():
        deeper = below(schema, (key,))
        if deeper and key not in own and (path or key != "status"):
            yield from places(deeper, item, (*path, key))


def possible_paths(schema: Schema, path: Path = ()) -> Iterator[Path]:
    """Yield every place that takes tolerations, whether or not an object has it."""
    if "tolerations" in fields_of(schema):
        yield path
        return
    deeper = {**_properties(schema), EACH: schema.get("items") or schema.get("additionalProperties")}
    for key, each in deeper.items():
        if isinstance(each, dict) and (path or key != "status"):
            yield from possible_paths(each, (*path, key))


def names_an_image(schema: Schema) -> bool:
    return "image" in _properties(below(schema, ("spec",)))


def _schedules(fields: Fields) -> bool:
    """Return whether a place takes at least two of nodeSelector, tolerations and nodeAffinity.

    A nodeSelector alone often chooses nodes to configure, and has nothing to do with pods.
    """
    return sum(key in fields for key in ("nodeSelector", "tolerations", "nodeAffinity")) >= 2


def _properties(schema: object) -> dict[str, Any]:
    return dict(children(at(schema, "properties")))
