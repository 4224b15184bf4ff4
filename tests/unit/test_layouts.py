import shutil
import time
from unittest.mock import Mock

import pytest

from lab import planning
from plugins.module_utils.api.selectors import selects
from plugins.module_utils.host.errors import ProvisionError
from plugins.module_utils.host.root import Root
from plugins.module_utils.host.systemd import Systemd
from plugins.module_utils.kubelet import drop_in, layout, starting
from plugins.module_utils.kubelet.process import Search
from plugins.module_utils.nfd.labels.collector import collect
from plugins.module_utils.nfd.labels.options import LabelOptions
from plugins.module_utils.run import facts

UNITS = "/etc/systemd/system"
ONE_POD = planning.node_spec({"kubelet_config_extra_args": {"maxPods": 1}})


@pytest.fixture
def root(machine):
    return Root(str(machine.path))


def unit(machine, name, start, enabled=True):
    machine.write(f"{UNITS}/{name}", f"[Service]\nExecStart={start}\n")
    if enabled:
        machine.write(f"{UNITS}/multi-user.target.wants/{name}", "")


def run_as(machine, name, comm, command):
    machine.start_kubelet(command=command)
    machine.write("/proc/100/comm", f"{comm}\n")
    machine.write("/proc/100/cgroup", f"0::/system.slice/{name}\n")


def test_the_running_kubelets_unit_decides_over_what_is_left_of_others(machine, root):
    machine.write("/var/lib/rancher/k3s/agent/left-over", "")
    unit(machine, "k3s.service", "/usr/local/bin/k3s server")
    unit(machine, "my-kubelet.service", "/opt/kubelet --config=/a%%b", enabled=False)
    run_as(machine, "my-kubelet.service", "kubelet", ["/opt/kubelet", "--config=/a%b"])
    found = layout.find(root)
    assert found[:2] == ("systemd", "my-kubelet.service")
    files = drop_in.plan(root, found, {"maxPods": 1}).files
    assert (
        f"ExecStart=/opt/kubelet --config=/a%%b --config-dir={drop_in.OWN_FOLDER}\n"
        in files[f"{UNITS}/my-kubelet.service.d/90-kubenode.conf"]
    )


@pytest.mark.parametrize(
    ("execs_after", "found_at"),
    [
        pytest.param(0, 5, id="a new process at once"),
        pytest.param(4, 9, id="one whose exec is slow to come"),
        pytest.param(5, 30, id="a script that execs late, when all are read anew"),
    ],
)
def test_a_search_reads_only_young_processes_and_still_finds_every_kubelet(machine, root, execs_after, found_at):
    search = Search(root)
    for second in range(40):
        if second == 5:
            run_as(machine, "kubelet.service", "sh", ["/usr/bin/kubelet"])
        if second == 5 + execs_after:
            machine.write("/proc/100/comm", "kubelet\n")
        if search.find(second):
            break
    assert (second, search.find(second + 1).pid) == (found_at, 100)


def test_a_red_hat_node_has_its_flags_kernel_and_release_read_from_its_own_places(machine, root):
    shutil.rmtree(machine.at("/lib"))
    shutil.rmtree(machine.at("/boot"))
    machine.at("/lib").symlink_to("usr/lib")
    packaged = "/usr/lib/systemd/system/kubelet.service.d/10-kubeadm.conf"
    release = "5.14.0-503.el9.x86_64"
    for path, text in {
        packaged: root.read(packaged).replace("/etc/default/", "/etc/sysconfig/"),
        "/etc/sysconfig/kubelet": "KUBELET_EXTRA_ARGS=--max-pods=7\n",
        "/etc/os-release": 'ID="rocky"\nVERSION_ID="9.5"\n',
        "/proc/sys/kernel/osrelease": release,
        f"/usr/lib/modules/{release}/config": "CONFIG_NO_HZ_FULL=y\n",
        f"/usr/lib/modules/{release}/modules.builtin": "",
    }.items():
        machine.write(path, text)
    with pytest.raises(ProvisionError, match="flag --max-pods overrides it"):
        planning.plan(machine, ONE_POD)
    report = collect(root, LabelOptions())
    labels = {name.partition("/")[2]: value for name, value in report.values().items()}
    wanted = {"kernel-config.NO_HZ_FULL": "true", "kernel-version.full": release, "system-os_release.ID": "rocky"}
    assert (report.warnings, {name: labels[name] for name in wanted}) == ([], wanted)


def test_of_rke2s_two_units_the_enabled_one_counts(machine, root):
    unit(machine, "rke2-server.service", "/usr/bin/rke2 server", enabled=False)
    unit(machine, "rke2-agent.service", "/usr/bin/rke2 agent")
    found = layout.find(root)
    assert (found.name, found.unit, found.is_control_plane(root)) == ("rke2", "rke2-agent.service", False)


def test_k3s_hides_its_flags_so_they_come_from_its_unit_and_its_files(machine, root):
    unit(machine, "k3s.service", "/usr/local/bin/k3s \\\n server \\\n '--kubelet-arg' \\\n 'max-pods=7' \\\n")
    machine.write("/etc/rancher/k3s/config.yaml", "data-dir: /k\nkubelet-arg: [config=/mine, registry-qps=1]")
    machine.write("/etc/rancher/k3s/config.yaml.d/a.yaml", "kubelet-arg+: registry-burst=2")
    machine.write("/k/agent/etc/kubelet.conf.d/00-k3s-defaults.conf", "failSwapOn: false")
    run_as(machine, "k3s.service", "k3s-server", ["/usr/local/bin/k3s server", "", ""])
    found, _ = facts.gather(root, lambda *_: "k3s version v1.33.1+k3s1 (99d91538)\ngo version go1.24.2")
    assert (found["layout"], found["version"]) == ("k3s", "1.33.1+k3s1")
    flags = {"maxPods": 7, "registryPullQPS": 1, "registryBurst": 2, "readOnlyPort": 0}
    assert found["config"] == {"failSwapOn": False, **flags}
    assert layout.find(root).present_flags(root)["kubeconfig"] == "/k/agent/kubelet.kubeconfig"
    assert layout.find(root).is_control_plane(root)


