"""Settings that containerd itself accepts, and that harm the node at once or at its next boot."""

import json
import sys

import pytest

from lab import planning
from lab.containerd_folder import INSTALLERS, ContainerdFolder, releases
from plugins.module_utils.boot import record
from plugins.module_utils.engine.plan import Plan
from plugins.module_utils.host.errors import ProvisionError
from plugins.module_utils.host.units import WORKER_UNIT
from plugins.module_utils.nfd.worker.config.config_file import CONFIG_FILE
from plugins.module_utils.run import reboot
from plugins.module_utils.run.machine import Machine
from plugins.module_utils.runtime import dumped

SOCKET = "/run/containerd/containerd.sock"
WORKER = {"nfd_worker_metrics_port": 9338}


def config(old=None, **new):
    return {"node_runtime_config": {**(old or {}), "plugins": {f"io.containerd.{name}": new[name] for name in new}}}


def server(name, **settings):
    return config(**{f"server.v1.{name}": settings})


def plan(containerd, given):
    containerd.folder.at("/run/systemd/system").mkdir(parents=True, exist_ok=True)
    return planning.plan(containerd.folder, planning.node_spec(given), containerd.run)


METRICS = config({"metrics": {"address": "0.0.0.0:9338"}})


@pytest.mark.parametrize("version", releases("2.1", "2.3"))
@pytest.mark.parametrize(
    "given",
    [
        pytest.param(METRICS, id="metrics"),
        pytest.param(config({"grpc": {"tcp_address": ":9338"}}), id="gRPC"),
        pytest.param(server("debug", address="[::1]:9338"), id="debug, in the new form"),
    ],
)
def test_the_worker_and_containerd_may_not_get_one_port_in_one_run(machine, version, given):
    with pytest.raises(ProvisionError, match="nfd_worker_metrics_port is 9338, which containerd listens on"):
        plan(ContainerdFolder(machine, version), {**given, **WORKER})


def test_the_worker_may_not_take_the_port_of_an_earlier_run_unless_containerd_leaves_it(machine):
    containerd = ContainerdFolder(machine)
    containerd.converge(METRICS)
    with pytest.raises(ProvisionError, match=r"its metrics\.address is 0\.0\.0\.0:9338"):
        plan(containerd, WORKER)
    assert plan(containerd, {**server("metrics", address=":9339"), **WORKER}).actions


def test_containerd_may_not_take_the_port_of_an_installed_worker_unless_that_leaves_it(machine):
    containerd = ContainerdFolder(machine)
    for action in plan(containerd, WORKER).actions:
        if any(path == CONFIG_FILE or path.endswith(WORKER_UNIT) for path in action.leaves):
            action.apply()
    with pytest.raises(ProvisionError, match="nfd_worker_metrics_port is 9338 too"):
        plan(containerd, METRICS)
    assert plan(containerd, {**METRICS, "nfd_worker_metrics_port": 9339}).actions


def test_containerd_and_the_kubelet_may_not_share_a_port_whichever_comes_first(machine):
    containerd = ContainerdFolder(machine)
    with pytest.raises(ProvisionError, match="the kubelet's port is 10250 too"):
        plan(containerd, server("metrics", address=":10250"))
    containerd.converge(METRICS)
    with pytest.raises(ProvisionError, match="the kubelet's healthzPort is 9338 too"):
        plan(containerd, {"kubelet_config_extra_args": {"healthzPort": 9338}})


@pytest.mark.parametrize("version", releases("1.7", "2.3"))
@pytest.mark.parametrize(
    ("given", "name"),
    [
        pytest.param(config({"debug": {"address": SOCKET}}), "gRPC", id="gRPC"),
        pytest.param(server("debug", address=f"{SOCKET}.ttrpc"), "ttrpc", id="ttrpc, in the new form"),
        pytest.param(server("debug", address="/run/containerd/./containerd.sock"), "gRPC", id="another spelling"),
    ],
)
def test_the_debug_socket_may_not_replace_another(machine, version, given, name):
    with pytest.raises(ProvisionError, match=f"would replace containerd's {name} socket"):
        plan(ContainerdFolder(machine, version), given)


