"""When a plan restarts the kubelet. Carrying plans out is tested on real nodes."""

from types import SimpleNamespace

import pytest

from lab import planning
from lab.root_folder import KUBELET
from lab.support import wait_for
from plugins.module_utils.api import devices
from plugins.module_utils.api.client import ApiError
from plugins.module_utils.api.kubeconfig import Kubeconfig
from plugins.module_utils.api.node import NodeApi
from plugins.module_utils.engine.plan import Disruption
from plugins.module_utils.host.errors import ProvisionError
from plugins.module_utils.host.root import Root
from plugins.module_utils.kubelet import started
from plugins.module_utils.kubelet.workloads import Workloads, missing_devices
from plugins.module_utils.swap.area import Area, stored_line

SLICES = "/apis/resource.k8s.io/v1/resourceslices"


def restarts_kubelet(made):
    return any(change.what == "kubelet.service" for change in made.changes())


@pytest.mark.parametrize(
    ("drop_in", "restarts"),
    [
        pytest.param("maxPods: 60", True, id="a new value"),
        pytest.param("maxPods: 50", False, id="the main file's value"),
        pytest.param("failSwapOn: true\nmemorySwap: {swapBehavior: NoSwap}", False, id="the kubelet's defaults"),
    ],
)
def test_the_kubelet_restarts_only_for_a_change_in_effect(make_plan, drop_in, restarts):
    made = make_plan(drop_in)
    assert (bool(made.actions), restarts_kubelet(made)) == (True, restarts)


def test_a_change_that_was_cut_short_is_undone_first(machine, make_plan):
    machine.write("/etc/systemd/system/kubenode-undo-1.service", "")
    assert planning.lines(make_plan("{}"))[0].startswith("an earlier change: cut short → undone")


def test_only_a_restart_puts_a_node_in_the_batches(make_plan):
    assert [make_plan(f"maxPods: {count}").disruption for count in (50, 60)] == [Disruption.NONE, Disruption.RESTART]


@pytest.fixture
def two_pods(node):
    node.admin.call("POST", "/api/v1/namespaces", {"metadata": {"name": node.name}})
    node.admin.call("POST", f"/api/v1/namespaces/{node.name}/serviceaccounts", {"metadata": {"name": "default"}})
    container = {"name": "main", "image": "none", "resources": {"requests": {"cpu": "500m", "memory": "1Gi"}}}
    for name in "ab":
        spec = {"nodeName": node.name, "containers": [container]}
        node.admin.call("POST", f"/api/v1/namespaces/{node.name}/pods", {"metadata": {"name": name}, "spec": spec})
    api = NodeApi(Kubeconfig(Root(), str(node.kubeconfig)))
    wait_for("the server's cache to have the pods", lambda: len(api.pods()) == 2)
    return api


@pytest.mark.parametrize(
    ("after", "outgrown", "missing"),
    [
        pytest.param({"cpu": "1", "memory": "2097152Ki", "a.b/gpu": "1k"}, "", "", id="just enough"),
        pytest.param(
            {"cpu": "900m", "memory": "2G", "a.b/gpu": "999"}, "cpu and memory", "999 of 1000 a.b/gpu", id="less"
        ),
    ],
)
def test_what_is_allocatable_after_a_restart_is_compared_with_before(node, two_pods, after, outgrown, missing):
    before = {"cpu": "2", "memory": "4Gi", "a.b/gpu": "1000"}
    node.admin.call("PATCH", f"/api/v1/nodes/{node.name}/status", {"status": {"allocatable": before}})
    workloads, now = Workloads(two_pods), {"status": {"allocatable": after}}
    assert (workloads.outgrown(now), missing_devices(workloads.node, now)) == (outgrown, missing)


@pytest.mark.usefixtures("two_pods")
def test_fewer_pods_than_run_now_are_refused(make_plan):
    with pytest.raises(ProvisionError, match="some of the 2 pods, since maxPods would be 1"):
        make_plan("maxPods: 1")


