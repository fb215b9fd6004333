"""The CMake build that the program under test came from, and how tests run other programs."""

import os
import re
import subprocess
from pathlib import Path

from tests.support.program import TIMEOUT_SECONDS, Strop


class BuildFolder:
    def __init__(self, strop: Strop) -> None:
        self.path = strop.path.parents[1]
        cache = (self.path / "CMakeCache.txt").read_text()
        self.settings: dict[str, str] = dict(re.findall(r"^(\w+):\w+=(.*)$", cache, re.MULTILINE))

    @property
    def is_sanitized(self) -> bool:
        build_type = self.settings["CMAKE_BUILD_TYPE"].upper()
        return "-fsanitize" in self.settings[f"CMAKE_CXX_FLAGS_{build_type}"]


def output_of(*command: object, cwd: Path | None = None, **environment: object) -> str:
    """The standard output of a command that must succeed."""
    done = subprocess.run(
        [str(word) for word in command],
        cwd=cwd,
        env=os.environ | {name: str(value) for name, value in environment.items()},
        capture_output=True,
        text=True,
        timeout=TIMEOUT_SECONDS,
        check=False,
    )
    assert done.returncode == 0, f"{command} gave {done.returncode}:\n{done.stdout}{done.stderr}"
    return done.stdout
