"""These run in order on one node."""

import json

import pytest

from lab.cluster import inventory
from lab.demo import NO_POD, STOPS_THE_KUBELET
from lab.image import POD_IMAGE
from lab.registry import SlowRegistry, new_images
from lab.support import wait_for

SWAP = {"kubelet_fail_swap_on": False, "kubelet_swap_behavior": "LimitedSwap", "swap_size": "2G"}
EXTRA = {"protectKernelDefaults": True, "shutdownGracePeriod": "45s", "shutdownGracePeriodCriticalPods": "10s"}
EVERYTHING = {
    **SWAP,
    "swap_size": "64M",
    "swap_tune": True,
    "kubelet_reservation": "auto",
    "kubelet_max_parallel_image_pulls": 8,
    "kubelet_config_extra_args": EXTRA,
    "node_tuning_limits": True,
    "node_tuning_modules": ["br_netfilter"],
    "node_tuning_sysctls": {"net.bridge.bridge-nf-call-arptables": 0, "net.ipv4.tcp_rmem": "4096 87380 1048576"},
    "node_tuning_hugepages": {"2Mi": 16},
    "nfd_worker_state": "absent",
}
ABSENT = {f"{role}_state": "absent" for role in ("kubelet", "swap", "node_tuning", "image_pulls")}
KEYS = "vm.nr_hugepages vm.min_free_kbytes vm.watermark_scale_factor vm.max_map_count net.ipv4.tcp_rmem"
KEYS += " fs.inotify.max_user_instances fs.inotify.max_user_watches net.bridge.bridge-nf-call-arptables"
# As the package unattended-upgrades has it.
RIVAL = "/usr/lib/systemd/logind.conf.d/unattended-upgrades-logind-maxdelay.conf"
thorough = pytest.mark.thorough


def kernel(node):
    lines = node.run(f"sysctl --ignore {KEYS}").splitlines()
    return {name: " ".join(value.split()) for name, _, value in (line.partition(" = ") for line in lines)}


def state(node):
    return node.files(), kernel(node), node.configz(), node.run("pgrep --list-full --exact containerd").split()[1:]


def starts(node):
    return [
        int(node.run(f"journalctl --boot --output=cat _PID=1 | grep -c '^Started {unit}.service'"))
        for unit in ("containerd", "kubelet")
    ]


def assert_all_holds(lab, node):
    assert kernel(node).items() >= {
        ("vm.nr_hugepages", "16"),
        ("vm.min_free_kbytes", "65536"),
        ("fs.inotify.max_user_instances", "8192"),
        ("net.bridge.bridge-nf-call-arptables", "0"),
        ("net.ipv4.tcp_rmem", "4096 87380 1048576"),
    }
    config = node.configz()
    assert (config["kubeReserved"], config["evictionHard"]["memory.available"], config["registryBurst"]) == (
        {"cpu": "70m", "memory": "384Mi"},
        "48Mi",
        16,
    )
    assert lab.admin.node(node.name)["status"]["capacity"]["hugepages-2Mi"] == "32Mi"
    assert "swapfile" in node.run("swapon --show")
    wait_for("the kubelet to hold a shutdown back", lambda: "kubelet" in node.run("systemd-inhibit --list"), 60, 1)


@pytest.fixture(scope="module", autouse=True)
def pristine(lab, node):
    SlowRegistry(lab.admin, node)
    node.write(RIVAL, "[Login]\nInhibitDelayMaxSec=30\n")
    node.run("systemctl restart systemd-logind")
    return state(node)


@pytest.mark.parametrize(
    ("bad", "says"),
    [
        ({"node_tuning_sysctls": {"vm.max_map_cuont": 1}}, "Did you mean vm.max_map_count?"),
        ({"node_tuning_modules": ["br_netfiltr"]}, "Did you mean br_netfilter?"),
        ({"node_tuning_hugepages": {"2Mi": 5000}}, "Ask for fewer"),
        ({"node_tuning_hugepages": {"4Mi": 1}}, "does not offer. Use 2Mi"),
    ],
)
def test_a_bad_value_is_refused(direct, bad, says):
    assert says in direct.change({**EVERYTHING, **bad}, "check")["error"]


@pytest.mark.parametrize(
    ("bad", "says"),
    [
        pytest.param({"node_tuning_sysctls": {"vm.dirty_ratio": 500}}, "was to be 500", id="node_tuning"),
        pytest.param(
            {"kubelet_config_extra_args": {**EXTRA, **STOPS_THE_KUBELET}}, "no-such", id="kubelet", marks=thorough
        ),
        pytest.param({"swap_directory": "/opt/frozen"}, "not permitted", id="swap", marks=thorough),
        pytest.param(
            {"image_pulls_preload": ["127.0.0.1:5000/missing-1"]}, "missing-1", id="image_pulls", marks=thorough
        ),
    ],
)
def test_a_value_that_fails_in_one_part_undoes_all_the_parts(direct, node, pristine, bad, says):
    node.run("mkdir -p /opt/frozen; chattr +i /opt/frozen")
    preloaded = new_images(1)
    error = direct.change({**EVERYTHING, **NO_POD, "image_pulls_preload": preloaded, **bad})["error"]
    assert (says in error, error.endswith("The change was undone.")) == (True, True), error
    assert state(node) == pristine
    assert preloaded[0] not in node.run("ctr --namespace=k8s.io images list")


