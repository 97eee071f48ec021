import os
import subprocess
import sys

TEMPLATES = """
import zlib
import numpy as np
from annotate.geometry.tracking.alignment import PIXELS, extract_templates

random = np.random.default_rng(0)
image = random.random((64, 64), np.float32)
warps = np.float32([[1, 0, 32], [0, 1, 32]] + random.normal(0, 0.1, (50, 2, 3)))
templates, products = np.empty((50, PIXELS), np.float32), np.empty((50, 7, 7), np.float32)
extract_templates(image, warps, templates, products)
print(zlib.crc32(templates), zlib.crc32(products))
"""


def test_the_run_that_compiles_gives_the_numbers_of_later_runs(tmp_path):
    command, variables = [sys.executable, "-c", TEMPLATES], {"NUMBA_CACHE_DIR": str(tmp_path)}
    first, second = (subprocess.check_output(command, env=os.environ | variables) for _ in range(2))
    assert list(tmp_path.rglob("*.nbc")) and first == second
