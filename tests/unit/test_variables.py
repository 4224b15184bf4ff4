import datetime
import json

import pytest
import yaml
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from hypothesis import given
from hypothesis import strategies as st

from lab import planning, role_defaults
from plugins.module_utils.host.errors import ProvisionError
from plugins.module_utils.kubelet.drop_in import holds
from plugins.module_utils.resources.kubelet_fields import DROP_IN
from plugins.module_utils.swap import size
from plugins.plugin_utils.inputs import argument_specs, spelling
from plugins.plugin_utils.inputs.request import ROLES
from plugins.plugin_utils.inputs.variables import Variables

HEAD = {"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration"}


def drop_in(**given):
    request = planning.request(given, ["kubelet"])
    settings = request.parts["kubelet"]["settings"]
    text = request.supplies({DROP_IN: dict.fromkeys(settings)})[DROP_IN]
    assert holds(text, settings), "The node would ask for it again."
    return yaml.safe_load(text) if settings else None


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


def test_the_roles_defaults_are_those_of_their_specs_and_mean_the_same_as_no_variables():
    texts = role_defaults.texts()
    assert {path: path.read_text() for path in texts} == texts, "Run `make defaults`."
    defaults = {name: value for text in texts.values() for name, value in yaml.safe_load(text).items()}
    unset = planning.request({}, ROLES).module_options()
    assert planning.request(defaults, ROLES).module_options() == unset
    assert json.loads(unset["spec"])["parts"]["nfd_worker"]["config"] == {}, (
        "The worker's own defaults must be the role's."
    )


def test_a_key_with_nothing_after_it_counts_as_unset():
    empty = dict.fromkeys(argument_specs.VARIABLES)
    assert planning.request(empty, ROLES).module_options() == planning.request({}, ROLES).module_options()


@pytest.mark.parametrize("role", argument_specs.OF_ROLE)
def test_ansibles_check_of_a_role_and_ours_agree(role):
    for name, option in argument_specs.OF_ROLE[role].items():
        values = ["yes", "5", 5, 1.5, True, "a=b", '{"a": 1}', [], {}, "present"]
        for value in values + ([None] if option["type"] in ("dict", "list", "raw") else []):
            ours = Variables({name: value}.get)
            ours[name]
            theirs = ArgumentSpecValidator({name: option}).validate({name: value}).error_messages
            makes_text_of_it = option["type"] == "str" and value in ([], {})
            assert bool(ours.problems) == bool(theirs or makes_text_of_it), (name, value)


def test_text_from_a_command_line_gets_the_type_of_its_field():
    given = {"maxPods": "200", "seccompDefault": "True", "memoryThrottlingFactor": "0.8", "kubeReserved": {"cpu": 1}}
    typed = {"maxPods": 200, "seccompDefault": True, "memoryThrottlingFactor": 0.8, "kubeReserved": {"cpu": "1"}}
    assert drop_in(kubelet_config_extra_args=given) == {**HEAD, **typed}


def test_every_bad_value_of_a_host_is_reported_at_once():
    given = {
        "kubelet_max_parallel_image_pulls": 0,
        "kubelet_fail_swap_on": "maybe",
        "kubelet_config_extra_args": {"maxPods": "many", "clusterDNS": "10.0.0.10", "podPidLimit": 1},
        "kubelet_verify_timeout": 1,
        "swap_size": "4X",
        "swap_priority": -1,
        "nfd_worker_config": {"core": {"sleepInterval": 60, "labelSources": ["kernal"]}},
        "nfd_worker_rules": [{"name": "a", "matchOn": [1]}, {"name": "good"}, "rules.yaml"],
        "nfd_worker_removal_grace": {"a": "2m", "b": -1},
        "feature_files": {"a": {"labels": {"b": 1.5, "c": None}, "expires": "soon"}, "d": {}},
    }
    with pytest.raises(ProvisionError) as raised:
        planning.request(given)
    wanted = [
        *("maxPods to 'many'", "clusterDNS to", "pulls is 0", "'maybe'", "swap_priority is -1", "'4X'"),
        *("is 60", "kernal", "item 1", "item 3", "gives a '2m'", "gives b -1"),
        *("the number 1.5", "c has no value", "'soon'", "'d': labels is missing", "timeout is 1", "podPidsLimit?"),
    ]
    problems = str(raised.value).splitlines()
    assert [words in problem for words, problem in zip(wanted, problems, strict=True)] == [True] * 18, problems


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        pytest.param("swap_sise", "Did you mean swap_size?", id="a letter"),
        pytest.param("kublet_fail_swap_on", "Did you mean kubelet_fail_swap_on?", id="in the first word"),
        pytest.param("kubelet_max_parallel_pulls", "Did you mean kubelet_max_parallel_image_pulls?", id="a word less"),
        pytest.param("Swap_Size", "Did you mean swap_size?", id="capitals"),
        pytest.param("kubenode_colour", "Remove it.", id="any name with a prefix of ours"),
    ],
)
def test_a_misspelt_variable_is_named(name, advice):
    assert spelling.warnings({name: 1, "swap_size": "1G"}) == [
        f"{name} is no variable of kubenode.provision, which ignores it. {advice}"
    ]


def test_the_variables_of_kubespray_and_of_the_user_are_no_slips():
    kubesprays = """
        kubelet_max_pods kubelet_config_dir kubelet_config_extra_args_cgroupfs kubelet_node_config_extra_args
        kubelet_fail_cgroup_v1 kubelet_static_pod_path kubelet_custom_flags kubelet_feature_gates kubelet_gates
        kube_reserved node_labels node_feature_discovery_enabled
    """
    own = {"swap_size": "{{ swap_size_2 }}", "swap_size_2": "1G"}
    assert spelling.warnings({**dict.fromkeys(kubesprays.split()), **own}) == []
    assert len(spelling.warnings({**own, "swap_size": "1G"})) == 1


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
        ({"kubelet_state": "gone"}, "kubelet_state is 'gone'. Use one of: absent, present."),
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
        ({"swap_backend": "disk"}, "swap_backend is 'disk'. Use one of: device, file, zram."),
        ({"swap_backend": "device"}, "swap_device is unset"),
        ({"swap_backend": "device", "swap_device": "/dev/a", "swap_size": "1G"}, "a device is used whole"),
        ({"swap_device": "sdb"}, "swap_device is 'sdb'. Give an absolute path"),
        ({"swap_directory": "/a\nExecStart=b"}, "Give an absolute path"),
        ({"swap_priority": -1}, "swap_priority is -1. Give a whole number from 0 to 32767."),
        ({"swap_swappiness": 201}, "is 201. Give a whole number from 0 to 200."),
        ({"swap_system_io_latency": 50}, "is '50'. Give milliseconds"),
        (
            {"kubelet_layout": "k0s"},
            "kubelet_layout is 'k0s'. Use one of: auto, k3s, kubeadm, kubespray, rke2, systemd.",
        ),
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
            {"nfd_worker_config": {"sources": {"custom": [{"matchOn": [1]}]}}},
            "sources.custom: Rule 'number 1': matchOn is the old format",
        ),
        (
            {"nfd_worker_rules": ["rules.yaml"]},
            "nfd_worker_rules, item 1: 'rules.yaml' is no rule. For a file, give its content",
        ),
        (label("x" * 64), "has 64 characters. Shorten it to 63."),
        (label(1.10), "as the number 1.1, which may not be what you wrote"),
        (label(None), "The label a has no value."),
        (label(["b"]), "is a list. Give one word"),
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
    with pytest.raises(ProvisionError) as raised:
        planning.request(given)
    assert message in str(raised.value)
