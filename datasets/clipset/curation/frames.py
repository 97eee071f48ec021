"""What is measured on every frame while its pixels are at hand."""

import cv2
import numpy as np
from jaxtyping import Float, Shaped, UInt8

from clipset.curation.hashing import HASH_SIDE, perceptual_hash
from clipset.curation.landmarks import THUMBNAIL_SIDE
from clipset.images import resize

Grey = UInt8[np.ndarray, "height width"]
FrameMeasures = Shaped[np.ndarray, "frame"]

MEASURES = np.dtype(
    [
        ("blur", np.float32),
        ("brightness", np.float32),
        ("underexposed", np.float32),
        ("overexposed", np.float32),
        ("median_depth", np.float32),
        ("hash", "<u8"),
        ("thumbnail", np.uint8, (THUMBNAIL_SIDE, THUMBNAIL_SIDE)),
        ("aspect", np.float32),
    ]
)

# Blur is judged at the size that models train on, so that clips of all sizes compare.
_SHORT_SIDE = 256
_BLUR_SPAN = 9
_BLACK, _WHITE = 15, 250


def measure_frames(
    frames: UInt8[np.ndarray, "frame height width 3"],
    depth: Float[np.ndarray, "frame depth_height depth_width"],
) -> FrameMeasures:
    """A record of `MEASURES` for each frame. Those of a clip's chunks can be concatenated."""
    return np.array([_measure(*pair) for pair in zip(frames, depth, strict=True)], MEASURES)


def _measure(frame: UInt8[np.ndarray, "height width 3"], depth: np.ndarray) -> tuple:
    height, width = (round(side * _SHORT_SIDE / min(frame.shape[:2])) for side in frame.shape[:2])
    grey = resize(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY), height, width)
    shares = cv2.calcHist([grey], [0], None, [256], [0, 256]).ravel() / grey.size
    # Shrinking by a whole factor is several times as fast.
    square = cv2.resize(grey, (_SHORT_SIDE, _SHORT_SIDE), interpolation=cv2.INTER_LINEAR)
    sampled = depth[::8, ::8]
    known = sampled[sampled > 0]
    return (
        max(_blur_down_columns(grey), _blur_down_columns(cv2.transpose(grey))),
        shares @ np.linspace(0, 1, 256),
        shares[: _BLACK + 1].sum(),
        shares[_WHITE:].sum(),
        np.median(known) if len(known) else 0.0,
        perceptual_hash(resize(square, HASH_SIDE, HASH_SIDE).astype(np.float32)),
        resize(square, THUMBNAIL_SIDE, THUMBNAIL_SIDE),
        width / height,
    )


def _blur_down_columns(grey: Grey) -> float:
    """The share of the gradient that survives blurring (Crete et al., 2007).

    Unlike the variance of the Laplacian, it does not take a dim or plain room for a blurred one.
    """
    middle = _BLUR_SPAN // 2
    blurred = cv2.absdiff(grey[_BLUR_SPAN:], grey[:-_BLUR_SPAN])
    sharp = cv2.absdiff(grey[middle + 1 : -middle], grey[middle : -middle - 1])
    total = _BLUR_SPAN * cv2.sumElems(sharp)[0]
    surviving = cv2.min(blurred, cv2.convertScaleAbs(sharp, alpha=_BLUR_SPAN))
    return cv2.sumElems(surviving)[0] / total if total else 1.0
