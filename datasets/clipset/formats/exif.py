"""The focal length that a camera wrote into its photographs."""

import math
import warnings
from collections.abc import Sequence
from contextlib import suppress

import PIL.Image
from PIL.ExifTags import IFD, Base

from clipset.formats.reading.calibration import Calibration, Camera, Size
from clipset.store.storage import Location
from clipset.store.storage.fetching import read_ahead

# The equivalent focal length gives the same view along the diagonal of 36 by 24 mm.
_FULL_FRAME_DIAGONAL_MM = math.hypot(36, 24)
_MM_PER_RESOLUTION_UNIT = {2: 25.4, 3: 10.0, 4: 1.0}
_SHAPE_TOLERANCE = 0.02
# In image diagonals: from a view of 135 degrees to one of 2.
_SHORTEST, _LONGEST = 0.2, 30.0
_HEADER_BYTES = 1 << 16


def exif_calibration(files: Sequence[Location], size: Size) -> Calibration | None:
    """A camera for each photograph, if all state one. `size` is theirs, turned upright."""
    cameras = []
    for focal in read_ahead(_focal_in_diagonals, files, files[0]):
        if focal is None:
            return None
        pixels = focal * math.hypot(*size)
        cameras.append(Camera(pixels, pixels, size[0] / 2, size[1] / 2, size))
    return Calibration(cameras, str(files[0]), is_approximate=True)


def _focal_in_diagonals(file: Location) -> float | None:
    """Turning and resizing leave this measure as it is. A crop that shows makes it unknown."""
    # Whether the image itself is sound shows when it is decoded.
    with (
        file.open("rb", _HEADER_BYTES) as opened,
        suppress(OSError, ValueError, TypeError, SyntaxError, ZeroDivisionError),
        suppress(PIL.Image.DecompressionBombError),
        warnings.catch_warnings(action="ignore"),
    ):
        image = PIL.Image.open(opened)
        # Only a header that has been read already: PNG would decode the picture to look further.
        tags = image.getexif().get_ifd(IFD.Exif) if "exif" in image.info else {}
        taken = tags.get(Base.ExifImageWidth, 0), tags.get(Base.ExifImageHeight, 0)
        if all(taken) and abs(_elongation(taken) / _elongation(image.size) - 1) > _SHAPE_TOLERANCE:
            return None
        focal = float(tags.get(Base.FocalLengthIn35mmFilm, 0)) / _FULL_FRAME_DIAGONAL_MM
        unit_mm = _MM_PER_RESOLUTION_UNIT.get(tags.get(Base.FocalPlaneResolutionUnit, 2))
        if not focal and unit_mm:
            pixels_per_mm = float(tags.get(Base.FocalPlaneXResolution, 0)) / unit_mm
            focal = float(tags.get(Base.FocalLength, 0)) * pixels_per_mm / math.hypot(*taken)
        return focal if _SHORTEST < focal < _LONGEST else None
    return None


def _elongation(size: Size) -> float:
    return max(size) / min(size)
