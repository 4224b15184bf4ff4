import os
import shutil
import time

import pytest

from plugins.module_utils.host.times import format_time

A = "example.com/a"


@pytest.fixture(autouse=True)
def running(worker, node):
    worker.configure(write_burst=0)
    worker.start()
    node.expect({"feature.node.kubernetes.io/kernel-version.major": "6"})


def write_in_place(path, text):
    path.write_text(text)


def rename_into_place(path, text):
    path.with_name(".draft").write_text(text)
    path.with_name(".draft").rename(path)


@pytest.mark.parametrize("write", [write_in_place, rename_into_place])
def test_ten_bursts_each_end_with_the_last_value_and_never_drop_the_label(machine, node, write):
    node.set_labels({"example.com/theirs": "kept"})
    write(machine.features_dir / "a", f"{A}=start")
    node.expect({A: "start"})
    with node.watch() as watch:
        for burst in range(10):
            for number in range(50):
                write(machine.features_dir / "a", f"{A}={burst}-{number}\n")
                time.sleep(burst % 3 * 0.0005)
            values = (version["metadata"]["labels"].get(A) for version in watch)
            assert next(value for value in values if value in (None, f"{burst}-49")) == f"{burst}-49"
    assert node.labels()["example.com/theirs"] == "kept"


def test_a_file_is_not_read_until_it_is_closed(machine, node, settle):
    (machine.features_dir / "a").write_text(f"{A}=old")
    node.expect({A: "old"})
    with (machine.features_dir / "a").open("w", buffering=1) as file:
        settle()
        assert node.labels()[A] == "old"
        file.write(f"{A}=half\n")
        settle()
        assert node.labels()[A] == "old"
        file.write(f"{A}=whole\n")
    node.expect({A: "whole"})


def test_a_restart_keeps_the_labels_of_a_file_that_is_being_written(machine, node, worker, settle):
    (machine.features_dir / "a").write_text(f"{A}=old")
    worker.wait_for_log(f"{A}=old")
    worker.kill()
    with (machine.features_dir / "a").open("w") as file:
        worker.start()
        settle()
        assert node.labels()[A] == "old"
        file.write(f"{A}=new")
    node.expect({A: "new"})


def test_a_label_goes_with_its_file(machine, node):
    (machine.features_dir / "a").write_text(A)
    node.expect({A: "true"})
    (machine.features_dir / "a").unlink()
    node.expect({A: None})


def test_a_label_goes_at_its_expiry_time(machine, node):
    (machine.features_dir / "a").write_text(f"# +expiry-time={format_time(time.time() + 2.5)}\n{A}")
    node.expect({A: "true"})
    node.expect({A: None})


def test_a_folder_that_is_deleted_and_made_again_is_still_watched(machine, node):
    shutil.rmtree(machine.features_dir)
    machine.features_dir.mkdir()
    for value in ("first", "second"):
        (machine.features_dir / "a").write_text(f"{A}={value}")
        node.expect({A: value})


def test_a_bad_line_or_a_fifo_costs_only_itself_and_is_reported_once(machine, node, worker, settle):
    os.mkfifo(machine.features_dir / "fifo")
    (machine.features_dir / "a").write_text(f"node-role.kubernetes.io/master\n{A}\n")
    node.expect({A: "true"})
    settle()
    settle()
    assert worker.log().count("features.d/a, line 1: The label node-role.kubernetes.io/master has a prefix") == 1


def test_the_rescan_finds_what_gives_no_event(machine, node, worker):
    worker.kill()
    worker.start("--config", machine.write("/fast.conf", "core:\n  sleepInterval: 1s\n"))
    for major in ("7", "8"):
        machine.write("/proc/sys/kernel/osrelease", f"{major}.0.0\n")
        node.expect({"feature.node.kubernetes.io/kernel-version.major": major})


def test_a_source_that_fails_keeps_its_labels(machine, node, worker, settle):
    worker.wait_for_log("Published ")
    worker.kill()
    machine.at("/proc/sys/kernel/osrelease").unlink()
    worker.start()
    settle()
    worker.wait_for_log("The source kernel is incomplete. Cannot read")
    assert node.labels()["feature.node.kubernetes.io/kernel-version.major"] == "6"
