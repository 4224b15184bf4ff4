"""How k3s and RKE2 turn their settings into the kubelet's flags."""

import pytest

from plugins.module_utils.host.errors import ProvisionError
from plugins.module_utils.host.root import Root
from plugins.module_utils.kubelet import flags, rancher
from plugins.module_utils.kubelet.process import find_kubelet


@pytest.fixture
def given(machine):
    def install(name, files, options=""):
        unit = f"[Service]\nEnvironmentFile=-/etc/default/%N\nExecStart=/usr/local/bin/{name} agent {options}\n"
        for path, text in {f"/etc/systemd/system/{name}-agent.service": unit, **files}.items():
            machine.write(path, text)
        return Root(str(machine.path)), name, f"{name}-agent.service"

    return install


def flags_of(root, name, unit):
    return flags.parse(["kubelet", *rancher.kubelet_flags(root, name, unit)])


def test_the_variable_for_the_config_file_beats_the_flag(given):
    files = {"/etc/default/k3s-agent": "K3S_CONFIG_FILE=/a", "/a": "data-dir: /one", "/b": "data-dir: /two"}
    assert flags_of(*given("k3s", files, "--config /b"))["kubeconfig"] == "/one/agent/kubelet.kubeconfig"


def test_rke2_keeps_logging_flags_from_its_kubelet_and_a_plus_is_no_part_of_a_name(given):
    settings = "kubelet-arg: [log-file=/k.log, alsologtostderr=true, node-labels+=a=b, v=2]"
    rke2 = given("rke2", {"/etc/rancher/rke2/config.yaml": settings})
    assert sorted(flags_of(*rke2)) == ["config-dir", "kubeconfig", "node-labels", "v"]
    assert rancher.log_file(*rke2) == "/k.log"


def test_k3s_always_closes_the_read_only_port(given):
    assert flags_of(*given("k3s", {}))["read-only-port"] == "0"


def test_the_child_of_a_k3s_with_a_log_file_is_its_kubelet(machine, given):
    root, *_ = given("k3s", {})
    machine.start_kubelet(command=["/usr/local/bin/k3s agent"])
    machine.write("/proc/100/comm", "exe\n")
    machine.write("/proc/99/comm", "k3s\n")
    machine.write("/proc/99/cmdline", "/usr/local/bin/k3s init\0")
    assert find_kubelet(root).pid == 100


@pytest.mark.parametrize("name", ["k3s", "rke2"])
@pytest.mark.parametrize(
    ("text", "started", "words"),
    [("a: [", None, "would not start again"), ("debug: true", 0, "changed after")],
    ids=["it does not parse", "it was edited"],
)
def test_no_restart_onto_settings_that_the_service_has_not_read(given, name, text, started, words):
    with pytest.raises(ProvisionError, match=words):
        rancher.check_settings(*given(name, {f"/etc/rancher/{name}/config.yaml.d/a.yaml": text}), started)
