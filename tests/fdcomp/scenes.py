"""Made-up depth, and the check of fdc's promise."""

import numpy as np

DTYPES = ["uint16", "int16", "float16", "float32"]


def scene(dtype="float32", shape=(3, 48, 70), seed=0, noise=0.002, holes=0.03):
    """A curved wall behind a moving box, from about 1,000 to 4,000, the same on every machine."""
    random = np.random.RandomState(seed)
    height, width = shape[-2:]
    t, y, x = np.ogrid[: int(np.prod(shape[:-2])), :height, :width]
    y, x = y / height, x / width
    wall = 3000 + 400 * y + 600 * x * (1 - x) + 20 * t
    depth = np.where((abs(x - 0.4 - 0.02 * t) < 0.2) & (abs(y - 0.5) < 0.3), 1000 + 90 * x, wall)
    depth *= 1 + noise * random.uniform(-1, 1, depth.shape)
    depth[random.uniform(size=depth.shape) < holes] = 0
    depth[:, : height // 6, : width // 5] = 0
    return depth.reshape(shape).astype(dtype)


def bits_of(array):
    return array.view(f"u{array.itemsize}")


def assert_within(decoded, depth, bound):
    """Every bit is kept, except that finite values other than zero may move by `bound`."""
    assert (decoded.dtype, decoded.shape) == (depth.dtype, depth.shape)
    moved = bits_of(decoded) != bits_of(depth)
    if not bound:
        assert not moved.any()
        return
    before, after = depth[moved].astype(np.float64), decoded[moved].astype(np.float64)
    assert np.isfinite(before).all() and before.all()
    assert (np.abs(after - before) <= bound * np.abs(before)).all()
