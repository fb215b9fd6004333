from functools import cache

import pytest

from tests.edge.machines import Case


@pytest.fixture(scope="session")
def convert(strop, shared, tmp_path_factory):
    """Takes a case's name and flags, and returns the case and its .strop file."""

    @cache
    def convert(name, *flags):
        case = Case(shared / "cases" / name)
        model = tmp_path_factory.mktemp("converted") / f"{name}.strop"
        strop.succeeds("convert", case.model, "-o", model, *flags)
        return case, model

    return convert
