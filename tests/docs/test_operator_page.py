"""docs/operators.md says what the importers and the registry hold."""

import pytest

from tests.docs.operator_page import PAGE, current_page, read_facts


@pytest.fixture
def facts(strop):
    return read_facts(strop.path.with_name("list_operators"))


def test_the_page_is_current(facts):
    page = PAGE.read_text()
    assert page == current_page(facts, page), "run ./dev docs"


@pytest.mark.parametrize("backend", ["onednn", "simd"])
def test_the_page_is_the_same_without_a_back_end(facts, backend):
    page = current_page(facts, PAGE.read_text())
    facts[backend].clear()
    assert current_page(facts, page) == page


@pytest.mark.parametrize("kind", ["builtin", "custom", "onnx", "graph", "eigen"])
def test_a_lost_operator_changes_the_page(facts, kind):
    page = current_page(facts, PAGE.read_text())
    facts[kind].popitem()
    assert current_page(facts, page) != page
