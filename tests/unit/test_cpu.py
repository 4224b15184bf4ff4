import re
import struct
from pathlib import Path

import pytest

from lab.support import CHECKOUT
from plugins.module_utils.host.root import Root
from plugins.module_utils.nfd.discovery import architectures, x86
from plugins.module_utils.nfd.discovery.cpuid import Instructions, Registers
from plugins.module_utils.nfd.discovery.x86_flags import ROWS


def words(text):
    return struct.unpack("<3I", text.encode().ljust(12, b"\0"))


def processor(leaves, highest=0x24, saved=0xE7):
    b, d, c = words("GenuineIntel")
    leaves = {(0, 0): Registers(highest, b, c, d), **leaves}
    return x86.from_instructions(Instructions(lambda *leaf: leaves.get(leaf, Registers()), lambda: saved))


def test_cpuid_on_this_machine_agrees_with_its_kernel():
    found = architectures.identify(Root())
    fields = dict(re.findall(r"^(.+?)\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    listed = x86.from_cpuinfo(fields)
    assert (found.doubt, found.vendor, found.family, found.model) == ("", listed.vendor, listed.family, listed.model)
    common = {"AESNI", "AVX", "AVX2", "AVX512F", "BMI2", "FMA3", "SHA", "SSE42", "X86_64_V2", "X86_64_V3"}
    assert found.flags & common == listed.flags & common != set()


@pytest.mark.parametrize(
    ("saved", "expected"),
    [
        pytest.param(0xE7, {"AVX", "AVX2", "AVX512F"}, id="all registers saved"),
        pytest.param(0x07, {"AVX", "AVX2"}, id="no ZMM"),
        pytest.param(0x03, set(), id="no YMM"),
    ],
)
def test_vector_flags_need_the_kernel_to_save_their_registers(saved, expected):
    found = processor({(1, 0): Registers(a=0x50654, c=7 << 26), (7, 0): Registers(b=1 << 5 | 1 << 16)}, saved=saved)
    assert (found.flags, found.family, found.model) == (expected, "6", "85")


def test_a_leaf_past_the_highest_is_not_believed():
    assert processor({(7, 0): Registers(b=1 << 19)}, highest=6).flags == set()


def test_the_hypervisor_sgx_rdt_and_avx10_are_read():
    found = processor(
        {
            (1, 0): Registers(c=1 << 31),
            (0x40000000, 0): Registers(0, *words("KVMKVMKVM")),
            (7, 0): Registers(b=1 << 2 | 1 << 15),
            (7, 1): Registers(d=1 << 19),
            (0x10, 0): Registers(b=0b1010),
            (0x12, 2): Registers(a=1, c=0x1001, d=1),
            (0x24, 0): Registers(b=2),
        }
    )
    assert (found.hypervisor, found.sgx_bytes, found.avx10_version) == ("kvm", 2**32 + 4096, 2)
    assert found.rdt == {"RDTL3CA", "RDTMBA"}


def test_the_docs_list_the_flags_that_cpuinfo_lacks():
    listed = re.search(r"```text\n(.*?)```", (CHECKOUT / "docs/stock-nfd.md").read_text(), re.DOTALL)[1].split()
    lacking = {row[4] for row in ROWS} - {row[4] for row in ROWS if row[5] != "-"}
    assert set(listed) == lacking | {"KEYLOCKERW", "PMU_FIXEDCOUNTER_*"}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        pytest.param(
            {
                "cpuinfo": "Features\t: fp cpuid sve2 mops\nCPU implementer\t: 0xc0\n"
                "CPU variant\t: 0x1\nCPU part\t: 0xac3\nCPU revision\t: 2"
            },
            ({"FP", "CPUID", "SVE2"}, "Ampere", "31", str(0xAC32), "none"),
            id="arm64",
        ),
        pytest.param(
            {
                "cpuinfo": "vendor_id : IBM/S390\nfeatures\t: zarch vxe2\nidentification  : 0A1B2C\nmachine   : 8561",
                "sysinfo": "VM00 Control Program: z/VM    7.2.0\n",
            },
            ({"ZARCH", "VXE2"}, "IBM_S390", "0A1B2C", "8561", "z_VM_7.2.0"),
            id="s390x",
        ),
        pytest.param(
            {
                "cpuinfo": "cpu\t: POWER9\ntimebase\t: 512000000",
                "self/auxv": struct.pack("<6Q", 16, 0x10000083, 26, 0x820000, 0, 0),
            },
            ({"ALTIVEC", "VSX", "TRUE_LE", "PPCLE", "ARCH_3_00", "MMA"}, "VendorUnknown", "0", "0", "none"),
            id="ppc64le",
        ),
    ],
)
def test_other_architectures_get_nfds_names(machine, files, expected):
    for name, content in files.items():
        machine.write(f"/proc/{name}", "").write_bytes(content if isinstance(content, bytes) else content.encode())
    assert architectures.identify(Root(str(machine.path)))[1:6] == expected
