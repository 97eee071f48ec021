"""How every command ends: with status 0, or with one line naming the cause."""

import sys
from collections.abc import Callable

from clipset.errors import InputError

INTERRUPTED = 130


def run_command(command: Callable[[], object]) -> None:
    """Call `command`. Faults that the user can mend get a line; others keep their traceback."""
    try:
        command()
    except (InputError, OSError) as error:
        sys.exit(f"error: {' '.join(str(error).splitlines())}")
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        sys.exit(INTERRUPTED)
