"""What the filter writes, a real API server takes with strict field validation."""

import pytest

from lab.admin import collection_of
from lab.support import wait_for
from plugins.module_utils.host.errors import ProvisionError
from plugins.plugin_utils.scheduling import placement

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
TOLERATIONS = [{"key": "pool", "operator": "Exists"}]
BLOCK = {
    "nodeSelector": {"pool": "infra"},
    "tolerations": TOLERATIONS,
    "affinity": {"podAntiAffinity": {REQUIRED: [{"topologyKey": "zone"}]}},
}
TEXT = {"type": "string"}
OPEN = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
LIST = {"type": "array", "items": OPEN}
SELECTOR = {"type": "object", "additionalProperties": TEXT}
TEMPLATE = {"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [{"name": "main", "image": "none"}]}}


def having(**properties):
    return {"type": "object", "properties": properties}


ALL_THREE = having(nodeSelector=SELECTOR, tolerations=LIST, affinity=OPEN)


@pytest.fixture
def send(control_plane):
    def create(manifest):
        path = f"{collection_of(manifest)}?fieldValidation=Strict&dryRun=All"
        return control_plane.admin.call("POST", path, manifest)["spec"]

    return create


@pytest.fixture
def define(control_plane):
    """Give a function that creates a CRD, and returns it with one object of its kind."""
    made = []

    def create(kind, schema, spec):
        plural, version = f"{kind.lower()}s", {"name": "v1", "served": True, "storage": True}
        definition = {
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": f"{plural}.example.com"},
            "spec": {
                "group": "example.com",
                "scope": "Cluster",
                "names": {"kind": kind, "plural": plural},
                "versions": [{**version, "schema": {"openAPIV3Schema": having(spec=schema)}}],
            },
        }
        control_plane.admin.create(definition)
        made.append(definition)
        wait_for("the CRD", lambda: control_plane.admin.call("GET", f"/apis/example.com/v1/{plural}"))
        return [definition, {"apiVersion": "example.com/v1", "kind": kind, "metadata": {"name": "it"}, "spec": spec}]

    yield create
    control_plane.admin.delete(*made)


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "ReplicaSet", "DaemonSet"])
def test_built_in_workloads(send, kind):
    spec = {"selector": {"matchLabels": {"a": "b"}}, "template": TEMPLATE}
    given = {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": "it", "namespace": "default"}, "spec": spec}
    stored = send(*placement.apply([given], BLOCK).objects)["template"]["spec"]
    wanted = {"tolerations": TOLERATIONS} if kind == "DaemonSet" else BLOCK
    assert {key: stored[key] for key in BLOCK if key in stored} == wanted


@pytest.mark.parametrize(
    ("kind", "schema", "spec", "stored", "warning"),
    [
        pytest.param("Flat", ALL_THREE, {}, BLOCK, "", id="in its spec"),
        pytest.param("Wrapped", having(placement=ALL_THREE), {}, {"placement": BLOCK}, "", id="below a wrapper"),
        pytest.param(
            "Pooled",
            having(pools={"type": "array", "items": ALL_THREE}, exporter=ALL_THREE),
            {"pools": [{}, {}]},
            {"pools": [BLOCK, BLOCK]},
            "",
            id="in each item, and not in a component that is off",
        ),
        pytest.param(
            "Narrow",
            having(nodeSelector=SELECTOR, tolerations=LIST),
            {},
            {"nodeSelector": {"pool": "infra"}, "tolerations": TOLERATIONS},
            "spec takes no podAntiAffinity",
            id="only the keys that it has",
        ),
        pytest.param("Hidden", having(server=ALL_THREE), {}, {}, "`Hidden/it: {path: spec.server}`", id="told where"),
        pytest.param("Grant", having(user=TEXT), {"user": "a"}, {"user": "a"}, "", id="no pods and no warning"),
    ],
)
def test_a_resource_is_placed_where_its_crd_takes_the_keys(define, send, kind, schema, spec, stored, warning):
    placed, warnings = placement.apply(define(kind, schema, spec), BLOCK)
    assert send(placed[1]) == stored
    assert [warning in each for each in warnings] == [True] * bool(warning), warnings


def test_a_path_that_the_server_would_reject_is_refused_and_the_advice_works(control_plane, define, send):
    given = define("Vault", having(server=ALL_THREE), {})
    assert control_plane.admin.refuses(
        "POST", f"{collection_of(given[1])}?fieldValidation=Strict", {**given[1], "spec": BLOCK}
    )
    with pytest.raises(ProvisionError, match=r"takes no scheduling key at spec\..*path: spec\.server"):
        placement.apply(given, BLOCK, {"Vault/it": {"path": "spec"}})
    assert send(placement.apply(given, BLOCK, {"Vault/it": {"path": "spec.server"}}).objects[1]) == {"server": BLOCK}
