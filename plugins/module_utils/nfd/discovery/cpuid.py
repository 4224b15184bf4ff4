"""Execute the CPUID instruction, with no compiler, kernel module or privilege."""

from __future__ import annotations

import contextlib
import ctypes
import mmap
import os
from typing import Callable, Iterator, NamedTuple

from ...host import memory_file

# void cpuid(uint32 leaf, uint32 subleaf, uint32 out[4]), in the System V calling convention.
_CPUID = bytes.fromhex(
    "53"  # push rbx
    "4989d0"  # mov r8, rdx
    "89f8"  # mov eax, edi
    "89f1"  # mov ecx, esi
    "0fa2"  # cpuid
    "418900"  # mov [r8], eax
    "41895804"  # mov [r8+4], ebx
    "41894808"  # mov [r8+8], ecx
    "4189500c"  # mov [r8+12], edx
    "5b"  # pop rbx
    "c3"  # ret
)
# uint32 xgetbv(void)
_XGETBV = bytes.fromhex(
    "31c9"  # xor ecx, ecx
    "0f01d0"  # xgetbv
    "c3"  # ret
)


class Registers(NamedTuple):
    a: int = 0
    b: int = 0
    c: int = 0
    d: int = 0


class Instructions(NamedTuple):
    cpuid: Callable[[int, int], Registers]
    xgetbv: Callable[[], int]
    """Which registers the kernel saves. Only a CPU that reports OSXSAVE may be asked."""


@contextlib.contextmanager
def instructions() -> Iterator[Instructions]:
    """Yield the CPU's instructions CPUID and XGETBV as functions.

    Their code is mapped from a file in memory, so that no page is ever both writable and executable.
    """
    code = _CPUID + _XGETBV
    libc = ctypes.CDLL(None, use_errno=True)
    libc.mmap.restype = ctypes.c_ssize_t
    libc.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_long]
    with memory_file.holding(code) as file:
        address = libc.mmap(None, len(code), mmap.PROT_READ | mmap.PROT_EXEC, mmap.MAP_PRIVATE, file.fileno(), 0)
    if address == -1:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    call = ctypes.CFUNCTYPE(None, ctypes.c_uint32, ctypes.c_uint32, ctypes.c_void_p)(address)

    def cpuid(leaf: int, subleaf: int) -> Registers:
        registers = (ctypes.c_uint32 * 4)()
        call(leaf, subleaf, registers)
        return Registers(*registers)

    try:
        yield Instructions(cpuid, ctypes.CFUNCTYPE(ctypes.c_uint32)(address + len(_CPUID)))
    finally:
        libc.munmap(ctypes.c_void_p(address), ctypes.c_size_t(len(code)))
