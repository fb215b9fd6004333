"""Compares what one script saw with Strop and with the package that Strop stands in for."""

from collections.abc import Callable

import numpy as np


def assert_alike(ours: object, theirs: object, atol: float = 0, where: str = "result") -> None:
    """Types, shapes, keys and their order must be the same, and arrays within `atol`."""
    assert type(ours) is type(theirs), where
    if isinstance(ours, np.ndarray) and isinstance(theirs, np.ndarray):
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=atol, err_msg=where, strict=True)
    elif isinstance(ours, dict) and isinstance(theirs, dict):
        assert list(ours) == list(theirs), where
        for key in ours:
            assert_alike(ours[key], theirs[key], atol, f"{where}[{key!r}]")
    elif isinstance(ours, list | tuple) and isinstance(theirs, list | tuple):
        assert len(ours) == len(theirs), where
        for i, (own, peer) in enumerate(zip(ours, theirs, strict=True)):
            assert_alike(own, peer, atol, f"{where}[{i}]")
    else:
        assert ours == theirs, where


def is_refused(mistake: Callable[[], object], kind: type[Exception] = Exception) -> bool:
    try:
        mistake()
    except kind:
        return True
    return False
