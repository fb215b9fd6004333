"""Ways to run a model, among which the bytes of integer operators must not differ."""

from tests.support.cpu import require_isa

CONFIGURATIONS = [
    "--threads 1",
    "--threads 3",
    *(f"--backend {backend}" for backend in ("eigen", "onednn", "simd")),
    *(f"--layout {layout}" for layout in ("plain", "channels-last", "blocked")),
    *(f"--max-isa {isa}" for isa in ("baseline", "avx2", "avx512", "avx512_vnni")),
]


def flags_of(configuration: str) -> list[str]:
    """Skips the test if the CPU lacks the instruction set."""
    flag, value = configuration.split()
    if flag == "--max-isa":
        require_isa(value)
    return [flag, value]
