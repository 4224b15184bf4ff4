"""`VARIABLE__ANYTHING`, by which a pool adds to shared settings."""

import pytest

from plugins.module_utils.host.errors import ProvisionError
from plugins.plugin_utils.inputs import spelling
from plugins.plugin_utils.inputs.request import Request
from plugins.plugin_utils.inputs.variables import Variables

EXTRA = "kubelet_config_extra_args"
SYSCTLS = "node_tuning_sysctls"
PORTS = "net.ipv4.ip_local_reserved_ports"
RULE = {"name": "a", "labels": {"a": "1"}}


def read(name, given):
    variables = Variables(given.get, names=given)
    value = variables[name]
    variables.raise_problems()
    return value


@pytest.mark.parametrize(
    ("name", "given", "value"),
    [
        pytest.param(
            EXTRA,
            {"": {"maxPods": 1, "kubeReserved": {"cpu": "1"}}, "__a": {"maxPods": 2, "kubeReserved": {"pid": "9"}}},
            {"maxPods": 2, "kubeReserved": {"cpu": "1", "pid": "9"}},
            id="mappings merge deeply, and the addition wins",
        ),
        pytest.param(
            "node_tuning_modules",
            {"__z": ["z"], "": ["own"], "__a": ["a", "own"], "__null": None},
            ["own", "a", "z"],
            id="lists are appended by their suffixes, with no item twice",
        ),
        pytest.param(
            "image_pulls_mirrors",
            {"__a": {"r": ["a"]}, "__b": {"r": ["b"]}},
            {"r": ["a", "b"]},
            id="a list in a mapping",
        ),
        pytest.param(
            SYSCTLS, {"": {"a.b": [1, 2]}, "__a": {"a.b": [3, 4]}}, {"a.b": [3, 4]}, id="a sysctl is one value"
        ),
        pytest.param(SYSCTLS, {"__a": {"a.b": 1}, "__b": {"a.b": "1"}}, {"a.b": "1"}, id="two that agree"),
        pytest.param(SYSCTLS, {"": {"a.b": 1}, "__a": {"a.b": None}}, {"a.b": None}, id="null takes a key out"),
        pytest.param(
            SYSCTLS,
            {"": {PORTS: "30000-32767, 80"}, "__a": {PORTS: [9100]}, "__b": {PORTS: 9200}},
            {PORTS: ["30000-32767", "80", 9100, "9200"]},
            id="reserved ports in any form",
        ),
        pytest.param("image_pulls_mirrors", {"": {"r": "a"}, "__a": {"r": ["b"]}}, {"r": ["a", "b"]}, id="one mirror"),
        pytest.param(
            "node_tuning_module_options",
            {"": {"m": "a=1 b=2"}, "__a": {"m": {"b": 3}}},
            {"m": {"a": "1", "b": 3}},
            id="a module's options as text",
        ),
        pytest.param("nfd_worker_rules", {"": "- name: b", "__a": RULE}, ["- name: b", RULE], id="rules in any form"),
    ],
)
def test_additions_are_merged(name, given, value):
    assert read(name, {name + suffix: each for suffix, each in given.items()}) == value


def test_two_that_disagree_are_refused_with_no_value_shown():
    given = {f"{EXTRA}__{pool}": {"kubeReserved": {"cpu": value}} for pool, value in (("a", "hunter2"), ("b", "2"))}
    with pytest.raises(ProvisionError) as refusal:
        read(EXTRA, given)
    assert (
        str(refusal.value)
        == f"{EXTRA}__a and {EXTRA}__b give kubeReserved.cpu different values. Set it in one of them."
    )


def test_an_addition_of_the_wrong_type_is_named():
    with pytest.raises(ProvisionError, match=f"{SYSCTLS}__gpu is a list. Make it a mapping"):
        read(SYSCTLS, {f"{SYSCTLS}__gpu": [1]})


def test_kernel_arguments_as_text_are_refused_in_an_addition_too():
    given = {"node_boot_kernel_args__gpu": "module_blacklist=a,b"}
    with pytest.raises(ProvisionError, match="node_boot_kernel_args__gpu is text, which Ansible would split"):
        Request(Variables(given.get, names=given), ["node_boot"])


def test_a_vaulted_text_in_an_addition_is_a_secret():
    given = {f"{SYSCTLS}__a": {"kernel.domainname": "hunter2"}}
    options = Request(Variables(given.get, {"hunter2"}, given), ["node_tuning"]).module_options()
    assert '"secrets": {"node_tuning": ["hunter2"]}' in options["spec"]


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        (f"{SYSCTLS}__gpu", None),
        ("node_tuning_sysctl__gpu", f"Did you mean {SYSCTLS}__gpu?"),
        ("swap_size__gpu", "Set swap_size itself for these hosts."),
        ("kubelet_max_pod", "Did you mean kubelet_max_pods?"),
    ],
)
def test_a_slip_is_named(name, advice):
    assert [warning.endswith(advice) for warning in spelling.warnings({name: 1})] == ([True] if advice else [])
