"""A one-line progress bar."""

import os
import sys
from typing import TextIO

BAR_COLUMNS = 24
USUAL_COLUMNS = 80


def terminal_width(stream: TextIO | None) -> int:
    """Returns 0 if the stream is not a terminal."""
    try:
        if stream is None or not stream.isatty():
            return 0
    except (AttributeError, ValueError):  # A replacement with only `write`, or a closed file.
        return 0
    try:
        return os.get_terminal_size(stream.fileno()).columns or USUAL_COLUMNS
    except (AttributeError, OSError, ValueError):
        return USUAL_COLUMNS


class ProgressBar:
    """Draws on standard error if that is a terminal, and does nothing otherwise."""

    def __init__(self) -> None:
        self._stream = sys.stderr
        self._width = terminal_width(self._stream)
        self._shown = ""

    def show(self, stage: str, done: int, total: int) -> None:
        """A `total` of 0 is one that is not known."""
        if total == 0:
            self._draw(f"{stage} {done}")
        else:
            bar = "#" * (BAR_COLUMNS * done // total)
            self._draw(f"{stage} [{bar:-<{BAR_COLUMNS}}] {done}/{total}")

    def clear(self) -> None:
        self._draw("")

    def _draw(self, line: str) -> None:
        # Some terminals wrap as soon as the last column is written.
        line = line[: max(self._width - 1, 0)]
        if line == self._shown:
            return
        # Spaces cover the end of a longer line.
        text = f"\r{line:<{len(self._shown)}}" + ("" if line else "\r")
        self._shown = line
        try:
            self._stream.write(text)
            self._stream.flush()
        except (OSError, ValueError):  # The work is worth finishing though the terminal has gone.
            self._width, self._shown = 0, ""
