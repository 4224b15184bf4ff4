"""Kubespray's own kubelet tasks, in turn with `site` and from one inventory. `make kubespray` names the checkout."""

import os
from pathlib import Path

import pytest

from lab import installers
from lab.cluster import inventory
from lab.collection import AS_ROOT, Ansible
from lab.joining import SERVING_CERTIFICATE
from lab.main_job import MAIN_JOB, NO_POD
from lab.support import CHECKOUT
from lab.systems import Need
from plugins.module_utils.kubelet.config import value_at
from plugins.module_utils.kubespray.table import APPLIED

pytestmark = pytest.mark.kubespray
KUBELET_TASKS = [
    {"import_role": {"name": "kubernetes/node", "tasks_from": name}} for name in ("facts.yml", "kubelet.yml")
]
SYSCTL_TASKS = [{"import_role": {"name": "kubernetes/preinstall", "tasks_from": "0080-system-configurations.yml"}}]
PLAY = {**AS_ROOT, "gather_facts": True, "gather_subset": "min", "roles": ["kubespray_defaults"]}
# What Kubespray's earlier roles would have found out, and what a lab node has in other places.
CLUSTER = {
    "kube_version": "1.34.3",
    "main_ip": "10.0.2.15",
    "main_ips": ["10.0.2.15"],
    "dns_mode": "manual",
    "manual_dns_server": "10.96.0.10",
    "enable_nodelocaldns": False,
    "kube_cert_dir": "/etc/kubernetes/pki",
    "kubelet_protect_kernel_defaults": False,
    "kubelet_make_iptables_util_chains": False,
    "kubelet_config_extra_args": {"tlsCertFile": SERVING_CERTIFICATE, "tlsPrivateKeyFile": SERVING_CERTIFICATE},
}
# swap_tune would set an eviction threshold that Kubespray does not write, and so keep our drop-in.
JOB = {**CLUSTER, **MAIN_JOB, "swap_size": "16M", "swap_tune": False, "kubelet_fail_swap_on": False}
# Each differs from what Kubespray gives by default.
VALUES = {
    "kubelet_status_update_frequency": "8s",
    "kubelet_authentication_token_webhook": False,
    "kubelet_authorization_mode_webhook": False,
    "kubelet_enforce_node_allocatable": "none",
    "kubelet_logfiles_max_nr": 3,
    "kubelet_logfiles_max_size": "20Mi",
    "kubelet_max_pods": "90",
    "kubelet_pod_pids_limit": 4096,
    "kube_read_only_port": 10255,
    "kubelet_healthz_port": 10247,
    "kubelet_healthz_bind_address": "127.0.0.2",
    "kubelet_kubelet_cgroups": "/system.slice/kubelet.service/",
    "kubelet_protect_kernel_defaults": "yes",
    "kubelet_rotate_certificates": False,
    "kubelet_rotate_server_certificates": True,
    "kube_cpu_reserved": 0.2,
    "kube_memory_reserved": "200Mi",
    "kube_ephemeral_storage_reserved": "300Mi",
    "kube_pid_reserved": 500,
    "system_cpu_reserved": "300m",
    "system_memory_reserved": "220Mi",
    "system_ephemeral_storage_reserved": "400Mi",
    "system_pid_reserved": "600",
    "eviction_hard": {"memory.available": "60Mi"},
    "kube_resolv_conf": "/etc/other-resolv.conf",
    "kubelet_feature_gates": ["MemoryQoS=true", "KubeletPSI=False"],
    "tls_min_version": "VersionTLS12",
    "tls_cipher_suites": ["TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256", "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256"],
    "kubelet_event_record_qps": 20,
    "kubelet_shutdown_grace_period": "45s",
    "kubelet_shutdown_grace_period_critical_pods": "15s",
    "kubelet_streaming_connection_idle_timeout": "5m",
    "kubelet_image_gc_high_threshold": 80,
    "kubelet_image_gc_low_threshold": 70,
    "kubelet_make_iptables_util_chains": True,
    "kubelet_seccomp_default": True,
    "kubelet_cpu_manager_policy": "static",
    "kubelet_cpu_manager_policy_options": {"full-pcpus-only": "true"},
    "kubelet_topology_manager_policy": "best-effort",
    "kubelet_topology_manager_scope": "pod",
    "kubelet_tracing": True,
    "kubelet_tracing_endpoint": "127.0.0.1:4317",
    "kubelet_tracing_sampling_rate_per_million": 5,
}
# These take fields and keys away again. With the lab's kubelet, neither tool writes failCgroupV1.
LATER_VALUES = {
    "kubelet_feature_gates": [],
    "kube_feature_gates": ["KubeletPSI=true"],
    "kubelet_tracing": False,
    "kubelet_enforce_node_allocatable": '""',
    "kubelet_fail_cgroup_v1": False,
}