@pytest.mark.parametrize(
    "text",
    [
        "cpuManagerPolicy: static\nreservedSystemCPUs: '0'",
        "memoryManagerPolicy: Static\nreservedMemory: [{limits: {memory: 100Mi}}]",
    ],
)
def test_a_new_manager_policy_needs_a_cordoned_node(node, make_plan, text):
    with pytest.raises(ProvisionError, match=rf"is not cordoned.* remove /var/lib/kubelet/{text[:3]}\w*_manager_state"):
        make_plan(text)
    node.admin.call("PATCH", f"/api/v1/nodes/{node.name}", {"spec": {"unschedulable": True}})
    assert restarts_kubelet(make_plan(text))


def test_the_diff_and_the_plan_hide_secrets(make_plan):
    made = make_plan(
        '{staticPodURLHeader: {Authorization: [hunter2]}, staticPodURL: "https://a:hunter2@b/c?d=hunter2"}'
    )
    assert 'staticPodURLHeader: "(hidden)"' in made.diffs()[0]["after"]
    assert planning.lines(made)[:2] == [
        "kubelet staticPodURL: unset → https://(hidden)@b/c?(hidden)",
        "kubelet staticPodURLHeader: unset → (hidden)",
    ]
    assert "hunter2" not in str([made.diffs(), made.changes(), made.warnings])


def test_the_plan_has_the_values_in_effect_and_one_restart_with_every_reason(make_plan):
    swap = {"kubelet_fail_swap_on": False, "swap_size": "8M", "kubelet_max_parallel_image_pulls": 5}
    swap.update(swap_encrypt=False, swap_tune=False, kubelet_swap_behavior="NoSwap")
    assert planning.lines(
        make_plan("{maxPods: 60, evictionHard: {nodefs.available: 0%, imagefs.available: 0%}}", **swap)
    ) == [
        "kubelet evictionHard.imagefs.available: unset → 0%",
        "kubelet evictionHard.nodefs.available: unset → 0%",
        "kubelet failSwapOn: true → false",
        "kubelet maxParallelImagePulls: 1 → 5",
        "kubelet maxPods: 50 → 60",
        "kubelet serializeImagePulls: true → false",
        "swap: none → 8M in /var/lib/kubenode/swapfile.8M",
        "kubelet.service: running → restarted, because evictionHard, failSwapOn, maxParallelImagePulls, maxPods, "
        "serializeImagePulls changed; swap changed",
    ]


def test_swap_that_moves_under_a_young_kubelet_restarts_it_neither_then_nor_later(machine, make_plan):
    old = Area("file", 512, "/var/lib/kubenode", encrypted=False, priority=None)
    machine.write(old.unit_path, stored_line(old))
    machine.set_swap(old.store)
    machine.set_kubelet_config(failSwapOn=False, evictionHard={})
    machine.start_kubelet(command=[*KUBELET, "--bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf"])
    wanted = {"swap_size": "512M", "swap_priority": 7, "swap_encrypt": False, "swap_tune": False}
    wanted["kubelet_swap_behavior"] = "NoSwap"
    moving = make_plan("{}", **wanted)
    assert not restarts_kubelet(moving)
    (noting,) = (action for action in moving.actions if getattr(action.apply, "func", None) is started.note)
    noting.apply()
    machine.write("/proc/uptime", f"{float(machine.at('/proc/uptime').read_text().split()[0]) + 60} 0")
    assert not restarts_kubelet(make_plan("{}", **wanted))


@pytest.mark.parametrize(
    ("path", "text", "named"),
    [
        pytest.param("/var/lib/kubelet/config.yaml", "maxPods: 50\nport: -1", "port", id="a field"),
        pytest.param("/etc/default/kubelet", "KUBELET_EXTRA_ARGS=--typo", "--typo", id="a flag"),
    ],
)
def test_a_restart_that_would_apply_someone_elses_edit_is_refused(machine, make_plan, path, text, named):
    machine.write(path, text)
    assert not restarts_kubelet(make_plan("maxPods: 50"))
    with pytest.raises(ProvisionError, match=rf"edited after it started \({named}\)"):
        make_plan("maxPods: 60")


