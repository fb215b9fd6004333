"""For tests that need something from outside the checkout."""

import os
from typing import NoReturn

import pytest


def skip_unless_in_ci(reason: str) -> NoReturn:
    """CI must have all that the tests need, so there it is a failure."""
    if os.environ.get("CI") == "true":
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)