def test_k3s_that_has_never_started_gets_the_drop_in_if_it_is_new_enough(machine, root):
    unit(machine, "k3s-agent.service", "/usr/local/bin/k3s agent")
    machine.set_swap("/dev/sda2")
    (written,) = planning.plan(machine, ONE_POD, planning.runner("k3s version v1.32.0+k3s1")).actions
    assert written.change.what == "/var/lib/rancher/k3s/agent/etc/kubelet.conf.d/90-kubenode.conf"
    with pytest.raises(ProvisionError, match=r"k3s is version 1\.31\.9\+k3s1\. Upgrade it to 1\.32"):
        planning.plan(machine, ONE_POD, planning.runner("k3s version v1.31.9+k3s1"))


def test_what_kubespray_has_written_is_not_written_again(machine, root):
    unit(
        machine,
        "kubelet.service",
        "/usr/local/bin/kubelet $KUBELET_API_SERVER $KUBELET_ARGS\nEnvironmentFile=/etc/kubernetes/kubelet.env",
    )
    machine.write(f"{UNITS}/kubelet.service.d/10-kubeadm.conf", "")
    machine.write("/etc/kubernetes/kubelet.env", 'KUBELET_ARGS="--config=/main"')
    machine.write("/main", "maxParallelImagePulls: 5\nfailSwapOn: false")

    def written(settings):
        return drop_in.plan(root, layout.find(root), {"failSwapOn": False, **settings}).settings

    pulls = {"maxParallelImagePulls": 6, "serializeImagePulls": False}
    assert written({**pulls, "maxParallelImagePulls": 5}) == {}
    assert written(pulls) == pulls


def term(*expressions, key="matchExpressions"):
    return {key: [dict(zip(("key", "operator", "values"), expression, strict=False)) for expression in expressions]}


@pytest.mark.parametrize(
    ("terms", "fits"),
    [
        pytest.param([term(("gpus", "In", ["8"]), ("other", "DoesNotExist"))], True, id="all of a term"),
        pytest.param([term(("gpus", "In", ["8"]), ("other", "Exists"))], False, id="not all of it"),
        pytest.param([term(("gpus", "Lt", ["8"])), term(("gpus", "Gt", ["7"]))], True, id="any term"),
        pytest.param([term(("other", "NotIn", ["a"]))], True, id="NotIn holds for a missing label"),
        pytest.param([term(("other", "Gt", ["1"]))], False, id="Gt does not"),
        pytest.param([term(("metadata.name", "In", ["n1"]), key="matchFields")], True, id="a DaemonSet's pod"),
        pytest.param([{}], False, id="an empty term"),
    ],
)
def test_node_affinity_matches_as_in_kubernetes(terms, fits):
    spec = {
        "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}}
    }
    assert selects(spec, {"metadata": {"name": "n1", "labels": {"gpus": "8"}}}) == fits


@pytest.mark.parametrize(
    ("job", "main_pid", "age", "is_awaited"),
    [
        pytest.param("42", "0", 900, True, id="queued"),
        pytest.param("", "7", 1, True, id="before its exec"),
        pytest.param("", "0", 1, False, id="between two crashes"),
        pytest.param("", "7", 900, False, id="long without a kubelet"),
    ],
)
def test_a_kubelet_that_systemd_is_starting_is_waited_for(machine, root, monkeypatch, job, main_pid, age, is_awaited):
    unit(machine, "kubelet.service", "/usr/bin/kubelet")
    machine.stop_kubelet()
    started = str(int((time.monotonic() - age) * 1e6))
    run = Mock(side_effect=planning.runner(Job=job, MainPID=main_pid, ExecMainStartTimestampMonotonic=started))

    def come_up(_seconds):
        machine.start_kubelet()
        run.side_effect = planning.runner()

    monkeypatch.setattr(starting.time, "sleep", come_up)
    found = starting.find_once_started(root, Systemd(run))
    assert bool(found.process) == is_awaited


def test_the_facts_ask_a_kubelet_for_its_version_until_it_is_noted_and_after_it_is_replaced(machine):
    def version_while_it_says(version, may_note):
        run = planning.runner(f"Kubernetes v{version}")
        return facts.gather(Root(str(machine.path), run=run), run, may_note=may_note)[0]["version"]

    machine.write("/usr/bin/kubelet", "one")
    machine.start_kubelet()
    assert version_while_it_says("1.30.0", may_note=False) == "1.30.0"
    assert version_while_it_says("1.31.0", may_note=True) == "1.31.0"
    assert version_while_it_says("0.0.0", may_note=True) == "1.31.0"
    machine.write("/usr/bin/kubelet", "another")
    assert version_while_it_says("1.32.0", may_note=True) == "1.32.0"
    machine.start_kubelet(pid=101)
    assert version_while_it_says("1.33.0", may_note=True) == "1.33.0"
