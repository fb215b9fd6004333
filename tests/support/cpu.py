"""Skips the tests that need an instruction set which this CPU lacks."""

from pathlib import Path

import pytest

AVX512 = {"avx512f", "avx512bw", "avx512dq", "avx512vl"}
# By the name that --max-isa takes, the flags that Linux lists for it.
FLAGS = {
    "baseline": set(),
    "avx2": {"avx2", "fma"},
    "avx512": AVX512,
    "avx512_vnni": AVX512 | {"avx512_vnni"},
    "avx512_bf16": AVX512 | {"avx512_vnni", "avx512_bf16"},
}


def require_isa(name: str) -> None:
    if not FLAGS[name] <= set(Path("/proc/cpuinfo").read_text().split()):
        pytest.skip(f"needs {name}")
