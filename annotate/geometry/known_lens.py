"""Taking a calibrated lens out of frames and depth, so that a pinhole camera describes them."""

from dataclasses import dataclass, replace
from functools import lru_cache

import cv2
import numpy as np
from jaxtyping import Float

from clipset.cameras import Intrinsics, pinhole, pixel_centres
from clipset.errors import InputError
from clipset.formats.reading.calibration import ANY_SIZE, CAMERA_MODELS, Camera, Size

Points = Float[np.ndarray, "*point 2"]

# A pinhole stretches the rim of a wider view past any use. This is 120 degrees from side to side.
_MAX_SLOPE = np.tan(np.radians(60))
# Sizes are rounded when images are shrunk.
_SHAPE_TOLERANCE = 0.01
# A principal point that is further from the centre, in image sides, was meant for another size.
_MAX_OFFSET = 0.15
_ALONG = np.linspace(0, 1, 33)[:, None]
_BORDER = np.concatenate(
    [_ALONG * [1, 0], _ALONG * [0, 1], 1 - _ALONG * [1, 0], 1 - _ALONG * [0, 1]]
)


@dataclass(frozen=True)
class KnownLens:
    """A camera, and the pinhole that takes its place. Both are divided by width and height."""

    recorded: Camera
    ideal: Camera

    @classmethod
    def of(cls, camera: Camera, principal: tuple[float, float] | None = None) -> "KnownLens":
        """The widest view without empty corners, around its own `principal` point or this one."""
        cx, cy = principal or (camera.cx, camera.cy)
        lens = cls(camera, Camera(camera.fx, camera.fy, cx, cy, ANY_SIZE))
        if not lens.needs_rectifying:
            return lens
        widening = lens._widest()
        return cls(camera, replace(lens.ideal, fx=camera.fx / widening, fy=camera.fy / widening))

    @property
    def needs_rectifying(self) -> bool:
        recorded, ideal = self.recorded, self.ideal
        return not recorded.is_pinhole or (recorded.cx, recorded.cy) != (ideal.cx, ideal.cy)

    @property
    def intrinsics(self) -> Intrinsics:
        """Those of what `undistort` gives."""
        return pinhole(self.ideal.fx, self.ideal.fy, self.ideal.cx, self.ideal.cy)

    def undistort(self, image: np.ndarray, nearest: bool = False) -> np.ndarray:
        """A frame or a map of any size. Depth along the axis keeps its values, with `nearest`."""
        if not self.needs_rectifying:
            return image
        method = cv2.INTER_NEAREST if nearest else cv2.INTER_CUBIC
        source = _source_pixels(self, *image.shape[:2])
        return cv2.remap(image, source, None, method, borderMode=cv2.BORDER_REPLICATE)

    def slopes(self, ideal_points: Points) -> Points:
        """x / z and y / z of the rays through them."""
        return (ideal_points - (self.ideal.cx, self.ideal.cy)) / (self.ideal.fx, self.ideal.fy)

    def recorded_points(self, slopes: Points) -> Points:
        """Where the camera sees these rays; NaN where its model has no answer."""
        import pycolmap

        camera = self.recorded
        unit_focals = [1.0] * CAMERA_MODELS[camera.model].focal_count
        parameters = [*unit_focals, 0, 0, *camera.coefficients]
        lens = pycolmap.Camera(model=camera.model, width=1, height=1, params=parameters)
        rays = np.column_stack([slopes.reshape(-1, 2), np.ones(slopes.size // 2)])
        bent = lens.img_from_cam(rays).reshape(slopes.shape)
        return bent * (camera.fx, camera.fy) + (camera.cx, camera.cy)

    def _widest(self) -> float:
        """Searched outwards, since a polynomial folds back into the picture further out."""
        border = self.slopes(_BORDER)
        fits, exceeds = 0.0, float(2 * _MAX_SLOPE / np.ptp(border, axis=0).max())
        for _ in range(3):
            widenings = np.linspace(fits, exceeds, 33)
            points = self.recorded_points(widenings[:, None, None] * border)
            reach = np.linalg.norm(points - (self.recorded.cx, self.recorded.cy), axis=-1)
            is_inside = ((points >= 0) & (points <= 1))[1:].all(axis=-1)
            is_valid = (is_inside & (np.diff(reach, axis=0) > 0)).all(axis=1)
            if is_valid.all():
                return exceeds
            fits, exceeds = widenings[np.argmin(is_valid) :][:2].tolist()
        return fits or exceeds


def divided_by_size(camera: Camera, size: Size, place: str) -> Camera:
    """`size` is that of the images on disk, which must be the calibrated ones, or those resized."""
    width, height = camera.size or size
    shown = f"{size[0]}x{size[1]}"
    stretch = abs(width / height * size[1] / size[0] - 1)
    if camera.size != ANY_SIZE and stretch > _SHAPE_TOLERANCE + 1 / min(size):
        raise InputError(
            f"{place} is for images of {width}x{height}, and these are {shown}: "
            "they have been cropped, padded or turned"
        )
    fx, fy, cx, cy = camera.fx / width, camera.fy / height, camera.cx / width, camera.cy / height
    is_outside = not (0 < cx < 1 and 0 < cy < 1) and not camera.is_pinhole
    if is_outside or (camera.size is None and max(abs(cx - 0.5), abs(cy - 0.5)) > _MAX_OFFSET):
        raise InputError(
            f"{place} has its principal point at ({camera.cx:g}, {camera.cy:g}), far from the "
            f"centre of the {shown} images; state the width and height that were calibrated"
        )
    return replace(camera, fx=fx, fy=fy, cx=cx, cy=cy, size=ANY_SIZE)


@lru_cache(maxsize=4)
def _source_pixels(lens: KnownLens, height: int, width: int) -> np.ndarray:
    points = lens.recorded_points(lens.slopes(pixel_centres(height, width)))
    return (points * (width, height) - 0.5).astype(np.float32)
