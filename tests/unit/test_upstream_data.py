"""Public data of NFD, ghw and hwloc, in a folder beside the checkout. Without it, these tests are skipped.

The expected values were read from the files, and from NFD's own tests of them.
"""

import re
import shutil
import subprocess

import pytest

from lab.support import CHECKOUT
from plugins.module_utils.host.errors import ProvisionError
from plugins.module_utils.host.root import Root
from plugins.module_utils.nfd.labels import custom
from plugins.module_utils.nfd.labels.collector import collect
from plugins.module_utils.nfd.worker.config import config_file

UPSTREAM = CHECKOUT.parent / "shared/upstream"
pytestmark = pytest.mark.skipif(not UPSTREAM.is_dir(), reason="../shared/upstream is missing")


def report(root, **config):
    return collect(Root(str(root)), config_file.parse(config, "the test").labels)


def labels(found):
    return {name.removeprefix("feature.node.kubernetes.io/"): value for name, value in found.values().items()}


def rules(*names):
    return [(UPSTREAM / "nfd/rules" / f"{name}.yaml").read_text() for name in names]


@pytest.mark.parametrize(
    ("name", "model", "threads", "has", "lacks", "others"),
    [
        (
            "ghw-amd64-desktop",
            "AMD 23 1 none",
            "true",
            "SHA SSE4A SVM",
            "VMX",
            "pci-0300_1002.present storage-nonrotationaldisk",
        ),
        (
            "ghw-amd64-nvidia",
            "Intel 6 79",
            "false",
            "AVX2 HYPERVISOR",
            "AVX512F",
            "pci-0300_1af4.present pci-0302_10de.present",
        ),
        ("ghw-arm64", "ARM 63 53441 none", "false", "ASIMD SSBS", "SVE", "storage-nonrotationaldisk"),
        ("ghw-s390x", "IBM_S390 178B58 3931", "true", "NNPA VXE2", "AESNI", "storage-nonrotationaldisk"),
        ("hwloc-arm-4-numa-nodes", "VendorUnknown 31 53264 none", "false", "JSCVT FCMA", "SSBS", "memory-numa"),
        ("hwloc-offline-cpu0", "Intel 6 63 none", "false", "VMX X86_64_V3", "ADX", "memory-numa"),
        ("hwloc-pci-domain-32bit", "Intel 6 94", "false", "RTM HYPERVISOR", "VMX", "pci-0300_1013.present"),
        ("nfd-pci", "", None, "", "X87", "pci-0300_1a03.present pci-0b40_8086.present pci-0b40_8086.sriov.capable"),
    ],
)
def test_real_machines_get_their_labels(tmp_path, name, model, threads, has, lacks, others):
    subprocess.run(["tar", "-xf", UPSTREAM / f"machines/{name}.tar.gz", "-C", tmp_path], check=True)
    found = labels(report(tmp_path))
    flags = {label.removeprefix("cpu-cpuid.") for label in found if label.startswith("cpu-cpuid.")}
    assert flags & {*has.split(), lacks} == set(has.split())
    assert {label: value for label, value in found.items() if not label.startswith("cpu-cpuid.")} == {
        **{
            f"cpu-model.{key}": value
            for key, value in zip(("vendor_id", "family", "id", "hypervisor"), model.split(), strict=False)
        },
        **({"cpu-hardware_multithreading": threads} if threads else {}),
        **dict.fromkeys(others.split(), "true"),
    }


def test_nfds_label_files(machine):
    shutil.copytree(UPSTREAM / "nfd/features.d", machine.features_dir, dirs_exist_ok=True)
    found = report(machine.path, core={"featureSources": ["local"]})
    both = {
        **{f"featureKey{name}": "featureValue" for name in ("RandomComment", "Unparsable", "Valid")},
        "featureKey2": "featureValue2",
        "featureKey3": "featureValue3",
        "my-feature": "value",
    }
    assert labels(found) == {**both, "label-only": "value", "label-only-2": "value"}
    assert found.features["attributes"]["local.feature"]["elements"] == {**both, "foo": "baz"}
    assert [re.findall(r"features.d/(\w+)", warning)[0] for warning in found.warnings] == [
        "big_file",
        "unparsable_expiry_comment",
    ]


def test_nfds_end_to_end_rules(machine):
    core = {"featureSources": ["fake"], "labelSources": []}
    tests = [f"e2e-{kind}-test-{number}" for kind in ("flag", "attribute", "instance") for number in (1, 2)]
    assert labels(report(machine.path, core=core, rules=rules("nodefeaturerule-2", "nodefeaturerule-1"))) == {
        **dict.fromkeys([*tests, "e2e-matchany-test-1", "dynamic-label"], "true"),
        **{f"e2e-template-test-1-instance_{number}": "found" for number in (1, 2)},
        "e2e-template-test-2-attr_2": "false",
        "e2e-template-test-2-attr_3": "10",
    }


def test_nfds_custom_rules(machine):
    machine.write(f"{custom.CUSTOM_DIR}/rules.yaml", *rules("custom-rules"))
    machine.write("/proc/modules", "br_netfilter 1 0\n")
    chosen = config_file.parse({"core": {"labelSources": ["custom"]}}, "the test").labels
    found = collect(Root(str(machine.path)), chosen, node_name=lambda: "special-gpu-node")
    assert labels(found) == {"kernel-br_netfilter.present": "true", "nodename-rule.matches": "true"}


@pytest.mark.parametrize("suffix", ["", "-3", "-3-updated", "-6"])
def test_nfds_rules_with_taints_and_resources_are_taken(suffix):
    assert any(rule.taints or rule.resources for rule in custom.checked(rules(f"nodefeaturerule{suffix}")))


@pytest.mark.parametrize("suffix", ["-4", "-5"])
def test_nfds_rules_with_a_name_that_a_master_drops_are_refused_in_an_inventory(suffix):
    with pytest.raises(ProvisionError, match="has a prefix that Kubernetes reserves"):
        custom.checked(rules(f"nodefeaturerule{suffix}"))
