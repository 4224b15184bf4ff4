"""Plans that would break a node. The fake runner only sets the kubelet's version."""

import re

import pytest
import yaml

from lab import planning
from lab.root_folder import KUBELET_CONFIG
from plugins.module_utils.engine.plan import Disruption
from plugins.module_utils.host.errors import ProvisionError
from plugins.module_utils.host.root import Root
from plugins.module_utils.kubelet.drop_in import OWN_FOLDER
from plugins.module_utils.swap import file
from plugins.module_utils.swap.area import Area

UNIT_DROP_IN = "/etc/systemd/system/kubelet.service.d/90-kubenode.conf"
AREA = '{"backend": "file", "mebibytes": 4096, "place": "/var/lib/kubenode", "encrypted": false, "priority": null}'
FLAGS = "/etc/default/kubelet"
SWAPS = "Filename Type Size Used Priority\n{} file 4194300 {} -2\n"
PULLS = "serializeImagePulls: false\nmaxParallelImagePulls: {}\n"
TOLERANT = {KUBELET_CONFIG: "failSwapOn: false"}
OURS = {
    f"{OWN_FOLDER}/90-kubenode.conf": "failSwapOn: false",
    UNIT_DROP_IN: f"Environment=KUBELET_CONFIG_ARGS=--config-dir={OWN_FOLDER}",
}


def kubelet(text, **more):
    return {"kubelet_config_extra_args": yaml.safe_load(text or "{}"), **more}


def swap(size, **more):
    given = {"state": "absent" if size is None else "present", "size": size or None, "encrypt": False, **more}
    return {f"swap_{name}": value for name, value in given.items()}


def make_plan(machine, files, wanted, version="1.34.3", assumes_drained=False):
    """Write these files, and plan the wanted variables.

    A file with no text is removed, or if it is not there, masked.
    """
    for path, text in files.items():
        if text is None and machine.at(path).exists():
            machine.at(path).unlink()
        elif text is None:
            machine.at(path).parent.mkdir(parents=True, exist_ok=True)
            machine.at(path).symlink_to("/dev/null")
        else:
            machine.write(path, text)
    spec = planning.node_spec(wanted, assumes_drained=assumes_drained)
    return planning.plan(machine, spec, planning.runner(f"Kubernetes v{version}"))


