"""Kubespray's inventory as our input, on a root folder. `make kubespray` compares with Kubespray's own tasks."""

import json
import re
import subprocess
import sys

import pytest
import yaml

from lab import planning
from lab.root_folder import KUBESPRAY_CONFIG
from plugins.module_utils.host.errors import ProvisionError
from plugins.module_utils.host.root import Root
from plugins.module_utils.kubelet import give_way
from plugins.module_utils.kubelet.view import Kubelet
from plugins.module_utils.kubespray import table
from plugins.module_utils.resources.give_way_step import PROGRAM
from plugins.module_utils.run import secrecy
from plugins.module_utils.tuning.sysctl_keys import path_of
from plugins.plugin_utils.inputs import spelling
from plugins.plugin_utils.inputs.request import Request
from plugins.plugin_utils.inputs.variables import Variables

ROLES = ("node_tuning", "kubelet", "swap")
FOLDER = "/etc/kubenode/kubelet.conf.d"
EXTRA = "kubelet_config_extra_args"
THEIRS = {
    "maxPods": 110,
    "maxParallelImagePulls": 1,
    "failSwapOn": True,
    "kubeReserved": {"cpu": "100m", "memory": "256Mi", "pid": "1000"},
    "clusterDNS": ["169.254.25.10"],
    "clusterDomain": "cluster.local",
    "shutdownGracePeriod": "60s",
}


@pytest.fixture
def node(machine):
    machine.lay_out_as_kubespray(**THEIRS)
    machine.write("/sys/devices/system/cpu/online", "0-3\n")
    machine.write(path_of("net.core.somaxconn"), "4096\n")
    return machine


def converge(machine, given, version="1.34.3"):
    return planning.converge(machine, given, planning.runner(f"Kubernetes v{version}"), ROLES)


def plan(machine, given):
    return planning.plan(machine, planning.node_spec(given, ROLES))


def said(machine, given):
    return " ".join(plan(machine, given).warnings)


def config(machine):
    root = Root(str(machine.path))
    return Kubelet(root, planning.runner()).at_next_start(root).config


@pytest.mark.parametrize(
    ("given", "field", "value"),
    [
        pytest.param({"kubelet_max_pods": "200"}, "maxPods", 200, id="text becomes a number"),
        pytest.param({"kubelet_seccomp_default": "yes"}, "seccompDefault", True, id="Ansible's booleans"),
        pytest.param(
            {"kube_cpu_reserved": 0.5, "kube_pid_reserved": 9},
            "kubeReserved",
            {"cpu": "0.5", "memory": "256Mi", "pid": "9"},
            id="amounts are text, and the others stay",
        ),
        pytest.param({"kubelet_enforce_node_allocatable": "none"}, "enforceNodeAllocatable", ["none"], id="commas"),
        pytest.param({"kubelet_enforce_node_allocatable": '""'}, "enforceNodeAllocatable", None, id="its default"),
        pytest.param({"kube_feature_gates": ["A=True"]}, "featureGates", {"A": True}, id="the cluster's gates"),
        pytest.param(
            {"kube_feature_gates": ["A=true"], "kubelet_feature_gates": ["B=false"]},
            "featureGates",
            {"B": False},
            id="the kubelet's own gates replace them",
        ),
        pytest.param({"kubelet_tracing_endpoint": "a:1"}, "tracing", None, id="an endpoint with tracing off"),
        pytest.param({"kubelet_fail_cgroup_v1": False}, "failCgroupV1", None, id="only from 1.35"),
        pytest.param({"kubelet_max_pods": 9, EXTRA: {"maxPods": 8}}, "maxPods", 8, id="an early field loses"),
        pytest.param(
            {"kubelet_event_record_qps": 9, EXTRA: {"eventRecordQPS": 8}}, "eventRecordQPS", 9, id="a late one wins"
        ),
        pytest.param(
            {"kubelet_event_record_qps": 9, f"{EXTRA}__a": {"eventRecordQPS": 8}},
            "eventRecordQPS",
            8,
            id="a pool's wins",
        ),
        pytest.param(
            {"kubelet_fail_swap_on": False}, "memorySwap", {"swapBehavior": "LimitedSwap"}, id="its swap default"
        ),
        pytest.param({"kubelet_max_pods": 9, table.SWITCH: False}, "maxPods", 110, id="turned off"),
        pytest.param({"kubelet_max_pods": 9, "kubelet_state": "absent"}, "maxPods", 110, id="absent"),
    ],
)
def test_a_variable_gives_what_kubespray_would_and_a_second_run_changes_nothing(node, given, field, value):
    converge(node, given)
    assert config(node).get(field) == value
    assert not plan(node, given).actions


