"""Builds programs against ONNX Runtime's own headers and library."""

from dataclasses import dataclass
from pathlib import Path

from tests.support.build_folder import output_of

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]
# conda-forge's onnxruntime-cpp.
PACKAGE = ROOT / ".cache/onnxruntime-cpp"
HEADERS = PACKAGE / "include/onnxruntime/core"
HEADER = HEADERS / "session/onnxruntime_c_api.h"


@dataclass(frozen=True)
class Builder:
    folder: Path

    def compile(self, source: str, *flags: object) -> Path:
        program = self.folder / source.replace(".", "_")
        language = ["cc", "-std=c11"] if source.endswith(".c") else ["c++", "-std=c++20"]
        output_of(
            *language,
            *("-Wall", "-Werror", "-pthread", HERE / source, "-o", program),
            *("-isystem", HEADERS / "session", "-isystem", HEADERS / "providers/cpu"),
            *flags,
        )
        return program

    def link(self, source: str) -> Path:
        """The program finds the real library through its RPATH, which comes before any search."""
        library = PACKAGE / "lib"
        return self.compile(
            source,
            "-rdynamic",
            f"-L{library}",
            "-lonnxruntime",
            f"-Wl,--disable-new-dtags,-rpath,{library}",
        )
