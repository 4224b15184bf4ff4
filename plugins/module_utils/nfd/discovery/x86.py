"""An x86 processor, from the CPUID instruction or, failing that, from /proc/cpuinfo."""

from __future__ import annotations

import functools
import struct
from typing import Callable

from .cpuid import Instructions, Registers
from .processor import UNKNOWN_VENDOR, Processor, label_safe
from .x86_flags import LEVELS, ROWS

X86 = "x86"
_VENDORS = {"GenuineIntel": "Intel", "AuthenticAMD": "AMD", "HygonGenuine": "Hygon", "CentaurHauls": "VIA"}
_HYPERVISORS = {
    "ACRNACRNACRN": "acrn",
    "Apple VZ": "apple",
    "bhyve bhyve ": "bhyve",
    "KVMKVMKVM": "kvm",
    "Linux KVM Hv": "kvm",
    "Microsoft Hv": "msvm",
    "QNXQVMBSQG": "qnx",
    "SRESRESRESRE": "sre",
    "TCGTCGTCGTCG": "qemu",
    "VMwareVMware": "vmware",
    "XenVMMXenVMM": "xenhvm",
}
_RDT_IN_CPUINFO = {
    "RDTMON": {"cqm_llc"},
    "RDTCMT": {"cqm_occup_llc"},
    "RDTMBM": {"cqm_mbm_total", "cqm_mbm_local"},
    "RDTL3CA": {"cat_l3"},
    "RDTL2CA": {"cat_l2"},
    "RDTMBA": {"mba"},
}
_EXTENDED = 0x80000000
_Ask = Callable[..., Registers]


def from_instructions(cpu: Instructions) -> Processor:
    highest = {base: cpu.cpuid(base, 0).a for base in (0, _EXTENDED)}

    @functools.lru_cache(maxsize=None)
    def ask(leaf: int, subleaf: int = 0) -> Registers:
        # For a leaf that it lacks, an Intel CPU answers with the data of another.
        return cpu.cpuid(leaf, subleaf) if leaf <= highest[leaf & _EXTENDED] else Registers()

    vendor = _VENDORS.get(_text(ask(0).b, ask(0).d, ask(0).c), UNKNOWN_VENDOR)
    signature = ask(1).a
    base_family = signature >> 8 & 0xF
    family = base_family + (signature >> 20 & 0xFF if base_family == 0xF else 0)
    model = (signature >> 4 & 0xF) + (signature >> 12 & 0xF0 if base_family in (6, 0xF) else 0)

    osxsave = ask(1).c >> 26 & 3 == 3
    saved = cpu.xgetbv() if osxsave else 0
    holds = {
        "": True,
        "amd": vendor == "AMD",
        "osxsave": osxsave,
        "ymm": saved & 0x6 == 0x6,
        "zmm": saved & 0xE6 == 0xE6,
    }
    flags: set[str] = set()
    for leaf, subleaf, register, bit, name, dummy, needs in ROWS:
        if (needs in flags or holds.get(needs)) and getattr(ask(int(leaf, 16), int(subleaf)), register) >> int(bit) & 1:
            flags.add(name)
    in_tdx = _text(ask(0x21).b, ask(0x21).d, ask(0x21).c) == "IntelTDX    "
    special = {
        "HTT": vendor in ("Intel", "AMD") and ask(1).d >> 28 & 1 and _threads_per_core(ask, vendor, family) > 1,
        "KEYLOCKERW": "KEYLOCKER" in flags and ask(0x19).b & 5 == 5,
        # Hyper-V hides TDX's own leaf, and reports the isolation in one of its own.
        "TDX_GUEST": in_tdx or (highest[0] >= 0x20 and cpu.cpuid(0x4000000C, 0).b == 0xBE3),
    }
    flags |= {name for name, present in special.items() if present} | _counters(ask(0xA))
    hypervisor = _text(*cpu.cpuid(0x40000000, 0)[1:])
    return Processor(
        X86,
        _with_derived(flags, vendor, family, model),
        vendor,
        str(family),
        str(model),
        _HYPERVISORS.get(hypervisor, label_safe(hypervisor) or "unknown") if "HYPERVISOR" in flags else "none",
        avx10_version=ask(0x24).b & 0xFF if "AVX10" in flags else 0,
        rdt=_rdt(ask),
        sgx_bytes=_sgx_bytes(ask) if "SGX" in flags else 0,
        base_megahertz=ask(0x16).a,
    )


