"""Where the CPUID instruction reports each of NFD's x86 flags.

Columns: leaf, subleaf, register, bit, NFD's name, the name in /proc/cpuinfo, and what must also hold.
A condition is an earlier flag, `amd`, or what the kernel has turned on: `osxsave`, `ymm` or `zmm`.

Stock NFD reads XSAVE, OSXSAVE and FXSROPT from the bits of SSE3 and SSE, and AMXFP8 from that of PKU.
So do we, because a label that differs from stock would break the selectors that rely on it.
"""

from __future__ import annotations

TABLE = """
1 0 d 0 X87 fpu
1 0 d 8 CMPXCHG8 cx8
1 0 d 11 SYSEE sep
1 0 d 15 CMOV cmov
1 0 d 23 MMX mmx
1 0 d 24 FXSR fxsr
1 0 d 25 SSE sse
1 0 d 25 FXSROPT sse
1 0 d 26 SSE2 sse2
1 0 c 0 SSE3 pni
1 0 c 1 CLMUL pclmulqdq
1 0 c 5 VMX vmx
1 0 c 9 SSSE3 ssse3
1 0 c 13 CX16 cx16
1 0 c 19 SSE4 sse4_1
1 0 c 20 SSE42 sse4_2
1 0 c 22 MOVBE movbe
1 0 c 23 POPCNT popcnt
1 0 c 25 AESNI aes
1 0 c 0 XSAVE pni
1 0 c 0 OSXSAVE pni
1 0 c 12 FMA3 fma osxsave
1 0 c 28 AVX avx ymm
1 0 c 29 F16C f16c
1 0 c 30 RDRAND rdrand
1 0 c 31 HYPERVISOR hypervisor
7 0 b 2 SGX sgx
7 0 b 3 BMI1 bmi1
7 0 b 4 HLE hle
7 0 b 5 AVX2 avx2 AVX
7 0 b 8 BMI2 bmi2 BMI1
7 0 b 9 ERMS erms
7 0 b 11 RTM rtm
7 0 b 14 MPX mpx
7 0 b 16 AVX512F avx512f zmm
7 0 b 17 AVX512DQ avx512dq zmm
7 0 b 18 RDSEED rdseed
7 0 b 19 ADX adx
7 0 b 21 AVX512IFMA avx512ifma zmm
7 0 b 26 AVX512PF avx512pf zmm
7 0 b 27 AVX512ER avx512er zmm
7 0 b 28 AVX512CD avx512cd zmm
7 0 b 29 SHA sha_ni
7 0 b 30 AVX512BW avx512bw zmm
7 0 b 31 AVX512VL avx512vl zmm
7 0 c 1 AVX512VBMI avx512vbmi zmm
7 0 c 3 AMXFP8 pku zmm
7 0 c 5 WAITPKG waitpkg
7 0 c 6 AVX512VBMI2 avx512_vbmi2 zmm
7 0 c 7 CETSS user_shstk
7 0 c 8 GFNI gfni
7 0 c 9 VAES vaes
7 0 c 10 VPCLMULQDQ vpclmulqdq
7 0 c 11 AVX512VNNI avx512_vnni zmm
7 0 c 12 AVX512BITALG avx512_bitalg zmm
7 0 c 13 TME tme
7 0 c 14 AVX512VPOPCNTDQ avx512_vpopcntdq zmm
7 0 c 23 KEYLOCKER -
7 0 c 25 CLDEMOTE cldemote
7 0 c 27 MOVDIRI movdiri
7 0 c 28 MOVDIR64B movdir64b
7 0 c 29 ENQCMD enqcmd
7 0 c 30 SGXLC sgx_lc
7 0 d 4 FSRM fsrm
7 0 d 8 AVX512VP2INTERSECT avx512_vp2intersect zmm
7 0 d 9 SRBDS_CTRL -
7 0 d 10 MD_CLEAR md_clear
7 0 d 11 RTM_ALWAYS_ABORT -
7 0 d 14 SERIALIZE serialize
7 0 d 15 HYBRID_CPU -
7 0 d 16 TSXLDTRK tsxldtrk
7 0 d 18 PCONFIG pconfig
7 0 d 20 CETIBT ibt
7 0 d 22 AMXBF16 amx_bf16 zmm
7 0 d 23 AVX512FP16 avx512_fp16 zmm
7 0 d 24 AMXTILE amx_tile zmm
7 0 d 25 AMXINT8 amx_int8 zmm
7 0 d 26 IBPB ibpb
7 0 d 27 STIBP stibp
7 0 d 28 FLUSH_L1D flush_l1d
7 0 d 29 IA32_ARCH_CAP arch_capabilities
7 0 d 30 IA32_CORE_CAP -
7 0 d 31 SPEC_CTRL_SSBD ssbd
7 1 a 1 SM3_X86 sm3
7 1 a 2 SM4_X86 sm4
7 1 a 4 AVXVNNI avx_vnni AVX
7 1 a 5 AVX512BF16 avx512_bf16 zmm
7 1 a 7 CMPCCXADD -
7 1 a 10 MOVSB_ZL -
7 1 a 11 STOSB_SHORT -
7 1 a 12 CMPSB_SCADBS_SHORT -
7 1 a 17 FRED fred
7 1 a 19 WRMSRNS - zmm
7 1 a 21 AMXFP16 - zmm
7 1 a 22 HRESET -
7 1 a 23 AVXIFMA -
7 1 a 26 LAM lam
7 1 a 27 MSRLIST - zmm
7 1 d 4 AVXVNNIINT8 -
7 1 d 5 AVXNECONVERT -
7 1 d 6 AMXTRANSPOSE -
7 1 d 7 AMXTF32 -
7 1 d 8 AMXCOMPLEX -
7 1 d 10 AVXVNNIINT16 -
7 1 d 14 PREFETCHI -
7 1 d 19 AVX10 -
7 1 d 21 APX_F -
7 2 d 0 PSFD -
7 2 d 1 IDPRED_CTRL -
7 2 d 2 RRSBA_CTRL -
7 2 d 4 BHI_CTRL -
7 2 d 5 MCDT_NO -
d 1 a 0 XSAVEOPT xsaveopt XSAVE
d 1 a 1 XSAVEC xsavec XSAVE
d 1 a 2 XGETBV1 xgetbv1 XSAVE
d 1 a 3 XSAVES xsaves XSAVE
12 0 a 12 SGXPQC - SGX
24 0 b 16 AVX10_128 - AVX10
24 0 b 17 AVX10_256 - AVX10
24 0 b 18 AVX10_512 - AVX10
80000001 0 c 0 LAHF lahf_lm
80000001 0 c 2 SVM svm
80000001 0 c 5 LZCNT abm
80000001 0 c 5 POPCNT abm
80000001 0 c 6 SSE4A sse4a
80000001 0 c 10 IBS ibs
80000001 0 c 11 XOP xop AVX
80000001 0 c 16 FMA4 fma4 AVX
80000001 0 c 22 TOPEXT topoext
80000001 0 d 11 SYSCALL syscall
80000001 0 d 20 NX nx
80000001 0 d 22 MMXEXT mmxext
80000001 0 d 23 MMX mmx
80000001 0 d 24 FXSR fxsr
80000001 0 d 25 FXSROPT fxsr_opt
80000001 0 d 27 RDTSCP rdtscp
80000001 0 d 30 AMD3DNOWEXT 3dnowext
80000001 0 d 31 AMD3DNOW 3dnow
80000007 0 b 0 MCAOVERFLOW overflow_recov
80000007 0 b 1 SUCCOR succor
80000007 0 b 2 HWA -
80000007 0 d 9 CPBOOST cpb
80000008 0 b 0 CLZERO clzero
80000008 0 b 1 MSRIRC irperf
80000008 0 b 3 INVLPGB -
80000008 0 b 4 RDPRU rdpru
80000008 0 b 8 MCOMMIT -
80000008 0 b 9 WBNOINVD wbnoinvd
80000008 0 b 12 IBPB ibpb
80000008 0 b 13 INT_WBINVD -
80000008 0 b 14 IBRS -
80000008 0 b 15 STIBP stibp
80000008 0 b 17 STIBP_ALWAYSON -
80000008 0 b 18 IBRS_PREFERRED -
80000008 0 b 19 IBRS_PROVIDES_SMP -
80000008 0 b 20 EFER_LMSLE_UNS -
80000008 0 b 21 TLB_FLUSH_NESTED -
80000008 0 b 23 PPIN amd_ppin
80000008 0 b 24 SPEC_CTRL_SSBD ssbd
80000008 0 b 27 CPPC cppc
80000008 0 b 28 PSFD -
8000000a 0 d 0 SVMNP npt SVM
8000000a 0 d 1 LBRVIRT lbrv SVM
8000000a 0 d 2 SVML svm_lock SVM
8000000a 0 d 3 NRIPS nrip_save SVM
8000000a 0 d 4 TSCRATEMSR tsc_scale SVM
8000000a 0 d 5 VMCBCLEAN vmcb_clean SVM
8000000a 0 d 6 SVMFBASID flushbyasid SVM
8000000a 0 d 7 SVMDA decodeassists SVM
8000000a 0 d 10 SVMPF pausefilter SVM
8000000a 0 d 12 SVMPFT pfthreshold SVM
8000001a 0 a 0 FP128 -
8000001a 0 a 1 MOVU -
8000001a 0 a 2 FP256 -
8000001b 0 a 0 IBSFFV - IBS
8000001b 0 a 1 IBSFETCHSAM - IBS
8000001b 0 a 2 IBSOPSAM - IBS
8000001b 0 a 3 IBSRDWROPCNT - IBS
8000001b 0 a 4 IBSOPCNT - IBS
8000001b 0 a 5 IBSBRNTRGT - IBS
8000001b 0 a 6 IBSOPCNTEXT - IBS
8000001b 0 a 7 IBSRIPINVALIDCHK - IBS
8000001b 0 a 8 IBS_OPFUSE - IBS
8000001b 0 a 9 IBS_FETCH_CTLX - IBS
8000001b 0 a 10 IBS_OPDATA4 - IBS
8000001b 0 a 11 IBS_ZEN4 - IBS
8000001f 0 a 0 SME sme amd
8000001f 0 a 1 SEV sev amd
8000001f 0 a 2 MSR_PAGEFLUSH - amd
8000001f 0 a 3 SEV_ES sev_es amd
8000001f 0 a 4 SEV_SNP sev_snp amd
8000001f 0 a 5 VMPL - amd
8000001f 0 a 10 SME_COHERENT - amd
8000001f 0 a 11 SEV_64BIT - amd
8000001f 0 a 12 SEV_RESTRICTED - amd
8000001f 0 a 13 SEV_ALTERNATIVE - amd
8000001f 0 a 14 SEV_DEBUGSWAP debug_swap amd
8000001f 0 a 15 IBS_PREVENTHOST - amd
8000001f 0 a 16 VTE - amd
8000001f 0 a 24 VMSA_REGPROT - amd
80000021 0 a 5 TSA_VERW_CLEAR - amd
80000021 0 a 23 AVX512BMM - amd
80000021 0 a 27 SBPB - amd
80000021 0 a 28 IBPB_BRTYPE - amd
80000021 0 a 29 SRSO_NO - amd
80000021 0 a 30 SRSO_USER_KERNEL_NO - amd
80000021 0 a 31 SRSO_MSR_FIX - amd
80000021 0 c 1 TSA_L1_NO - amd
80000021 0 c 2 TSA_SQ_NO - amd
"""

ROWS = [(*line.split(), "")[:7] for line in TABLE.strip().splitlines()]

# The x86-64 microarchitecture levels, each with the flags that it adds to the one before.
LEVELS = (
    {"CMOV", "CMPXCHG8", "X87", "FXSR", "MMX", "SSE", "SSE2"},
    {"CX16", "LAHF", "POPCNT", "SSE3", "SSE4", "SSE42", "SSSE3"},
    {"AVX", "AVX2", "BMI1", "BMI2", "F16C", "FMA3", "LZCNT", "MOVBE", "OSXSAVE"},
    {"AVX512F", "AVX512BW", "AVX512CD", "AVX512DQ", "AVX512VL"},
)
