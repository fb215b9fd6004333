#!/usr/bin/env python3
"""The wheel's `strop` command. It becomes the program in the package, without importing that."""

import os
import signal
import sys
from importlib.machinery import PathFinder

spec = PathFinder.find_spec("strop")
if spec is None or not spec.submodule_search_locations:
    sys.exit(f"strop: error: the package strop is not installed for {sys.executable}")
# Python ignores these, and the programs that `strop exec` starts would inherit that.
for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
    signal.signal(ignored, signal.SIG_DFL)
os.execv(f"{spec.submodule_search_locations[0]}/bin/strop", sys.argv)
