"""What the API tier shows of the worker, once more inside the service's sandbox."""

import contextlib
import json

import pytest

from lab.admin import Watch
from lab.cluster import inventory
from lab.nfd import LISTED, NAMESPACE, features_in, install_api, master_deployment
from lab.node import FEATURES_DIR
from lab.support import wait_for
from lab.systems import Need

pytestmark = pytest.mark.lab(after="the main job")
WORKER = "kubenode-nfd-worker"
COUNT, DISPLAY = "nvidia.com/gpu.count", "feature.node.kubernetes.io/pci-0380_1234.present"


@pytest.fixture
def expect(lab, node):
    return lambda name, value: lab.wait_for_labels(node, {name: value})


@pytest.mark.lab(needs=[Need.PCI])
def test_a_device_shows_when_it_is_unplugged_and_plugged_in(node, expect):
    expect(DISPLAY, "true")
    node.run("echo 1 > $(dirname $(grep -l 0x1234 /sys/bus/pci/devices/*/vendor))/remove")
    expect(DISPLAY, None)
    node.run("echo 1 > /sys/bus/pci/rescan")
    expect(DISPLAY, "true")


def test_a_hold_survives_a_kill_a_clock_step_and_a_reboot(lab, node, expect):
    node.write(f"{FEATURES_DIR}/gfd", f"{COUNT}=8")
    expect(COUNT, "8")
    with contextlib.closing(Watch(lab.admin, "/api/v1/nodes", node.name)) as watch:
        node.run(f"rm {FEATURES_DIR}/gfd; sleep 2; date -s '+10 min'; systemctl kill --signal=KILL {WORKER}")
        node.run(f"systemctl start {WORKER}; date -s '-10 min'")
        node.reboot()
        assert "gone, and held for" in node.run(f"{WORKER} status")
        node.write(f"{FEATURES_DIR}/gfd", f"{COUNT}=7")
        values = (version["metadata"]["labels"].get(COUNT) for version in watch)
        assert next(value for value in values if value != "8") == "7"
    node.write(f"{FEATURES_DIR}/gfd", "example.com/rack=r12")
    expect(COUNT, None)


@pytest.mark.ci
def test_the_watchdog_is_fed_and_replaces_a_worker_that_hangs(node):
    def pid():
        return node.run(f"systemctl show --value --property=MainPID {WORKER}").strip()

    folder = f"/run/systemd/system/{WORKER}.service.d"
    node.write(f"{folder}/soon.conf", "[Service]\nWatchdogSec=6\nTimeoutAbortSec=1")
    node.run(f"systemctl daemon-reload; systemctl restart {WORKER}")
    first = pid()
    node.run("sleep 8")
    assert pid() == first
    node.run(f"kill -STOP {first}")
    wait_for("a new worker", lambda: pid() not in (first, "0"), 40, 1)


def test_nodefeature_mode_metrics_and_the_prune_playbook(ansible, play, lab, node, expect):
    def published():
        return lab.admin.call("GET", f"{features_in(NAMESPACE)}/{node.name}")

    install_api(lab.admin)
    node.run(f"install -d -o nobody /var/lib/textfiles; chown nobody {FEATURES_DIR}; chmod 777 {FEATURES_DIR}")
    variables = {
        "nfd_worker_publish": "nodefeature",
        "nfd_worker_namespace": NAMESPACE,
        "nfd_worker_metrics_file": "/var/lib/textfiles/100% nfd.prom",
        "nfd_worker_metrics_port": 9797,
    }
    assert play(variables, roles=["nfd_worker"]).code == 0
    assert node.run(f"stat -c '%U %a' {FEATURES_DIR}") == "root 755\n"
    assert published()["spec"]["labels"] == json.loads(node.run(f"{WORKER} labels"))
    for source in ("cat /var/lib/textfiles/*.prom", "busybox wget -qO- 127.0.0.1:9797/metrics"):
        assert "kubenode_nfd_worker_in_sync 1\n" in node.run(source)
    node.run(f"systemd-analyze security --threshold=30 {WORKER}")

    dry = ansible.run("kubenode.provision.prune", inventory([node]), "--check", "--diff")
    assert (dry.changed, "-example.com/rack=r12" in dry.output, bool(published())) == (1, True, True)
    assert [ansible.run("kubenode.provision.prune", inventory([node])).changed for _ in range(2)] == [1, 0]
    assert (published(), "example.com/rack" in lab.admin.labels(node.name)) == (None, False)
    assert play({}, roles=["nfd_worker"]).code == 0
    expect("example.com/rack", "r12")


def test_the_take_over_playbook_stops_the_master_and_adopts_its_labels(ansible, lab, node):
    lab.admin.create(master_deployment("stock"))
    lab.admin.call("PATCH", f"/api/v1/nodes/{node.name}", {"metadata": {"annotations": {LISTED: "example.com/rack"}}})
    wait_for("the worker to let go", lambda: "master manages it" in node.run(f"{WORKER} status"))
    hosts = inventory([node], {"kubenode_kubeconfig": lab.kubeconfig})
    outcome = ansible.run("kubenode.provision.take_over", hosts)
    assert (outcome.code, outcome.changed, "You can uninstall stock NFD." in outcome.output) == (0, 2, True)
    assert lab.admin.call("GET", "/apis/apps/v1/namespaces/default/deployments/stock")["spec"]["replicas"] == 0
    assert lab.admin.labels(node.name)["example.com/rack"] == "r12"