@pytest.mark.parametrize(
    ("files", "wanted", "message"),
    [
        pytest.param(
            {**OURS, f"{OWN_FOLDER}/90-kubenode.conf": "failSwapOn: true"},
            swap("8M"),
            "while failSwapOn is true",
            id="swap that the user has told the kubelet to refuse",
        ),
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
        pytest.param(
            {"/etc/systemd/system/kubelet.service.d/20.conf": "ExecStart=\nExecStart=/opt/wrapper"},
            kubelet("maxPods: 1"),
            "layout is unknown: .* kubelet.service does not start it directly",
            id="an unknown layout",
        ),
        pytest.param({}, kubelet("maxPods: 1", kubelet_layout="k3s"), "has the layout kubeadm", id="not as expected"),
        pytest.param(
            {FLAGS: "KUBELET_EXTRA_ARGS=--eviction-hard=nodefs.available<1%"},
            kubelet("evictionHard: {memory.available: 1Gi}"),
            "evictionHard.memory.available would have no effect, because the kubelet's flag --eviction-hard",
            id="a flag replaces a map",
        ),
        pytest.param(
            {KUBELET_CONFIG: "failSwapOn: false\nevictionSoft: {nodefs.available: 99.9%}"},
            swap("8M"),
            "less than 99.9% of the disk",
            id="the kubelet's own threshold",
        ),
        pytest.param({}, kubelet("evictionHard: {memory.available: 500m}"), "Did you mean 500Mi", id="half a byte"),
        pytest.param(TOLERANT, swap("", backend="device", device="/etc/os-release"), "no block device", id="no device"),
        pytest.param({}, swap("8M", encrypt=True), "systemd-cryptsetup is missing", id="cannot encrypt"),
        pytest.param(
            {"/sys/fs/cgroup/cgroup.controllers": None}, swap("", protect_system=True), "need cgroup v2", id="tuning"
        ),
        pytest.param(TOLERANT, swap("9999T"), "where the kubelet starts to evict pods", id="too large for the disk"),
        pytest.param(
            {**TOLERANT, "/var/lib/kubenode/swapfile.8M": "data"},
            swap("8M", encrypt=False),
            "is not a swap file",
            id="another file is in the way",
        ),
        pytest.param(
            {
                "/proc/swaps": SWAPS.format("/var/lib/kubenode/swapfile.4096M", 2**21),
                "/etc/systemd/system/var-lib-kubenode-swapfile.4096M.swap": f"# kubenode-swap-format-1: {AREA}",
            },
            swap(None),
            "holds 2048M, and only 924M is free",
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


@pytest.mark.parametrize(
    ("text", "version", "message"),
    [
        ("maxpods: 1", "1.34.3", "the field maxpods, which we do not know. Did you mean maxPods?"),
        (
            "memorySwap: {swapBehaviour: NoSwap}",
            "1.34.3",
            "memorySwap.swapBehaviour, which we do not know. Did you mean swapBehavior?",
        ),
        ("registerWithTaints: [{kee: a}]", "1.36.0", "registerWithTaints[0].kee"),
        ("maxPods: '1k'", "1.34.3", "sets maxPods to '1k'. Make it a whole number"),
        ("maxPods: true", "1.37.0", "sets maxPods to True. Make it a whole number"),
        ("maxPods: 2147483648", "1.34.3", "below 2147483648"),
        ("kubeReserved: {cpu: 1.5}", "1.34.3", "sets kubeReserved.cpu to 1.5. Make it text, in quotes."),
        ("syncFrequency: 1d", "1.34.3", "Make it a duration such as 1m30s."),
        ("clusterDNS: 10.0.0.10", "1.34.3", "Make it a list."),
        ("staticPodURLHeader: {a: hunter2}", "1.34.3", "sets staticPodURLHeader.a to (hidden)."),
        ("singleProcessOOMKill: true", "1.31.4", "which kubelet 1.31 lacks. Remove it, or upgrade to 1.32."),
        ("resolvConf: /a", "1.30.3", "resolvConf, which kubelet 1.30 ignores"),
        ("memorySwap: {swapBehavior: WorkloadControlledSwap}", "1.37.0", "1.38"),
        ("podCIDR: null", "1.31.4", "unsets nothing before 1.32"),
    ],
)
def test_a_field_that_the_kubelet_would_not_take_as_meant_is_refused(machine, text, version, message):
    with pytest.raises(ProvisionError, match=re.escape(message)):
        make_plan(machine, {}, kubelet(text), version)


@pytest.mark.parametrize(
    ("files", "text", "version", "warnings"),
    [
        pytest.param({}, "maxPods: 1", "1.36.1", [], id="nothing to say"),
        pytest.param({}, "brandNew: 1", "1.38.0", ["the field brandNew"], id="a newer version"),
        pytest.param({}, "defaultPodSysctls: {net.core.somaxconn: '9'}", "1.37.0", [], id="a field of 1.37"),
        pytest.param({}, "memorySwap: {swapBehavior: WorkloadControlledSwap}", "1.38.0", [], id="a behaviour of 1.38"),
        pytest.param(
            {}, PULLS.format(11) + "registryBurst: 10", "1.34.3", ["More than registryBurst (10)"], id="too many pulls"
        ),
        pytest.param({}, PULLS.format(11), "1.34.3", [], id="the burst follows"),
        pytest.param(
            {KUBELET_CONFIG: "maxParallelImagePulls: 1"},
            "serializeImagePulls: false",
            "1.34.3",
            ["pulls stay one at a time. Set kubelet_max_parallel_image_pulls"],
            id="the installer's cap stays",
        ),
        pytest.param({}, PULLS.format(99) + "registryPullQPS: 0", "1.34.3", [], id="no rate limit"),
        pytest.param({}, "evictionHard: {pid.available: 5%}", "1.34.3", [], id="merged with the defaults"),
        pytest.param(
            {KUBELET_CONFIG: "evictionHard: {nodefs.available: 5%}"},
            "evictionHard: {memory.available: 1Gi}",
            "1.34.3",
            ["would lack imagefs.available, imagefs.inodesFree, nodefs.inodesFree"],
            id="thresholds that become 0",
        ),
        pytest.param(
            {"/etc/kubernetes/manifests/etcd.yaml": "", "/proc/swaps": SWAPS.format("/dev/a", 0)},
            "failSwapOn: false\nmemorySwap: {swapBehavior: LimitedSwap}",
            "1.34.3",
            ["is a control plane node"],
            id="swap on a control plane",
        ),
        pytest.param({"/dev/nvidiactl": ""}, "maxPods: 1", "1.34.3", ["NVIDIA GPUs"], id="a reload near GPUs"),
        pytest.param(
            {"/dev/nvidiactl": "", FLAGS: "KUBELET_EXTRA_ARGS=--config-dir=/a"},
            "maxPods: 1",
            "1.34.3",
            [],
            id="no reload",
        ),
        pytest.param(
            {"/etc/fstab": "/dev/a none swap sw 0 0", "/etc/systemd/system/swap.target": None},
            "maxPods: 1",
            "1.34.3",
            [],
            id="swap that a masked target keeps off",
        ),
    ],
)
def test_what_is_allowed_but_risky_gets_a_warning(machine, files, text, version, warnings):
    said = [
        warning for warning in make_plan(machine, files, kubelet(text), version).warnings if "joined" not in warning
    ]
    assert len(said) == len(warnings), said
    assert all(words in warning for words, warning in zip(warnings, said, strict=True)), said


@pytest.mark.parametrize(("behavior", "warns"), [("NoSwap", True), ("LimitedSwap", False)])
def test_new_swap_that_no_pod_may_use_gets_a_warning(machine, behavior, warns):
    made = make_plan(machine, {}, {**swap("8M"), "kubelet_swap_behavior": behavior})
    assert any("No pod may use" in warning for warning in made.warnings) == warns


def test_under_selinux_a_swap_file_gets_its_type_before_its_name(machine):
    machine.write("/sys/fs/selinux/enforce", "1")
    commands = []
    file.create(Root(str(machine.path)), lambda *words: commands.append(words), Area("file", 1, "/a", False, None))
    assert commands[-1] == ("chcon", "system_u:object_r:swapfile_t:s0", str(machine.at("/a/.swapfile.tmp")))
    assert machine.at("/a/swapfile.1M").stat().st_size == 2**20


def test_with_nothing_set_any_layout_is_left_alone(machine):
    files = {"/etc/systemd/system/kubelet.service.d/20.conf": "ExecStart=\nExecStart=/opt/wrapper"}
    assert not make_plan(machine, files, kubelet(None)).actions


def test_swap_that_only_a_drain_makes_room_for_waits_for_the_hook(machine):
    files = {
        "/proc/swaps": SWAPS.format("/var/lib/kubenode/swapfile.4096M", 2**21),
        "/etc/systemd/system/var-lib-kubenode-swapfile.4096M.swap": f"# kubenode-swap-format-1: {AREA}",
    }
    assert make_plan(machine, files, swap(None), assumes_drained=True).disruption is Disruption.DRAIN


def test_the_refusals_of_all_parts_come_at_once(machine):
    wanted = {**kubelet("{maxpods: 1, userNamespaces: {idsPerPod: 1}}"), **swap("8M", encrypt=True)}
    with pytest.raises(ProvisionError, match=r"(?s)systemd-cryptsetup is missing.*Did you mean maxPods.*1\.32 lacks"):
        make_plan(machine, {}, wanted, "1.32.3")


def test_a_node_lists_all_its_refusals_at_once(machine):
    (machine.features_dir / "zz").write_text("a=2")
    given = {
        "node_tuning_sysctls": {"vm.no_such_key": 1, "vm.nor_this": 1},
        "kubelet_config_extra_args": {"maxPod": 9},
        "feature_files": {"rack": {"labels": {"a": 1}}},
        "swap_backend": "device",
        "swap_device": "/dev/missing",
    }
    with pytest.raises(ProvisionError) as refused:
        planning.plan(machine, planning.node_spec(given))
    wanted = ("vm.no_such_key", "vm.nor_this", "maxPod", "features.d/zz", "/dev/missing")
    assert [words for words in wanted if words not in str(refused.value)] == [], refused.value
