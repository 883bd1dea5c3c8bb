"""The dexalloc command."""

import signal
import sys

from dexalloc import _native


def main() -> int:
    # Python would only act on an interrupt once the command has ended.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.run_command(["dexalloc", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
