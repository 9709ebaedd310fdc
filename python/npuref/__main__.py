"""The `npuref` command."""

import os
import signal
import sys

from . import _core


def main() -> int:
    """Runs the command line in this process, and gives its exit status."""
    # Python's handlers act only between bytecodes, and the whole command is one call.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    return _core.run_command([os.fsencode(word) for word in sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
