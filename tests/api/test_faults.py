"""Each fault ends with the right labels on a real API server."""

import itertools
import shutil
import signal
import time
from pathlib import Path

import pytest

from lab.support import wait_for

A = "example.com/a"
GPU = "feature.node.kubernetes.io/pci-0302_10de.present"
# A user namespace gives the worker limits and mounts of its own.
ALONE = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-ec"]
pytestmark = pytest.mark.slow


@pytest.fixture
def write(machine):
    def to(value):
        (machine.features_dir / "a").write_text(f"{A}={value}")

    to("old")
    return to


@pytest.fixture
def watching(proxy, worker, node, write):
    worker.start()
    node.expect({A: "old"})
    wait_for("the worker's watch", proxy.watches)


@pytest.mark.usefixtures("watching")
@pytest.mark.parametrize("status", [0, 401, 403, 500, 503], ids=lambda status: str(status or "connection closed"))
def test_errors_are_retried_less_and_less_often(proxy, node, worker, write, status):
    proxy.refusal = (status, {})
    write("new")
    time.sleep(2)
    assert 3 <= len(proxy.requests) - 3 <= 16
    worker.wait_for_metrics(in_sync=0)
    proxy.refusal = None
    node.expect({A: "new"})
    worker.wait_for_metrics(in_sync=1)
    assert worker.log().count("Cannot publish") == 1


@pytest.mark.usefixtures("watching")
def test_retry_after_is_obeyed_however_often_the_files_change(proxy, node, write):
    proxy.refusal, first = (429, {"Retry-After": "2"}), len(proxy.requests)
    for number in range(20):
        write(number)
        time.sleep(0.1)
    proxy.refusal = None
    node.expect({A: "19"})
    refused, next_one, *_ = (request for request in proxy.requests[first:] if "watch=1" not in request.path)
    assert next_one.time - refused.time >= 2


@pytest.mark.usefixtures("watching")
def test_a_watch_that_ends_with_410_is_opened_again(proxy, node):
    proxy.watch_error = 410
    node.set_labels({A: None})
    wait_for("a new watch", lambda: proxy.watches() > 1)
    proxy.watch_error = None
    node.expect({A: "old"})


@pytest.mark.usefixtures("watching")
def test_half_open_connections_are_replaced_and_so_is_the_watch(proxy, node, write):
    proxy.silent_until = time.monotonic()
    write("new")
    node.expect({A: "new"}, timeout=25)
    node.set_labels({A: None})
    node.expect({A: "new"}, timeout=25)


def test_a_rotated_certificate_is_used_once_the_old_one_has_expired(control_plane, machine, node, worker, write):
    def rotate(seconds):
        pem = control_plane.authority.issue(f"system:node:{node.name}", "system:nodes", seconds=seconds)
        machine.write(str(node.kubeconfig.with_suffix(".pem")), pem.decode())

    rotate(4)
    worker.start()
    node.expect({A: "old"})
    rotate(3600)
    time.sleep(4)
    write("new")
    node.expect({A: "new"})
    assert "Cannot publish" not in worker.log()


def test_a_folder_that_is_missing_at_first_and_then_replaced_is_followed(machine, node, worker, tmp_path):
    shutil.rmtree(machine.features_dir.parent)
    worker.start()
    for value in ("first", "second"):
        (tmp_path / "new/features.d").mkdir(parents=True)
        (tmp_path / "new/features.d/a").write_text(f"{A}={value}")
        if machine.features_dir.exists():
            machine.features_dir.parent.rename(tmp_path / "old")
        (tmp_path / "new").rename(machine.features_dir.parent)
        node.expect({A: value})
    shutil.rmtree(machine.features_dir)
    node.expect({A: None})


def test_a_change_whose_event_was_lost_in_an_overflow_arrives(machine, node, worker, write):
    worker.start()
    node.expect({A: "old"})
    worker.process.child.send_signal(signal.SIGSTOP)
    room = int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())
    for name in itertools.islice(itertools.cycle([".x", ".y"]), room + 10):
        (machine.features_dir / name).touch()
    write("new")
    worker.process.child.send_signal(signal.SIGCONT)
    node.expect({A: "new"})


@pytest.mark.parametrize("limit", ["instances", "watches"])
def test_without_inotify_the_files_are_polled(node, worker, write, limit):
    worker.start(within=[*ALONE, f'echo 0 > /proc/sys/user/max_inotify_{limit}; exec "$@"', "-"])
    worker.wait_for_log("inotify is used up")
    write("new")
    node.expect({A: "new"})


@pytest.mark.parametrize(
    ("prepare", "reason"),
    [
        pytest.param('mount -t tmpfs -o size=4k none "$0"; echo > "$0/full"', "No space left", id="full"),
        pytest.param('mount -t tmpfs -o ro none "$0"', "Read-only file system", id="read-only"),
    ],
)
def test_a_disk_that_cannot_be_written_costs_no_label_and_no_hold(machine, node, worker, settle, prepare, reason):
    machine.at("/var/lib/kubenode").mkdir()
    confined = [*ALONE, f'{prepare}; exec "$@"', machine.at("/var/lib/kubenode")]
    (machine.features_dir / "gfd").write_text("nvidia.com/gpu.count=8")
    worker.start(within=confined)
    worker.wait_for_log(f"Cannot save the state in {machine.at('/var/lib/kubenode')}: {reason}")
    node.expect({"nvidia.com/gpu.count": "8"})
    with node.history("nvidia.com/gpu.count") as seen:
        (machine.features_dir / "gfd").unlink()
        settle()
        worker.kill()
        worker.start(within=confined)
        settle()
    assert seen == [["8"]]


@pytest.mark.parametrize(
    "damage", ["", "[]", '{"labels": 7}', '{"node_uid": "x", "labels": {}, "left_out": {}, "holds": 1}']
)
def test_with_a_corrupt_state_a_stale_label_still_goes(machine, node, worker, write, damage):
    worker.start()
    node.expect({A: "old"})
    worker.kill()
    machine.write("/var/lib/kubenode/worker.json", damage)
    (machine.features_dir / "a").write_text("example.com/b")
    worker.start()
    node.expect({A: None, "example.com/b": "true"})


def test_a_device_that_is_plugged_in_shows_before_the_rescan(machine, node, worker, settle):
    worker.start()
    settle()
    machine.add_pci("0000:01:00.0", "0302", "10de")
    node.expect({GPU: "true"})
    shutil.rmtree(machine.at("/sys/bus/pci/devices/0000:01:00.0"))
    node.expect({GPU: None})
