import json
import random
import time
from functools import partial

import pytest

from lab import planning
from plugins.module_utils.host.times import format_time

COUNT, PRODUCT, DERIVED = "nvidia.com/gpu.count", "nvidia.com/gpu.product", "example.com/has-gpus"
STATE = "/var/lib/kubenode/worker.json"
RULE = {"labels": {DERIVED: True}, "matchFeatures": [{"feature": "local.label", "matchExpressions": [COUNT]}]}


def text(count=8):
    return f"{COUNT}={count}\n{PRODUCT}=A100\n"


@pytest.fixture
def gfd(machine, node, worker):
    """Give a function that starts the worker with a grace, and returns the label file gfd once it is published.

    A rule reads that file's label, and gives one of its own.
    """

    def start(**grace):
        worker.configure(removal_grace=grace)
        machine.write("/etc/kubernetes/node-feature-discovery/custom.d/gpu", json.dumps([RULE]))
        (machine.features_dir / "gfd").write_text(text())
        worker.start()
        worker.wait_for_log(f"{COUNT}=8")
        return machine.features_dir / "gfd"

    return start


def test_a_file_that_comes_back_moves_only_the_label_that_changed(gfd, node, worker):
    file = gfd(**{"*": 0})
    with node.history(COUNT, PRODUCT, DERIVED) as seen:
        file.unlink()
        worker.wait_for_log(f"Holding for up to 120 s, in case they come back: {COUNT} {PRODUCT}")
        assert "gone, and held for 1" in worker.command("status").stdout
        file.write_text(text(7))
        node.expect({COUNT: "7"})
    assert seen == [["8", "A100", "true"], ["7", "A100", "true"]]


def test_a_file_that_stays_away_loses_its_labels_when_the_grace_ends(gfd, node):
    file = gfd(**{"gfd*": 1.5})
    began = time.monotonic()
    file.unlink()
    node.expect({COUNT: None, PRODUCT: None, DERIVED: None})
    assert time.monotonic() - began >= 1.5


def test_a_label_that_a_present_file_drops_gets_only_the_default_grace(gfd, node):
    file = gfd()
    began = time.monotonic()
    file.write_text(f"{COUNT}=8")
    node.expect({COUNT: "8", PRODUCT: None})
    assert time.monotonic() - began >= 1


def test_a_held_file_never_hides_a_value_that_was_written_since(gfd, machine, node):
    file = gfd()
    (machine.features_dir / "gfd-draft").write_text(text(7))
    node.expect({COUNT: "7"})
    (machine.features_dir / "gfd-draft").unlink()
    file.write_text(text(6))
    node.expect({COUNT: "6"})


def format_1(machine):
    stored = json.loads(machine.at(STATE).read_text())
    machine.write(STATE, json.dumps({"format": 1, **{key: stored[key] for key in ("node_uid", "labels", "left_out")}}))


@pytest.mark.parametrize("while_down", [False, True], ids=["gone before the kill", "gone after it"])
@pytest.mark.parametrize(
    "event",
    [
        pytest.param(lambda machine: None, id="kill -9"),
        pytest.param(lambda machine: machine.write("/proc/sys/kernel/random/boot_id", "next"), id="reboot"),
        pytest.param(lambda machine: machine.write(STATE, "\0\0"), id="corrupt state"),
        pytest.param(format_1, id="state of format 1"),
    ],
)
def test_a_hold_survives(gfd, machine, node, worker, settle, event, while_down):
    file = gfd()
    with node.history(COUNT, PRODUCT) as seen:
        if not while_down:
            file.unlink()
            worker.wait_for_log("Holding")
        settle()
        worker.kill()
        file.unlink(missing_ok=True)
        event(machine)
        worker.start()
        worker.wait_for_log("Holding for up to 1", 1 if while_down else 2)
        settle()
    assert seen == [["8", "A100"]]


@pytest.mark.slow
def test_restarts_do_not_prolong_a_hold(gfd, node, worker):
    gfd(**{"gfd*": 3}).unlink()
    worker.wait_for_log("Holding")
    for _ in range(8):
        time.sleep(0.5)
        worker.kill()
        worker.start()
    node.expect({COUNT: None}, timeout=2)


def test_a_state_that_is_older_than_the_node_brings_no_old_value_back(gfd, machine, node, worker, settle):
    file = gfd()
    settle()
    older = machine.at(STATE).read_text()
    file.write_text(text(7))
    node.expect({COUNT: "7"})
    worker.kill()
    file.unlink()
    machine.write(STATE, older)
    with node.history(COUNT) as seen:
        worker.start()
        settle()
    assert seen == [["7"]]


@pytest.mark.parametrize("labels", [None, {PRODUCT: "A100"}], ids=["state absent", "a label less"])
def test_what_the_user_removes_is_not_held(gfd, machine, node, labels):
    gfd(**{"*": 600})
    planning.converge(machine, {"feature_files": {"gfd": {"labels": labels} if labels else {"state": "absent"}}})
    node.expect({COUNT: None, DERIVED: None})
    assert [path.name for path in machine.features_dir.iterdir()] == (["gfd"] if labels else [])


@pytest.mark.parametrize("removed", [False, True], ids=["in its file", "while its file is held"])
def test_an_expired_label_is_not_held(gfd, node, removed):
    file = gfd(**{"*": 600})
    file.write_text(f"{PRODUCT}=A100\n# +expiry-time={format_time(time.time() + 2)}\n{COUNT}=7")
    node.expect({COUNT: "7"})
    if removed:
        file.unlink()
    node.expect({COUNT: None, DERIVED: None, PRODUCT: "A100"})


@pytest.mark.parametrize("restart", [False, True], ids=["running", "across a restart"])
def test_a_node_that_is_registered_again_does_not_get_the_holds_of_the_old_one(gfd, node, worker, restart):
    gfd().unlink()
    worker.wait_for_log("Holding")
    if restart:
        worker.kill()
    node.delete()
    node.create()
    with node.history(COUNT, DERIVED) as seen:
        if restart:
            worker.start()
        node.expect({"feature.node.kubernetes.io/kernel-version.major": "6"})
    assert seen == [[None, None]]


@pytest.mark.slow
def test_a_hundred_restarts_of_a_producer_and_many_kills_show_no_flap(gfd, node, worker, settle):
    file, chance = gfd(), random.Random(4)
    with node.history(COUNT, PRODUCT, DERIVED) as seen:
        for number in range(100):
            steps = [
                file.unlink,
                partial(time.sleep, 1.2 if number % 25 == 0 else 0.02),
                lambda: file.write_text(text()),
            ]
            if number % 3 == 0:
                first, second = sorted(chance.choices(range(4), k=2))
                steps.insert(second, worker.start)
                steps.insert(first, worker.kill)
            for step in steps:
                step()
                time.sleep(chance.random() * 0.02)
        settle()
    assert seen == [["8", "A100", "true"]]
    # A busy worker sees only some of the short gaps.
    assert worker.log().count("Holding") >= 10
