"""The `cpu` source."""

from __future__ import annotations

import re

from .settings import Settings
from .source import Device, Feature, SourceContext, each_as_label, flag, true_labels
from .x86 import X86

_CPUS = "/sys/devices/system/cpu"
# These are for rules, since they are quantities.
_UNLABELLED = ("sgx.epc", "tdx.total_keys", "sev.asids", "sev.encrypted_state_ids")


def _flags(machine: SourceContext) -> list[str]:
    processor = machine.processor()
    if processor.doubt:
        machine.missed(processor.doubt)
    return sorted(processor.flags)


def _flag_labels(flags: list[str], settings: Settings) -> dict[str, str]:
    shown = set(settings.cpuid_only) or set(flags) - set(settings.cpuid_hidden)
    # POWER5+ is no valid name, and stock NFD drops it too.
    return true_labels({f"cpuid.{name}": name in shown and "+" not in name for name in flags})


def _versions(machine: SourceContext) -> dict[str, str] | None:
    processor = machine.processor()
    if processor.architecture != X86:
        return None
    return {"AVX10_VERSION": str(processor.avx10_version)} if processor.avx10_version else {}


def _model(machine: SourceContext) -> dict[str, str]:
    processor = machine.processor()
    found = {"vendor_id": processor.vendor, "family": processor.family, "id": processor.model}
    return {**found, "hypervisor": processor.hypervisor} if processor.hypervisor else found


def _each_cpu(machine: SourceContext) -> list[Device]:
    root = machine.root
    folder = "/sys/bus/cpu/devices" if root.exists("/sys/bus/cpu/devices") else _CPUS
    return [Device(root, f"{folder}/{name}") for name in root.names(folder) if re.fullmatch(r"cpu\d+", name)]


def _topology(machine: SourceContext) -> dict[str, str]:
    # A CPU that is offline has no topology.
    cpus = [
        cpu.attributes("topology/thread_siblings_list", "topology/physical_package_id") for cpu in _each_cpu(machine)
    ]
    online = [cpu for cpu in cpus if len(cpu) == 2]
    if not online:
        return {}
    return {
        "hardware_multithreading": flag(any(re.search("[,-]", cpu["thread_siblings_list"]) for cpu in online)),
        "socket_count": str(len({cpu["physical_package_id"] for cpu in online})),
    }


def _cstate(machine: SourceContext) -> dict[str, str]:
    if Device(machine.root, _CPUS).get("cpuidle/current_driver") != "intel_idle":
        return {}
    return {"enabled": flag(int(machine.root.read("/sys/module/intel_idle/parameters/max_cstate")) > 0)}


def _pstate(machine: SourceContext) -> dict[str, str]:
    driver = Device(machine.root, f"{_CPUS}/intel_pstate")
    status = driver.get("status")
    if status in (None, "off"):
        return {}
    no_turbo = driver.get("no_turbo")
    found = {"status": str(status), **({"turbo": flag(no_turbo == "0")} if no_turbo else {})}
    policies = (Device(machine.root, f"{_CPUS}/cpufreq/{name}") for name in machine.root.names(f"{_CPUS}/cpufreq"))
    governors = {policy.get("scaling_governor") or "" for policy in policies if policy.get("affected_cpus")} - {""}
    return {**found, "scaling_governor": governors.pop()} if status == "active" and len(governors) == 1 else found


def _rdt(machine: SourceContext) -> dict[str, str]:
    found = dict.fromkeys(sorted(machine.processor().rdt), "true")
    classes = Device(machine.root, "/sys/fs/resctrl").get("info/L3/num_closids") if "RDTL3CA" in found else None
    # The kernel keeps one class of service for the default group.
    return {**found, "RDTL3CA_NUM_CLOSID": str(int(classes) - 1)} if classes else found


def _sst(machine: SourceContext) -> dict[str, str]:
    nominal = machine.processor().base_megahertz
    kilohertz = (int(cpu.get("cpufreq/base_frequency") or 0) for cpu in _each_cpu(machine)) if nominal else ()
    return true_labels({"bf.enabled": any(base // 1000 > nominal for base in kilohertz)})


def _security(machine: SourceContext) -> dict[str, str]:
    processor = machine.processor()
    sysfs = Device(machine.root, "/sys")

    def is_on(path: str) -> bool:
        return sysfs.get(path) in ("1", "Y")

    found = true_labels(
        {
            "sgx.enabled": processor.sgx_bytes,
            "tdx.enabled": is_on("module/kvm_intel/parameters/tdx"),
            "tdx.protected": "TDX_GUEST" in processor.flags,
            "sev.enabled": is_on("module/kvm_amd/parameters/sev"),
            "sev.es.enabled": is_on("module/kvm_amd/parameters/sev_es"),
            "sev.snp.enabled": is_on("module/kvm_amd/parameters/sev_snp"),
            "se.enabled": is_on("firmware/uv/prot_virt_host"),
        }
    )
    listing = sysfs.get("fs/cgroup/misc.capacity") or sysfs.get("fs/cgroup/misc/misc.capacity") or ""
    capacity = {**dict(re.findall(r"(\w+) (\d+)", listing)), "sgx": str(processor.sgx_bytes)}
    for enabled, resource, name in (
        ("sgx.enabled", "sgx", "sgx.epc"),
        ("tdx.enabled", "tdx", "tdx.total_keys"),
        ("sev.enabled", "sev", "sev.asids"),
        ("sev.es.enabled", "sev_es", "sev.encrypted_state_ids"),
    ):
        if enabled in found and resource in capacity:
            found[name] = capacity[resource]
    return found


def _coprocessor(machine: SourceContext) -> dict[str, str]:
    return true_labels({"nx_gzip": machine.root.exists("/sys/devices/vio/ibm,compression-v1/nx_gzip_caps")})


FEATURES = [
    Feature("cpuid", "flags", _flags, _flag_labels),
    Feature("cpuid", "attributes", _versions, each_as_label("cpuid.")),
    Feature("model", "attributes", _model, each_as_label("model.")),
    Feature("topology", "attributes", _topology, each_as_label("", but=("socket_count",))),
    Feature("cstate", "attributes", _cstate, each_as_label("cstate.")),
    Feature("pstate", "attributes", _pstate, each_as_label("pstate.")),
    Feature("rdt", "attributes", _rdt),
    Feature("sst", "attributes", _sst, each_as_label("power.sst_")),
    Feature("security", "attributes", _security, each_as_label("security.", but=_UNLABELLED)),
    Feature("coprocessor", "attributes", _coprocessor, each_as_label("coprocessor.")),
]
