import datetime

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from lab.support import CHECKOUT
from plugins.module_utils.host.errors import ProvisionError
from plugins.module_utils.swap import size
from plugins.plugin_utils import role_requests
from plugins.plugin_utils.variables import Variables

HEAD = {"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration"}


def drop_in(**given):
    text = role_requests.kubelet(Variables(given.get))["drop_in"]
    return text and yaml.safe_load(text)


@pytest.mark.parametrize(
    ("pulls", "serial", "cap"),
    [
        pytest.param(1, True, 1, id="1 is one at a time"),
        pytest.param(5, False, 5, id="N allows N"),
        pytest.param("5", False, 5, id="as text from an INI file"),
        pytest.param("unlimited", False, 2**31 - 1, id="unlimited has no cap"),
    ],
)
def test_the_pull_variable_sets_both_fields(pulls, serial, cap):
    assert drop_in(kubelet_max_parallel_image_pulls=pulls) == {
        **HEAD,
        "serializeImagePulls": serial,
        "maxParallelImagePulls": cap,
    }


def test_only_what_the_user_set_is_written():
    assert drop_in() is None
    assert drop_in(kubelet_state="absent", kubelet_fail_swap_on=False) is None
    assert drop_in(kubelet_fail_swap_on="no") == {**HEAD, "failSwapOn": False}


def test_the_roles_defaults_mean_the_same_as_no_variables():
    """site and the audit plan without loading the roles."""
    paths = CHECKOUT.glob("roles/*/defaults/main.yml")
    defaults = {name: value for path in paths for name, value in yaml.safe_load(path.read_text()).items()}
    assert role_requests.whole_node(Variables(defaults.get)) == role_requests.whole_node(Variables({}.get))


def test_extra_args_may_agree_with_a_variable():
    extra = {"kind": "KubeletConfiguration", "memorySwap": {"swapBehavior": "NoSwap"}, "maxPods": 9}
    assert drop_in(kubelet_swap_behavior="NoSwap", kubelet_config_extra_args=extra) == {**HEAD, **extra}


@given(st.text() | st.sampled_from(["{{ 7 * 7 }}", "a\nport: 1", "y", "1e3", "\x85", "\u2028 a"]))
def test_a_users_text_stays_text_in_the_drop_in(text):
    assert drop_in(kubelet_config_extra_args={"providerID": text}) == {**HEAD, "providerID": text}


@pytest.mark.parametrize(
    ("text", "mebibytes"),
    [("512M", 512), ("4G", 4096), ("4GiB", 4096), ("4Gi", 4096), ("4 gb", 4096), ("1.5G", 1536), ("50%", 1024)],
)
def test_swap_sizes_read_as_people_write_them(text, mebibytes):
    assert size.parse(text).mebibytes(2 * 2**30, []) == mebibytes


def test_a_share_of_memory_keeps_a_file_that_is_near_enough():
    assert [size.parse("50%").mebibytes(2 * 2**30, [found]) for found in (1020, 900)] == [1020, 1024]


def file(**entry):
    return {"feature_files": {"rack": entry}}


def label(value, name="a"):
    return file(labels={name: value})