def test_a_node_that_matches_its_inventory_shows_no_change_and_no_warning(node):
    node.lay_out_as_kubespray(**THEIRS, cpuManagerPolicy="static", protectKernelDefaults=True)
    node.write("/etc/sysctl.d/99-sysctl.conf", "net.core.somaxconn=4096\n")
    given = {
        "kubelet_max_pods": 110,
        "kube_pid_reserved": 1000,
        "kubelet_shutdown_grace_period": "60s",
        "kubelet_cpu_manager_policy": "static",
        "kubelet_protect_kernel_defaults": True,
        "kubelet_rotate_server_certificates": False,
        "eviction_hard": {},
        "kubelet_feature_gates": [],
        "ip": "10.0.0.1",
        "kube_override_hostname": "node1",
        "kube_log_level": 2,
        "kube_reserved": False,
        "dns_domain": "cluster.local",
        "nodelocaldns_ip": "169.254.25.10",
        "skydns_server": "10.233.0.3",
        "kubelet_custom_flags": ["--v 2"],
        "additional_sysctl": [{"name": "net.core.somaxconn", "value": 4096}],
    }
    made = plan(node, given)
    assert not made.actions
    assert not made.warnings
    assert spelling.warnings(given) == []


@pytest.mark.parametrize(("version", "gates"), [("1.34.3", {"B": True}), ("1.31.4", {"A": True, "B": True})])
def test_a_gate_that_leaves_the_list_goes_or_is_named(node, version, gates):
    node.lay_out_as_kubespray(featureGates={"A": True})
    made = converge(node, {"kubelet_feature_gates": ["B=true"]}, version)
    assert config(node)["featureGates"] == gates
    assert ("its file loses A" in " ".join(made.warnings)) == ("A" in gates)


WEBSOCKETS = "ExtendWebSocketsToKubelet"
DOCKER = "unix:///var/run/cri-dockerd.sock"


@pytest.mark.parametrize(
    ("endpoint", "version", "listed", "gates"),
    [
        pytest.param(DOCKER, "1.36.0", ["B=true"], {WEBSOCKETS: False, "B": True}, id="beside a list"),
        pytest.param(DOCKER, "1.36.0", [], {WEBSOCKETS: False}, id="with an empty list"),
        pytest.param(DOCKER, "1.36.0", [f"{WEBSOCKETS}=true"], {WEBSOCKETS: False}, id="against the list"),
        pytest.param(DOCKER, "1.35.0", ["B=true"], {"B": True}, id="not before 1.36"),
        pytest.param("unix:///run/crio.sock", "1.36.0", ["B=true"], {"B": True}, id="not with another runtime"),
    ],
)
def test_the_gate_that_kubespray_adds_for_cri_dockerd_stays(node, endpoint, version, listed, gates):
    node.lay_out_as_kubespray(containerRuntimeEndpoint=endpoint, featureGates={WEBSOCKETS: False, "A": True})
    made = converge(node, {"kubelet_feature_gates": listed}, version)
    assert config(node)["featureGates"] == gates
    assert "loses" not in " ".join(made.warnings)


@pytest.mark.parametrize(("listed", "gates"), [([], {}), (["A=true"], {"A": True})])
def test_a_node_with_that_gate_matches_its_inventory(node, listed, gates):
    node.lay_out_as_kubespray(containerRuntimeEndpoint=DOCKER, featureGates={WEBSOCKETS: False, **gates})
    made = converge(node, {"kube_feature_gates": listed}, "1.36.0")
    assert not made.actions
    assert not made.warnings


