"""Seeded weights and frames, from which the fixtures of reference outputs were computed."""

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


def seeded_frames(count, height, width, seed=0):
    """Blocks of colour under fine noise, so that the resampling filter matters."""
    random = np.random.RandomState(seed)
    blocks = random.randint(0, 192, (count, height // 16 + 1, width // 16 + 1, 3))
    frames = blocks.repeat(16, axis=1).repeat(16, axis=2)[:, :height, :width]
    return (frames + random.randint(0, 64, frames.shape)).astype(np.uint8)


def spread_sample(array, count=24):
    """A few values from all over an array, its first and last included."""
    return np.ravel(array)[np.linspace(0, np.size(array) - 1, count).astype(int)]
