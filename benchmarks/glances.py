"""Rendered clips whose later frames only context can tell: the camera turns, then lingers."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

import clipset
from clipset.cameras import invert, pinhole, rigid
from clipset.room import Room, Tour
from clipset.room.dataset import tour_row, write_rows
from clipset.samples import EVALUATION
from clipset.store.folder import DatasetFolder

SIZE = 64
FRAME_INTERVAL_US = 250_000
FOCAL = 1.3  # About that of a phone's 16:9 video, cropped to a square.
TURN_RADIANS = (2.0, 3.0)
TURN_FRAMES = 3  # In so many frames, what is left of the turn shrinks by a factor of e.
SWAY_METRES = 0.15
EYE_METRES = 1.45
TILT_RADIANS = 0.2
ROAM_METRES = 0.8  # From the room's middle, which keeps clear of the furniture.


def render_glance(seed: int) -> Tour:
    """A clip just long enough for one target and the context after it."""
    room, rng, frames = (
        Room(seed),
        np.random.default_rng([seed, 2]),
        np.arange(EVALUATION.min_frames),
    )
    turn = rng.choice([-1, 1]) * rng.uniform(*TURN_RADIANS)
    yaw = rng.uniform(0, 2 * np.pi) + turn * np.exp(-frames / TURN_FRAMES)
    # The world's z points up, so a quarter turn about x makes a camera level.
    pitch = np.full_like(yaw, -np.pi / 2 - TILT_RADIANS)
    rotations = Rotation.from_euler("ZX", np.column_stack([yaw, pitch])).as_matrix()
    sway = np.sin(rng.uniform(0, 2 * np.pi, 3) + frames[:, None] * rng.uniform(0.5, 1, 3))
    place = np.array([*rng.uniform(-ROAM_METRES, ROAM_METRES, 2), EYE_METRES])
    cameras = invert(rigid(rotations, place + SWAY_METRES * sway))
    intrinsics = pinhole(np.full(len(frames), FOCAL), FOCAL)
    views = [room.render(camera, intrinsics[0], SIZE, SIZE) for camera in cameras]
    images, depth = map(np.stack, zip(*views, strict=True))
    return Tour(images, depth, cameras, intrinsics, FRAME_INTERVAL_US * frames)


def write_glances(folder: Path, seeds: Iterable[int], split: str) -> None:
    """Add those that the dataset lacks."""
    present = clipset.open(folder) if DatasetFolder(folder).shards.exists() else ()
    wanted = {f"room{seed:06d}": seed for seed in seeds}
    rows = (
        tour_row(render_glance(seed), clip_id, split=split)
        for clip_id, seed in wanted.items()
        if clip_id not in present
    )
    write_rows(folder, rows)