def test_a_stopped_kubelet_is_not_started(machine, make_plan):
    machine.stop_kubelet()
    with pytest.raises(ProvisionError, match="The kubelet is stopped"):
        make_plan("maxPods: 60", state="inactive")


def test_a_restart_that_could_not_be_verified_is_refused(node, make_plan):
    node.delete()
    with pytest.raises(ProvisionError, match=r"could not be verified now\. The API server answered 404"):
        make_plan("maxPods: 60")


@pytest.mark.usefixtures("two_pods")
def test_a_reservation_shows_what_stays_allocatable_and_is_refused_if_the_pods_would_not_fit(machine, make_plan):
    machine.write("/sys/devices/system/cpu/online", "0-1")
    lines = planning.lines(make_plan("{}", kubelet_reservation="auto"))
    assert lines[2:4] == ["allocatable cpu: 2000m → 1930m", "allocatable memory: 3996Mi → 2972Mi"]
    with pytest.raises(ProvisionError, match="pods request 2048Mi of memory, but only 1948Mi would be allocatable"):
        make_plan("systemReserved: {memory: 1Gi}", kubelet_reservation="auto")


def test_a_restart_with_no_api_server_goes_ahead_if_the_user_accepts_the_risk(node, make_plan):
    node.delete()
    assert restarts_kubelet(make_plan("maxPods: 60", kubelet_allow_pod_loss=True))


def test_a_node_that_is_cut_off_first_gets_its_old_sysctls_back(machine, make_plan, proxy):
    key = "net.ipv4.ip_local_reserved_ports"
    machine.write(f"/proc/sys/{key.replace('.', '/')}", "30000-65535")
    machine.write("/etc/sysctl.d/zz-kubenode-tuning.conf", f"# Without this file: 1\n{key} = 30000-65535\n")
    proxy.refusal = (0, {})
    for fields in ("{}", "maxPods: 60"):
        made = make_plan(fields, node_tuning_state="absent")
        assert planning.lines(made)[0] == f"{key}: 30000-65535 → 1 (reverted)"
        assert not restarts_kubelet(made)
    with pytest.raises(ProvisionError, match="could not be verified now"):
        make_plan("maxPods: 60")


def test_the_devices_of_a_pools_newest_slices_count_with_the_nodes_own_credentials(node):
    def publish(name, generation, count, node_name=node.name):
        pool = {"name": node_name, "generation": generation, "resourceSliceCount": 1}
        spec = {"driver": "gpu.example.com", "nodeName": node_name, "pool": pool}
        spec["devices"] = [{"name": f"gpu-{number}"} for number in range(count)]
        node.admin.call("POST", SLICES, {"metadata": {"name": f"{node.name}-{name}"}, "spec": spec})

    api = NodeApi(Kubeconfig(Root(), str(node.kubeconfig)))
    publish("first", generation=1, count=4)
    publish("elsewhere", generation=1, count=9, node_name=f"{node.name}-other")
    before = devices.counted_in(api.whole(), api)
    publish("second", generation=2, count=3)
    missing = missing_devices(before, devices.counted_in(api.whole(), api))
    assert missing == "3 of 4 gpu.example.com/devices in ResourceSlices"


@pytest.mark.parametrize("status", [403, 404])
def test_a_node_that_cannot_read_slices_has_none(status):
    def refuse(method, path):
        raise ApiError(status, "No.")

    api = SimpleNamespace(segment="a", client=SimpleNamespace(request=refuse))
    assert devices.counted_in({"status": {"allocatable": {"cpu": "1"}}}, api)["status"]["allocatable"] == {"cpu": "1"}
