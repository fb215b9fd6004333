"""The manual's links lead somewhere, and the source files that it names exist."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
LOCAL_LINK = re.compile(r"\]\((?!https?:)([^)#\s]*)(?:#([^)\s]+))?\)")
SOURCE_PATH = re.compile(r"`((?:schema|kernels|optimizer|runtime|apps|tests|toolchains)/[\w./]*)`")


def anchors(page: Path) -> set[str]:
    """As GitHub derives them from the headings."""
    headings = re.findall(r"^#+ (.*)$", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page: Path) -> None:
    broken = []
    for path, anchor in LOCAL_LINK.findall(page.read_text()):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{path}#{anchor}")
    assert not broken


def test_named_source_files_exist() -> None:
    # Only under docs/: CONTRIBUTING.md also names files that its reader is to write.
    missing = [
        f"{page.name}: {path}"
        for page in ROOT.glob("docs/*.md")
        for path in SOURCE_PATH.findall(page.read_text())
        if not (ROOT / path).exists()
    ]
    assert not missing
