"""What the proof waits for, and what it does side by side: the real proof and watch, on a fake node and clock."""

import json
import re
import shutil
import threading
from collections import Counter
from functools import partial
from types import SimpleNamespace

import pytest

from plugins.module_utils.boot import trial
from plugins.module_utils.engine.actions import Action
from plugins.module_utils.engine.changes import Change
from plugins.module_utils.engine.plan import Plan, merged
from plugins.module_utils.engine.stages import Stage
from plugins.module_utils.host import waiting
from plugins.module_utils.host.errors import ProvisionError
from plugins.module_utils.host.root import Root
from plugins.module_utils.kubelet import endpoints
from plugins.module_utils.kubelet.workloads import Workloads
from plugins.module_utils.proof import after_boot, kubelet_health, network, node_health, pod, rounds, threads
from plugins.module_utils.proof.evidence import Evidence
from plugins.module_utils.proof.head_start import HeadStart
from plugins.module_utils.proof.rounds import DNS, SERVICE
from plugins.module_utils.run import after_reboot

EVERY_CHECK = "a new connection, /healthz, a new pod, its own network, the Service address, DNS"
ALL_PASSED = [f"Checked: {EVERY_CHECK}. Not checked: nothing."]
FLANNEL = "open /run/flannel/subnet.env: no such file"
UNIT = "kubelet.service"
READY_POD = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
NEVER = float("inf")
STUCK = 10
"""Real seconds after which a test that waits for another thread fails."""


class Clock:
    """Each thread has its own time, which begins at that of the thread that made it, and passes only in `sleep`."""

    def monotonic(self):
        return getattr(threading.current_thread(), "now", 0)

    def sleep(self, seconds):
        threading.current_thread().now = self.monotonic() + seconds

    def thread(self, target):
        made = threading.Thread(target=target)
        made.now = self.monotonic()
        return made


class FakeNode:
    """Stands for the kubelet, its log and the network. `comes_at` has the time from which each late thing works."""

    is_installed = is_known = has_joined = True
    has_api_server = False
    workloads = None
    config = property(lambda self: self.running.config)
    layout = SimpleNamespace(unit=UNIT)

    def __init__(self, folder, clock):
        self.folder, self.clock = folder, clock
        self.root = Root(str(folder.path))
        self.running = SimpleNamespace(config={"staticPodPath": "/pods", "healthzPort": 1, "maxPods": 9}, flags={})
        self.comes_at = {"plugin": 0, "address": 0, SERVICE: 0, DNS: 0}
        self.events = []
        self.tries = Counter()
        self.waited = Counter()
        self.on_probe = lambda name: None
        self.evidence, self.head_start = Evidence(), HeadStart()
        self.failures_read = 0
        self._pod = None

    def at_next_start(self, root):
        return self.running

    def runtime(self, config):
        return SimpleNamespace(pause_image="pause", is_containerd=False)

    def log(self):
        return self

    def has(self, name):
        return self.clock.monotonic() >= self.comes_at[name]

    def put(self, path, content, mode=None):
        self.events.append("pod" if content else "no pod")
        self._pod = json.loads(content) if content else None
        self._put_at = self.clock.monotonic()
        shutil.rmtree(self.folder.at("/proc/77"), ignore_errors=True)
        self._start_pod()

    def lines(self):
        """Return the log so far. The kubelet tries the pod at once, and again every 10 s."""
        self._start_pod()
        line = f'"Error syncing pod, skipping" err="{FLANNEL}" pod="{self._pod["metadata"]["name"]}"'
        self.failures_read = 1 + int(self.clock.monotonic() - self._put_at) // 10
        return [line] * self.failures_read

    def probe(self, name, root, pid, seconds):
        self.events.append(name)
        self.tries[name] += 1
        self.on_probe(name)
        if self.has(name):
            return ""
        self.clock.sleep(seconds)
        self.waited[name] += seconds
        return "timed out."

    def _start_pod(self):
        if self._pod and (self._pod["spec"]["hostNetwork"] or self.has("plugin")):
            token = self._pod["spec"]["containers"][0]["env"][0]["value"]
            address = "KUBERNETES_SERVICE_HOST=a\0KUBERNETES_SERVICE_PORT=1\0" * self.has("address")
            self.folder.write("/proc/77/environ", f"{address}KUBENODE_CANARY={token}\0")

    def change(self, *actions, boot=None):
        proof = node_health.Proof(self, 60, True, self.evidence, boot, self.head_start)
        plan = Plan(actions)
        restarts = any(action.stage is Stage.RESTARTS for action in actions)
        for action in merged(plan, proof.around(plan, self.root, restarts)).actions:
            action.apply()
        return self.evidence.lines()

    def boot(self, timeout=600):
        return self.change(boot=node_health.AfterBoot(EVERY_CHECK.split(", "), timeout))

    def step(self, stage=Stage.SYSCTLS, breaks=None):
        def apply():
            self.events.append("change")
            self.comes_at.update({breaks: NEVER} if breaks else {})

        return Action(apply, change=Change("a value", "old", "new"), stage=stage)

    def restart(self, watch=lambda: None):
        def apply():
            self.events.append("restart")
            with self.head_start.during_watch() as start:
                start()
                start()
                watch()
            self.events.append("watched")

        return Action(apply, change=Change(UNIT, "running", "restarted"), stage=Stage.RESTARTS, restarts=UNIT)

    def after(self, event):
        return self.events[self.events.index(event) + 1 :]


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    monkeypatch.setattr(threading.current_thread(), "now", 0, raising=False)
    for module in (waiting, rounds, node_health, kubelet_health, after_reboot):
        monkeypatch.setattr(module, "time", clock)
    monkeypatch.setattr(threads, "threading", SimpleNamespace(Thread=clock.thread, Event=threading.Event))
    return clock


