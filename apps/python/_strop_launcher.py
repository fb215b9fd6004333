"""The wheel's `strop` command. It is outside the package, which takes far longer to import."""

import os
import signal
import sys


def main() -> None:
    # Python ignores these, and the programs that `strop exec` starts would inherit that.
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    os.execv(os.path.realpath(f"{__file__}/../strop/bin/strop"), sys.argv)
