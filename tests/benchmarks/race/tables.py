"""Markdown tables, and the numbers in them."""

from collections.abc import Iterable

# Timers and page counts are no finer than this, and a ratio needs a divisor above zero.
LEAST_MS = 0.01
LEAST_MB = 0.01


def table(header: list[str], rows: Iterable[list[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *rows])


def number(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}"


def ratio(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}"