@thorough
def test_a_power_cut_before_the_restarts_undoes_all_the_parts(direct, node, pristine):
    wanted = {**EVERYTHING, **NO_POD, "image_pulls_preload": new_images(1)}
    plan = direct.change(wanted, "check")
    cut = direct.command(wanted, "power", plan["steps"].index("containerd.service"), needs=plan["needs"])
    node.reboot(f"sync; systemd-run --quiet {cut}")
    wait_for(
        "the image to go", lambda: wanted["image_pulls_preload"][0] not in node.run("ctr -n k8s.io images list"), 60, 1
    )
    assert [
        line for line in node.files() if "kubenode" in line and not line.endswith("755 ") and "started" not in line
    ] == []
    assert (state(node)[1:], node.history()[-1]["outcome"]) == (pristine[1:], "undone")


def test_one_run_sets_everything_with_one_restart_each_and_a_pod_lives_through_it(play, lab, node):
    lab.admin.create_pod("survivor")
    wait_for("the pod to run", lambda: lab.admin.pod("survivor")["status"]["phase"] == "Running", interval=0.5)
    before, sleeper = starts(node), node.run("pgrep --newest --full 'busybox [s]leep'").strip()
    outcome = play(EVERYTHING)
    assert (outcome.code, "a new pod on the host's network" in outcome.output) == (0, True), outcome
    for line in ("allocatable cpu: 2000m → 1930m", "allocatable memory: ", "in use → 384Mi reserved"):
        assert line in outcome.output
    assert starts(node) == [count + 1 for count in before]
    node.run(f"test -d /proc/{sleeper}")
    assert lab.admin.pod("survivor")["status"]["containerStatuses"][0]["restartCount"] == 0
    assert_all_holds(lab, node)


def test_a_reservation_that_the_running_pods_would_not_fit_is_refused(direct, lab):
    extra = {**EXTRA, "systemReserved": {"memory": "950Mi"}}
    error = direct.change({**EVERYTHING, "kubelet_config_extra_args": extra})["error"]
    lab.admin.delete_pod("survivor")
    assert "pods request 64Mi of memory" in error


def test_all_of_it_holds_after_a_reboot_and_a_second_run_changes_nothing(ansible, play, lab, node, assert_serves):
    node.reboot()
    assert_serves()
    assert_all_holds(lab, node)
    outcome = play(EVERYTHING)
    assert (outcome.code, outcome.changed) == (0, 0), outcome
    node.run("sysctl vm.max_map_count=65530")
    ansible.run("kubenode.provision.audit", inventory([node], EVERYTHING))
    report = json.loads((ansible.folder / "kubenode-audit/audit.json").read_text())
    assert "vm.max_map_count: 65530 → " in report["findings"][0]["problem"]
    assert report["nodes"][0]["pull_limits"].items() >= {("at_once", 8), ("limited_by", "slots")}


def test_removal_restores_the_earlier_values(direct, lab, node, pristine):
    assert "error" not in direct.change({**ABSENT, **NO_POD})
    assert state(node) == pristine
    assert lab.admin.node(node.name)["status"]["capacity"]["hugepages-2Mi"] == "0"


@thorough
@pytest.mark.parametrize("reservation", [None, "auto"])
def test_a_pod_that_outgrows_memory_swaps_and_lives(direct, lab, node, reservation):
    assert "error" not in direct.change({**SWAP, **NO_POD, "swap_tune": True, "kubelet_reservation": reservation})
    assert outgrow_memory(lab, node) == "It swapped and lives."


def outgrow_memory(lab, node):
    """Hold 1500 MiB on a node of 1536 MiB, and stay through four of the kubelet's rounds."""
    # From Linux 6.12, the kernel drops huge pages that hold only zeros, and swaps none of them.
    noise = "/busybox dd if=/dev/urandom of=/noise bs=1M count=50"
    hold = "/busybox dd if=/noise bs=50M count=1 | /busybox sleep 9999 & /busybox sleep 1"
    script = f"{noise}; for step in $(/busybox seq 30); do {hold}; done; /busybox sleep 45; echo held; wait"
    container = {"name": "main", "image": POD_IMAGE, "imagePullPolicy": "Never"}
    container.update(command=["/busybox", "sh", "-c", script], resources={"requests": {"memory": "800Mi"}})
    lab.admin.create_pod("hog", containers=[container], restartPolicy="Never")

    def verdict():
        status = lab.admin.pod("hog")["status"]
        if status["phase"] == "Failed":
            return f"It failed: {status.get('message') or status['containerStatuses'][0]['state']}"
        if status["phase"] == "Running" and "held" in node.log_of("hog"):
            swapped = int(node.run("cat /sys/fs/cgroup/kubepods.slice/memory.swap.current"))
            return "It swapped and lives." if swapped > 200 * 2**20 else f"It swapped only {swapped} bytes."
        return None

    try:
        return wait_for("the pod to fill memory", verdict, 600, 2)
    finally:
        lab.admin.delete_pod("hog")
        wait_for("the pod to go", lambda: not lab.admin.pod("hog"), interval=1)
