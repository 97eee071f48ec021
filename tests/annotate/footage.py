"""Rendered footage with the faults of real footage, and the camera pipeline without Ray."""

import cv2
import numpy as np

from annotate.geometry.sfm import MIN_OVERLAP, estimate_cameras
from annotate.geometry.solve import solve_clip
from annotate.geometry.tracks import track_frames
from annotate.planning.chunking import split_into_chunks
from clipset.cameras import pixel_centres, relative_to_first, rotation_angle
from clipset.formats.pose_file import Trajectory, read_pose_file
from clipset.room import Room, Tour
from clipset.video import read_video


def chunked_tracks(frames, chunk_frames=100):
    chunks = split_into_chunks(len(frames), chunk_frames, MIN_OVERLAP)
    return chunks, [track_frames(frames[chunk.start : chunk.stop]) for chunk in chunks]


def solve(frames, reference=None, chunk_frames=100, **options):
    chunks, tracks = chunked_tracks(frames, chunk_frames)
    geometries = [
        estimate_cameras(own, reference.intrinsics[chunk] if reference else None)
        for chunk, own in zip(chunks, tracks, strict=True)
    ]
    return solve_clip(chunks, geometries, tracks, reference, **options)


def trajectory(tour):
    return Trajectory("", tour.timestamps_us, tour.intrinsics, tour.camera_from_world)


def film(seed, camera_from_world, intrinsics, height, width):
    room = Room(seed)
    views = zip(camera_from_world, intrinsics, strict=True)
    frames, depth = zip(*(room.render(*view, height, width) for view in views), strict=True)
    timestamps_us = np.arange(len(frames)) * 33_333
    return Tour(np.array(frames), np.array(depth), camera_from_world, intrinsics, timestamps_us)


def through_barrel_lens(frames, strength):
    """Bent by a polynomial, which is not the model that is fitted. Corners keep their place, and
    the middle is magnified by 1 + strength."""
    height, width = frames.shape[1:3]
    offsets = (pixel_centres(height, width) - 0.5) * (width, height)
    radius_squared = (
        np.square(offsets).sum(-1, keepdims=True) / np.square([width, height]).sum() * 4
    )
    source = offsets * (1 + strength * radius_squared) / (1 + strength)
    source = (source + (np.array([width, height]) - 1) / 2).astype(np.float32)
    return np.array([cv2.remap(frame, source, None, cv2.INTER_CUBIC) for frame in frames])


def with_watermark(frames):
    """Lines of opaque text, and one half-transparent line across the middle."""
    height, width = frames.shape[1:3]
    ink = np.zeros((height, width), np.uint8)
    for row, opacity in ((0.12, 255), (0.24, 255), (0.55, 128), (0.93, 255)):
        origin = width // 20, int(row * height)
        cv2.putText(ink, "FOR SALE 555-0134", origin, 0, width / 350, opacity, 2, cv2.LINE_AA)
    return (frames + (255 - frames) * (ink[..., None] / 255)).astype(np.uint8)


def with_borders(frames, rows, columns):
    return np.pad(frames, ((0, 0), (rows, rows), (columns, columns), (0, 0)))


def with_passer_by(frames):
    """A richly patterned figure, a quarter of the picture wide, that crosses it and bobs."""
    height, width = frames.shape[1:3]
    pattern = np.random.default_rng(0).integers(0, 255, (30, 14, 3), np.uint8)
    figure = cv2.resize(pattern, (width // 4, height * 4 // 5), interpolation=cv2.INTER_CUBIC)
    frames = frames.copy()
    for frame, time in zip(frames, np.linspace(0, 1, len(frames)), strict=True):
        place = np.array(
            [[1, 0, 0.75 * width * time], [0, 1, height * (0.2 + np.sin(9 * time) / 50)]]
        )
        cv2.warpAffine(figure, place, (width, height), frame, borderMode=cv2.BORDER_TRANSPARENT)
    return frames


def read_clip(shared_data, name, frames=slice(None)):
    """The frames and the reference of a real clip."""
    folder = shared_data / "clips" / name
    whole = read_pose_file(folder / f"{name}.txt")
    columns = whole.timestamps_us, whole.intrinsics, whole.camera_from_world
    reference = Trajectory(name, *(column[frames] for column in columns))
    return read_video(folder / f"{name}.mp4")[frames], reference


def worst_rotation(estimate, truth):
    """In degrees, between the first frame and any other."""
    one, other = (relative_to_first(cameras)[:, :3, :3] for cameras in (estimate, truth))
    return np.degrees(rotation_angle(one @ other.transpose(0, 2, 1)).max())


def depth_ratios(solution, depth):
    """The frame of every anchor, and its depth over the true one."""
    frames, ratios = [], []
    for index, chunk in enumerate(solution.chunks):
        anchors = solution.for_chunk(index).anchors
        x, y = (anchors.image_points * depth.shape[:0:-1]).astype(int).T
        frames.append(anchors.frame + chunk.start)
        ratios.append(anchors.depth / depth[frames[-1], y, x])
    return np.concatenate(frames), np.concatenate(ratios)