@pytest.fixture
def node(machine, clock, monkeypatch):
    fake = FakeNode(machine, clock)
    monkeypatch.setattr(pod, "put", fake.put)
    monkeypatch.setattr(network, "open_connection", lambda: "")
    monkeypatch.setattr(network, "reach_service", partial(fake.probe, SERVICE))
    monkeypatch.setattr(network, "resolve_service", partial(fake.probe, DNS))
    monkeypatch.setattr(endpoints, "is_healthy", lambda config: True)
    before = set(threading.enumerate())
    yield fake
    assert set(threading.enumerate()) <= before, "A thread has outlived the change."
    assert fake.events.count("pod") == fake.events.count("no pod"), "A test pod has outlived the change."


def forbid_threads(monkeypatch):
    def start(thread):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", start)


def test_the_checks_of_the_host_and_of_the_pod_run_side_by_side(node, monkeypatch):
    all_three = threading.Barrier(3, timeout=STUCK)
    node.on_probe = lambda name: all_three.wait()
    monkeypatch.setattr(endpoints, "is_healthy", lambda config: all_three.wait() >= 0)
    assert node.change(node.step()) == ALL_PASSED


@pytest.mark.parametrize("restarts", [False, True], ids=["with no restart", "during a watch"])
def test_what_failed_before_is_tried_once_and_briefly(node, restarts):
    node.comes_at.update({SERVICE: NEVER, DNS: NEVER})
    (line,) = node.change(node.step(), *[node.restart()] * restarts)
    assert line.endswith("Not checked: the Service address, DNS (did not work before the change either).")
    for name in (SERVICE, DNS):
        assert node.after("change").count(name) == 1
        assert node.waited[name] <= 9


def test_a_pod_that_failed_before_is_given_up_at_its_first_failure(node):
    node.comes_at["plugin"] = NEVER
    (line,) = node.change(node.step())
    assert "a new pod. Not checked: its own network (did not work before the change either)" in line
    assert node.failures_read == 1


def test_the_first_check_in_order_gives_the_error_even_if_a_later_one_fails_sooner(node):
    node.comes_at[SERVICE] = node.comes_at[DNS] = NEVER
    dns_has_failed = threading.Event()

    def on_probe(name):
        if name == DNS:
            dns_has_failed.set()
            raise ProvisionError("DNS")
        assert dns_has_failed.wait(STUCK)

    node.on_probe = on_probe
    with pytest.raises(ProvisionError, match="cannot reach the cluster's Service address"):
        node.boot(timeout=0)


def test_the_pod_is_tried_during_the_watch_and_not_again(node):
    has_probed = threading.Event()

    def watch():
        assert has_probed.wait(STUCK)

    node.on_probe = lambda name: "restart" in node.events and has_probed.set()
    assert node.change(node.restart(watch)) == ALL_PASSED
    assert node.after("restart").count("pod") == 1
    assert node.after("watched") == []


