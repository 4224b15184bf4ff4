"""What a producer or a rule may do wrong, and what that may cost."""

import json
import signal
import sys
import time

import pytest

from plugins.module_utils.nfd.labels.custom import CUSTOM_DIR

A = "example.com/a"
MAJOR = "feature.node.kubernetes.io/kernel-version.major"


@pytest.mark.slow
def test_a_producer_that_never_settles_gets_its_burst_and_its_last_value(machine, node, worker, settle):
    worker.configure(write_burst=10)
    worker.start()
    settle()
    with node.history(A) as seen:
        for number in range(200):
            (machine.features_dir / "a").write_text(f"{A}={number}")
            time.sleep(0.02)
        worker.wait_for_metrics(files_throttled=1)
        node.expect({A: "199"})
    assert 5 < len(seen) < 20
    worker.wait_for_metrics(files_throttled=0)
    assert worker.log().count("local:a changes too often") == 1


@pytest.mark.slow
def test_producers_that_take_a_moment_to_write_keep_their_labels_for_90_s(machine, node, worker, settle):
    folder = machine.features_dir
    names = [f"example.com/{kind}" for kind in ("emptied", "appended", "renamed")]

    def finish(turn):
        (folder / "emptied").write_text(f"{names[0]}={turn}")
        with (folder / "appended").open("a") as stream:
            stream.write(f"{names[1]}={turn}")
        (folder / f"renamed-{turn - 1:04}").unlink(missing_ok=True)

    (folder / "renamed-0000").write_text(f"{names[2]}=0")
    finish(0)
    worker.start()
    node.expect(dict.fromkeys(names, "0"))
    with node.history(*names) as seen:
        for turn in range(1, 226):
            (folder / "emptied").write_text("")
            (folder / "appended").write_text(f"example.com/head={turn}\n")
            (folder / f"renamed-{turn:04}").write_text(f"{names[2]}={turn}")
            time.sleep(0.3)
            finish(turn)
            time.sleep(0.1)
        node.expect(dict.fromkeys(names, "225"))
    assert [values for values in seen if None in values] == []
    assert 20 < len(seen) <= 60 + 2 * 90


@pytest.mark.parametrize("has_own_state", [False, True])
def test_a_second_run_by_hand_is_refused(node, worker, tmp_path, has_own_state):
    worker.start()
    node.expect({MAJOR: "6"})
    second = worker.command("run", *(["--state-dir", tmp_path / "state"] if has_own_state else []))
    assert (second.returncode, "The worker is running" in second.stderr) == (1, True)


def test_a_pattern_that_never_ends_costs_only_its_rule(machine, node, worker, settle):
    machine.write("/sys/devices/virtual/dmi/id/product_name", f"{'PowerEdge' * 6}.1\n")
    slow = {"product_name": {"op": "InRegexp", "value": ["^([A-Za-z0-9]+-?)+$"]}}
    rules = [
        {"name": "slow", "matchFeatures": [{"feature": "system.dmiid", "matchExpressions": slow}]},
        {"labels": {A: "1"}},
    ]
    machine.write(f"{CUSTOM_DIR}/rules", json.dumps(rules))
    worker.start()
    node.expect({A: "1"})
    settle()
    worker.wait_for_metrics(problems=1)
    assert worker.log().count("takes too long on") == 1
    worker.stop()


@pytest.mark.slow
def test_a_file_that_stays_open_is_logged_and_counted(machine, node, worker):
    (machine.features_dir / "a").write_text(f"{A}=old")
    worker.start()
    node.expect({A: "old"})
    worker.wait_for_metrics(in_sync=1)
    with (machine.features_dir / "a").open("w", buffering=1) as file:
        file.write(f"{A}=new\n")
        worker.wait_for_log("features.d/a stays open for writing")
        worker.wait_for_metrics(files_open=1)
    node.expect({A: "new"})
    worker.wait_for_metrics(files_open=0)


def test_a_file_that_grows_past_its_limit_keeps_its_labels_through_a_restart(machine, node, worker, settle):
    (machine.features_dir / "a").write_text(f"{A}=1\n")
    worker.start()
    worker.wait_for_log(f"{A}=1")
    (machine.features_dir / "a").write_text(f"{A}=2\n{'#' * 65536}")
    for _ in range(2):
        settle()
        worker.wait_for_metrics(problems=1, labels_held=0)
        assert node.labels()[A] == "1"
        worker.stop()
        worker.start()


def test_new_files_past_the_cap_displace_nothing_and_the_log_stays_short(machine, node, worker):
    (machine.features_dir / "z").write_text(A)
    worker.start()
    node.expect({A: "true"})
    for file in range(20):
        machine.write(
            f"/etc/kubernetes/node-feature-discovery/features.d/{file:02}",
            "".join(f"a.b/{file}-{line:055}\n" for line in range(500)),
        )
    worker.wait_for_log("which is the limit, so some are left out")
    worker.wait_for_metrics(labels_held=0, in_sync=1)
    node.expect({A: "true", MAJOR: "6"}, timeout=0)
    assert max(map(len, worker.log().splitlines())) < 2000


def test_a_folder_that_cannot_be_watched_is_named_and_inotify_is_not_blamed(machine, worker):
    machine.features_dir.chmod(0)
    worker.start(within=["unshare", "--map-root-user", "setpriv", "--bounding-set=-all"])
    worker.wait_for_log("features.d, so it is read once a second: Permission denied")
    machine.features_dir.chmod(0o755)
    assert "used up" not in worker.log()


def test_the_state_of_the_first_release_opens_whole(machine, node, worker, settle):
    (machine.features_dir / "gfd").write_text(f"{A}=8")
    worker.start()
    node.expect({A: "8"})
    worker.stop()
    (machine.features_dir / "gfd").unlink()
    entry = {"line": 1, "name": A, "value": "8", "expires": None, "boot": None, "is_label": True, "is_feature": True}
    stored = {
        "format": 2,
        "node_uid": node.admin.node(node.name)["metadata"]["uid"],
        "namespace": "",
        "labels": {A: {"value": "8", "origin": "local:gfd", "own": True}},
        "contested": [],
        "left_out": {},
        "holds": {
            "boot": "first-boot",
            "files": {"gfd": {"until": time.monotonic() + 100, "entries": [entry]}},
            "labels": {},
        },
    }
    machine.write("/var/lib/kubenode/worker.json", json.dumps(stored))
    worker.start()
    settle()
    worker.wait_for_metrics(labels_held=1)
    assert f"{A}=8 local:gfd gone, and held for" in " ".join(worker.command("status").stdout.split())


WITH_A_DYING_THREAD = """
import runpy, signal, sys, threading
signal.signal(signal.SIGUSR1, lambda *_: threading.Thread(target=lambda: 1 / 0).start())
sys.argv = sys.argv[sys.argv.index("run") - 1 :]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def test_a_worker_does_not_outlive_one_of_its_threads(worker):
    worker.start(within=[sys.executable, "-c", WITH_A_DYING_THREAD])
    worker.process.child.send_signal(signal.SIGUSR1)
    assert worker.process.child.wait(20) == 1
    assert "A thread has failed, so the worker ends: ZeroDivisionError" in worker.log()
