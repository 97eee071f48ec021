"""Clips whose depth is known in every frame, for a stand-in network to answer from."""

from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
from scipy.ndimage import distance_transform_edt

from annotate.geometry.align_depth import sample_depth
from annotate.geometry.interface import DepthMaps, Frames
from annotate.geometry.stereo import interpolate_depth
from annotate.geometry.tracks import track_frames
from benchmarks.sensor_depth import sensor_depth
from clipset.cameras import Intrinsics, Transforms, pinhole, rigid, unproject
from clipset.formats.pose_file import read_pose_file
from clipset.images import resize
from clipset.room import Tour, render_tour
from clipset.video import frame_times_us, iter_frames

_SENSOR_SIZE = 240, 320
_LIDAR_GAP_PIXELS = 4


def true_clips(data: Path, frame_count: int | None = None) -> dict[str, Callable[[], Tour]]:
    """By name, a function that loads each rendered room and each clip of `data` that has depth.

    `frame_count` cuts those of `data` short.
    """
    room = partial(render_tour, 2, 110, 216, 384)
    clips: dict[str, Callable[[], Tour]] = {
        "room": room,
        "room_pan": partial(room, path="pan"),
        "room_walker": partial(room, movers=["walker"]),
        "room_still_crate": partial(room, path="still", movers=["crate"]),
    }
    for folder in sorted(data.glob("clips/*/depth")):
        clips[folder.parent.name] = partial(_with_depth_pictures, folder.parent, frame_count)
    for truth in sorted(data.glob("wild/truth/*.npz")):
        if "depth" in np.load(truth):
            clips[truth.stem] = partial(
                _with_depth_file, data / "wild/clips" / truth.stem, truth, frame_count
            )
    return clips


def _with_depth_pictures(folder: Path, frame_count: int | None) -> Tour:
    """Only some frames have a picture, and the others' depth is carried over from those."""
    frames = _read(folder, frame_count)
    path = read_pose_file(folder / f"{folder.name}.txt")
    pictures = (sensor_depth(folder, time) for time in path.timestamps_us[:frame_count])
    known = {
        i: resize(d, *_SENSOR_SIZE, nearest=True) for i, d in enumerate(pictures) if d is not None
    }
    maps, count = np.array([*known.values()]), max(known) + 1
    views = frames[:count], path.camera_from_world[:count], path.intrinsics[:count]
    depth, _ = interpolate_depth(*views, [*known], maps, np.sign(maps), range(count))
    return Tour(views[0], depth, *views[1:], path.timestamps_us[:count])


def _with_depth_file(folder: Path, truth: Path, count: int | None) -> Tour:
    video = folder / f"{folder.name}.mp4"
    frames, given = _read(folder, count), np.load(truth)
    intrinsics, depth = pinhole(*given["intrinsics"][:count].T), given["depth"][:count]
    depth = (
        depth / np.float32(1000)
        if depth.dtype == np.uint16
        else without_gaps(depth, _LIDAR_GAP_PIXELS)
    )
    if (poses := video.with_suffix(".txt")).exists():
        cameras = read_pose_file(poses).camera_from_world[:count]
    else:
        cameras = _odometry(frames, depth, intrinsics)
    return Tour(frames, depth, cameras, intrinsics, np.asarray(frame_times_us(video))[:count])


def _read(folder: Path, count: int | None) -> Frames:
    decoded = islice(iter_frames(folder / f"{folder.name}.mp4"), count)
    return np.array([frame for _, frame in decoded])


def without_gaps(depth: DepthMaps, reach: float = np.inf) -> DepthMaps:
    """Unknown pixels take the nearest depth within `reach` pixels."""
    filled = []
    for own in depth:
        distance, nearest = distance_transform_edt(own == 0, return_indices=True)
        filled.append(own[tuple(nearest)] * (distance <= reach))
    return np.array(filled)


def _odometry(frames: Frames, depth: DepthMaps, intrinsics: Intrinsics) -> Transforms:
    """Cameras for a clip that has none, chained from its true depth and the tracks."""
    tracks, cameras = track_frames(frames), [np.eye(4)]
    for frame in range(1, len(frames)):
        before, after = (each / tracks.size for each in tracks.matches(frame - 1, frame))
        under = sample_depth(depth[frame - 1], before)
        points = unproject(before, under, intrinsics[frame - 1])[under > 0]
        lens, limit = intrinsics[frame], 1.5 / max(tracks.size)
        _, turn, shift, _ = cv2.solvePnPRansac(
            points, after[under > 0], lens, np.zeros(4), reprojectionError=limit
        )
        cameras.append(rigid(cv2.Rodrigues(turn)[0], shift[:, 0]) @ cameras[-1])
    return np.array(cameras)
