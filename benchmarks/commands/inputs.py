"""Made-up inputs of one size. Each is written when it is first asked for."""

import json
import shutil
import tempfile
from dataclasses import astuple, dataclass, fields
from functools import cached_property
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks.large_dataset import replace_index, write_large_dataset
from clipset.cameras import pinhole, rigid
from clipset.formats.pose_file import Trajectory, write_pose_file
from clipset.room import Tour, render_tour
from clipset.room.dataset import tour_row, write_rows
from clipset.store.collection import open_clips
from clipset.store.folder import DatasetFolder
from clipset.store.index import INDEX, read_index
from clipset.store.subsets import write_subset
from clipset.video import write_video
from eval.video_metrics import LABELS


@dataclass(frozen=True)
class Size:
    frames: int
    """Of one clip."""
    chunk: int
    """Of the frames that geometry or the renderer is given at once."""
    clips: int
    """Of a dataset, for what visits every clip."""
    dataset: int
    """The same, for what should visit few."""
    poses: int
    videos: int
    views: int


SMALL = Size(frames=16, chunk=8, clips=20, dataset=800, poses=500, videos=2, views=2)
LARGE = Size(frames=480, chunk=30, clips=1000, dataset=80_000, poses=10_000, videos=20, views=8)
UNITS = {field.name: field.name for field in fields(Size)} | {"chunk": "frames", "dataset": "clips"}
# No test or other benchmark has this room or this size.
SEED, HEIGHT, WIDTH = 4711, 352, 624
RENDERED_FRAMES = 30
TYPICAL_FRAMES, TINY_HEIGHT, TINY_WIDTH = 120, 36, 64
GENERATED_FRAMES, GENERATED_SIDE = 16, 256
FRAME_US = 33_333
SUBSET = "most"


class Inputs:
    def __init__(self, size: Size, folder: Path) -> None:
        self.size, self._folder = size, folder
        self.is_small = size == SMALL
        self.run = self.new("run")
        """For `c2v train` to write, and `c2v generate` to read."""

    def new(self, name: str) -> Path:
        """A path where nothing is yet."""
        return Path(tempfile.mkdtemp(dir=self._folder), name)

    @cached_property
    def tour(self) -> Tour:
        """Rendering is slow, so a long clip walks the same frames back and forth."""
        count = self.size.frames
        short = render_tour(SEED, min(count, RENDERED_FRAMES), HEIGHT, WIDTH, fps=15)
        forth = np.arange(len(short.frames))
        order = np.resize(np.concatenate([forth, forth[-2:0:-1]]), count)
        return Tour(*(part[order] for part in astuple(short)[:4]), np.arange(count) * FRAME_US)

    @cached_property
    def one_clip(self) -> Path:
        write_rows(dataset := self.new("dataset"), [tour_row(self.tour, "room")])
        return dataset

    @cached_property
    def clips(self) -> Path:
        """They count as estimated, or `eval.annotations` would leave their cameras unscored."""
        dataset = DatasetFolder(folder := self._tiny_clips(self.size.clips))
        index = read_index(dataset)
        column = INDEX.get_field_index("depth_cameras")
        index = index.set_column(column, INDEX.field(column), [["estimated"] * len(index)])
        replace_index(dataset, index)
        return folder

    @cached_property
    def dataset(self) -> Path:
        dataset = self._tiny_clips(self.size.dataset)
        ids = open_clips(dataset).ids
        write_subset(
            DatasetFolder(dataset), SUBSET, ids[: -len(ids) // 5], ids[-len(ids) // 10 :], {}
        )
        return dataset

    @cached_property
    def dataset_ids(self) -> list[str]:
        return open_clips(self.dataset).ids

    @cached_property
    def depth_array(self) -> Path:
        np.save(path := self.new("depth.npy"), self.tour.depth)
        return path

    @cached_property
    def depth_file(self) -> Path:
        (path := self.new("depth.dep")).write_bytes(open_clips(self.one_clip)[0].blob("depth"))
        return path

    @cached_property
    def pose_files(self) -> list[Path]:
        """An estimate, and its reference."""
        paths = [self.new("estimate.txt"), self.new("reference.txt")]
        for path, noise in zip(paths, (0.02, 0), strict=True):
            write_pose_file(path, random_walk(self.size.poses, noise))
        return paths

    @cached_property
    def video_pairs(self) -> list[Path]:
        """Folders of generated videos, and of their targets."""
        frames = self.tour.frames[:GENERATED_FRAMES, :GENERATED_SIDE, :GENERATED_SIDE].copy()
        folders = [self.new("generated"), self.new("targets")]
        for folder, video in zip(folders, (frames // 8 * 8, frames), strict=True):
            folder.mkdir()
            write_video(folder / "0.mp4", video, self.tour.timestamps_us[:GENERATED_FRAMES])
            for number in range(1, self.size.videos):
                shutil.copy(folder / "0.mp4", folder / f"{number}.mp4")
        return folders

    @cached_property
    def reports(self) -> list[Path]:
        """Two runs of `eval.video_metrics`."""
        paths, rng = [self.new("first.json"), self.new("second.json")], np.random.default_rng(SEED)
        for path in paths:
            scores = rng.random((self.size.dataset, len(LABELS))).tolist()
            rows = {
                str(number): dict(zip(LABELS, row, strict=True), frames=GENERATED_FRAMES)
                for number, row in enumerate(scores)
            }
            path.write_text(json.dumps({"per_video": rows, "missing": {}, "settings": {}}))
        return paths

    def _tiny_clips(self, count: int) -> Path:
        dataset = self.new("dataset")
        write_large_dataset(dataset, count, TYPICAL_FRAMES, TINY_HEIGHT, TINY_WIDTH)
        return dataset


def random_walk(count: int, noise: float = 0.0, source: str = "") -> Trajectory:
    """The same walk each time, but for its noise."""
    rng = np.random.default_rng(SEED)
    state = np.cumsum(rng.normal(0, 0.01, (count, 6)), axis=0) + rng.normal(0, noise, (count, 6))
    cameras = rigid(Rotation.from_rotvec(state[:, :3]).as_matrix(), state[:, 3:])
    intrinsics = pinhole(np.full(count, 0.5), 0.9)
    return Trajectory(source, np.arange(count) * FRAME_US, intrinsics, cameras)
