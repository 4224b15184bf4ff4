import http.client
import signal
import socket
import time
from pathlib import Path

import pytest

from lab.debian import program_of
from lab.nfd import NAMESPACE
from lab.processes import free_port
from lab.support import run, wait_for
from plugins.module_utils.host import lock
from plugins.module_utils.host.root import Root

A = "example.com/a"


@pytest.fixture(autouse=True)
def file(machine):
    (machine.features_dir / "a").write_text(f"{A}=1")
    return machine.features_dir / "a"


@pytest.mark.parametrize(
    ("config", "flags", "environment", "stays"),
    [
        pytest.param(None, [], "", True, id="not by default"),
        pytest.param(True, [], "", False, id="by config"),
        pytest.param(None, ["--cleanup-on-exit"], "", False, id="by flag"),
        pytest.param(None, [], "true", False, id="by environment"),
        pytest.param(True, ["--cleanup-on-exit=false"], "true", True, id="the flag wins"),
    ],
)
def test_cleanup_on_exit(node, worker, config, flags, environment, stays):
    worker.configure(cleanup_on_exit=config)
    worker.start(*flags, KUBENODE_CLEANUP_ON_EXIT=environment)
    node.expect({A: "1"})
    worker.stop()
    assert bool(node.labels()) == stays


def test_a_playbooks_restart_never_cleans_up(machine, node, worker):
    worker.start("--cleanup-on-exit")
    node.expect({A: "1"})
    with lock.changing(Root(str(machine.path))):
        worker.stop()
    assert node.labels()[A] == "1"


def test_prune_refuses_while_the_worker_would_undo_it(node, worker):
    worker.start()
    node.expect({A: "1"})
    before = node.version()
    assert "The worker is running" in worker.command("prune").stderr
    assert f"Would remove {A}\n" in worker.command("prune", "--check").stdout
    assert node.version() == before


def test_a_reload_takes_a_good_config_and_survives_a_bad_one(machine, node, worker, settle):
    worker.start()
    settle()
    with node.history(A, "example.com/rule") as seen:
        machine.write("/etc/kubenode/nfd-worker.conf", "rules: [{labels: {example.com/rule: on}}]")
        worker.process.child.send_signal(signal.SIGHUP)
        node.expect({"example.com/rule": "true"})
        machine.write("/etc/kubenode/nfd-worker.conf", "rulez: []")
        worker.process.child.send_signal(signal.SIGHUP)
        worker.wait_for_log("The new config is refused, so the old one stays.")
        settle()
    assert seen == [["1", None], ["1", "true"]]


def test_systemd_hears_of_readiness_and_then_gets_pings(node, worker):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0{node.name}")
        systemd.settimeout(10)
        worker.start(NOTIFY_SOCKET=f"@{node.name}", WATCHDOG_USEC="2000000")
        while not systemd.recv(200).startswith(b"READY=1\nSTATUS=Program "):
            pass
        assert node.labels()[A] == "1"
        assert systemd.recv(200) == b"WATCHDOG=1"


def test_each_change_is_one_line_of_the_log(node, worker, file):
    worker.start()
    worker.wait_for_log("Published")
    known = worker.log()
    for text, line in ((f"{A}=2\nexample.com/b", "example.com/b=true"), (f"{A}=2", "example.com/b-")):
        file.write_text(text)
        worker.wait_for_log(line)
    lines = [f"Published {A}=2 example.com/b=true", "Published example.com/b-"]
    assert worker.log().removeprefix(known).splitlines() == lines


def test_the_file_and_the_port_give_the_same_valid_metrics(machine, node, worker):
    port = free_port()
    (machine.features_dir / "gfd").write_text("nvidia.com/gpu.count=8\nbad name")
    began = time.time()
    worker.start("--metrics-port", port)
    worker.wait_for_metrics(in_sync=1, labels=len(wait_for("labels", node.labels)), labels_rejected=1, problems=1)
    (machine.features_dir / "gfd").unlink()
    node.set_labels({A: None})
    worker.wait_for_metrics(labels_held=1, repairs_total=1, publish_latency_seconds_count=2, publish_errors_total=0)
    assert began < worker.metrics()["last_success_timestamp_seconds"] < time.time()
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=10)
    connection.request("GET", "/metrics")
    text = connection.getresponse().read().decode()
    assert text == machine.at("/var/lib/kubenode/metrics.prom").read_text()
    run(program_of("prometheus", "promtool"), "check", "metrics", input=text)
    worker.stop()
    assert worker.metrics() == {}


def test_the_example_alerts_fire_when_they_should():
    assert "SUCCESS" in run(
        program_of("prometheus", "promtool"), "test", "rules", Path(__file__).with_name("alerts_test.yml")
    )


def usage(worker):
    process = Path(f"/proc/{worker.process.child.pid}")
    status = dict(line.split(":") for line in (process / "status").read_text().splitlines())
    return int(status["VmRSS"].split()[0]), len(list((process / "fd").iterdir())), int(status["Threads"])


@pytest.mark.slow
@pytest.mark.usefixtures("nfd_api")
@pytest.mark.parametrize("mode", ["node", "nodefeature"])
def test_an_idle_worker_writes_nothing_through_many_rescans(machine, proxy, worker, mode):
    def written():
        return proxy.writes(), {path: path.stat().st_ctime_ns for path in machine.path.rglob("*")}

    machine.start_kubelet()
    (machine.features_dir / "gfd").write_text("nvidia.com/gpu.count=8")
    config = machine.write("/fast.conf", "core: {sleepInterval: 1s}")
    worker.start("--config", config, "--publish", mode, "--namespace", NAMESPACE)
    worker.wait_for_metrics(in_sync=1)
    before, requests = written(), len(proxy.requests)
    wait_for("rescans", lambda: len(proxy.requests) > requests + 6)
    assert written() == before


@pytest.mark.slow
def test_changes_reloads_and_errors_leave_no_file_or_thread_open(proxy, node, worker, file):
    def churn(rounds):
        for number in rounds:
            proxy.refusal = (0, {})
            file.write_text(f"{A}={number}")
            worker.wait_for_log("Cannot publish", number + 1)
            proxy.refusal, watches = None, proxy.watches()
            worker.process.child.send_signal(signal.SIGHUP)
            node.expect({A: str(number)})
            wait_for("a new watch", lambda: proxy.watches() > watches)  # noqa: B023
        time.sleep(0.2)
        return usage(worker)[1:]

    worker.start()
    node.expect({A: "1"})
    assert churn(range(2)) == churn(range(2, 20))