@pytest.mark.parametrize(
    ("driver", "cgroup", "named"),
    [
        ("systemd", "/a", ["kubelet_runtime_cgroups"]),
        ("cgroupfs", "/theirs", ["kubelet_kubelet_cgroups_cgroupfs", "kubelet_runtime_cgroups_cgroupfs"]),
    ],
)
def test_the_cgroup_driver_decides_which_variables_for_cgroups_count(node, driver, cgroup, named):
    node.lay_out_as_kubespray(cgroupDriver=driver, kubeletCgroups="/theirs")
    given = {"kubelet_kubelet_cgroups": "/a", "kubelet_runtime_cgroups": "/b"}
    made = converge(node, {**given, **{f"{name}_cgroupfs": "/c" for name in given}})
    assert config(node)["kubeletCgroups"] == cgroup
    assert re.findall(r"lacks the value of (\w+)", " ".join(made.warnings)) == named


@pytest.mark.parametrize(
    ("present", "given", "is_named"),
    [
        pytest.param("/a", "/b", True, id="another folder"),
        pytest.param("/a", "", True, id="static pods are still on"),
        pytest.param("", "", False, id="they are off"),
        pytest.param("/b", "/b", False, id="it wins over kube_manifest_dir"),
    ],
)
def test_kubelet_static_pod_path_is_named_if_the_node_lacks_it(node, present, given, is_named):
    node.lay_out_as_kubespray(staticPodPath=present)
    warnings = said(node, {"kubelet_static_pod_path": given, "kube_manifest_dir": "/a"})
    assert re.findall(r"lacks the value of (\w+)", warnings) == ["kubelet_static_pod_path"] * is_named


def test_only_those_named_kubelet_count_on_other_layouts(machine):
    given = {"kubelet_max_pods": 90, "kube_memory_reserved": "1Gi", "eviction_hard": "junk", "ip": "10.9.9.9"}
    given["additional_sysctl"] = [{"name": "vm.swappiness", "value": 1}]
    warnings = converge(machine, given).warnings
    assert config(machine)["maxPods"] == 90
    assert "kubeReserved" not in config(machine)
    assert [warning.split(" counts only on a node that")[0] for warning in warnings[:2]] == [
        "additional_sysctl",
        "kube_memory_reserved",
    ]


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"kubelet_max_pods": "many"}, "kubelet_max_pods sets maxPods to 'many'"),
        ({"eviction_hard": "5%"}, "eviction_hard sets evictionHard to '5%'. Make it a mapping"),
        ({"kubelet_feature_gates": {"A": True}}, "Give a list such as"),
        ({"kubelet_tracing": "maybe"}, "Use true or false"),
        ({"kube_memory_reserved": "9Ti"}, "leave pods none"),
        ({"additional_sysctl": [{"name": "vm.swappiness"}]}, "Give each item a name and a value"),
        ({"additional_sysctl": [{"name": "vm.swapiness", "value": 1}]}, "Did you mean vm.swappiness"),
        ({"additional_sysctl": [{"name": "vm.min_free_kbytes", "value": 10**7}]}, "Give at most"),
    ],
)
def test_a_bad_value_is_refused(node, given, words):
    with pytest.raises(ProvisionError, match=words):
        plan(node, given)


@pytest.mark.parametrize(
    "given",
    [
        {"kube_override_hostname": "node2"},
        {"ip": "10.0.0.11"},
        {"kubelet_bind_address": "10.0.0.1"},
        {"dns_domain": "example.org"},
        {"nodelocaldns_ip": "169.254.25.1"},
        {"manual_dns_server": "10.0.0.53", "dns_mode": "manual", "enable_nodelocaldns": False},
        {"kube_reserved": True},
        {"kubelet_systemd_hardening": "true"},
        {"kubelet_systemd_wants_dependencies": ["rpc-statd.service"]},
        {"kubelet_custom_flags": ["--v=2", "--node-labels=a=b"]},
    ],
    ids=lambda given: next(iter(given)),
)
def test_a_variable_that_we_do_not_apply_is_named_if_the_node_lacks_its_value(node, given):
    made = plan(node, given)
    assert not made.actions
    (warning,) = made.warnings
    assert f"lacks the value of {next(iter(given))}, which we do not apply" in warning
    assert "Kubespray" in warning


