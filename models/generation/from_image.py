"""A request for a video from the user's own image, camera path and context views."""

from pathlib import Path

import numpy as np
import torch
from jaxtyping import UInt8

from clipset.cameras import Intrinsics, invert, pinhole
from clipset.errors import InputError
from clipset.formats.pose_file import Trajectory, read_pose_file
from clipset.images import resize_and_crop
from clipset.support.names import as_id
from clipset.video.media import decode_image
from models.batch import Batch, Cameras, Views
from models.generation.image_depth import with_depth
from models.generation.moves import move_cameras
from models.generation.options import FromImage
from models.generation.request import VideoRequest, VideoRequests
from models.interface import FamilySettings
from models.support.fingerprint import digest
from models.support.video_files import FRAME_INTERVAL_US

Image = UInt8[np.ndarray, "height width 3"]


def image_requests(options: FromImage, stride: int, model: FamilySettings) -> VideoRequests:
    assert options.image is not None
    if options.context_images and not model.needs.context:
        raise InputError("--context-images: this model reads no context; implicit and explicit do")
    if options.move != "still" and not model.needs.cameras:
        raise InputError("this model has no camera control, so only --move still makes sense")
    image = _read_image(options.image)
    if options.poses:
        path, stride = _path_in_file(options.poses, stride, model.frame_count)
    else:
        path = _path_of_move(options, image, model.frame_count)
    world_from_first = invert(path.camera_from_world[0])

    frames, intrinsics = _square(image, path.intrinsics, model)
    cameras = Cameras((path.camera_from_world @ world_from_first)[None], intrinsics[None])
    video = Views(cameras, torch.from_numpy(frames)[None])
    context_images = [_read_image(file) for file in options.context_images]
    context = _context(options, context_images, world_from_first, model)
    batch = Batch(video, torch.tensor([stride]), context, (options.caption,))
    lenses = [path.intrinsics[0]]
    if options.context_poses:
        lenses += list(read_pose_file(options.context_poses).intrinsics)
    batch = with_depth(batch, options, [image, *context_images], lenses, model)
    request = VideoRequest(batch, path.timestamps_us, path.source)

    files = [options.image, options.poses, options.context_poses, *options.context_images]
    files += [options.depth, *options.context_depths]
    choices = options.caption, options.move, options.amount, options.fov, stride
    inputs = [repr(choices).encode(), *(file.read_bytes() for file in files if file)]
    inputs += [options.metric_model.encode()] if options.metric_model else []
    return VideoRequests({as_id(options.image.stem): lambda: request}, digest(inputs))


def _path_in_file(file: Path, stride: int, frame_count: int) -> tuple[Trajectory, int]:
    whole = read_pose_file(file)
    if len(whole) < frame_count:
        raise InputError(f"{file}: has {len(whole)} poses, and the model needs {frame_count}")
    stride = min(stride, (len(whole) - 1) // max(1, frame_count - 1))
    lines = np.arange(frame_count) * stride
    columns = whole.timestamps_us, whole.intrinsics, whole.camera_from_world
    return Trajectory("given cameras", *(column[lines] for column in columns)), stride


def _path_of_move(options: FromImage, image: Image, frame_count: int) -> Trajectory:
    assert options.move is not None
    height, width, _ = image.shape
    focal = np.full(frame_count, 0.5 / np.tan(np.radians(options.fov) / 2))
    return Trajectory(
        options.move,
        FRAME_INTERVAL_US * np.arange(frame_count),
        pinhole(focal, focal * width / height),
        move_cameras(options.move, options.amount, frame_count),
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
