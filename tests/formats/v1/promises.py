"""What the C API, the schemas and the stored operators promise, and the baselines that record it.

Given the program list_operators, it adds what is new to the baselines. It drops nothing.
"""

import re
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from tests.support.build_folder import output_of

ROOT = Path(__file__).resolve().parents[3]
BASELINES = Path(__file__).resolve().parent / "baselines"
HEADER = ROOT / "runtime/include/strop/strop.h"
SCHEMAS = [ROOT / "schema/formats/strop" / name for name in ("strop.fbs", "plans.fbs")]


def baseline(name: str) -> set[str]:
    return set((BASELINES / name).read_text().splitlines())


def lost(before: Iterable[str], after: Iterable[str]) -> list[str]:
    return [f"changed or gone: {promise}" for promise in sorted(set(before) - set(after))]


def c_declarations(header: str) -> set[str]:
    """One per function, type and enumerator, less the names of parameters. A struct is one whole,
    since callers depend on its size."""
    code = re.sub(r'/\*.*?\*/|^#[^\n]*|extern "C" \{', "", header, flags=re.DOTALL | re.MULTILINE)
    code = " ".join(code.split())
    enumeration = r"enum \{(.*?)\};"
    found = {item.strip() for body in re.findall(enumeration, code) for item in body.split(",")}
    assert all("=" in item for item in found), "every enumerator needs its number written out"
    for statement in re.findall(r"(?:[^;{}]|\{.*?\})+;", re.sub(enumeration, "", code)):
        found.add(re.sub(r"(?<=[\w*]) \w+(?=[,)])", "", statement.replace("( ", "(")).strip())
    return found


def c_api_breaks(header: str) -> list[str]:
    return lost(baseline("c_api.txt"), c_declarations(header))


def schema_members(schema: Path) -> set[str]:
    code = re.sub(r"//.*", "", schema.read_text())
    members = set(re.findall(r"root_type \w+", code))
    for name, body in re.findall(r"(?:table|struct|union|enum) (\w+)[^{]*\{(.*?)\}", code, re.S):
        members |= {f"{name}.{item}" for item in re.split("[;,]", "".join(body.split()))}
    return members


def schema_breaks(schema: Path) -> list[str]:
    """flatc checks places and numbers, but misses a dropped last field and what is required."""
    old = BASELINES / schema.name
    command = ["flatc", "--conform", str(old), str(schema)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    before, after = schema_members(old), schema_members(schema)
    breaks = [done.stdout + done.stderr] if done.returncode != 0 else []
    return (
        breaks
        + lost(before, after)
        + [
            f"earlier files lack {member}"
            for member in sorted(after - before)
            if "required" in member and f"{member.split('.')[0]}." in before
        ]
    )


def operator_facts(list_operators: Path) -> set[str]:
    """Each operator, and its attributes' names, kinds, defaults and choices."""
    kinds = ("graph ", "attribute ", "required ", "choice ")
    facts = {line for line in output_of(list_operators).splitlines() if line.startswith(kinds)}
    # Never stored.
    return {fact for fact in facts if not re.match(r"\w+ ConvertLayout\b", fact)}


def operator_breaks(facts: set[str]) -> list[str]:
    before = baseline("operators.txt")
    return lost((fact for fact in before if not fact.startswith("required ")), facts) + [
        f"earlier files lack {fact.split()[1]}"
        for fact in sorted(facts - before)
        if (match := re.match(r"required (\w+)", fact)) and f"graph {match[1]}" in before
    ]


def extend_baselines(list_operators: Path) -> None:
    header, facts = HEADER.read_text(), operator_facts(list_operators)
    breaks = c_api_breaks(header) + operator_breaks(facts)
    breaks += [each for schema in SCHEMAS for each in schema_breaks(schema)]
    if breaks:
        sys.exit("\n".join(breaks))
    for name, lines in (("c_api.txt", c_declarations(header)), ("operators.txt", facts)):
        (BASELINES / name).write_text("".join(f"{line}\n" for line in sorted(lines)))
    for schema in SCHEMAS:
        code = re.sub(r"^ *//.*\n", "", schema.read_text(), flags=re.MULTILINE)
        (BASELINES / schema.name).write_text(code.lstrip())


if __name__ == "__main__":
    extend_baselines(Path(sys.argv[1]))
