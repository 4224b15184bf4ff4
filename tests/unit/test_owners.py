"""What several parts share, on a root folder: each thing has one owner, and a part that is left out keeps its own."""

import json

import pytest

from lab import planning
from plugins.module_utils.engine.stages import Stage
from plugins.module_utils.host.disk import Disk
from plugins.module_utils.host.errors import ChangeError, ProvisionError
from plugins.module_utils.host.root import Root
from plugins.module_utils.proof import network, node_health
from plugins.module_utils.resources import disk_space
from plugins.module_utils.resources.node import Node
from plugins.module_utils.tuning.sysctl_keys import path_of
from plugins.plugin_utils.inputs.request import ROLES

TUNING_FILE = "/etc/sysctl.d/zz-kubenode-tuning.conf"
KERNEL = {
    "vm.swappiness": "1",
    "vm.min_free_kbytes": "45056",
    "vm.watermark_scale_factor": "10",
    "net.core.somaxconn": "4096",
    "kernel.kexec_load_disabled": "0",
    "kernel.modules_disabled": "0",
    "fs.inotify.max_user_instances": "64",
    "net.ipv4.ip_forward": "0",
    "net.ipv4.conf.eth1.forwarding": "0",
    "net.ipv6.conf.all.forwarding": "0",
    "net.ipv6.conf.eth0.forwarding": "1",
    "net.ipv4.ip_local_port_range": "32768\t60999",
    "net.ipv4.ip_local_reserved_ports": "",
}
EVERYTHING = {
    "kubelet_fail_swap_on": False,
    "swap_tune": True,
    "node_tuning_sysctls": {"net.core.somaxconn": 8192},
    "feature_files": {"rack": {"labels": {"example.com/rack": "r12"}}},
    "nfd_worker_state": "absent",
}


@pytest.fixture(autouse=True)
def kernel(machine):
    for name, value in KERNEL.items():
        machine.write(path_of(name), f"{value}\n")
    machine.at("/run/systemd/system").mkdir(parents=True)


def sysctls(values):
    return {"node_tuning_sysctls": values}


def plan(machine, given, roles=()):
    return planning.plan(machine, planning.node_spec(given, roles), planning.runner(ActiveState="inactive"))


def ours(machine):
    return {path.name: path.read_text() for path in machine.at("/etc").rglob("*") if path.is_file()}


@pytest.mark.parametrize("role", ROLES)
def test_a_role_that_runs_alone_with_no_variables_leaves_what_the_others_have(machine, role):
    machine.write("/proc/meminfo", "MemTotal: 2000000 kB\nMemAvailable: 1000000 kB\n")
    machine.set_kubelet_config(failSwapOn=False)
    machine.set_swap("/dev/sdb")
    run = planning.runner(ActiveState="inactive")
    planning.converge(machine, EVERYTHING, run)
    before = ours(machine)
    planning.converge(machine, {"nfd_worker_state": "absent", "feature_files_purge": True}, run, roles=[role])
    gone = {
        "kubelet": {"90-kubenode.conf"},
        "swap": {"80-kubenode-swap.conf", "zz-kubenode-swap.conf"},
        "node_tuning": {"zz-kubenode-tuning.conf"},
        "feature_files": {"rack"},
    }
    assert {name for name, text in before.items() if ours(machine).get(name) != text} <= gone.get(role, set())
    assert machine.at("/etc/kubenode/kubelet.conf.d/90-kubenode.conf").exists() == (role != "kubelet")
    assert machine.at("/etc/systemd/system/kubelet.service.d/90-kubenode.conf").exists()


@pytest.mark.parametrize(
    "given",
    [
        pytest.param(sysctls({"vm.swappiness": 5}), id="a sysctl of node_tuning"),
        pytest.param({"swap_swappiness": 5}, id="the same from swap"),
        pytest.param({"swap_protect_system": True}, id="a slice"),
        pytest.param({"node_tuning_hugepages": {"2Mi": 4}}, id="huge pages"),
    ],
)
def test_any_change_of_the_machine_is_proven_and_goes_in_batches(machine, given):
    machine.write("/sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages", "0")
    made = plan(machine, given)
    assert {Stage.BASELINE, Stage.PROOF} <= {action.stage for action in made.actions}
    assert made.disruption.needs_batches


def test_a_label_file_needs_no_proof(machine):
    assert {action.stage for action in plan(machine, {"feature_files": EVERYTHING["feature_files"]}).actions} == {
        Stage.FINAL
    }


