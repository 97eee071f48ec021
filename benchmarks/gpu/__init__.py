"""Checks and times all GPU code on a bare machine. docs/benchmarks/index.md says how."""

import sys
from importlib.util import find_spec
from pathlib import Path

if find_spec("clipset") is None:  # c2v is not installed, so this is its checkout.
    sys.path.append(str(Path(__file__).parents[2] / "datasets"))