@pytest.mark.parametrize(
    ("theirs", "given", "words"),
    [
        pytest.param(
            {"evictionHard": {"memory.available": "500Mi"}},
            {EXTRA: {"evictionHard": {"memory.available": "500Mi"}}},
            "no eviction threshold for imagefs.available, imagefs.inodesFree, nodefs.available, nodefs.inodesFree",
            id="Kubespray has lost the disk thresholds",
        ),
        pytest.param(
            {},
            {"eviction_hard": {"memory.available": "500Mi"}},
            "its file loses imagefs.available, imagefs.inodesFree, nodefs.available, nodefs.inodesFree at its next run",
            id="it will lose them",
        ),
        pytest.param({}, {EXTRA: {"kubeReserved": {"cpu": "1"}}}, "its file loses memory, pid", id="any map"),
        pytest.param(
            {}, {EXTRA: {"shutdownGracePeriod": "9s"}}, "Use kubelet_shutdown_grace_period", id="its default wins"
        ),
        pytest.param(
            {}, {"kubelet_max_pods": 9, EXTRA: {"maxPods": 8}}, "kubelet_max_pods has no effect", id="set twice"
        ),
        pytest.param(
            {"kubeReserved": {"memory": "2Gi"}},
            {"kubelet_reservation": "auto"},
            "memory 1024Mi, which is less than the 2Gi in Kubespray's file. To keep that, set kube_memory_reserved",
            id="a formula cuts a reservation",
        ),
    ],
)
def test_the_plan_says_where_the_two_tools_differ(node, theirs, given, words):
    node.lay_out_as_kubespray(**{**THEIRS, **theirs})
    assert words in said(node, given)


def test_kube_memory_reserved_wins_over_the_formula(node):
    converge(node, {"kubelet_reservation": "auto", "kube_memory_reserved": "2Gi"})
    assert config(node)["kubeReserved"] == {"cpu": "80m", "memory": "2Gi", "pid": "1000"}


def unreadable(name):
    if name in ("kube_memory_reserved", "dns_domain"):
        raise ProvisionError(f"{name} cannot be read.")


def test_a_variable_that_cannot_be_read_is_named_and_reverts_nothing(node):
    spec = planning.NodeSpec.from_json(Request(Variables(unreadable), ["kubelet"]).module_options()["spec"])
    (warning,) = planning.plan(node, spec).warnings
    assert warning.startswith("kube_memory_reserved is not applied")
    converge(node, {"kube_memory_reserved": "1Gi"})
    with pytest.raises(ProvisionError, match=r"kubeReserved\.memory would be reverted"):
        planning.plan(node, spec)


def test_the_node_sends_no_value_of_a_variable_back(node):
    spec = planning.node_spec({"kubelet_tracing": True, "kubelet_tracing_endpoint": "hunter2:1"}, ROLES)
    assert "hunter2" not in json.dumps(
        secrecy.without_known_values(Root(str(node.path)), dict(planning.plan(node, spec).needs), spec)
    )


def test_swap_needs_the_one_line_and_leaves_what_the_inventory_sets(node):
    node.write("/proc/sys/kernel/osrelease", "6.12.0")
    with pytest.raises(ProvisionError, match="Put `kubelet_fail_swap_on: false` in the inventory"):
        plan(node, {"swap_size": "8M"})
    node.lay_out_as_kubespray(evictionHard={"memory.available": "500Mi"})
    node.write(path_of("vm.swappiness"), "1")
    node.write("/etc/sysctl.d/99-sysctl.conf", "vm.swappiness=1\n")
    given = {"swap_size": "8M", "kubelet_fail_swap_on": False, "eviction_hard": {"memory.available": "500Mi"}}
    lines = planning.lines(plan(node, {**given, "additional_sysctl": [{"name": "vm.swappiness", "value": 1}]}))
    assert "kubelet memorySwap.swapBehavior: NoSwap → LimitedSwap" in lines
    assert [line for line in lines if "swappiness" in line or "evictionHard" in line] == []


