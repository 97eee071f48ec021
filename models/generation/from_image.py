"""Requests for videos from the user's own image, camera paths and context views."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from jaxtyping import UInt8

from clipset.cameras import Intrinsics, invert, pinhole
from clipset.coverage import TYPICAL_MEDIAN_DEPTH
from clipset.errors import InputError
from clipset.formats.pose_file import Trajectory, read_pose_file
from clipset.images import resize_and_crop
from clipset.moves import followed_by, motion_sentence
from clipset.support.names import as_id, storable
from clipset.support.terminal import printable
from clipset.video.image_files import decode_image
from models.batch import Batch, Cameras, Views
from models.generation.image_depth import with_depth
from models.generation.inputs import Inputs, as_typed
from models.generation.moves import move_cameras
from models.generation.options import FromImage, Move
from models.generation.request import VideoRequest, VideoRequests
from models.interface import FamilySettings
from models.support.fingerprint import digest
from models.support.video_files import FRAME_INTERVAL_US

Image = UInt8[np.ndarray, "height width 3"]


def image_requests(options: FromImage, stride: int, model: FamilySettings) -> VideoRequests:
    """One video is named after the image, and each of several after its move too."""
    assert options.image is not None
    if options.context_images and not model.needs.context:
        raise InputError("--context-images: this model reads no context; implicit and explicit do")
    if options.move != ("still",) and not model.needs.cameras:
        raise InputError("this model has no camera control, so only --move still makes sense")
    images = [_read_image(file) for file in (options.image, *options.context_images)]
    typed, name = as_typed(options, stride=stride), as_id(options.image.stem)
    if options.poses:
        path, stride = _path_in_file(options.poses, stride, model.frame_count)
        paths = {name: path}
    else:
        moves = (
            _path_of_move(move, options, images[0], model.frame_count) for move in options.move
        )
        paths = {f"{name}-{path.source}" if options.move[1:] else name: path for path in moves}
    batches = [_batch(options, images, path, stride, model) for path in paths.values()]
    # The moves share their first camera, and so the depth.
    lenses = [next(iter(paths.values())).intrinsics[0]]
    if options.context_poses:
        lenses += list(read_pose_file(options.context_poses).intrinsics)
    batches, depth_from = with_depth(batches, options, images, lenses, model)
    readers, captions = {}, {}
    for (video, path), batch in zip(paths.items(), batches, strict=True):
        captions[video] = _caption(options.caption, batch, model)
        batch = replace(batch, captions=(captions[video],))
        readers[video] = partial(
            VideoRequest,
            batch,
            path.timestamps_us,
            path.source,
            noise_name=name,
            depth_from=depth_from,
        )

    files = [options.image, options.poses, options.context_poses, *options.context_images]
    files += [options.depth, *options.context_depths]
    contents = [(str(file), file.read_bytes()) for file in files if file]
    choices = options.caption, " ".join(sorted(options.move)) or None, options.amount, options.fov
    pieces = [repr((*choices, stride)).encode(), *(content for _, content in contents)]
    pieces += [options.metric_model.encode()] if options.metric_model else []
    inputs = Inputs(typed, {storable(file): digest([content]) for file, content in contents})
    return VideoRequests(readers, digest(pieces), captions=captions, inputs=inputs)


def _batch(
    options: FromImage, images: list[Image], path: Trajectory, stride: int, model: FamilySettings
) -> Batch:
    world_from_first = invert(path.camera_from_world[0])
    frames, intrinsics = _square(images[0], path.intrinsics, model)
    cameras = Cameras((path.camera_from_world @ world_from_first)[None], intrinsics[None])
    video = Views(cameras, torch.from_numpy(frames)[None])
    context = _context(options, images[1:], world_from_first, model)
    return Batch(video, torch.tensor([stride]), context)


def _caption(caption: str, batch: Batch, model: FamilySettings) -> str:
    if not model.needs.motion_caption:
        return caption
    cameras, depth = batch.video.cameras, batch.video.depth
    distance = TYPICAL_MEDIAN_DEPTH
    if depth is not None and depth.any():
        distance = float(depth[depth > 0].median())
    sentence = motion_sentence(cameras.camera_from_world[0], cameras.intrinsics[0], distance)
    return followed_by(caption, sentence)


def _path_in_file(file: Path, stride: int, frame_count: int) -> tuple[Trajectory, int]:
    whole = read_pose_file(file)
    if len(whole) < frame_count:
        raise InputError(f"{file}: has {len(whole)} poses, and the model needs {frame_count}")
    if (longest := (len(whole) - 1) // max(1, frame_count - 1)) < stride:
        cause = f"{file} has only {len(whole)} poses"
        print(printable(f"The stride is {longest} in place of {stride}, since {cause}"))
        stride = longest
    lines = np.arange(frame_count) * stride
    columns = whole.timestamps_us, whole.intrinsics, whole.camera_from_world
    return Trajectory("given cameras", *(column[lines] for column in columns)), stride


def _path_of_move(move: Move, options: FromImage, image: Image, frame_count: int) -> Trajectory:
    height, width, _ = image.shape
    focal = np.full(frame_count, 0.5 / np.tan(np.radians(options.fov) / 2))
    return Trajectory(
        move,
        FRAME_INTERVAL_US * np.arange(frame_count),
        pinhole(focal, focal * width / height),
        move_cameras(move, options.amount, frame_count),
    )


def _context(
    options: FromImage, images: list[Image], world_from_first: np.ndarray, model: FamilySettings
) -> Views | None:
    if options.context_poses is None:
        return None
    poses, files = read_pose_file(options.context_poses), options.context_images
    if len(poses) != len(files):
        raise InputError(f"{options.context_poses}: has {len(poses)} poses for {len(files)} images")
    views = [
        _square(image, intrinsics[None], model)
        for image, intrinsics in zip(images, poses.intrinsics, strict=True)
    ]
    frames, intrinsics = map(np.concatenate, zip(*views, strict=True))
    cameras = Cameras((poses.camera_from_world @ world_from_first)[None], intrinsics[None])
    return Views(cameras, torch.from_numpy(frames)[None])


def _square(
    image: Image, intrinsics: Intrinsics, model: FamilySettings
) -> tuple[UInt8[np.ndarray, "1 size size 3"], Intrinsics]:
    return resize_and_crop(image[None], intrinsics, model.frame_size, model.frame_size)


def _read_image(path: Path) -> Image:
    return decode_image(path.read_bytes(), str(path))
