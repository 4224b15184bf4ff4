"""Identify the processor of a machine, on each architecture that NFD supports."""

from __future__ import annotations

import os
import re
import struct
import sys

from ...host.errors import ProvisionError
from ...host.root import Root
from . import cpuid, x86
from .processor import UNKNOWN_VENDOR, Processor, label_safe

S390X = "s390x"
PPC64LE = "ppc64le"
ARM64 = "arm64"

# Newer kernels list more capabilities than NFD knows, and those get no label.
_ARM64_FLAGS = """
    AES AFP ASIMD ASIMDDP ASIMDFHM ASIMDHP ASIMDRDM ATOMICS BF16 BTI CPUID CRC32 DCPODP DCPOP DGH DIT EBF16 ECV EVTSTRM
    FCMA FLAGM FLAGM2 FP FPHP FRINT I8MM ILRCPC JSCVT LRCPC MTE MTE3 PACA PACG PMULL RNG RPRES SB SHA1 SHA2 SHA3 SHA512
    SM3 SM4 SME SMEB16F32 SMEF16F32 SMEF32F32 SMEF64F64 SMEFA64 SMEI16I64 SMEI8I32 SSBS SVE SVE2 SVEAES SVEBF16
    SVEBITPERM SVEEBF16 SVEF32MM SVEF64MM SVEI8MM SVEPMULL SVESHA3 SVESM4 USCAT WFXT
"""
_S390X_FLAGS = """
    DFLT DFP EDAT EIMM ESAN3 ETF3EH GS HIGHGPRS LDISP MSA NNPA PCIMIO SIE SORT STFLE TE VX VXD VXE VXE2 VXP VXP2 ZARCH
"""
# By entry of the auxiliary vector (AT_HWCAP, AT_HWCAP2), from bit 31 down.
_POWER_FLAGS = {
    16: """PPC32 PPC64 PPC601 ALTIVEC FPU MMU 4xxMAC UCACHE SPE EFPFLOAT EFPDOUBLE NOTB POWER4 POWER5 POWER5+ CELLBE
        BOOKE SMT IC_SNOOP ARCH_2_05 PA6T DFP POWER6X ARCH_2_06 VSX ARCHPMU - - - - TRUE_LE PPCLE""",
    26: "ARCH_2_07 HTM DSCR EBB ISEL TAR VCRYPTO HTM-NOSC ARCH_3_00 IEEE128 DARN SCV HTM-NO-SUSPEND ARCH_3_1 MMA",
}
_ARM64_VENDORS = {
    0x41: "ARM",
    0x42: "Broadcom",
    0x43: "Cavium",
    0x44: "DEC",
    0x46: "Fujitsu",
    0x49: "Infineon",
    0x4D: "Motorola",
    0x4E: "NVIDIA",
    0x50: "AMCC",
    0x51: "Qualcomm",
    0x56: "Marvell",
    0x69: "Intel",
    0xC0: "Ampere",
}


def identify(root: Root) -> Processor:
    doubt = ""
    # CPUID describes the machine that we run on, so it is no answer for a copy of another.
    if os.uname().machine == "x86_64" and sys.maxsize > 2**32 and _is_this_machine(root):
        try:
            with cpuid.instructions() as cpu:
                return x86.from_instructions(cpu)
        except OSError as error:
            doubt = f"Cannot run CPUID ({error.strerror}), so CPU flags that /proc/cpuinfo lacks are missing."
    fields: dict[str, str] = {}
    for line in root.read("/proc/cpuinfo").splitlines():
        name, dummy, value = line.partition(":")
        fields.setdefault(name.strip(), value.strip())
    if "flags" in fields:
        return x86.from_cpuinfo(fields)._replace(doubt=doubt)
    if "CPU implementer" in fields:
        return _arm64(fields)
    if fields.get("vendor_id") == "IBM/S390":
        return _s390x(root, fields)
    if "timebase" in fields:
        return _power(root)
    raise ProvisionError("/proc/cpuinfo is not that of x86-64, arm64, ppc64le or s390x. Turn the cpu source off.")


def _is_this_machine(root: Root) -> bool:
    return root.exists("/proc/cpuinfo") and os.path.samefile(root.path("/proc/cpuinfo"), "/proc/cpuinfo")


def _arm64(fields: dict[str, str]) -> Processor:
    flags = frozenset(fields.get("Features", "").upper().split()).intersection(_ARM64_FLAGS.split())
    if "CPUID" not in flags:
        return Processor(ARM64, flags)
    implementer, variant, part, revision = (
        int(fields.get(f"CPU {name}", "0"), 0) for name in ("implementer", "variant", "part", "revision")
    )
    # NFD cuts both numbers from the MIDR register, whose architecture field is always 0xf.
    family = variant << 4 | 0xF
    model = part << 4 | revision
    return Processor(ARM64, flags, _ARM64_VENDORS.get(implementer, UNKNOWN_VENDOR), str(family), str(model))


def _s390x(root: Root, fields: dict[str, str]) -> Processor:
    flags = frozenset(fields.get("features", "").upper().split()).intersection(_S390X_FLAGS.split())
    system = root.read_optional("/proc/sysinfo")
    program = re.search(r"Control Program:(.*)", system or "")
    hypervisor = "" if system is None else label_safe(program[1].strip() if program else "") or "none"
    return Processor(
        S390X, flags, "IBM_S390", fields.get("identification", "0"), fields.get("machine", "0"), hypervisor
    )


def _power(root: Root) -> Processor:
    with open(root.path("/proc/self/auxv"), "rb") as stream:
        data = stream.read()
    vector = dict(struct.iter_unpack("<QQ", data[: len(data) // 16 * 16]))
    flags = {
        name
        for entry, names in _POWER_FLAGS.items()
        for index, name in enumerate(names.split())
        if vector.get(entry, 0) >> (31 - index) & 1
    }
    return Processor(PPC64LE, frozenset(flags - {"-"}))
