"""`c2v annotate` for `ray job submit -- python jobs/annotate.py INPUT OUTPUT`."""

import sys
from pathlib import Path

if __name__ == "__main__":
    # With its folder on the path this script would stand in for the package `annotate`.
    folder = Path(__file__).resolve().parent
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != folder]

    from jobs.cli import main

    if not sys.argv[1:]:
        print("No arguments were given, so this is the demo. For your own clips: INPUT OUTPUT.")
    main(["annotate", *sys.argv[1:]] if sys.argv[1:] else ["demo"])