def from_cpuinfo(fields: dict[str, str]) -> Processor:
    listed = set(fields["flags"].split())
    vendor = _VENDORS.get(fields.get("vendor_id", ""), UNKNOWN_VENDOR)
    family = int(fields.get("cpu family", 0))
    model = int(fields.get("model", 0))
    present = {"", "amd", "osxsave", "ymm"} | ({"zmm"} if "avx512f" in listed else set())
    flags = {row[4] for row in ROWS if row[5] in listed and (row[6] in present or row[6].isupper())}
    if int(fields.get("siblings", 1)) > int(fields.get("cpu cores", 1)):
        flags.add("HTT")
    if "tdx_guest" in listed:
        flags.add("TDX_GUEST")
    return Processor(
        X86,
        _with_derived(flags, vendor, family, model),
        vendor,
        str(family),
        str(model),
        "" if "HYPERVISOR" in flags else "none",
        rdt=frozenset(name for name, needed in _RDT_IN_CPUINFO.items() if needed <= listed),
    )


def _with_derived(flags: set[str], vendor: str, family: int, model: int) -> frozenset[str]:
    """Add the flags that follow from the model, or from other flags."""
    derived = set()
    # Before Haswell and Zen 2, a 256-bit operation ran as two halves.
    if "AVX" in flags and {"Intel": family == 6 and model < 60, "AMD": (family, model) < (23, 49)}.get(vendor):
        derived.add("AVXSLOW")
    if vendor == "AMD" and (family < 0x19 or (family == 0x1A and (model < 0x50 or 0x60 <= model < 0x80))):
        derived |= {"TSA_L1_NO", "TSA_SQ_NO"}
    for level, needed in enumerate(LEVELS, 1):
        if not (needed <= flags and flags & {"SYSEE", "SYSCALL"}):
            break
        derived.add(f"X86_64_V{level}")
    return frozenset(flags | derived)


def _threads_per_core(ask: _Ask, vendor: str, family: int) -> int:
    if ask(0).a < 0xB:
        return (ask(1).b >> 16 & 0xFF) // ((ask(4).a >> 26) + 1) if vendor == "Intel" and ask(0).a >= 4 else 1
    if ask(0xB).b & 0xFFFF or vendor != "AMD" or family < 23:
        return ask(0xB).b & 0xFFFF
    return (ask(0x8000001E).b >> 8 & 0xFF) + 1 if ask(_EXTENDED).a >= 0x8000001E else 2


def _counters(leaf: Registers) -> set[str]:
    names = [f"PMU_FIXEDCOUNTER_{name}" for name in ("INSTRUCTIONS", "CYCLES", "REFCYCLES", "TOPDOWN_SLOTS")]
    version = leaf.a & 0xFF
    fixed = leaf.d & 0x1F
    if version and leaf.b:
        # Here a set bit means that the event is missing.
        return {name for bit, name in enumerate(names) if not leaf.b >> bit & 1}
    return set(names[:fixed]) if version > 1 and fixed in (3, 4) else set()


def _rdt(ask: _Ask) -> frozenset[str]:
    monitors = ask(7).b >> 12 & 1 and ask(0xF).d & 2
    events = ask(0xF, 1).d if monitors else 0
    allocates = ask(0x10).b if ask(7).b >> 15 & 1 else 0
    found = {
        "RDTMON": monitors,
        "RDTCMT": events & 1,
        "RDTMBM": events & 6 == 6,
        "RDTL3CA": allocates & 2,
        "RDTL2CA": allocates & 4,
        "RDTMBA": allocates & 8,
    }
    return frozenset(name for name, present in found.items() if present)


def _sgx_bytes(ask: _Ask) -> int:
    total = 0
    for subleaf in range(2, 10):
        section = ask(0x12, subleaf)
        if not section.a & 0xF:
            break
        if section.a & 0xF == 1:
            total += (section.c & 0xFFFFF000) + ((section.d & 0xFFFFF) << 32)
    return total


def _text(*registers: int) -> str:
    return struct.pack("<3I", *registers).partition(b"\0")[0].decode("ascii", "replace")
