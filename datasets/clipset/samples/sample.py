"""From a clip and a window to tensors."""

from typing import Any, NotRequired, TypedDict, cast

import numpy as np
import torch
from jaxtyping import Float, Float32, Int64, Shaped, UInt8
from torch import Tensor

from clipset.cameras import relative_to_first, scale_world
from clipset.images import central_window
from clipset.samples.windows import TRAINING, Sampling, Window
from clipset.store.clip import Clip
from clipset.store.training_scale import (
    has_usable_reference,
    metric_scale,
    training_median_depth,
    training_scale,
)


class SampleViews(TypedDict):
    """Frames of one clip. The world is the camera of the first target frame."""

    indices: Int64[Tensor, "view"]
    """Their numbers in the clip."""
    timestamps_us: Int64[Tensor, "view"]
    camera_from_world: Float32[Tensor, "view 4 4"]
    intrinsics: Float32[Tensor, "view 3 3"]
    """Of the crop, divided by its width and height."""
    frames: NotRequired[UInt8[Tensor, "view 3 height width"]]
    depth: NotRequired[Float32[Tensor, "view height width"]]
    confidence: NotRequired[Float32[Tensor, "view height width"]]
    masks: NotRequired[UInt8[Tensor, "view height width"]]


class Sample(TypedDict):
    id: str
    digest: str
    """Tells clips of one id in different datasets apart, so a cache can use it as a key."""
    caption: str
    """Empty where the clip has none."""
    stride: int
    cameras: str
    """Either "reference" or "estimated"."""
    scale: float
    """The factor by which the clip's stored lengths were multiplied."""
    median_depth: float
    """The clip's, in the unit of these cameras; `TYPICAL_MEDIAN_DEPTH` where that is unknown."""
    target: SampleViews
    context: SampleViews
    columns: NotRequired[dict[str, Any]]


def load_sample(clip: Clip, window: Window, sampling: Sampling = TRAINING) -> Sample:
    """Read the frames of `window`. Of `sampling`, the rules for choosing frames play no part."""
    numbers = np.array([*window.target, *window.context])
    check_clip(clip, sampling)
    wants_reference = sampling.reference_cameras and not sampling.depth
    is_reference = wants_reference and has_usable_reference(clip, sampling.metres)
    trajectory = clip.trajectory(is_reference)
    scale, median_depth = training_scale(clip, is_reference), training_median_depth(clip)
    if sampling.metres:
        scale = metric_scale(clip, is_reference)
        median_depth = scale * clip.scores.get("median_depth", 0.0) or median_depth
    rows, columns, window_from_image = central_window(clip.height, clip.width, *sampling.size)

    relative = relative_to_first(trajectory.camera_from_world[numbers])
    views = {
        "indices": torch.from_numpy(numbers),
        "timestamps_us": torch.from_numpy(trajectory.timestamps_us[numbers]),
        "camera_from_world": torch.from_numpy(scale_world(relative, scale)).float(),
        "intrinsics": torch.from_numpy(window_from_image @ trajectory.intrinsics[numbers]).float(),
    }
    distinct, slots = np.unique(numbers, return_inverse=True)  # Context may repeat the target.
    images = {}
    if sampling.pixels:
        images["frames"] = _resize(clip.frames(distinct)[:, rows, columns], sampling.size)
    if sampling.depth:
        for name, maps in {"depth": clip.depth, "confidence": clip.confidence}.items():
            images[name] = _nearest(maps(distinct), window_from_image, sampling.size)
        images["depth"] *= scale
    if sampling.masks:
        images["masks"] = _nearest(clip.masks(distinct), window_from_image, sampling.size)
    of_clip = {}
    for layer in sampling.layers:
        for name, (value, axes) in clip.layer_with_axes(layer).items():
            key = f"{layer}.{name}"
            if axes == "clip":
                of_clip[key] = torch.from_numpy(value) if isinstance(value, np.ndarray) else value
            elif axes == "frame":
                images[key] = torch.from_numpy(value[distinct])
            else:
                images[key] = _nearest(value[distinct], window_from_image, sampling.size)
    views |= {name: each.index_select(0, torch.from_numpy(slots)) for name, each in images.items()}
    count = len(window.target)
    caption = clip.caption_with_motion(window.target) if sampling.motion_caption else clip.caption
    sample = Sample(
        id=clip.id,
        digest=f"{clip.digest}-{clip.layer_key.annotation}",
        caption=caption or "",
        stride=window.target.step,
        cameras="reference" if is_reference else clip.depth_cameras,
        scale=scale,
        median_depth=median_depth,
        target=cast(SampleViews, {name: value[:count] for name, value in views.items()}),
        context=cast(SampleViews, {name: value[count:] for name, value in views.items()}),
    )
    if sampling.columns:
        sample["columns"] = clip.columns_for_batches(sampling.columns)
    return cast(Sample, {**sample, **of_clip})


def check_clip(clip: Clip, sampling: Sampling) -> None:
    """Refuse a clip that lacks what `sampling` asks for."""
    if sampling.pixels:
        clip.require_pixels()
    if sampling.depth:
        clip.require_depth()
    if sampling.masks:
        clip.require_masks()
    if sampling.metres:
        metric_scale(clip, uses_reference=False)


def _resize(
    frames: UInt8[np.ndarray, "view old_height old_width 3"], size: tuple[int, int]
) -> UInt8[Tensor, "view 3 height width"]:
    # With the channels last in memory, torch has a kernel five times as fast as OpenCV's area.
    images = torch.from_numpy(np.ascontiguousarray(frames)).permute(0, 3, 1, 2)
    resized = torch.nn.functional.interpolate(images, size, mode="bilinear", antialias=True)
    return resized.contiguous()


def _nearest(
    maps: Shaped[np.ndarray, "view map_height map_width *channel"],
    window_from_image: Float[np.ndarray, "3 3"],
    size: tuple[int, int],
) -> Shaped[Tensor, "view height width *channel"]:
    """The values under the crop's pixel centres. The maps have a grid of their own."""
    (zoom_x, _, shift_x), (_, zoom_y, shift_y), _ = window_from_image
    y, x = ((np.arange(side) + 0.5) / side for side in size)
    count, map_height, map_width, *channels = maps.shape
    rows = ((y - shift_y) / zoom_y * map_height).astype(np.intp)
    columns = ((x - shift_x) / zoom_x * map_width).astype(np.intp)
    pixels = maps.reshape(count, -1, *channels)
    return torch.from_numpy(pixels.take(rows[:, None] * map_width + columns, 1))
