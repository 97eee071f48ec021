"""Depth in metres from one image, by a model of transformers. Importing this imports torch."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from jaxtyping import Float32, UInt8
from transformers import AutoImageProcessor, AutoModelForDepthEstimation

from clipset.cameras import Intrinsics
from clipset.errors import InputError
from clipset.images import resize
from clipset.support.pretrained import load_pretrained, read_config

Image = UInt8[np.ndarray, "height width 3"]
DepthMap = Float32[np.ndarray, "height width"]

# Depth Pro gives its sky this distance, in metres.
_FURTHEST = 1e4
# Past this share of its range, a sigmoid says only that a thing is out of it.
_SATURATED = 0.98


class MetricDepth:
    """Loads a Hugging Face id or a model's folder.

    Example:
        depth = MetricDepth("Intel/zoedepth-nyu-kitti")(clip.frames(0), clip.intrinsics[0])
    """

    def __init__(self, name: str) -> None:
        self._in_metres = _CONVENTIONS[check_metric_model(name)]
        self.model, self.processor = load_pretrained(
            name, AutoModelForDepthEstimation, AutoImageProcessor
        )

    @torch.inference_mode()
    def __call__(self, image: Image, intrinsics: Intrinsics) -> DepthMap:
        """Along the optical axis; 0 is unknown. `intrinsics` are divided by width and height."""
        size, image = image.shape[:2], self._large_enough(image)
        # Never in batches: ZoeDepth would choose its indoor or outdoor head once for them all.
        pixels = self.processor(images=np.array(image), return_tensors="pt")["pixel_values"]
        outputs = self.model(pixel_values=pixels.to(self.model.device))
        found = self._in_metres(self, outputs, image.shape[:2], float(intrinsics[0, 0]))
        depth = resize(found.cpu().numpy(), *size, nearest=True)
        return np.where(np.isfinite(depth) & (depth > 0), depth, np.float32(0))

    def _large_enough(self, image: Image) -> Image:
        """A processor that keeps the aspect would leave a small image smaller than in training."""
        (height, width, _), wanted = image.shape, self.processor.size
        zoom = max(wanted["height"] / height, wanted["width"] / width)
        if zoom <= 1 or not getattr(self.processor, "keep_aspect_ratio", False):
            return image
        return resize(image, round(zoom * height), round(zoom * width))


def check_metric_model(name: str) -> str:
    """Download the model and return its type, or refuse one that does not give metres."""
    config = read_config(name)
    kind = config.get("model_type")
    is_relative = kind == "depth_anything" and config.get("depth_estimation_type") != "metric"
    if is_relative or kind not in _CONVENTIONS:
        fault = "gives relative depth" if is_relative else f"a {kind} model may not give metres"
        raise InputError(
            f"{name}: {fault}; use Depth Pro (apple/DepthPro-hf), ZoeDepth "
            "(Intel/zoedepth-nyu-kitti) or a Depth Anything V2 with Metric in its name"
        )
    return str(kind)


def _depth_pro(own: MetricDepth, outputs: Any, size: tuple, focal: float) -> torch.Tensor:
    """It gives inverse depth for a focal length of one image width.

    Its processor would apply the network's own guess at the focal length, in place of ours.
    """
    depth = focal / outputs.predicted_depth[0]
    return depth.where(depth < _FURTHEST, 0)


def _zoedepth(own: MetricDepth, outputs: Any, size: tuple, focal: float) -> torch.Tensor:
    """It gives metres for the image with the border that its processor added."""
    (result,) = own.processor.post_process_depth_estimation(outputs, source_sizes=[size])
    return result["predicted_depth"]


def _depth_anything(own: MetricDepth, outputs: Any, size: tuple, focal: float) -> torch.Tensor:
    """It gives metres, as a sigmoid times the range that it was trained for."""
    depth = outputs.predicted_depth[0]
    return depth.where(depth < _SATURATED * own.model.config.max_depth, 0)


_CONVENTIONS: dict[object, Callable[..., torch.Tensor]] = {
    "depth_pro": _depth_pro,
    "zoedepth": _zoedepth,
    "depth_anything": _depth_anything,
}
