"""Entry points: the `c2v` command, and the script for `ray job submit`."""