def test_a_watch_that_fails_cancels_the_pod_and_gives_the_error(node, monkeypatch):
    is_probing, is_cancelled = threading.Event(), threading.Event()
    cancel = threads.Cancellation.cancel

    def watch():
        assert is_probing.wait(STUCK)
        monkeypatch.setattr(threads.Cancellation, "cancel", lambda self: (cancel(self), is_cancelled.set()))
        raise ProvisionError("The kubelet stopped.")

    def on_probe(name):
        if name == SERVICE and "restart" in node.events:
            is_probing.set()
            assert is_cancelled.wait(STUCK)

    node.on_probe = on_probe
    with pytest.raises(ProvisionError, match="The kubelet stopped"):
        node.change(node.step(breaks=SERVICE), node.restart(watch))
    assert node.after("restart").count(SERVICE) == 1
    assert node.events[-1] == "no pod"


def test_a_pod_that_fails_during_the_watch_is_not_held_against_the_change(node):
    mending = Action(lambda: node.comes_at.update(plugin=0), stage=Stage.PROOF)
    assert node.change(node.step(breaks="plugin"), node.restart(), mending) == ALL_PASSED
    assert node.after("watched").count("pod") == 1


@pytest.mark.parametrize("stage", [Stage.RESTARTS, Stage.PROOF, Stage.ONE_WAY], ids=lambda stage: stage.name)
def test_what_changes_after_the_restart_is_proven_after_it(node, stage):
    with pytest.raises(ProvisionError, match="cannot use the cluster's DNS"):
        node.change(node.restart(), node.step(stage, breaks=DNS))


def test_with_no_threads_every_check_is_still_made(node, monkeypatch):
    forbid_threads(monkeypatch)
    assert node.change(node.restart()) == ALL_PASSED
    assert node.after("watched") == ["pod", SERVICE, DNS, "no pod"]


def test_with_no_threads_a_probe_of_the_pods_network_is_a_plain_fault(machine, monkeypatch):
    machine.write("/proc/7/environ", "KUBERNETES_SERVICE_HOST=127.0.0.1\0KUBERNETES_SERVICE_PORT=1\0")
    forbid_threads(monkeypatch)
    assert "can't start new thread" in network.reach_service(Root(str(machine.path)), 7, 1)


def test_the_watch_keeps_its_length_and_asks_the_api_server_once_a_second(clock, monkeypatch):
    asked, healthy = [], []
    monkeypatch.setattr(endpoints, "is_healthy", lambda config: clock.monotonic() >= 2)
    verifier = object.__new__(kubelet_health.Verifier)
    verifier._root = None
    steady = kubelet_health._unsteadiness({"healthzPort": 1}, 10, lambda: healthy.append(clock.monotonic()))
    spared = SimpleNamespace(killed=lambda: asked.append(clock.monotonic()))
    verifier._wait(steady, SimpleNamespace(is_alive=lambda root: True), 120, spared)
    assert healthy[0] == 2
    assert 11.75 <= clock.monotonic() <= 12
    assert asked == list(range(12))


def look_for_late_reports(clock, status_from_second_5):
    """End the watch of a kubelet with a pod that was ready before, and is not at first."""
    pod = {"metadata": {"uid": "1", "namespace": "shop", "name": "web"}, "status": READY_POD}
    api = SimpleNamespace(whole=dict, pods=lambda: [pod])
    verifier = object.__new__(kubelet_health.Verifier)
    verifier._root, verifier._spared = None, Workloads(api)
    api.pods = lambda: [{**pod, "status": status_from_second_5 if clock.monotonic() >= 5 else {"phase": "Running"}}]
    verifier._wait_for_late_reports(SimpleNamespace(is_alive=lambda root: True))


def test_a_pod_that_is_reported_as_turned_away_only_after_the_watch_fails_the_change(clock):
    with pytest.raises(ProvisionError, match=r"killed shop/web \(OutOfcpu\)"):
        look_for_late_reports(clock, {"phase": "Failed", "reason": "OutOfcpu"})


@pytest.mark.parametrize(
    ("status", "seconds"),
    [
        pytest.param(READY_POD, 5, id="until it is ready"),
        pytest.param({"phase": "Succeeded"}, 5, id="until it has ended"),
        pytest.param({"phase": "Running"}, 12, id="for one sync of statuses at most"),
    ],
)
def test_a_pod_that_is_only_slow_is_waited_for_and_is_no_fault(clock, status, seconds):
    look_for_late_reports(clock, status)
    assert clock.monotonic() == seconds


