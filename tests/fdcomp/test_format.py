"""Files once written stay readable, as the format page describes, on every CPU.

Never regenerate a golden file: add another. A name ends in the CRC-32 of the decoded pixels.
"""

import os
import subprocess
import sys
import zlib
from pathlib import Path

import _fdcomp
import pytest

import fdcomp
from tests.fdcomp import reference
from tests.fdcomp.scenes import DTYPES, assert_within, scene

GOLDEN = sorted((Path(__file__).parent / "golden").glob("*.dep"))
KERNELS = ["portable", "avx2", "avx512"]


def test_the_golden_files_cover_every_type_and_mode():
    blobs = [path.read_bytes() for path in GOLDEN if path.name.startswith("v1")]
    covered = {(fdcomp.info(blob).dtype.name, blob[24]) for blob in blobs}
    assert covered >= {(dtype, mode) for dtype in DTYPES for mode in (1, 2)} | {("float32", 0)}


@pytest.mark.parametrize("path", GOLDEN, ids=lambda path: path.stem)
def test_golden_files(path):
    depth = fdcomp.load(path)
    assert f"{zlib.crc32(depth):08x}" == path.stem.rsplit("_")[-1]
    if fdcomp.info(path).codec == "fdc":
        assert_within(reference.decode(path.read_bytes()), depth, None)


@pytest.mark.parametrize("bound", [None, 0.004])
def test_new_files_follow_the_format_page(bound):
    depth = scene(shape=(33, 131), seed=7, noise=0.02, holes=0.2)
    assert_within(reference.decode(fdcomp.dumps(depth, max_rel_error=bound)), depth, bound)


def fingerprint():
    """Of what this process encodes and decodes."""
    checksum = 0
    for dtype in DTYPES:
        for noise in (0.001, 0.5):
            depth = scene(dtype, (2, 75, 1101), noise=noise)
            blobs = [fdcomp.dumps(depth, max_rel_error=bound) for bound in (0, 1e-4, 0.004)]
            for blob in [*blobs, fdcomp.dumps(depth, "trvl")]:
                checksum = zlib.crc32(blob + fdcomp.loads(blob).tobytes(), checksum)
    return checksum


@pytest.mark.parametrize("kernels", KERNELS[: KERNELS.index(_fdcomp.KERNELS)])
def test_slower_instruction_sets_give_the_same_bytes(kernels):
    script = f"import {__name__} as test; print(test._fdcomp.KERNELS, test.fingerprint())"
    output = subprocess.check_output(
        [sys.executable, "-c", script],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"FDCOMP_KERNELS": kernels},
        text=True,
    )
    assert output.split() == [kernels, str(fingerprint())]
