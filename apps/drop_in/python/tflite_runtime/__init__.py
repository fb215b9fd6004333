"""Strop, in place of TensorFlow Lite's runtime."""

import _strop_beside  # noqa: F401

__version__ = "2.14.0"
__git_version__ = __version__
