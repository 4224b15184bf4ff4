import json
import shutil

import pytest

from plugins.module_utils.nfd.labels.custom import CUSTOM_DIR

A, B = "example.com/a", "example.com/b"
GPU = "feature.node.kubernetes.io/pci-0302_10de.present"


def rule(label, feature, expression):
    return {
        "name": label,
        "labels": {label: "true"},
        "matchFeatures": [{"feature": feature, "matchExpressions": [expression]}],
    }


def test_the_target_of_a_link_is_watched_even_before_it_exists(machine, node, worker, settle):
    (machine.features_dir / "a").symlink_to(machine.at("/run/producer/labels"))
    worker.start()
    settle()
    target = machine.write("/run/producer/labels", f"{A}=renamed")
    node.expect({A: "renamed"})
    target.write_text(f"{A}=in-place")
    node.expect({A: "in-place"})
    target.unlink()
    node.expect({A: None})


@pytest.mark.parametrize("inside", [pytest.param(True, id="as the folder"), pytest.param(False, id="behind a link")])
def test_config_map_swaps_never_drop_a_label_that_moves_between_files(machine, node, worker, inside):
    volume = machine.features_dir if inside else machine.path / "volume"

    def swap(version):
        folder = volume / f"..{version}"
        folder.mkdir(parents=True)
        for number, name in enumerate("ab"):
            (folder / name).write_text(f"{A}={version}" if version % 2 == number else "")
        (volume / "..data_tmp").symlink_to(folder.name)
        (volume / "..data_tmp").rename(volume / "..data")
        shutil.rmtree(volume / f"..{version - 1}", ignore_errors=True)

    swap(0)
    for name in "ab":
        (volume / name).symlink_to(f"..data/{name}")
        if not inside:
            (machine.features_dir / name).symlink_to(volume / name)
    worker.start()
    node.expect({A: "0"})
    with node.watch() as watch:
        for version in range(1, 201):
            swap(version)
        values = (version["metadata"]["labels"].get(A) for version in watch)
        assert next(value for value in values if value in (None, "200")) == "200"


def test_a_label_for_one_boot_goes_with_the_first_write_after_the_next(machine, node, worker):
    (machine.features_dir / "a").write_text(f"# kubenode-boot-id=first-boot\n{A}")
    worker.start()
    node.expect({A: "true"})
    worker.kill()
    machine.write("/proc/sys/kernel/random/boot_id", "second-boot\n")
    with node.watch() as watch:
        worker.start()
        assert A not in next(watch)["metadata"]["labels"]


def test_rules_follow_label_files_and_a_damaged_rule_file_keeps_its_labels(machine, node, worker, settle):
    worker.start()
    path = machine.write(f"{CUSTOM_DIR}/sub/rules.yaml", json.dumps([rule(A, "local.feature", "ready")]))
    (machine.features_dir / "a").write_text("# +no-label\nready")
    node.expect({A: "true"})
    worker.wait_for_log(f"{A}=true")
    path.write_text("- {matchOn: [a]}")
    worker.wait_for_log("sub/rules.yaml: Rule 'number 1': matchOn is the old format")
    for _ in range(2):
        settle()
        assert node.labels()[A] == "true"
        worker.kill()
        worker.start()
    status = " ".join(worker.command("status").stdout.split())
    assert f"{A}=true custom:custom.d:sub/rules.yaml:{A} kept, because its origin cannot be read" in status
    path.unlink()
    node.expect({A: None})


def test_an_unreadable_device_keeps_its_labels_and_those_of_rules_on_it_until_it_is_gone(machine, node, worker, settle):
    machine.add_pci("0000:01:00.0", "0302", "10de")
    rules = [rule(A, "pci.device", "vendor=10de"), rule(B, "rule.matched", A)]
    config = machine.write("/worker.conf", json.dumps({"core": {"sleepInterval": "1s"}, "rules": rules}))
    worker.start("--config", config)
    node.expect({GPU: "true", A: "true", B: "true"})
    machine.at("/sys/bus/pci/devices/0000:01:00.0/vendor").unlink()
    worker.wait_for_log("Cannot read the device /sys/bus/pci/devices/0000:01:00.0")
    settle()
    assert {GPU, A, B} <= set(node.labels())
    shutil.rmtree(machine.at("/sys/bus/pci/devices/0000:01:00.0"))
    node.expect({GPU: None, A: None, B: None})


def test_the_server_takes_as_many_labels_as_our_limit_lets_through(machine, node, worker):
    for file in range(20):
        (machine.features_dir / f"{file:02}").write_text(
            "".join(f"example.com/{file}-{line:055}\n" for line in range(500))
        )
    worker.start()
    worker.wait_for_log("which is the limit, so some are left out")
    node.expect({f"example.com/0-{0:055}": "true", f"example.com/19-{0:055}": None})
