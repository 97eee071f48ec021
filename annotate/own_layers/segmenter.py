"""Whole moving things, by SAM 2, from the parts of them that the geometry saw move."""

import cv2
import numpy as np
import torch
from jaxtyping import Bool, Float, UInt8
from torch.nn.functional import interpolate
from transformers import Sam2Config, Sam2ImageProcessor, Sam2Model

from clipset.support.pretrained import load_pretrained, read_config

Mask = Bool[np.ndarray, "height width"]

MAX_PROMPTS = 12
# A prompt lies at least this deep within the moving pixels, as a share of the shorter side.
MIN_INSET = 0.01
# A segment moves if this share of it was seen to. A speck on a wall thus stays a speck.
MIN_SUPPORT = 0.3
# The model's own forecast of a segment's IoU.
MIN_QUALITY = 0.7
# The share of a segment that stays when its logits' threshold goes from -1 to 1.
MIN_STABILITY = 0.85


class Segmenter:
    def __init__(self, name: str) -> None:
        # The published models are those for video, whose part for images is wanted.
        config = Sam2Config.from_dict(read_config(name) | {"model_type": "sam2"})
        self.model, self.processor = load_pretrained(
            name, Sam2Model, Sam2ImageProcessor, config=config
        )

    @torch.inference_mode()
    def __call__(self, image: UInt8[np.ndarray, "any_height any_width 3"], is_moving: Mask) -> Mask:
        """`is_moving`, with the whole of each thing that it covers enough of."""
        if not len(prompts := _prompts(is_moving)):
            return is_moving
        pixels = self.processor(images=np.array(image), return_tensors="pt")["pixel_values"]
        points = torch.from_numpy(prompts * pixels.shape[:1:-1]).float()[None, :, None]
        device = self.model.device
        # Each point is an object of its own, and gets three answers: from a part to a whole.
        outputs = self.model(pixel_values=pixels.to(device), input_points=points.to(device))
        logits = interpolate(outputs.pred_masks[0], is_moving.shape, mode="bilinear").flatten(0, 1)
        segments, seen = logits > 0, torch.from_numpy(is_moving).to(device)
        is_taken = (
            (outputs.iou_scores.flatten() > MIN_QUALITY)
            & (_area(logits > 1) > MIN_STABILITY * _area(logits > -1))
            & (_area(segments & seen) > MIN_SUPPORT * _area(segments))
        )
        return _parts_that_touch(is_moving, (segments[is_taken].any(0) | seen).cpu().numpy())


def _prompts(is_moving: Mask) -> Float[np.ndarray, "point 2"]:
    """Points deep within the moving pixels and far apart, divided by width and height."""
    bordered = np.pad(is_moving, 1).astype(np.uint8)
    room = cv2.distanceTransform(bordered, cv2.DIST_L2, cv2.DIST_MASK_3)[1:-1, 1:-1]
    (rows, columns), points = np.indices(room.shape), np.zeros((0, 2))
    while len(points) < MAX_PROMPTS and room.max() > MIN_INSET * min(room.shape):
        row, column = np.unravel_index(room.argmax(), room.shape)
        points = np.vstack([points, (column, row)])
        room = np.minimum(room, np.hypot(rows - row, columns - column) / 2)
    return (points + 0.5) / room.shape[::-1]


def _parts_that_touch(seen: Mask, whole: Mask) -> Mask:
    """A segment may stray to other things that look alike."""
    _, parts = cv2.connectedComponents(whole.astype(np.uint8))
    return np.isin(parts, np.unique(parts[seen]))


def _area(masks: torch.Tensor) -> torch.Tensor:
    return masks.sum(dim=(1, 2))