@pytest.fixture
def connections(machine, monkeypatch):
    """Have the host open no connection while a sysctl has the value `harm`, and note our file at each try."""
    seen = {"harm": None, "files": []}

    def open_connection():
        seen["files"].append(machine.at(TUNING_FILE).exists() and machine.at(TUNING_FILE).read_text())
        name, value = seen["harm"] or ("vm.swappiness", None)
        return "No port." if machine.at(path_of(name)).read_text().strip() == value else ""

    monkeypatch.setattr(network, "open_connection", open_connection)
    monkeypatch.setattr(node_health, "_SECONDS_TO_ANSWER", 0)
    monkeypatch.setattr(node_health, "_SECONDS_TO_ANSWER_AGAIN", 0)
    return seen


def test_a_value_that_fails_the_proof_never_reaches_the_boot_file(machine, connections):
    connections["harm"] = ("vm.swappiness", "5")
    with pytest.raises(ChangeError, match="cannot open a new connection, as it could before the change: No port"):
        planning.converge(machine, sysctls({"vm.swappiness": 5}))
    assert connections["files"] == [False, False]
    assert machine.at(path_of("vm.swappiness")).read_text() == "1\n"


def test_what_did_not_work_before_is_not_blamed_on_the_change(machine, connections):
    connections["harm"] = ("net.core.somaxconn", "4096")
    planning.converge(machine, sysctls({"vm.swappiness": 5}))
    assert "vm.swappiness = 5" in machine.at(TUNING_FILE).read_text()


def test_a_one_way_value_is_proven_also_when_it_is_the_only_change(machine, connections):
    connections["harm"] = ("kernel.kexec_load_disabled", "1")
    with pytest.raises(ProvisionError, match="reboot the node"):
        planning.converge(machine, sysctls({"kernel.kexec_load_disabled": 1}))
    assert not machine.at(TUNING_FILE).exists()


def test_a_one_way_value_is_set_last_and_proven_before_it_is_lasting(machine, connections):
    given = sysctls({"kernel.kexec_load_disabled": 1, "vm.swappiness": 5})
    connections["harm"] = ("kernel.kexec_load_disabled", "1")
    with pytest.raises(ChangeError, match="It is in no boot file, so reboot the node"):
        planning.converge(machine, given)
    assert "kexec" not in machine.at(TUNING_FILE).read_text()
    assert "vm.swappiness = 5" in machine.at(TUNING_FILE).read_text()
    machine.write(path_of("kernel.kexec_load_disabled"), "0")
    connections["harm"] = None
    planning.converge(machine, given)
    assert "# Without this file: 0\nkernel.kexec_load_disabled = 1" in machine.at(TUNING_FILE).read_text()
    assert not plan(machine, given).actions


@pytest.mark.parametrize(
    ("values", "says"),
    [
        pytest.param({"kernel.modules_disabled": True}, "no pod would get one", id="fatal at the next boot"),
        pytest.param({"vm.min_free_kbytes": 1048577}, "Give at most 1048576", id="over a quarter of memory"),
        pytest.param({"net.ipv4.ip_forward": 0}, "cut pods off", id="forwarding on a node that has not joined"),
        pytest.param({"net.ipv6.conf.eth0.forwarding": "00"}, "cut pods off", id="forwarding that is on"),
        pytest.param({"fs.inotify.max_user_instances": 32}, "at least 128", id="a limit that is lowered"),
        pytest.param({"net.ipv4.ip_local_reserved_ports": "32768-60000"}, "leave 999 ports", id="few ports"),
    ],
)
def test_a_harmful_sysctl_is_refused(machine, values, says):
    with pytest.raises(ProvisionError, match=says):
        plan(machine, sysctls(values))


def test_removal_does_not_turn_forwarding_off_either(machine):
    planning.converge(machine, sysctls({"net.ipv4.ip_forward": 1}))
    made = planning.converge(machine, {"node_tuning_state": "absent"})
    assert machine.at(path_of("net.ipv4.ip_forward")).read_text() == "1\n"
    assert "No file sets it at boot now" in made.warnings[0]
    assert not machine.at(TUNING_FILE).exists()


def test_a_module_is_unloaded_before_the_proof(machine):
    machine.write("/proc/modules", "dummy 1 0")
    machine.write("/etc/modules-load.d/kubenode.conf", "# Not loaded without this file: dummy\ndummy\n")
    stages = [action.effective_stage for action in plan(machine, {"node_tuning_state": "absent"}).actions]
    assert stages == [Stage.BASELINE, Stage.UNLOADING, Stage.PROOF, Stage.BOOT_FILES]


def test_forwarding_that_another_file_turns_on_at_boot_counts(machine):
    machine.write("/etc/sysctl.d/k8s.conf", "net.ipv4.ip_forward=1")
    with pytest.raises(ProvisionError, match="cut pods off"):
        plan(machine, sysctls({"net.ipv4.conf.eth1.forwarding": 0}))


