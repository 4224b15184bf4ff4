"""Runtime handlers and their cgroup drivers, as the real containerd programs read them."""

import pytest

from lab.containerd_folder import INSTALLERS, ContainerdFolder, releases
from lab.root_folder import KUBELET
from plugins.module_utils.host.errors import ProvisionError
from plugins.module_utils.runtime import cri

RUNC = "io.containerd.runc.v2"
ON_CGROUPFS = INSTALLERS.replace("SystemdCgroup = true", "SystemdCgroup = false")
OF_THE_INSTALLER = f'[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.old]\nruntime_type = "{RUNC}"\n'
each_version = pytest.mark.parametrize("version", releases("1.7", "2.1", "2.3"))


def handlers(more=None, **runtimes):
    return {
        "node_runtime_config": {
            "plugins": {"io.containerd.grpc.v1.cri": {"containerd": {"runtimes": runtimes, **(more or {})}}}
        }
    }


def with_systemd(is_on):
    return {"runtime_type": RUNC, "options": {"SystemdCgroup": is_on}}


def plan_beside_a_kubelet(containerd, given):
    """Plan with a kubelet that runs. It has no API server, so only the plan is made."""
    containerd.folder.start_kubelet(command=KUBELET[:2], age=100)
    containerd.folder.at("/sys/fs/cgroup/kubepods.slice").mkdir()
    return containerd.plan(given)


@each_version
@pytest.mark.parametrize(("config", "driver"), [(INSTALLERS, ["true"]), (ON_CGROUPFS, [])], ids=["systemd", "cgroupfs"])
def test_a_handler_like_runc_gets_the_nodes_cgroup_driver(machine, version, config, driver):
    containerd = ContainerdFolder(machine, version, config)
    containerd.converge(handlers(gpu={"runtime_type": RUNC}))
    assert containerd.setting("gpu", "options", "SystemdCgroup") == driver
    assert not containerd.converge(handlers(gpu={"runtime_type": RUNC})).actions


def test_it_follows_the_driver_that_the_same_run_gives_runc(machine):
    containerd = ContainerdFolder(machine, config=ON_CGROUPFS)
    containerd.converge(handlers(gpu={"runtime_type": RUNC}, runc={"options": {"SystemdCgroup": True}}))
    assert containerd.setting("gpu", "options", "SystemdCgroup") == ["true"]


@pytest.mark.parametrize(
    "given",
    [
        pytest.param(handlers(runc=with_systemd(False)), id="the default handler"),
        pytest.param(handlers(gpu=with_systemd(False)), id="a new one"),
        pytest.param(handlers({"default_runtime_name": "old"}), id="the installer's, once it is the default"),
    ],
)
def test_another_driver_than_the_running_kubelets_is_refused(machine, given):
    containerd = ContainerdFolder(machine, config=INSTALLERS + OF_THE_INSTALLER)
    with pytest.raises(ProvisionError, match=r"cgroupfs, but the running kubelet has systemd.*SystemdCgroup: true"):
        plan_beside_a_kubelet(containerd, given)


def test_a_handler_of_the_installers_that_we_leave_alone_is_not_judged(machine):
    containerd = ContainerdFolder(machine, config=INSTALLERS + OF_THE_INSTALLER)
    assert plan_beside_a_kubelet(containerd, handlers(gpu=with_systemd(True))).actions


def test_taking_away_the_driver_that_the_kubelet_runs_on_is_refused(machine):
    containerd = ContainerdFolder(machine, config=ON_CGROUPFS)
    containerd.converge(handlers(runc=with_systemd(True)))
    with pytest.raises(ProvisionError, match="drain it and stop its kubelet first"):
        plan_beside_a_kubelet(containerd, {"node_runtime_state": "absent"})


def test_a_wrong_driver_that_the_kubelet_has_yet_to_take_up_can_be_taken_away(machine):
    containerd = ContainerdFolder(machine)
    containerd.converge(handlers(runc=with_systemd(False)))
    assert plan_beside_a_kubelet(containerd, {"node_runtime_state": "absent"}).actions


def test_a_shim_may_be_named_by_its_path(machine):
    containerd, given = ContainerdFolder(machine), handlers(wasm={"runtime_type": "/opt/wasm/shim"})
    with pytest.raises(ProvisionError, match="needs /opt/wasm/shim, which is not on the node"):
        containerd.converge(given)
    machine.write("/opt/wasm/shim", "")
    containerd.converge(given)
    assert containerd.setting("wasm", "runtime_type") == ["/opt/wasm/shim"]
    assert containerd.setting("wasm", "options", "SystemdCgroup") == []


@pytest.mark.parametrize("version", releases("2.1", "2.3"))
def test_a_key_that_containerd_2_has_dropped_is_taken_only_while_it_says_nothing(machine, version):
    containerd = ContainerdFolder(machine, version)
    given = handlers({"no_pivot": False}, gpu={"runtime_type": RUNC, "runtime_root": "", "runtime_engine": ""})
    containerd.converge(given)
    assert not containerd.converge(given).actions
    with pytest.raises(ProvisionError, match=r"runtime_root, which containerd 2 has dropped\. Remove it\.$"):
        containerd.converge(handlers(gpu={"runtime_type": RUNC, "runtime_root": "/run/a"}))


@pytest.mark.parametrize(
    ("given", "says"),
    [
        pytest.param(
            handlers(a={"runtime_type": "/containerd-shim-runc-v2"}), "and runtime_path: /", id="runc's by path"
        ),
        pytest.param(
            handlers(a={"runtime_type": RUNC, "runtime_path": "/no"}), "needs /no, which", id="a missing shim"
        ),
        pytest.param(handlers({"default_runtime_name": "rnuc"}), "Did you mean runc", id="a missing default"),
    ],
)
def test_a_handler_that_would_not_work_is_refused(machine, given, says):
    with pytest.raises(ProvisionError, match=says):
        ContainerdFolder(machine).converge(given)


def test_a_handler_of_kata_is_never_started_on_the_hosts_network(machine, monkeypatch):
    started = []
    monkeypatch.setattr(cri, "try_sandbox", lambda socket, name, parent, seconds: started.append((name, parent)) or "")
    machine.write("/usr/bin/containerd-shim-kata-v2", "")
    given = handlers(vm={"runtime_type": "io.containerd.kata.v2"}, gpu={"runtime_type": RUNC})
    ContainerdFolder(machine).converge(given)
    assert started == [(name, "/system.slice") for name in ("runc", "gpu", "runc")]
