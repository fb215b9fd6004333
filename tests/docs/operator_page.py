"""Rewrites the lists in docs/operators.md. Its one argument is the program list_operators."""

import re
import sys
import textwrap
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from tests.support.build_folder import output_of

PAGE = Path(__file__).resolve().parents[2] / "docs/operators.md"
MARKER = "<!-- All below is written by ./dev docs. -->\n"
BACKENDS = ("reference", "eigen", "onednn", "simd")
DOMAINS = ("ai.onnx.ml", "com.microsoft")
KERNELS = """\
The importers and the optimizer produce the operators below. A faster back end may decline a node
for its types, options or CPU; `strop inspect` shows the kernel that each node gets. An operator
without a kernel is resolved when a stage is compiled, or is run by the executor itself."""

# By kind of fact: names, each with its detail or "".
Facts = dict[str, dict[str, str]]


def read_facts(program: Path) -> Facts:
    facts: Facts = defaultdict(dict)
    for line in output_of(program).splitlines():
        kind, name, *detail = line.split()
        facts[kind][name] = "".join(detail)
    return facts


def paragraph(words: Iterable[str]) -> str:
    return textwrap.fill(", ".join(words), 100, break_on_hyphens=False)


def onnx_list(oldest_opsets: dict[str, str]) -> str:
    return paragraph(
        f"`{name.rpartition('.')[2]}`" + (f"&nbsp;({opset})" if opset != "1" else "")
        for name, opset in oldest_opsets.items()
    )


def domain_list(facts: Facts, domain: str) -> str:
    ops = {op: opset for op, opset in facts["onnx"].items() if op.startswith(f"{domain}.")}
    return f"{len(ops)} operators of the domain `{domain}`:\n\n{onnx_list(ops)}"


def kernel_table(facts: Facts, old_lists: str) -> str:
    """A back end that this build or CPU lacks keeps the column that the page gave it."""
    old_rows = re.findall(r"^\| `(\w+)` \|(.*)\|$", old_lists, re.MULTILINE)
    served = [
        facts[backend] or {op for op, cells in old_rows if cells.split("|")[i].strip()}
        for i, backend in enumerate(BACKENDS)
    ]
    rows = [["Operator", *BACKENDS], ["---"] * (len(BACKENDS) + 1)]
    rows += [[f"`{op}`", *("yes" if op in ops else "" for ops in served)] for op in facts["graph"]]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def current_page(facts: Facts, old_page: str) -> str:
    head, old_lists = old_page.split(MARKER)
    standard = {op: opset for op, opset in facts["onnx"].items() if "." not in op}
    (newest_opset,) = facts["opset"]
    parts = [
        "## TFLite operators",
        f"{len(facts['builtin'])} builtin operators:",
        paragraph(f"`{name}`" for name in facts["builtin"]),
        f"{len(facts['custom'])} custom operators:",
        paragraph(f"`{name}`" for name in facts["custom"]),
        "## ONNX operators",
        f"{len(standard)} operators, up to opset {newest_opset}. A number is the oldest opset that "
        "is accepted.",
        onnx_list(standard),
        *(domain_list(facts, domain) for domain in DOMAINS),
        "## Kernels",
        KERNELS,
        kernel_table(facts, old_lists),
    ]
    return f"{head}{MARKER}\n" + "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(current_page(read_facts(Path(sys.argv[1])), PAGE.read_text()))
