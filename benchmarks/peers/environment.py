"""The environment that gives each peer its best, on the threads and instruction set asked for."""

import os
import sys

AT_THEIR_BEST = {
    # Fresh outputs reuse memory without page faults.
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1:glibc.malloc.mmap_max=0"
    ":glibc.malloc.trim_threshold=17179869184",
    # Otherwise torch.compile may make scalar code with the system's compiler.
    "TORCHINDUCTOR_VEC_ISA_OK": "1",
    # OpenMP's threads spin from one call to the next, but not for 200 ms into another's turn.
    "KMP_BLOCKTIME": "5",
}
# With these unset, OpenBLAS chooses its own kernels.
UNSET = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
AS_ON_AVX2 = {
    "NPUREF_ISA": "avx2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "TORCHINDUCTOR_CPP_MARCH": "x86-64-v3",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "FBGEMM_ENABLE_INSTRUCTIONS": "AVX2",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
    "NPY_ENABLE_CPU_FEATURES": "X86_V3",
    "GLIBC_TUNABLES": AT_THEIR_BEST["GLIBC_TUNABLES"] + ":glibc.cpu.hwcaps=-AVX512F,-AVX512VL",
}


def enter(threads: int, avx2: bool) -> None:
    """Restarts this program if need be: libraries read these settings as they are loaded."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:threads])
    wanted = {name: value for name, value in os.environ.items() if name not in UNSET}
    wanted |= AT_THEIR_BEST | (AS_ON_AVX2 if avx2 else {})
    if wanted != dict(os.environ):
        os.execve(sys.executable, [sys.executable, *sys.argv], wanted)