@pytest.mark.parametrize(
    "values",
    [
        pytest.param({"net.ipv6.conf.all.forwarding": 0}, id="IPv6 forwarding that nothing uses"),
        pytest.param({"fs.inotify.max_user_instances": 100}, id="a low limit that is raised"),
        pytest.param({"net.ipv4.ip_local_reserved_ports": "30000-32767"}, id="the ports of Services"),
        pytest.param({"vm.min_free_kbytes": 262144, "vm.watermark_scale_factor": 2000}, id="the blog's watermarks"),
        pytest.param({"kernel.modules_disabled": 0}, id="modules stay allowed"),
    ],
)
def test_a_harmless_value_of_the_same_keys_is_not(machine, values):
    assert plan(machine, sysctls(values)).actions


def test_two_parts_that_give_one_sysctl_two_values_are_refused(machine):
    with pytest.raises(ProvisionError, match="Set it with one variable only"):
        plan(machine, {**sysctls({"vm.swappiness": 5}), "swap_swappiness": 6})


def test_what_the_parts_need_of_one_disk_is_added_up(machine):
    machine.set_kubelet_config(evictionHard={"nodefs.available": "1Mi"})
    root = Root(str(machine.path))
    node = Node(root, planning.runner(), planning.node_spec({}).options, "", {})
    most = int(Disk.of(root, "/").free * 0.6)
    disk_space.check(node, root, {"swap": {"/var/lib/a": most}})
    with pytest.raises(ProvisionError, match=r"swap needs \d+M in /var/lib/a and image_pulls needs \d+M in /opt"):
        disk_space.check(node, root, {"swap": {"/var/lib/a": most}, "image_pulls": {"/opt": most}})


def test_a_static_policy_has_its_checkpoint_removed_at_each_boot_until_it_goes(machine):
    fields = {"memoryManagerPolicy": "Static", "reservedMemory": [{"limits": {"memory": "100Mi"}}]}
    file = machine.at("/etc/tmpfiles.d/kubenode-kubelet.conf")
    planning.converge(machine, {"kubelet_config_extra_args": fields})
    assert file.read_text().splitlines()[1:] == ['r! "/var/lib/kubelet/memory_manager_state"']
    planning.converge(machine, {"kubelet_config_extra_args": {"maxPods": 90}})
    assert not file.exists()


@pytest.mark.parametrize(
    ("port", "says"), [(10250, "the kubelet listens"), (10248, "the kubelet listens"), (9100, "another")]
)
def test_the_worker_may_not_take_a_port_that_another_service_needs_at_the_next_boot(machine, port, says):
    machine.write("/proc/1/net/tcp", "sl local rem st\n0: 00000000:238C 00000000:0000 0A\n")
    with pytest.raises(ProvisionError, match=f"nfd_worker_metrics_port is {port}, which {says}"):
        plan(machine, {"nfd_worker_metrics_port": port})


@pytest.mark.parametrize(
    "name",
    [
        "history.json",
        "worker.json",
        "kubelet-started.json",
        "cluster-rules.json",
        "image-pulls.json",
        "containerd.json",
    ],
)
def test_state_that_a_newer_release_has_written_is_refused_and_stays(machine, name):
    file = machine.write(f"/var/lib/kubenode/{name}", json.dumps({"format": 99}))
    with pytest.raises(ProvisionError, match=f"{name} has format 99, from a newer release"):
        planning.converge(machine, {"image_pulls_state": "absent", "swap_swappiness": 5})
    assert json.loads(file.read_text()) == {"format": 99}


@pytest.mark.parametrize(
    "given",
    [
        {"kubelet_config_extra_args": {"maxPods": 9}},
        sysctls({"vm.swappiness": 1}),
        {"node_tuning_modules": ["ext4"]},
        {"node_tuning_hugepages": {"2Mi": 0}},
        {"swap_swappiness": 5},
        {"swap_protect_system": True},
    ],
    ids=str,
)
def test_a_plan_marks_what_it_reverts_and_nothing_else(machine, given):
    machine.write("/sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages", "0")
    roles = ["node_tuning", "kubelet", "swap"]
    assert "reverted" not in str(planning.lines(planning.converge(machine, given, roles=roles)))
    assert any(line.endswith(" (reverted)") for line in planning.lines(plan(machine, {}, roles)))


def test_the_worker_goes_to_opt_where_usr_is_read_only(machine, monkeypatch):
    monkeypatch.setattr(Disk, "of", lambda root, folder: Disk(0, 1, 1, is_read_only=folder.startswith("/usr")))
    made = plan(machine, {"nfd_worker_state": "present"})
    written = {path: text for action in made.actions for path, text in action.leaves.items()}
    assert "/opt/bin/kubenode-nfd-worker" in written
    assert " /opt/bin/kubenode-nfd-worker run" in written["/etc/systemd/system/kubenode-nfd-worker.service"]
