"""Following pixels from frame to frame, whatever the cameras say."""

from functools import cached_property

import cv2
import numpy as np
from jaxtyping import Float32

from clipset.stereo.reprojection import FloatMap, PosedImages, reproject
from clipset.support.image_ops import Grey, Mask, gradient, structure_tensor

# OpenCV's optical flow needs this many pixels each way. In less, everything counts as standing.
MIN_SIDE = 32
# A pixel was followed if its brightness is explained to within these grey levels.
TOLERANCE = 12
# A still thing is at most this many times nearer than what is usual in the frame.
NEAR_FACTOR = 20
# Flow is exact where slopes in every direction reach these grey levels per pixel, and where the
# way back ends within this many pixels of the start.
MIN_SLOPE = 2
ROUND_TRIP = 0.5
# A pixel strays if it is off course by this many times what is usual, plus this many pixels.
STRAY_FACTOR, STRAY_PIXELS = 3, 0.3


class Flow:
    """Where each pixel of the frame `own` lies in the frame `other`."""

    def __init__(self, views: PosedImages, own: int, other: int) -> None:
        self._transfer = views.transfer(other, own)
        self.own, self.other = views.greys[own], views.greys[other]
        self.x, self.y = _positions(self.own.shape)
        if min(views.height, views.width) >= MIN_SIDE:
            across, down = cv2.split(_inverse_search(self.own, self.other))
            self.x, self.y = self.x + across, self.y + down

    def sample(self, values: np.ndarray) -> np.ndarray:
        """The other frame's `values` at each pixel of this one; 0 outside it."""
        return cv2.remap(values, self.x, self.y, cv2.INTER_LINEAR)

    @cached_property
    def followed(self) -> Mask:
        return cv2.blur(cv2.absdiff(self.sample(self.other), self.own), (3, 3)) < TOLERANCE

    def off_course(self, usual_inverse_depth: float) -> FloatMap:
        """How many pixels each has strayed from where a still thing at any depth would be."""
        far = reproject(np.zeros_like(self.x), self._transfer)
        near = reproject(np.full_like(self.x, usual_inverse_depth), self._transfer)
        x, y, line_x, line_y = self.x - far.x, self.y - far.y, near.x - far.x, near.y - far.y
        along = ((x * line_x + y * line_y) / (line_x**2 + line_y**2 + 1e-9)).clip(0, NEAR_FACTOR)
        return cv2.magnitude(x - along * line_x, y - along * line_y)


def strays(forth: Flow, back: Flow, usual_inverse_depth: float, still: Mask) -> Mask:
    """The pixels that surely go where no still thing could, judged against the `still` ones."""
    x, y = _positions(still.shape)
    round_trip = cv2.magnitude(forth.sample(back.x) - x, forth.sample(back.y) - y)
    xx, xy, yy = structure_tensor(gradient(forth.own), 5)
    exact = (
        (xx * yy - xy**2 > MIN_SLOPE**2 * (xx + yy)) & (round_trip < ROUND_TRIP) & forth.followed
    )
    distance = forth.off_course(usual_inverse_depth)
    usual = np.median(distance[exact & still]) if (exact & still).any() else 0
    return exact & (distance > STRAY_FACTOR * usual + STRAY_PIXELS)


def _positions(shape: tuple[int, ...]) -> tuple[FloatMap, FloatMap]:
    rows, columns = (np.arange(side, dtype=np.float32) for side in shape)
    x, y = np.meshgrid(columns, rows)
    return x, y


def _inverse_search(own: Grey, other: Grey) -> Float32[np.ndarray, "height width 2"]:
    """Dense inverse search (Kroeger, Timofte, Dai and Van Gool, 2016)."""
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    search.setFinestScale(1)
    return search.calc(own, other, None)  # type: ignore[call-overload]
