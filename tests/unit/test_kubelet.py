import pytest

from lab.root_folder import KUBELET, KUBELET_CONFIG
from plugins.module_utils.host import lock, unit_syntax
from plugins.module_utils.host.errors import ProvisionError
from plugins.module_utils.host.root import Root
from plugins.module_utils.kubelet import config, drop_in, flags, layout
from plugins.module_utils.kubelet.log import fatal_line
from plugins.module_utils.kubelet.process import find_kubelet
from plugins.module_utils.kubelet.started import Tracker

LIMITED = {"swapBehavior": "LimitedSwap"}


@pytest.fixture
def root(machine):
    return Root(str(machine.path))


def test_config_merges_as_in_the_kubelet(machine, root):
    machine.set_kubelet_config(maxPods=1, clusterDNS=["a", "b"], evictionHard={"a": "1", "b": "1"}, podCIDR="x")
    machine.write("/d/10.conf", "clusterDNS: [c]\nevictionHard: {b: '2'}\npodCIDR: null\nport: 1")
    machine.write("/d/20/sub.conf", '{"port": 2, "maxPods": 2}')
    machine.write("/d/30.yaml", "port: 3")
    given = flags.parse([*KUBELET, "--config-dir", "/d", "--max_pods=3", "--fail-swap-on"])
    assert config.effective(root, given) == {
        "kind": "KubeletConfiguration",
        "clusterDNS": ["c"],
        "evictionHard": {"a": "1", "b": "2"},
        "port": 2,
        "maxPods": 3,
        "failSwapOn": True,
    }


def test_a_flag_replaces_its_whole_field_except_for_feature_gates(machine, root):
    machine.set_kubelet_config(evictionHard={"a": "1"}, featureGates={"A": True}, authorization={"webhook": {}})
    words = (
        "--eviction-hard=b<2%,c<3Gi --feature-gates=B=true --feature-gates C=false --authorization-mode=Webhook -v 2"
    )
    assert config.effective(root, flags.parse([*KUBELET, *words.split(), "--cluster-dns=a,b"])) == {
        "kind": "KubeletConfiguration",
        "evictionHard": {"b": "2%", "c": "3Gi"},
        "featureGates": {"A": True, "B": True, "C": False},
        "authorization": {"webhook": {}, "mode": "Webhook"},
        "logging": {"verbosity": 2},
        "clusterDNS": ["a", "b"],
    }


def test_a_damaged_config_is_named_but_not_quoted(machine, root):
    machine.write(KUBELET_CONFIG, "a: 1\nstaticPodURLHeader: {a: hunter2]\n")
    with pytest.raises(ProvisionError) as raised:
        config.effective(root, flags.parse(KUBELET))
    assert str(raised.value) == f"{KUBELET_CONFIG} is not valid YAML at line 2. Check its indentation and quotes."


def test_the_next_command_line_is_worked_out_as_by_systemd(machine, root):
    machine.write("/etc/default/kubelet", '# a comment\nKUBELET_EXTRA_ARGS="--v=2 \\\n  --max-pods=5"\n')
    machine.write(
        "/etc/systemd/system/kubelet.service.d/20.conf",
        "[Service]\nEnvironment=KUBELET_EXTRA_ARGS=--lost KUBELET_KUBECONFIG_ARGS=",
    )
    assert layout.find(root).command(root) == [
        "/usr/bin/kubelet",
        f"--config={KUBELET_CONFIG}",
        "--v=2",
        "--max-pods=5",
    ]


def test_the_unit_drop_in_keeps_the_installers_arguments_to_the_letter(machine, root):
    theirs = unit_syntax.quote("KUBELET_CONFIG_ARGS=--config=/c.yaml '--node-labels=a=50% \"b\"'")
    machine.write("/etc/systemd/system/kubelet.service.d/20.conf", f"Environment={theirs}")
    future = root.after(drop_in.plan(root, layout.find(root), {"maxPods": 1}).files)
    assert layout.find(root).command(future)[-3:] == [
        "--config=/c.yaml",
        '--node-labels=a=50% "b"',
        f"--config-dir={drop_in.OWN_FOLDER}",
    ]


def test_a_config_folder_that_the_kubelet_has_already_is_used(machine, root):
    machine.write("/etc/default/kubelet", "KUBELET_EXTRA_ARGS=--config-dir=/theirs/")
    files = drop_in.plan(root, layout.find(root), {"maxPods": 1}).files
    assert [path for path, text in files.items() if text] == ["/theirs/90-kubenode.conf"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        pytest.param("status", "Uid:\t1000\t1000\n", id="a user's"),
        pytest.param("status", "Uid:\t0\t0\nNSpid:\t100\t1\n", id="in a container"),
        pytest.param("cgroup", "0::/kubepods.slice/a\n", id="in a pod with the host's process ids"),
        pytest.param("cmdline", "kubelet\0--version\0", id="only printing its version"),
    ],
)
def test_a_namesake_is_not_taken_for_the_kubelet(machine, root, name, text):
    machine.start_kubelet()
    assert find_kubelet(root).pid == 100
    machine.write(f"/proc/100/{name}", text)
    assert find_kubelet(root) is None


def test_the_kubelets_reason_is_quoted_without_its_config_dump():
    line = 'E1225 05:27:54.367684     211 run.go:72] "command failed" err="maxPods is bad, path: &TypeMeta{hunter2}"'
    assert fatal_line(["Started kubelet.service.", line]) == '"command failed" err="maxPods is bad'


class TestWhatTheRunningKubeletSaw:
    @pytest.fixture
    def behavior(self, machine, root):
        def look():
            tracker = Tracker(root, str(machine.path), remember=True)
            tracker.poll()
            return config.swap_behavior(tracker.current().config)

        machine.start_kubelet()
        assert look() == "NoSwap"
        machine.set_kubelet_config(memorySwap=LIMITED)
        return look

    def test_an_edit_counts_only_after_a_restart(self, machine, behavior):
        assert behavior() == "NoSwap"
        machine.stop_kubelet()
        assert behavior() == "NoSwap"
        machine.start_kubelet(pid=101)
        assert behavior() == "LimitedSwap"

    def test_a_kubelet_that_does_not_serve_yet_does_not_count(self, machine, behavior):
        machine.start_kubelet(pid=101, serving=False)
        assert behavior() == "NoSwap"

    def test_nor_does_one_that_is_still_being_verified(self, machine, root, behavior):
        machine.start_kubelet(pid=101)
        with lock.changing(root):
            assert behavior() == "NoSwap"
        assert behavior() == "LimitedSwap"

    def test_a_file_newer_than_the_process_is_in_doubt(self, machine, root):
        machine.start_kubelet(age=100)
        tracker = Tracker(root, str(machine.path))
        tracker.poll()
        assert (tracker.current().certain, tracker.current().swap) == (False, None)
