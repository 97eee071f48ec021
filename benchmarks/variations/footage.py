"""Short stretches of real clips and rendered rooms, with their truth."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from jaxtyping import Bool, Float, Float32, UInt8

from benchmarks.truth import read_truth, truth_file
from clipset.cameras import pinhole
from clipset.formats.pose_file import Trajectory, write_pose_file
from clipset.images import resize
from clipset.room import MoverKind, PathKind, Room, render_tour
from clipset.video import frame_times_us, frames_at, write_video

FRAMES, FEWEST_FRAMES, FPS = 14, 8, 10
LONG_SIDE, ROOM_SIZE = 448, (216, 384)
# Those whose poses are good to about a pixel, with a stride that gives enough travel.
REAL_CLIPS = {
    "clips/018f7907401f2fef": 5,
    "wild/clips/tartanair_indoor": 1,
    "clips/0bf152ef84195293": 1,
    "wild/clips/kitti_07": 1,
    "clips/0c11dbe781b1c11c": 1,
    "clips/tum_fr2_desk": 5,
    "clips/0f47577ab3441480": 1,
    "clips/nerf_fox": 1,
    "clips/0f68374b76390082": 1,
    "wild/clips/kitti_06": 1,
    "clips/2c80f9eb0d3b2bb4": 1,
    "clips/3c35b868a8ec3433": 1,
    "clips/3f79dc32d575bcdc": 1,
}


@dataclass(frozen=True)
class Footage:
    frames: UInt8[np.ndarray, "frame height width 3"]
    camera_from_world: Float[np.ndarray, "frame 4 4"]
    intrinsics: Float[np.ndarray, "frame 3 3"]
    """Under a curved lens, those that hold at its axis."""
    depth: Float32[np.ndarray, "frame height width"] | None = None
    pasted: Bool[np.ndarray, "frame height width"] | None = None

    @property
    def size(self) -> Float[np.ndarray, "2"]:
        """Width and height."""
        return np.array(self.frames.shape[2:0:-1], float)

    def save(self, video: Path) -> None:
        """As `read_truth` expects it. The video appears last, and whole."""
        times = np.arange(len(self.frames)) * 1_000_000 // FPS
        maps = {"depth": self.depth, "pasted": self.pasted}
        for path in (video, truth_file(video)):
            path.parent.mkdir(parents=True, exist_ok=True)
        np.savez(truth_file(video), **{k: v for k, v in maps.items() if v is not None})  # type: ignore[arg-type]
        poses = Trajectory(video.stem, times, self.intrinsics, self.camera_from_world)
        write_pose_file(video.with_suffix(".txt"), poses)
        write_video(partial := video.with_suffix(".part"), self.frames, times, {"preset": "faster"})
        partial.replace(video)


@dataclass(frozen=True)
class RealScene:
    video: Path
    stride: int

    def film(self, rng: np.random.Generator, stride: int = 1) -> Footage:
        times, truth = frame_times_us(self.video), read_truth(self.video)
        assert truth.camera_from_world is not None
        assert truth.intrinsics is not None
        step = min(stride * self.stride, (len(times) - 1) // (FEWEST_FRAMES - 1))
        start = rng.integers(max(1, len(times) - (FRAMES - 1) * step))
        chosen = np.arange(start, len(times), step)[:FRAMES]
        frames = np.stack(list(frames_at(self.video, times[chosen], LONG_SIDE)))
        footage = Footage(frames, truth.camera_from_world[chosen], truth.intrinsics[chosen])
        if truth.depth is None:
            return footage
        depth = [resize(each, *frames.shape[1:3], nearest=True) for each in truth.depth[chosen]]
        return replace(footage, depth=np.stack(depth))


@dataclass(frozen=True)
class RoomScene:
    seed: int
    path: PathKind

    def film(
        self, rng: np.random.Generator, stride: int = 1, movers: Sequence[MoverKind] = ()
    ) -> Footage:
        options = {"path": self.path, "fps": FPS / stride, "movers": movers}
        tour = render_tour(self.seed, FRAMES, *ROOM_SIZE, **options)  # type: ignore[arg-type]
        return Footage(tour.frames, tour.camera_from_world, tour.intrinsics, tour.depth)

    def film_wide(self, reach: Float[np.ndarray, "2"], focal: float) -> Footage:
        """Through a pinhole that sees `reach` to either side, in x and y at a depth of 1."""
        cameras = render_tour(self.seed, FRAMES, 2, 2, path=self.path, fps=FPS).camera_from_world
        width, height = np.ceil(2 * reach * focal).astype(int)
        room, intrinsics = Room(self.seed), pinhole(np.full(FRAMES, focal / width), focal / height)
        pictures = [room.render(camera, intrinsics[0], height, width) for camera in cameras]
        frames, depth = map(np.stack, zip(*pictures, strict=True))
        return Footage(frames, cameras, intrinsics, depth)


Scene = RealScene | RoomScene
