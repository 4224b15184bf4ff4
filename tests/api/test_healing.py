import time

import pytest

from lab.support import wait_for

A, B = "example.com/a", "example.com/b"


@pytest.fixture(autouse=True)
def published(machine, node, worker):
    (machine.features_dir / "a").write_text(f"{A}=ours\n{B}=ours")
    worker.start()
    worker.wait_for_log(f"{A}=ours")


@pytest.mark.parametrize("value", [None, "theirs"], ids=["removed", "changed"])
def test_a_label_that_someone_undoes_is_restored_without_a_rescan(node, worker, value):
    node.set_labels({A: value})
    node.expect({A: "ours"})
    worker.wait_for_log(f"Restored {A},")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("value", "blame"), [("theirs", "admin keeps changing it"), (None, "someone keeps removing it")]
)
def test_a_rival_is_named_and_not_fought_in_a_loop(machine, node, worker, value, blame):
    rounds, deadline = 0, time.monotonic() + 4
    while time.monotonic() < deadline:
        if node.labels().get(A) == "ours":
            node.set_labels({A: value})
            rounds += 1
    assert 3 <= rounds <= 7
    assert f"The label {A} is left out: {blame}" in worker.log()
    (machine.features_dir / "a").write_text(f"{A}=ours\n{B}=new")
    node.expect({B: "new"})
    node.expect({A: "ours"})


@pytest.fixture
def policy(node):
    """Have the real API server refuse the value `bad`, and the removal of B."""
    name, group = {"name": node.name}, "admissionregistration.k8s.io/v1"
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["nodes"], "operations": ["UPDATE"]}
    expression = f"object.metadata.labels.all(k, object.metadata.labels[k] != 'bad') && '{B}' in object.metadata.labels"
    spec = {
        "matchConstraints": {"resourceRules": [{**rule, "resourceNames": [node.name]}]},
        "validations": [{"expression": expression, "message": "Not that"}],
    }
    binding = {"policyName": node.name, "validationActions": ["Deny"]}
    objects = [
        {"apiVersion": group, "kind": "ValidatingAdmissionPolicy", "metadata": name, "spec": spec},
        {"apiVersion": group, "kind": "ValidatingAdmissionPolicyBinding", "metadata": name, "spec": binding},
    ]
    node.admin.create(*objects)
    path, probe = f"/api/v1/nodes/{node.name}?dryRun=All", {"metadata": {"labels": {"probe": "bad"}}}
    wait_for("the policy to apply", lambda: node.admin.refuses("PATCH", path, probe))
    yield
    node.admin.delete(*objects)


@pytest.mark.usefixtures("policy")
def test_a_change_that_the_server_refuses_costs_only_itself(machine, node, worker):
    good = {f"example.com/n{number}": "good" for number in range(20)}
    lines = [f"{A}=bad", "example.com/n10x=bad", *(f"{name}=good" for name in good)]
    (machine.features_dir / "a").write_text("\n".join(lines))
    node.expect({**good, A: "ours", "example.com/n10x": None})
    worker.wait_for_metrics(labels_rejected=3, in_sync=1)
    assert "denied request: Not that" in worker.command("status").stdout
    (machine.features_dir / "a").write_text(f"{A}=fixed")
    node.expect({A: "fixed", B: "ours", "example.com/n1": None})


def test_the_deny_and_allow_lists_decide_as_in_a_stock_master(machine, node, worker, settle):
    taken = ["ok.corp.example/a", "corp.example/a", "node.kubernetes.io/a"]
    refused = ["x.corp.example/a", "vendor.example/a", "corp.example/secret", "a.kubernetes.io/a", "a.k8s.io/a"]
    (machine.features_dir / "b").write_text("\n".join(taken + refused))
    worker.kill()
    worker.configure(
        label_policy={
            "denyLabelNs": ["*.corp.example", "vendor.example"],
            "extraLabelNs": ["ok.corp.example", "node.kubernetes.io"],
            "labelWhiteList": "^[^s]",
        }
    )
    worker.start()
    node.expect({**dict.fromkeys(taken, "true"), **dict.fromkeys(refused)})
    worker.wait_for_log("x.corp.example/a is denied by *.corp.example in denyLabelNs")