def test_the_debug_socket_may_not_replace_a_ttrpc_socket_that_the_installer_has_moved(machine):
    containerd = ContainerdFolder(machine, config=f'{INSTALLERS}[ttrpc]\naddress = "/run/t.sock"\n')
    with pytest.raises(ProvisionError, match="ttrpc socket"):
        plan(containerd, server("debug", address="/run/t.sock"))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("metrics/address", "plugins/io.containerd.server.v1.metrics/address"),
        ("grpc/tcp_tls_ca", "plugins/io.containerd.server.v1.grpc-tcp/tls_ca"),
        ("plugins/io.containerd.grpc.v1.cri/cni/conf_dir", "plugins/io.containerd.cri.v1.runtime/cni/conf_dir"),
        ("plugins/io.containerd.grpc.v1.cri/containerd/snapshotter", "plugins/io.containerd.cri.v1.images/snapshotter"),
    ],
)
def test_a_setting_in_both_its_tables_needs_one_value(old, new):
    def request(second):
        tables = {}
        for path, value in ((old, "a"), (new, second)):
            *names, last = path.split("/")
            table = tables
            for name in names:
                table = table.setdefault(name, {})
            table[last] = value
        return planning.request({"node_runtime_config": tables})

    request("a")
    request(None)
    with pytest.raises(ProvisionError, match=rf'{old.split("/")[-1]} = "a" and .*{new.split("/")[-1]} = "b"'):
        request("b")


def fall_back(containerd):
    """Start containerd as its unit does once it has refused our settings."""
    containerd.refuses = lambda values: "address in use" if dumped.text_at(values, "metrics", "address") else ""
    containerd.fail_to_start()
    containerd.restart()
    assert "starts without the settings" in containerd.said


def boot(containerd):
    node = Machine(containerd.root, containerd.run, sys.executable).look(planning.node_spec({}), {})
    reboot.begin(node, reboot.Reboot([reboot.Reason.ASKED]), Plan(), reboot.what_works(node, Plan(), []))
    containerd.folder.write("/proc/sys/kernel/random/boot_id", "the next")
    containerd.restart()


def prove(containerd):
    """Go on as a run does that leaves containerd alone."""
    containerd.converge({}, "node_boot")


@pytest.fixture
def containerd(machine):
    made = ContainerdFolder(machine)
    made.converge(METRICS)
    return made


@pytest.mark.parametrize("mending", [METRICS, {"node_runtime_state": "absent"}], ids=["restored", "removed"])
def test_a_boot_that_loses_our_settings_fails_until_a_run_mends_that(containerd, mending):
    boot(containerd)
    fall_back(containerd)
    with pytest.raises(ProvisionError, match=r"(?s)runs without them now.*journalctl -b -u containerd.*stays cordoned"):
        prove(containerd)
    containerd.converge(mending)
    assert not record.load(containerd.root)


def test_a_boot_that_keeps_our_settings_passes(containerd):
    boot(containerd)
    prove(containerd)
    assert not record.load(containerd.root)


def test_settings_that_were_lost_before_the_boot_do_not_fail_it(containerd):
    fall_back(containerd)
    boot(containerd)
    fall_back(containerd)
    prove(containerd)
    assert not record.load(containerd.root)


def test_the_record_of_release_0_3_still_opens(containerd):
    stored = {"format": 1, "boot": "a", "time": 1, "changes": [], "worked": [], "node": {}, "mark": "", "arguments": {}}
    containerd.folder.write(f"{record.FOLDER}/reboot.json", json.dumps(stored))
    assert record.load(containerd.root) == record.RebootRecord("a", 1, [], [], {})