def test_the_test_pod_is_neither_killed_nor_outgrown():
    test_pod = {
        "metadata": {"uid": "1", "namespace": "kube-system", "name": "kubenode-canary-1-node"},
        "spec": {"containers": [{"resources": {"requests": {"cpu": "2"}}}]},
        "status": {"phase": "Running"},
    }
    api = SimpleNamespace(whole=lambda: {"status": {"allocatable": {"cpu": "2"}}}, pods=lambda: [test_pod])
    workloads = Workloads(api)
    test_pod["status"] = {"phase": "Failed", "reason": "OutOfcpu"}
    assert not workloads.killed()
    assert not workloads.outgrown({"status": {"allocatable": {"cpu": "1"}}})


@pytest.mark.parametrize("late", ["plugin", "address", SERVICE, DNS])
def test_after_a_boot_the_proof_waits_for_what_comes_late(node, late):
    node.comes_at[late] = 500
    assert node.boot() == ALL_PASSED
    assert (node.events.count("pod") > 1) == (late == "address")


def test_a_plugin_that_never_comes_after_a_boot_fails_with_its_reason(node):
    node.comes_at["plugin"] = NEVER
    with pytest.raises(ProvisionError, match=f"with its own network, as it could before the change: .*{FLANNEL}"):
        node.boot(timeout=200)
    assert node.failures_read == 21


def test_with_no_boot_a_pod_is_given_up_at_its_second_failure(node):
    with pytest.raises(ProvisionError, match=FLANNEL):
        node.change(node.step(breaks="plugin"))
    assert node.failures_read == 2


@pytest.mark.parametrize(
    ("timeout", "mark", "ready_at", "deadline"),
    [
        pytest.param(600, "", 100, 600, id="the Node and its network share the time"),
        pytest.param(600, "trial", NEVER, 1200, id="a kubelet that needs the change gets the time anew"),
        pytest.param(7200, "trial", NEVER, trial.SECONDS_FOR_A_RUN - 600, id="a trial ends before its timer gives up"),
    ],
)
def test_the_deadline_after_a_boot(clock, monkeypatch, timeout, mark, ready_at, deadline):
    def fault_within(root, run, before, seconds):
        clock.sleep(min(seconds, ready_at))
        return "The kubelet is not running." if ready_at > seconds else ""

    monkeypatch.setattr(after_boot, "fault_within", fault_within)
    machine, unproven_boot = SimpleNamespace(root=None, run=None), SimpleNamespace(mark=mark, node={})
    assert after_reboot._wait_for_node(machine, unproven_boot, timeout) == deadline


@pytest.mark.parametrize(
    ("plugin", "broken", "says"),
    [
        pytest.param(
            "cilium-cni", [SERVICE, DNS], "the Service address and DNS could not .* Cilium before", id="Cilium"
        ),
        pytest.param("calico", ["plugin"], "Calico gives no network to a static pod", id="Calico"),
        pytest.param("bridge", [SERVICE, DNS], "a NetworkPolicy in kube-system denies", id="a policy"),
        pytest.param("bridge", [DNS], "but DNS could not be proven.* DNS is down", id="DNS alone"),
    ],
)
def test_a_ready_node_says_once_what_could_not_be_proven_and_the_likely_cause(node, plugin, broken, says):
    node.folder.write("/etc/cni/net.d/10-a.conf", json.dumps({"type": plugin}))
    node.workloads = SimpleNamespace(node=after_boot.READY, api=SimpleNamespace(pods=list))
    node.comes_at.update(dict.fromkeys(broken, NEVER))
    node.change(node.step(), node.step(Stage.ONE_WAY))
    (warning,) = node.evidence.warnings
    assert re.search(says, warning)


def test_a_node_that_is_not_ready_gets_no_such_warning(node):
    node.workloads = SimpleNamespace(node={}, api=SimpleNamespace(pods=list))
    node.comes_at["plugin"] = NEVER
    node.change(node.step())
    assert node.evidence.warnings == []


def test_a_second_round_of_the_proof_repeats_no_warning():
    evidence = Evidence()
    for text in ("The cluster keeps a pod.", "", "The cluster keeps a pod."):
        evidence.warn(text)
    assert evidence.warnings == ["The cluster keeps a pod."]
