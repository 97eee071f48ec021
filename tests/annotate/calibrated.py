"""Rendered rooms as a calibrated RGB-D camera records them, annotated in this process."""

from dataclasses import dataclass, field
from functools import cache

import cv2
import numpy as np
import pyarrow as pa

import clipset
from annotate import Settings
from annotate.execution.clip_flow import ClipFlow
from annotate.execution.inline import InlineModel, InlineTasks, run_inline
from annotate.geometry.interface import Backend
from annotate.geometry.networks import Network
from annotate.geometry.sfm import BACKEND
from annotate.planning.holdings import Origin
from annotate.rows import RowAssembler
from clipset.formats.reading import Source
from clipset.formats.reading.calibration import Calibration, opencv_camera
from clipset.formats.reading.sensor import SensorDepth
from clipset.room import render_tour
from clipset.room.dataset import write_rows
from clipset.store.schema import SCHEMA
from clipset.video.image_list import ImageList
from tests.annotate.plans import plan

HEIGHT, WIDTH = 144, 192


@cache
def room():
    return render_tour(3, 12, HEIGHT, WIDTH, fps=6)


@dataclass(frozen=True)
class Capture(Source):
    known: dict = field(default_factory=dict, compare=False)

    def reference(self):
        return self.known.get("poses")

    def calibration(self):
        return Calibration(self.known["cameras"], "calib") if "cameras" in self.known else None

    def sensor_depth(self):
        return self.known["sensor"]


def opencv_matrix(intrinsics, height=HEIGHT, width=WIDTH):
    return intrinsics * [[width], [height], [1]] - [[0, 0, 0.5], [0, 0, 0.5], [0, 0, 0]]


def through_lens(tour, coefficients, zoom=1.3):
    """Frames, depth and camera of a lens in OpenCV's model, by OpenCV's own arithmetic."""
    height, width = tour.depth.shape[1:]
    ideal = opencv_matrix(tour.intrinsics[0], height, width)
    matrix = ideal * [[zoom, 1, 1], [1, zoom, 1], [1, 1, 1]]
    grid = np.dstack(np.meshgrid(np.arange(width), np.arange(height))).astype(np.float32)
    source = cv2.undistortPoints(grid.reshape(-1, 1, 2), matrix, np.array(coefficients), P=ideal)
    source = source.reshape(grid.shape)
    frames = [cv2.remap(each, source, None, cv2.INTER_CUBIC) for each in tour.frames]
    depth = [cv2.remap(each, source, None, cv2.INTER_NEAREST) for each in tour.depth]
    return frames, depth, opencv_camera(matrix, (width, height), "", coefficients)


def write_depth(folder, maps, **options):
    """`maps` are by frame number."""
    folder.mkdir(parents=True, exist_ok=True)
    for number, depth in maps.items():
        cv2.imwrite(str(folder / f"{number}.png"), np.round(1000 * depth).astype(np.uint16))
    return SensorDepth({number: folder / f"{number}.png" for number in maps}, **options)


def capture(folder, frames, times_us=None, **known):
    folder.mkdir(parents=True, exist_ok=True)
    names = tuple(f"{number}.png" for number in range(len(frames)))
    for name, frame in zip(names, frames, strict=True):
        cv2.imwrite(str(folder / name), frame[..., ::-1])
    times = room().timestamps_us if times_us is None else times_us
    media = ImageList(folder, names, tuple(times.tolist()))
    depth_files = tuple(known["sensor"].files.values()) if "sensor" in known else ()
    return Capture("scene", folder.parent, media, known=known, depth_files=depth_files)


def annotated(source, dataset, network=None, **options):
    """The source's one clip, as it is stored."""
    options = {"captioner": "none", "chunk_overlap": 4} | options
    (only,), settings = plan(source, **options), Settings(**options)
    origin = Origin(source.id, 1, "", "", "")
    assembler = RowAssembler(settings, {"source": "scene", "split": None}, origin, {})
    backend = Backend(lambda: network) if network else BACKEND
    model = InlineModel(Network("own", backend)) if network else None
    row, _ = run_inline(ClipFlow(settings, backend, InlineTasks(), model).run(only, assembler))
    write_rows(dataset, [pa.Table.from_batches([pa.ipc.read_record_batch(row.content, SCHEMA)])])
    return clipset.open(dataset)[0]
