import threading

import pytest

from lab import planning
from plugins.module_utils.engine.transaction import apply_final
from plugins.module_utils.host.errors import ChangeError
from plugins.module_utils.host.root import Root
from plugins.module_utils.parts.feature_files import Spec, plan_on

A = "example.com/a"


def ensure(machine, labels, timeout=15):
    spec = Spec([{"name": "a", "labels": labels, "expires": None}], wait_timeout=timeout)
    plan = plan_on(spec, Root(str(machine.path)))
    apply_final(plan)
    for wait in plan.waits:
        wait()


@pytest.mark.parametrize(
    ("labels", "value"), [pytest.param({A: "new"}, "new", id="added"), pytest.param(None, None, id="removed")]
)
def test_wait_returns_only_once_the_node_matches(machine, node, worker, labels, value):
    worker.start()
    ensure(machine, {A: "old"})
    worker.kill()
    seen = []
    waiter = threading.Thread(target=lambda: (ensure(machine, labels), seen.append(node.labels().get(A))))
    waiter.start()
    worker.start()
    waiter.join()
    assert seen == [value]


def test_with_no_worker_wait_names_the_missing_label(machine, node):
    with pytest.raises(ChangeError, match=rf"It lacks {A}=1\. Check that the worker runs"):
        ensure(machine, {A: "1"}, timeout=0.1)


def test_wait_names_a_later_file_that_overrides_the_label(machine, node):
    (machine.features_dir / "z").write_text(f"{A}=2")
    with pytest.raises(ChangeError, match="local:z overrides it with 2"):
        ensure(machine, {A: "1"})


def test_the_module_waits(machine, node, worker, run_tasks):
    worker.start()
    common = f"directory: {machine.features_dir}, kubeconfig: {node.kubeconfig}, wait: true, wait_timeout: 2"
    node.set_labels({"example.com/taken": "theirs"})
    results = run_tasks(f"""
- kubenode.provision.feature_file: {{name: a, labels: {{{A}: 8}}, {common}}}
  register: published
- kubenode.provision.feature_file: {{name: b, labels: {{example.com/taken: ours}}, {common}}}
  register: blocked
""")
    assert (results["published"]["failed"], node.labels()[A]) == (False, "8")
    assert "It lacks example.com/taken=ours." in results["blocked"]["msg"]


def test_there_is_nothing_to_wait_for_once_the_node_has_the_labels(machine, node, worker):
    worker.start()
    ensure(machine, {A: "1"})
    spec = planning.node_spec({"feature_files": {"a": {"labels": {A: 1}}}, "feature_files_wait": True})
    assert not planning.plan(machine, spec).waits
    worker.kill()
    node.set_labels({A: None})
    assert planning.plan(machine, spec).waits
