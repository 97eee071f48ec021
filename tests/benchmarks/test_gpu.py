"""`python -m benchmarks.gpu` in miniature, as on a machine that has little but torch."""

import os
import subprocess
import sys

import pytest

from benchmarks.gpu.__main__ import PARTS, deadlines
from benchmarks.suite import CHECKOUT

BARE = """
import runpy, sys
from importlib import machinery as m

for name in ("ray", "av", "pycolmap", "_fdcomp", "duckdb", "viser", "yt_dlp", "datasets"):
    sys.modules[name] = None
# An editable install has a finder and paths of its own.
sys.meta_path[:] = [m.BuiltinImporter, m.FrozenImporter, m.PathFinder]
sys.path[:] = [path for path in sys.path if not path.endswith("datasets")]
"""
# Forked parts would each take seconds to import these.
LIBRARIES = "import lightning.fabric, open_clip; from diffusers import AutoencoderKL"
FAULTS = """
import os, threading, types
from benchmarks.gpu.checks import Check, within

def half_done(options):
    yield Check("First", True, "fine")
    raise RuntimeError("device-side assert")

for name, checks in {
    "vggt": half_done,
    "nvila": lambda options: os._exit(9),
    "epipolar": lambda options: [within("Not a number", float("nan"), 1)],
    "training": lambda options: [Check("Last", True, "fine")],
    "generation": lambda options: threading.Event().wait(),
}.items():
    sys.modules[f"benchmarks.gpu.{name}"] = types.SimpleNamespace(checks=checks)
"""


def run(prelude, *arguments):
    code = f"{prelude}\nrunpy.run_module('benchmarks.gpu', run_name='__main__')"
    done = subprocess.run(
        [sys.executable, "-c", code, *arguments],
        cwd=CHECKOUT,
        env=os.environ | {"CUDA_VISIBLE_DEVICES": ""},
        capture_output=True,
        text=True,
        check=False,
    )
    rows = [line[2:-2].split(" | ") for line in done.stdout.splitlines() if line.startswith("| ")]
    return done, rows[1:]


def test_every_part_passes_without_ray_pyav_pycolmap_or_the_codec():
    done, rows = run(BARE + LIBRARIES, "--minutes", "120")
    assert done.returncode == 0, done.stdout + done.stderr
    assert {(row[0], row[2]) for row in rows} == {(part, "passed") for part in PARTS}


def test_a_part_that_raises_crashes_or_is_wrong_stops_no_other():
    done, rows = run(BARE + FAULTS, "--only", "vggt", "nvila", "epipolar", "training")
    assert [(row[0], row[2], row[3]) for row in rows] == [
        ("vggt", "passed", "fine"),
        ("vggt", "FAILED", "RuntimeError: device-side assert"),
        ("nvila", "FAILED", "ended with status 9"),
        ("epipolar", "FAILED", "off by nan, of 1.0e+00 allowed"),
        ("training", "passed", "fine"),
    ]
    assert done.stderr.endswith("error: vggt, nvila, epipolar failed\n")


def test_a_part_that_hangs_is_ended():
    done, (row,) = run(BARE + FAULTS, "--only", "generation", "--minutes", "0.01")
    assert (done.returncode, row[2]) == (1, "FAILED")
    assert row[3].startswith("ran past")


def test_a_slow_part_may_borrow_time_but_leaves_some_for_each_later_one():
    assert deadlines({"a": 1, "b": 2, "c": 1}, 400) == pytest.approx({"a": 190, "b": 330, "c": 400})
