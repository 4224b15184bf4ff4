"""`kubenode_drain` through `site`, on a stand-in node with a real API server. A reload near GPUs calls for it."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from api.pods import Pods
from lab import planning
from lab.collection import Ansible
from lab.root_folder import KUBELET
from lab.stand_ins import StandIns
from lab.support import wait_for
from plugins.module_utils.engine.plan import Disruption
from plugins.module_utils.host.errors import ProvisionError

NO_WORKER = {"nfd_worker_state": "absent"}
CHANGE = {**NO_WORKER, "swap_protect_system": True, "kubenode_drain": "needed"}
STATIC_CPUS = {**NO_WORKER, "kubelet_config_extra_args": {"cpuManagerPolicy": "static", "reservedSystemCPUs": "0"}}
WRITTEN = "/etc/systemd/system/system.slice.d/90-kubenode.conf"


@pytest.fixture
def fleet(installed, tmp_path):
    return StandIns(Ansible(installed, tmp_path), "a")


@pytest.fixture
def machine(fleet):
    machine = fleet["a"]
    machine.write("/dev/nvidiactl", "")
    machine.set_kubelet_config(healthzPort=0)
    machine.start_kubelet(command=[*KUBELET, "--bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf"], age=-1)
    return machine


@pytest.fixture
def pods(node):
    return Pods(node)


def site_until_cordoned(pool, fleet, node, variables):
    run = pool.submit(fleet.site, variables)
    wait_for("the cordon", lambda: node.admin.is_cordoned(node.name) or run.done())
    return run


def test_a_budget_holds_the_change_back_until_it_lets_the_pod_go(fleet, machine, node, pods):
    pods.add("web", volumes=[{"name": "cache", "emptyDir": {}}])
    pods.add("agent", owner="DaemonSet", volumes=[{"name": "cache", "emptyDir": {}}])
    pods.protect("web")
    with ThreadPoolExecutor() as pool:
        run = site_until_cordoned(pool, fleet, node, CHANGE)
        assert not machine.at(WRITTEN).exists()
        pods.protect("web", may_go=1)
    line = f"drained, because systemd reloads near GPUs; that loses the emptyDir data of {node.name}/web\n"
    assert line in run.result().succeeded().output
    assert machine.at(WRITTEN).exists()
    assert pods.names() == ["agent"]
    assert not node.admin.is_cordoned(node.name)


def test_a_reload_is_refused_while_a_pod_uses_a_gpu_unless_it_is_drained_allowed_or_a_rollback(machine, node, pods):
    def plan(goes_back="", assumes_drained=False, **more):
        spec = planning.node_spec({"swap_protect_system": True, **more}, ["swap"], assumes_drained)
        return planning.plan(machine, spec._replace(goes_back=goes_back))

    pods.add("exporter", owner="DaemonSet", gpus=1)
    pods.add("web")
    assert "NVIDIA GPUs" in " ".join(plan().warnings)
    pods.add("training", gpus=1)
    with pytest.raises(ProvisionError, match=f"These pods use a GPU: {node.name}/training. Set kubenode_drain"):
        plan()
    assert "Node: in service → drained" in planning.lines(plan(kubenode_drain="needed"))[0]
    assert plan(assumes_drained=True).actions
    assert plan(kubelet_allow_pod_loss=True).actions
    assert plan(goes_back="a run").actions


@pytest.mark.parametrize(
    ("change", "disruption"),
    [({"kubelet_max_pods": 50}, Disruption.DRAIN), ({"node_tuning_sysctls": {"vm.swappiness": 5}}, Disruption.TUNING)],
)
def test_with_a_drain_always_a_restart_counts_as_a_drain_and_nothing_less_does(machine, pods, change, disruption):
    machine.at("/dev/nvidiactl").unlink()
    spec = planning.node_spec({**change, "kubenode_drain": "always"})
    assert planning.plan(machine, spec).disruption is disruption


def test_a_drain_that_times_out_names_the_budget_and_changes_nothing(fleet, machine, node, pods):
    pods.add("web")
    pods.protect("web")
    output = fleet.site({**CHANGE, "kubenode_drain_timeout": 1}).failed().output
    assert f"Still on the node: {node.name}/web (The API server answered 429: The disruption budget web" in output
    assert "kubenode_drain: never" in output
    assert not machine.at(WRITTEN).exists()
    assert not node.admin.is_cordoned(node.name)


def test_the_plan_names_each_pod_whose_budget_lets_nothing_go_and_evicts_none(machine, node, pods):
    for name, may_go in {"dns": 0, "shop": 1}.items():
        pods.add(name)
        pods.protect(name, may_go)
    pods.add("free")
    warnings = planning.plan(machine, planning.node_spec(CHANGE, ["swap"])).warnings
    assert f"A disruption budget lets nothing go now of {node.name}/dns. The drain waits" in " ".join(warnings)
    assert pods.names() == ["dns", "free", "shop"]


def test_a_pod_that_is_not_safe_to_evict_stops_a_drain_that_would_lose_its_data(machine, node, pods):
    def plan(**more):
        return planning.plan(machine, planning.node_spec({**CHANGE, **more}, ["swap"]))

    mark = {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}
    pods.add("stateless", annotations=mark)
    assert plan().actions
    pods.add("build", annotations=mark, volumes=[{"name": "cache", "emptyDir": {}}])
    with pytest.raises(ProvisionError, match=f"emptyDir data of {node.name}/build, which is marked"):
        plan()
    assert plan(kubelet_allow_pod_loss=True).actions


def test_a_pod_with_no_controller_is_not_evicted(fleet, pods):
    pods.add("lone", owner=None)
    assert "no controller would start it elsewhere" in fleet.site(CHANGE).failed().output
    assert pods.names() == ["lone"]


def test_a_drain_that_loses_the_api_server_says_that_the_node_is_cordoned(fleet, node, pods, proxy):
    pods.add("web")
    pods.protect("web")
    with ThreadPoolExecutor() as pool:
        run = site_until_cordoned(pool, fleet, node, {**CHANGE, "kubenode_drain_timeout": 2})
        proxy.refusal = (0, {})
    output = run.result().failed().output
    assert "Nothing was changed" not in output
    assert "The node could not be uncordoned. The next run does that." in output
    assert node.admin.is_cordoned(node.name)
    proxy.refusal = None
    fleet.site(NO_WORKER).succeeded()
    assert not node.admin.is_cordoned(node.name)


def test_a_pod_that_tolerates_the_cordon_does_not_make_a_drained_node_undrained(fleet, node, pods):
    node.admin.call("PATCH", f"/api/v1/nodes/{node.name}", {"spec": {"unschedulable": True}})
    pods.add("typha", tolerations=[{"operator": "Exists", "effect": "NoSchedule"}])
    assert f"A drain does not keep {node.name}/typha away" in fleet.site(STATIC_CPUS, "--check").succeeded().said
    pods.add("web")
    assert f"needs a drained node, but it runs {node.name}/web." in fleet.site(STATIC_CPUS, "--check").failed().output