def test_additional_sysctl_is_written_where_and_as_kubespray_writes_it(node):
    theirs = node.at("/etc/sysctl.conf")
    theirs.write_bytes(b"# caf\xe9\r\nnet.core.somaxconn = 4096\nkernel.panic=10")
    node.at("/etc/sysctl.d").mkdir()
    node.at("/etc/sysctl.d/99-sysctl.conf").symlink_to("../sysctl.conf")
    values = {"net.core.somaxconn": 8192, "vm.swappiness": "10", "no.such": 1, "vm.nr_hugepages": 4}
    given = {"additional_sysctl": [{"name": name, "value": value} for name, value in values.items()]}
    made = converge(node, {**given, "sysctl_ignore_unknown_keys": True})
    assert theirs.read_bytes() == b"# caf\xe9\r\nnet.core.somaxconn=8192\nkernel.panic=10\nvm.swappiness=10\n"
    assert node.at(path_of("net.core.somaxconn")).read_text() == "8192\n"
    assert [path.name for path in node.at("/etc/sysctl.d").iterdir() if path.is_symlink()] == ["99-sysctl.conf"]
    assert "Use node_tuning_hugepages" in " ".join(made.warnings)
    assert not plan(node, {**given, "sysctl_ignore_unknown_keys": True}).actions


def test_our_own_sysctl_wins_over_additional_sysctl_and_the_plan_says_so(node):
    given = {"additional_sysctl": [{"name": "vm.swappiness", "value": 1}], "node_tuning_sysctls": {"vm.swappiness": 2}}
    assert "zz-kubenode-tuning.conf wins with 2" in " ".join(converge(node, given).warnings)
    assert not plan(node, given).actions


LATER = {
    "kubelet_max_pods": 90,
    "kubelet_max_parallel_image_pulls": 1,
    "kubelet_reservation": "auto",
    EXTRA: {"podPidsLimit": 9},
}


def test_a_later_change_by_kubespray_wins_and_our_other_settings_stay(node, monkeypatch):
    node.lay_out_as_kubespray(**{**THEIRS, "maxParallelImagePulls": 2})
    converge(node, LATER)
    node.lay_out_as_kubespray(
        **{**THEIRS, "maxPods": 70, "maxParallelImagePulls": 7, "kubeReserved": {"cpu": "100m", "memory": "1Gi"}}
    )
    foreseen = config(node)
    monkeypatch.setattr(give_way, "Root", lambda: Root(str(node.path)))
    assert give_way.main([FOLDER]) == 0
    left = yaml.safe_load(node.at(f"{FOLDER}/90-kubenode.conf").read_text())
    assert left.keys() - {"apiVersion", "kind"} == {"kubeReserved", "podPidsLimit"}
    assert left["kubeReserved"] == {"cpu": "80m"}
    assert config(node) == foreseen
    assert (foreseen["maxPods"], foreseen["serializeImagePulls"]) == (70, False)
    converge(node, LATER)
    assert config(node)["maxPods"] == 90


def test_the_step_is_a_program_that_needs_only_python_and_goes_with_the_drop_in(node, tmp_path):
    converge(node, LATER)
    unit = node.at("/etc/systemd/system/kubelet.service.d/91-kubenode-give-way.conf")
    assert f" -I -S {PROGRAM} kubelet {FOLDER}\n" in unit.read_text()
    record = node.at(f"{FOLDER}/90-kubenode.kubespray.json")
    record.write_text(record.read_text().replace(KUBESPRAY_CONFIG, str(node.at(KUBESPRAY_CONFIG))))
    node.lay_out_as_kubespray(**{**THEIRS, "maxPods": 70})
    subprocess.run([sys.executable, "-I", "-S", node.at(PROGRAM), "kubelet", node.at(FOLDER)], check=True)
    assert "maxPods" not in node.at(f"{FOLDER}/90-kubenode.conf").read_text()
    converge(node, {"kubelet_state": "absent"})
    assert [
        path for path in node.path.rglob("*") if "kubenode" in str(path.relative_to(node.path)) and path.is_file()
    ] == [node.at("/run/kubenode.lock")]
