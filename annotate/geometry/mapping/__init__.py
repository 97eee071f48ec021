"""Finding cameras from tracks alone: what moved, and the path that grows from a seed."""
