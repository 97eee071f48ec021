"""Turning decoded frames into what a player shows: upright, square pixels, SDR colours."""

import av
import cv2
import numpy as np
from av.video.reformatter import ColorPrimaries, ColorTrc, Interpolation, VideoReformatter
from jaxtyping import Float32, UInt8, UInt16

from clipset.images import fit_size, resize
from clipset.video.interlacing import first_field, has_combs, with_missing_rows

Image = UInt8[np.ndarray, "height width 3"]
Size = tuple[int, float]
"""A frame's height, and its width in square pixels, before it is turned upright."""

# swscale's quick paths round downwards, which darkens every frame by a level or two.
ACCURATE = Interpolation.BICUBIC | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT

REFERENCE_WHITE_NITS = 203.0  # BT.2408
BT709_FROM_BT2020 = np.array(  # BT.2407
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]]
)
BT2020_LUMA = np.array([0.2627, 0.6780, 0.0593], np.float32)
DISPLAY_GAMMA = 2.4  # BT.1886
# Light above this share of white is rolled off, so that highlights keep their texture.
KNEE = 0.75


class Display:
    """Converts the frames of one stream, whose geometry it takes from the first."""

    def __init__(
        self,
        first: av.VideoFrame,
        pixel_aspect: float,
        max_size: int | None,
        size: Size | None = None,
        finds_combs: bool = False,
    ) -> None:
        self._finds_combs = finds_combs
        size = size or (first.height, first.width * pixel_aspect)
        self._height, self._width = fit_size(*size, max_size)
        self._reformatter = VideoReformatter()
        matrix = first.side_data.get("DISPLAYMATRIX")
        self._shown_from_coded = (
            np.eye(2)
            if matrix is None
            else np.frombuffer(bytes(matrix), np.int32).reshape(3, 3)[:2, :2].T
        )

    def __call__(self, frame: av.VideoFrame) -> Image:
        is_wide = frame.color_primaries == ColorPrimaries.BT2020 or frame.color_trc in (
            ColorTrc.SMPTE2084,
            ColorTrc.ARIB_STD_B67,
        )
        is_interlaced = frame.interlaced_frame or (self._finds_combs and has_combs(frame))
        field, is_top = first_field(frame) if is_interlaced else (None, True)
        pixels = self._reformatter.reformat(
            field or frame,
            self._width,
            field.height if field else self._height,
            "rgb48le" if is_wide else "rgb24",
            interpolation=ACCURATE,
            threads=1,
        ).to_ndarray()
        if field:
            pixels = resize(with_missing_rows(pixels, is_top), self._height, self._width)
        return self._upright(_to_sdr(pixels, frame.color_trc) if is_wide else pixels)

    def _upright(self, image: Image) -> Image:
        """Apply the display matrix, which can mirror as well as turn."""
        (x_from_x, x_from_y), (y_from_x, y_from_y) = self._shown_from_coded
        if abs(x_from_y) > abs(x_from_x):
            image, x_from_x, y_from_y = cv2.transpose(image), x_from_y, y_from_x
        if x_from_x < 0:
            image = cv2.flip(image, 1)
        return cv2.flip(image, 0) if y_from_y < 0 else np.ascontiguousarray(image)


def _to_sdr(pixels: UInt16[np.ndarray, "height width 3"], transfer: int) -> Image:
    """BT.2020 colours, HDR or not, as a BT.709 display shows them."""
    signal = pixels.astype(np.float32) / 65535
    light = cv2.transform(_display_light(signal, transfer), BT709_FROM_BT2020).clip(min=0)
    if transfer in (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67):
        # One gain for the three channels keeps the hue.
        peak = np.maximum(np.maximum(light[..., 0], light[..., 1]), light[..., 2]).clip(min=KNEE)
        excess = (peak - KNEE) / (1 - KNEE)
        light *= ((KNEE + (1 - KNEE) * excess / (1 + excess)) / peak)[..., None]
    return cv2.convertScaleAbs(light ** (1 / DISPLAY_GAMMA), alpha=255)


def _display_light(
    signal: Float32[np.ndarray, "height width 3"], transfer: int
) -> Float32[np.ndarray, "height width 3"]:
    """Linear light with reference white at 1, by the transfer functions of BT.2100."""
    if transfer == ColorTrc.SMPTE2084:
        root = signal ** (1 / 78.84375)
        ratio = (root - 0.8359375).clip(min=0) / (18.8515625 - 18.6875 * root)
        return ratio ** (1 / 0.1593017578125) * (10_000 / REFERENCE_WHITE_NITS)
    if transfer == ColorTrc.ARIB_STD_B67:
        bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        scene = np.where(signal <= 0.5, signal**2 / 3, bright)
        return scene * (scene @ BT2020_LUMA)[..., None] ** 0.2 * (1000 / REFERENCE_WHITE_NITS)
    return signal**DISPLAY_GAMMA
