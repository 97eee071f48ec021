"""Camera paths through a room, rendered as clips."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

import cv2
import numpy as np
from jaxtyping import Bool, Float, Float32, Int, UInt8
from scipy.spatial.transform import Rotation

from clipset.cameras import invert, pinhole, rigid
from clipset.room.layout import FURNISHED_MARGIN
from clipset.room.movers import MoverKind, Movers
from clipset.room.scene import Room

PathKind = Literal["tour", "straight", "pan", "still"]

# Cameras keep this many metres from the furniture along the walls.
_CLEARANCE = 0.5
# A level camera that looks along the world's x axis.
_WORLD_FROM_LEVEL_CAMERA = np.array([[0.0, 0, 1], [-1, 0, 0], [0, -1, 0]])


@dataclass(frozen=True)
class Tour:
    """A tour holds RGB frames with their exact cameras, and their depth in metres."""

    frames: UInt8[np.ndarray, "frame height width 3"]
    depth: Float32[np.ndarray, "frame height width"]
    camera_from_world: Float[np.ndarray, "frame 4 4"]
    intrinsics: Float[np.ndarray, "frame 3 3"]
    timestamps_us: Int[np.ndarray, "frame"]
    moving: Bool[np.ndarray, "frame height width"] | None = None
    """The pixels that show a mover, whose own depth they have. None in a tour without movers."""

    def save(self, folder: Path | str, clip_id: str) -> None:
        """Writes `clip_id`.mp4, `clip_id`.txt and depth/<timestamp>.png, in millimetres."""
        # Rendering alone must not need PyAV.
        from clipset.formats.pose_file import Trajectory, write_pose_file
        from clipset.video import write_video

        folder = Path(folder)
        (folder / "depth").mkdir(parents=True, exist_ok=True)
        write_video(folder / f"{clip_id}.mp4", self.frames, self.timestamps_us)
        cameras = (self.timestamps_us, self.intrinsics, self.camera_from_world)
        write_pose_file(folder / f"{clip_id}.txt", Trajectory("rendered room", *cameras))
        for timestamp, depth in zip(self.timestamps_us, self.depth, strict=True):
            _, png = cv2.imencode(".png", np.round(1000 * depth).astype(np.uint16))
            (folder / "depth" / f"{timestamp}.png").write_bytes(png.tobytes())


def render_tour(
    seed: int,
    frame_count: int,
    height: int,
    width: int,
    *,
    path: PathKind = "tour",
    fps: float = 30,
    movers: Sequence[MoverKind] = (),
) -> Tour:
    """Films `Room(seed)` at a walking pace, so that a lower `fps` gives wider baselines.

    A "tour" circles the room with a hand-held camera that looks across it; "straight" moves forward
    without turning; "pan" turns on the spot; "still" does not move. Sizes are in pixels.

    Of the `movers`, a "walker" crosses the view on foot, a "crate" is large and slides across it,
    and a "companion" walks ahead of the camera. They change neither the room nor the path.

    Example:
        render_tour(seed=0, frame_count=60, height=256, width=384).save("rooms/0", "room")
    """
    if path not in get_args(PathKind):
        raise ValueError(f"path must be one of {get_args(PathKind)}, not {path!r}")
    if unknown := set(movers) - set(get_args(MoverKind)):
        raise ValueError(f"movers must be among {get_args(MoverKind)}, not {sorted(unknown)}")
    room, rng = Room(seed), np.random.default_rng([seed, 1])
    seconds = np.arange(frame_count) / fps
    focal = rng.uniform(0.6, 0.85) * max(height, width)
    intrinsics = pinhole(np.full(frame_count, focal / width), focal / height)
    camera_from_world = _walk(rng, room, seconds, path)
    frames = np.empty((frame_count, height, width, 3), np.uint8)
    depth = np.empty((frame_count, height, width), np.float32)
    cast = Movers(rng, movers, _radii(room), camera_from_world, seconds) if movers else None
    moving = np.zeros(depth.shape, bool)
    for index, camera in enumerate(camera_from_world):
        samples = room.surfaces.sample(camera, intrinsics[index], height, width)
        if cast:
            passing = cast.sample(index, intrinsics[index], height, width)
            moving[index] = (passing.inverse_depth > samples.inverse_depth)[1::2, 1::2]
            samples = samples.behind(passing)
        frames[index], depth[index] = samples.developed()
    times = np.round(1e6 * seconds).astype(int)
    return Tour(frames, depth, camera_from_world, intrinsics, times, moving if cast else None)


def _radii(room: Room) -> Float[np.ndarray, "2"]:
    """Of an ellipse that clears the furniture."""
    return room.size[:2] / 2 - FURNISHED_MARGIN - _CLEARANCE


def _walk(
    rng: np.random.Generator, room: Room, seconds: Float[np.ndarray, "frame"], path: PathKind
) -> Float[np.ndarray, "frame 4 4"]:
    """`camera_from_world` on or inside the ellipse of `_radii`."""
    radii = _radii(room)
    start, speed, eye_level, tilt = rng.uniform((0, 0.5, 1.35, 0.14), (2 * np.pi, 0.8, 1.6, 0.28))
    direction = rng.choice([-1, 1])
    walked = speed * seconds
    bearing = start + direction * walked / radii.mean() * (path == "tour")
    ground = radii * np.column_stack([np.cos(bearing), np.sin(bearing)])
    yaw = np.arctan2(-ground[:, 1], -ground[:, 0])

    # Slow waves in yaw, pitch, roll and height stand for the hand that holds the camera.
    start_phase, rate = rng.uniform(0, 2 * np.pi, 4), rng.uniform(0.7, 1.3, 4)
    phase = start_phase + seconds[:, None] * rate * (0.6, 1, 2, 3)
    sway = np.sin(phase) * (0.3, 0.05, 0.012, 0.025) * (path == "tour")
    if path == "straight":
        crossing = 1.5 * np.linalg.norm(ground[0])  # A long clip slows down to stay in the room.
        ground *= 1 - 1.5 * walked[:, None] / max(crossing, walked[-1])
    elif path == "pan":
        yaw += direction * walked / 2

    angles = np.column_stack([yaw, np.full_like(yaw, tilt), np.zeros_like(yaw)]) + sway[:, :3]
    rotation = Rotation.from_euler("ZYX", angles).as_matrix() @ _WORLD_FROM_LEVEL_CAMERA
    return invert(rigid(rotation, np.column_stack([ground, eye_level + sway[:, 3]])))