@pytest.mark.parametrize(
    ("given", "message"),
    [
        *(
            ({"kubelet_max_parallel_image_pulls": bad}, f"pulls is {bad!r}. Set it to 1")
            for bad in (0, -1, True, 2.5, "", 2**31)
        ),
        ({"kubelet_swap_behavior": "UnlimitedSwap"}, "'UnlimitedSwap', which Kubernetes 1.30 removed. Use LimitedSwap"),
        ({"kubelet_swap_behavior": "limitedswap"}, "'limitedswap'. Did you mean LimitedSwap?"),
        ({"kubelet_fail_swap_on": "maybe"}, "kubelet_fail_swap_on is 'maybe'. Use true or false."),
        ({"kubelet_state": "gone"}, "kubelet_state is 'gone'. Use present or absent."),
        ({"kubelet_config_extra_args": ["--max-pods=5"]}, "is a list. Make it a mapping"),
        ({"kubelet_config_extra_args": {"max-pods": 5}}, "has the key 'max-pods'"),
        (
            {"kubelet_config_extra_args": {"memorySwap": {"swapBehavior": "x"}}},
            "swapBehavior in kubelet_config_extra_args is 'x'",
        ),
        (
            {"kubelet_max_parallel_image_pulls": 4, "kubelet_config_extra_args": {"serializeImagePulls": True}},
            "Remove serializeImagePulls from kubelet_config_extra_args.",
        ),
        *(({"swap_size": bad}, f"swap_size is {bad!r}. Give at least 1M") for bad in (512, "0G", "-1G", "4X", "")),
        ({"swap_backend": "zram", "swap_encrypt": True}, "zram never reaches a disk"),
        ({"swap_backend": "disk"}, "swap_backend is 'disk'. Use file or zram or device."),
        ({"swap_backend": "device"}, "swap_device is unset"),
        ({"swap_backend": "device", "swap_device": "/dev/a", "swap_size": "1G"}, "a device is used whole"),
        ({"swap_device": "sdb"}, "swap_device is 'sdb'. Give an absolute path"),
        ({"swap_directory": "/a\nExecStart=b"}, "Give an absolute path"),
        ({"swap_priority": -1}, "swap_priority is -1. Give a whole number from 0 to 32767."),
        ({"swap_swappiness": 201}, "is 201. Give a whole number from 0 to 200."),
        ({"swap_system_io_latency": 50}, "is 50. Give milliseconds"),
        ({"kubelet_layout": "k0s"}, "kubelet_layout is 'k0s'. Use auto or kubeadm"),
        ({"kubelet_before_restart": "/nonexistent.yml"}, "is no file on the controller"),
        ({"feature_files_node_labels": True, "node_labels": {"a.b/c": "d e"}}, "node_labels: The value 'd e'"),
        ({"nfd_worker_publish": "NodeFeatures"}, "Did you mean nodefeature?"),
        ({"nfd_worker_namespace": ""}, "nfd_worker_namespace is ''. Name the namespace"),
        ({"nfd_worker_removal_grace": 5}, "nfd_worker_removal_grace is 5. Make it a mapping."),
        ({"nfd_worker_removal_grace": {"gfd*": "2m"}}, "gives gfd* '2m'. Give seconds"),
        ({"nfd_worker_removal_grace": {"gfd*": -1}}, "gives gfd* -1. Give seconds"),
        ({"nfd_worker_removal_grace": {"features.d/gfd": 1}}, "Match the file's name alone"),
        ({"nfd_worker_cleanup_on_exit": "maybe"}, "is 'maybe'. Use true or false."),
        ({"nfd_worker_label_policy": {"denyLabelNS": []}}, "Did you mean denyLabelNs?"),
        ({"nfd_worker_label_policy": {"denyLabelNs": ["example.com/"]}}, "'example.com/' is no label prefix"),
        ({"nfd_worker_label_policy": {"extraLabelNs": ["*.example.com"]}}, "'*.example.com' is no label prefix"),
        ({"nfd_worker_metrics_file": "/a/metrics"}, "that ends in .prom"),
        ({"nfd_worker_metrics_port": 80}, "is 80. Give a port from 1024"),
        ({"nfd_worker_metrics_address": "localhost"}, "Give an IP address"),
        ({"nfd_worker_config": {"core": {"sleepIntervall": "5s"}}}, "Did you mean sleepInterval?"),
        ({"nfd_worker_config": {"core": {"sleepInterval": 60}}}, "is 60. Give a duration with a unit"),
        ({"nfd_worker_config": {"core": {"labelWhiteList": "("}}}, "core.labelWhiteList: '(' is no regular expression"),
        ({"nfd_worker_config": {"core": {"labelSources": ["kernal"]}}}, "Did you mean kernel?"),
        (
            {"nfd_worker_config": {"sources": {"pci": {"deviceClassWhitelist": [3]}}}},
            "is 3, which is not text. Quote it",
        ),
        ({"nfd_worker_config": {"sources": {"usb": {"deviceLabelFields": ["vender"]}}}}, "Did you mean vendor?"),
        (
            {"nfd_worker_config": {"sources": {"custom": [{"taints": [1]}]}}},
            "sources.custom: Rule 'number 1': It sets taints",
        ),
        (
            {"nfd_worker_rules": ["rules.yaml"]},
            "nfd_worker_rules: 'rules.yaml' is no rule. For a file, give its content",
        ),
        (label("x" * 64), "has 64 characters. Shorten it to 63."),
        (label(1.10), "as the number 1.1, which may not be what you wrote"),
        (label(None), "The label a has no value."),
        (label(["b"]), "is ['b']. Give one word"),
        (label("b\nc=d"), "The value 'b\\nc=d' of the label a is invalid."),
        (label("b", name=1.10), "label name as the float 1.1. Quote it."),
        (label("b", name="Example.com/a"), "has an invalid prefix"),
        (label("b", name="node-role.kubernetes.io/gpu"), "a prefix that Kubernetes reserves"),
        (file(labels={"a": 1, "feature.node.kubernetes.io/a": 2}), "are the same label"),
        (file(labels={f"a{number}": "b" * 63 for number in range(1000)}), "NFD reads at most 65536. Split it."),
        (file(label={"a": 1}), "Did you mean labels?"),
        (file(), "Label file 'rack': labels is missing."),
        (file(labels={}, expires="soon"), "expires is 'soon'. Use a time"),
        (file(labels={}, expires=datetime.date(2030, 1, 1)), "expires is '2030-01-01'. Use a time"),
        ({"feature_files": {"../rack": {"state": "absent"}}}, "Use a plain file name"),
        ({"feature_files": {".rack": {"labels": {}}}}, "are never read"),
        ({"feature_files": ["rack"]}, "Make it a mapping"),
    ],
    ids=lambda value: value if isinstance(value, str) else next(iter(value)),
)
def test_a_bad_value_is_refused_with_the_value_and_the_fix(given, message):
    checks = {
        "kubelet": lambda found: role_requests.node_change(found, ["kubelet"], False),
        "swap": role_requests.swap,
        "nfd": role_requests.worker_config,
        "feature": role_requests.label_files,
    }
    with pytest.raises(ProvisionError) as raised:
        checks[next(iter(given)).partition("_")[0]](Variables(given.get))
    assert message in str(raised.value)