@pytest.fixture
def kubespray(node, tmp_path):
    folder = tmp_path / "kubespray"
    folder.mkdir()
    (folder / "ansible.cfg").write_text(f"[defaults]\nroles_path = {Path(os.environ['KUBENODE_KUBESPRAY'], 'roles')}\n")

    def run(variables, tasks=KUBELET_TASKS):
        theirs = Ansible(folder, folder, tools=CHECKOUT / ".venv-kubespray/bin")
        outcome = theirs.run([{**PLAY, "tasks": tasks}], inventory([node], variables))
        assert outcome.code == 0, outcome
        # Kubespray leaves the restart for a new config to a handler of its control plane's role.
        node.run("systemctl restart kubelet")
        node.wait_for_kubelet()

    installers.clear(node)
    node.run("ln -s /usr/bin/kubelet /usr/local/bin/kubelet; cp /etc/resolv.conf /etc/other-resolv.conf")
    run(CLUSTER)
    return run


def test_site_and_kubespray_take_turns(kubespray, play, lab, node):
    play({**JOB, "kubelet_layout": "kubespray"}).succeeded()
    assert installers.settings(node) == (5, False, "LimitedSwap")
    lab.assert_serves(node)

    # Once Kubespray has written the same, our drop-in goes with no restart.
    kubespray(JOB)
    before = node.run_of("kubelet")
    play(JOB).succeeded()
    assert node.run_of("kubelet") == before
    assert "kubenode" not in node.run("systemctl cat kubelet")

    variables = {**JOB, "kubelet_max_parallel_image_pulls": 4}
    kubespray(variables)
    before = node.run_of("kubelet")
    # Only containerd's limit is left for us, which Kubespray does not set.
    assert "containerd max_concurrent_downloads: 15 → 12" in play(variables).succeeded().output
    assert node.run_of("kubelet") == before
    assert play(variables).succeeded().changed == 0
    assert installers.settings(node) == (4, False, "LimitedSwap")
    lab.assert_serves(node)


@pytest.mark.lab(needs=[Need.NUMA, Need.SEVERAL_CPUS])
def test_each_variable_gives_the_config_that_kubespray_gives(kubespray, play, node):
    assert {*VALUES, *LATER_VALUES} == {row.name for row in APPLIED}
    variables = {**CLUSTER, **NO_POD, "kubenode_drain": "needed", "nfd_worker_state": "absent"}
    assert play(variables).succeeded().changed == 0
    for values in (VALUES, LATER_VALUES):
        before = node.configz()
        variables.update(values)
        said = play(variables).succeeded().said
        ours = node.configz()
        unmoved = [row.name for row in APPLIED if value_at(ours, row.path) == value_at(before, row.path)]
        assert values.keys() & unmoved <= {"kubelet_fail_cgroup_v1"}

        # Kubespray's file alone is to count.
        node.run("rm /etc/kubenode/kubelet.conf.d/*")
        kubespray(variables)
        theirs = node.configz()
        kept = ours["evictionHard"].keys() - theirs["evictionHard"].keys()
        assert len(kept) == (4 if values is VALUES else 0)
        assert not kept or f"its file loses {', '.join(sorted(kept))} at its next run" in said
        assert {**ours, "evictionHard": {key: ours["evictionHard"][key] for key in theirs["evictionHard"]}} == theirs

    play(variables).succeeded()
    outcome = play(variables).succeeded()
    assert outcome.changed == 0
    assert "The node has no eviction threshold for imagefs.available" in outcome.said
    assert "which we do not apply" not in outcome.said


def test_a_later_change_through_kubespray_takes_effect_with_no_run_of_site(kubespray, play, node):
    variables = {
        **CLUSTER,
        **NO_POD,
        "kubelet_max_pods": 90,
        "kubelet_reservation": "auto",
        "nfd_worker_state": "absent",
    }
    variables["additional_sysctl"] = [{"name": "net.core.somaxconn", "value": 8192}]
    play(variables).succeeded()
    assert node.configz()["maxPods"] == 90
    assert node.sysctls("net.core.somaxconn") == {"net.core.somaxconn": "8192"}

    variables.update(kubelet_max_pods=70, kube_memory_reserved="300Mi")
    variables["additional_sysctl"] = [{"name": "net.core.somaxconn", "value": 9000}]
    kubespray({**variables, "preinstall_selinux_state": "disabled"}, [*SYSCTL_TASKS, *KUBELET_TASKS])
    node.reboot()
    config = node.configz()
    assert config["maxPods"] == 70
    cpu = {"1\n": "60m", "2\n": "70m"}[node.run("nproc")]
    assert config["kubeReserved"].items() >= {"memory": "300Mi", "cpu": cpu}.items()
    assert node.sysctls("net.core.somaxconn") == {"net.core.somaxconn": "9000"}
