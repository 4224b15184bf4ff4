import json

import pytest

A = "example.com/a"


@pytest.mark.portable
def test_run_works_with_flags_alone_and_labels_prints_what_it_publishes(machine, node, worker, tmp_path):
    machine.at("/etc/kubernetes/kubelet.conf").unlink()
    (tmp_path / "files").mkdir()
    (tmp_path / "files/a").write_text(A)
    flags = ["--kubeconfig", node.kubeconfig, "--features-dir", tmp_path / "files", "--state-dir", tmp_path / "state"]
    worker.start(*flags, "--node-name", node.name)
    worker.wait_for_log(f"{A}=true")
    assert json.loads(worker.command("labels", *flags).stdout) == node.labels()
    assert (tmp_path / "state/worker.json").exists()


@pytest.mark.portable
def test_status_gives_each_labels_origin_and_fate(machine, node, worker):
    node.set_labels({"example.com/b": "theirs"})
    (machine.features_dir / "file").write_text(f"{A}\nexample.com/b=ours\nbad name\n")
    worker.start()
    worker.wait_for_log("Published ")
    lines = [" ".join(line.split()) for line in worker.command("status").stdout.splitlines()]
    assert f"{A}=true local:file published" in lines
    assert "example.com/b=ours local:file left out: admin has set it to 'theirs'" in lines
    assert "line 3: The label name 'bad name' is invalid." in lines[-1]


def test_prune_removes_our_labels_and_no_others(machine, node, worker, settle):
    theirs = {"example.com/shared": "true", "example.com/theirs": "true"}
    node.set_labels(theirs)
    (machine.features_dir / "a").write_text("example.com/shared")
    worker.start()
    settle()
    worker.kill()
    assert "Removed example.com/mark\n" in worker.command("prune").stdout
    assert node.labels() == theirs
    again = worker.command("prune")
    assert (again.returncode, again.stdout) == (0, "")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        pytest.param(["--config", "/nonexistent"], "/nonexistent", id="a config that was named must exist"),
        pytest.param(["--root", "/nonexistent"], "The root /nonexistent is not a folder", id="so must the root"),
    ],
)
def test_a_bad_flag_ends_the_worker_with_one_line(worker, flags, message):
    result = worker.command("run", *flags)
    assert (result.returncode, len(result.stderr.splitlines())) == (1, 1)
    assert message in result.stderr


def test_credentials_that_are_not_a_nodes_need_a_node_name(control_plane, worker):
    result = worker.command("prune", "--kubeconfig", control_plane.admin_kubeconfig)
    assert result.returncode == 1
    assert "is for admin, not for a node. Use the kubelet's, or give --node-name." in result.stderr
