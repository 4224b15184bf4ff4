"""Plans that would break a node. The fake runner only sets the kubelet's version."""

import pytest

from lab.root_folder import KUBELET_CONFIG
from plugins.module_utils.change.node import Wanted, plan
from plugins.module_utils.host.errors import ProvisionError
from plugins.module_utils.host.root import Root
from plugins.module_utils.kubelet.drop_in import OWN_FOLDER, UNIT_DROP_IN

FLAGS = "/etc/default/kubelet"
SWAPS = "Filename Type Size Used Priority\n{} file 4194300 {} -2\n"
TOLERANT = {KUBELET_CONFIG: "failSwapOn: false"}
OURS = {
    f"{OWN_FOLDER}/90-kubenode.conf": "failSwapOn: false",
    UNIT_DROP_IN: f"Environment=KUBELET_CONFIG_ARGS=--config-dir={OWN_FOLDER}",
}


def kubelet(text):
    return Wanted(manage_kubelet=True, drop_in=text)


def swap(size):
    return Wanted(manage_swap=True, swap_size=size)


def make_plan(machine, files, wanted, version="1.34.3"):
    for path, text in files.items():
        machine.at(path).unlink() if text is None else machine.write(path, text)
    return plan(Root(str(machine.path)), lambda *_: f"Kubernetes v{version}", wanted)


@pytest.mark.parametrize(
    ("files", "wanted", "message"),
    [
        pytest.param({}, swap("8M"), "run the kubelet role before this one", id="swap that the kubelet would refuse"),
        pytest.param(
            {"/proc/swaps": SWAPS.format("/dev/sda2", 0)},
            kubelet("maxPods: 1"),
            r"swap \(/dev/sda2\) while failSwapOn",
            id="others' swap is on",
        ),
        pytest.param(
            {**OURS, "/etc/fstab": "/dev/sda2 none swap sw 0 0"},
            kubelet(None),
            "/dev/sda2 in /etc/fstab, at the next boot",
            id="swap comes on at boot",
        ),
        pytest.param(
            {FLAGS: "KUBELET_EXTRA_ARGS=--fail-swap-on=true"},
            kubelet("failSwapOn: false"),
            "flag --fail-swap-on overrides it",
            id="a flag wins",
        ),
        pytest.param(
            {FLAGS: "KUBELET_EXTRA_ARGS=--cluster-dns=a"},
            kubelet("clusterDNS: [b]"),
            "flag --cluster-dns overrides it",
            id="any flag wins",
        ),
        pytest.param(
            {f"{OWN_FOLDER}/99.conf": "maxPods: 2"},
            kubelet("maxPods: 1"),
            "99.conf overrides it",
            id="a later drop-in wins",
        ),
        pytest.param(
            {**OURS, f"{OWN_FOLDER}/10.conf": "maxPods: 2"},
            kubelet(None),
            "would stop reading",
            id="removal would orphan a drop-in",
        ),
        pytest.param(
            {FLAGS: "KUBELET_CONFIG_ARGS="},
            kubelet("maxPods: 1"),
            "--config-dir cannot be added",
            id="the flag cannot be passed",
        ),
        pytest.param(
            {},
            kubelet("maxParallelImagePulls: 4"),
            "would be 4 while serializeImagePulls is true",
            id="half of the pull pair",
        ),
        pytest.param(
            {"/sys/fs/cgroup/cgroup.controllers": None},
            kubelet("memorySwap: {swapBehavior: LimitedSwap}"),
            "uses cgroup v1",
            id="cgroup v1",
        ),
        pytest.param({KUBELET_CONFIG: None}, kubelet("maxPods: 1"), "Join the node first", id="not joined"),
        pytest.param({"/var/lib/rancher/k3s/agent/a": ""}, swap("8M"), "has the layout k3s", id="another layout"),
        pytest.param(TOLERANT, swap("9999T"), "where the kubelet starts to evict pods", id="too large for the disk"),
        pytest.param(
            {**TOLERANT, "/var/lib/kubenode/swapfile.8M": "data"},
            swap("8M"),
            "is not a swap file",
            id="another file is in the way",
        ),
        pytest.param(
            {
                "/proc/swaps": SWAPS.format("/var/lib/kubenode/swapfile.4096M", 2**21),
                "/etc/systemd/system/var-lib-kubenode-swapfile.4096M.swap": "",
            },
            swap(None),
            "holds 2048M, and only 1024M is free",
            id="its pages would not fit in memory",
        ),
    ],
)
def test_a_change_that_would_break_the_node_is_refused(machine, files, wanted, message):
    with pytest.raises(ProvisionError, match=message):
        make_plan(machine, files, wanted)


def test_an_old_kubelet_is_refused(machine):
    with pytest.raises(ProvisionError, match=r"version 1\.29\.4\. Upgrade it to 1\.30"):
        make_plan(machine, {}, kubelet("maxPods: 1"), version="1.29.4")


def test_a_field_that_this_version_ignores_in_a_drop_in_is_refused(machine):
    with pytest.raises(ProvisionError, match=r"resolvConf, which kubelet 1\.30\.3 ignores"):
        make_plan(machine, {}, kubelet("resolvConf: /a"), version="1.30.3")


def test_with_nothing_set_any_layout_is_left_alone(machine):
    assert not make_plan(machine, {"/var/lib/rancher/k3s/agent/a": ""}, kubelet(None)).changed
