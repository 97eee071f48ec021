"""Seeded weights, in which every tensor has an effect on the output."""

import math
import zlib

import numpy as np


def seeded_tensor(name, shape):
    """Depends on the name alone, and by NumPy's promise never changes between its versions."""
    random = np.random.RandomState(zlib.crc32(name.encode()))
    noise = random.uniform(-math.sqrt(3), math.sqrt(3), shape).astype(np.float32)
    if name.endswith("weight"):
        is_norm = len(shape) == 1
        return 1 + 0.2 * noise if is_norm else noise / math.sqrt(math.prod(shape[1:]))
    return 0.3 + 0.1 * noise if name.endswith("gamma") else 0.1 * noise
