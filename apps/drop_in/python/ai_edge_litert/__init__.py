"""Strop, in place of LiteRT."""

from pkgutil import extend_path

import _strop_beside  # noqa: F401

__version__ = "2.4.1"

# The schema and the tools come from the real package, if that is installed.
__path__ = extend_path(__path__, __name__)
