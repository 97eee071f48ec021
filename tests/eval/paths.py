"""Seeded camera paths, and other worlds to see them in."""

import numpy as np
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from clipset.cameras import invert, rigid
from clipset.sim3 import Sim3

seeds = st.integers(0, 2**32 - 1)


def cameras_at(positions, rotation_vectors=(0.0, 0.0, 0.0)):
    rotations = Rotation.from_rotvec(rotation_vectors).as_matrix()
    return invert(rigid(rotations, np.asarray(positions, float)))


def random_path(seed, count=12):
    steps = np.random.default_rng(seed).normal(size=(2, count, 3)).cumsum(axis=1)
    return cameras_at(steps[0], 0.2 * steps[1])


def tripod(count=12):
    """A pan away from the origin, whose translation column changes though it stays in place."""
    return cameras_at([3.0, -2.0, 5.0], np.outer(np.arange(count), [0, 0.05, 0]))


def in_another_world(camera_from_world, seed):
    random = np.random.default_rng(seed)
    scale, rotation = 10 ** random.uniform(-4, 4), Rotation.random(rng=random).as_matrix()
    return Sim3(scale, rotation, scale * random.normal(size=3)).move_cameras(camera_from_world)
