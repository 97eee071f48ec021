"""Reading an image file: its header alone, or its pixels."""

import io
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import IO, NamedTuple

import cv2
import numpy as np
import PIL.Image
from PIL.ExifTags import Base

from clipset.errors import VideoError
from clipset.images import fit_size, resize
from clipset.store.storage import Location
from clipset.video.display import Image

# A phone's 200 megapixels are 16320 by 12240.
MAX_IMAGE_SIDE = 16384
# 150 megapixels, as a TIFF of 16 bits, are 900 MB.
MAX_IMAGE_BYTES = 1 << 30
_HEADER_BYTES = 128 << 10
_REDUCED = {
    8: cv2.IMREAD_REDUCED_GRAYSCALE_8,
    4: cv2.IMREAD_REDUCED_GRAYSCALE_4,
    2: cv2.IMREAD_REDUCED_GRAYSCALE_2,
}

# Pillow refuses even the header of an image with twice this many pixels.
if PIL.Image.MAX_IMAGE_PIXELS is not None:
    PIL.Image.MAX_IMAGE_PIXELS = max(PIL.Image.MAX_IMAGE_PIXELS, MAX_IMAGE_SIDE**2 // 2)


class Stored(NamedTuple):
    """How an image lies in its file."""

    height: int
    width: int
    mode: str
    """As Pillow names it."""
    orientation: int
    """EXIF's number for the way in which it is to be shown."""


def read_stored(file: Location) -> Stored | None:
    """None if its header cannot be read."""
    with file.open("rb", _HEADER_BYTES) as content, warnings.catch_warnings(action="ignore"):
        try:
            image = _opened(content, str(file))
            # The method of a PNG would decode it, and decoders always turn a TIFF upright.
            tags = {} if image.format == "TIFF" else PIL.Image.Image.getexif(image)
            return Stored(image.height, image.width, image.mode, tags.get(Base.Orientation, 1))
        except VideoError:
            raise
        except (OSError, ValueError, SyntaxError) as error:
            if getattr(error, "errno", None):  # The disk's fault, and not the file's.
                raise
            return None


def read_image_file(file: Location) -> tuple[bytes, str]:
    if file.stat().st_size > MAX_IMAGE_BYTES:
        raise VideoError(f"{file}: past the limit of {MAX_IMAGE_BYTES >> 30} GiB an image")
    return file.read_bytes(), str(file)


def decode_images(
    first: tuple[bytes, str],
    wanted: Iterable[tuple[bytes, str]],
    max_size: int | None,
    obeys_exif: bool = True,
) -> Iterator[Image]:
    """Encoded images with their names, as frames. The clip's `first` sets the size of all."""
    shape = decode_image(*first, obeys_exif).shape
    for encoded, name in wanted:
        image = decode_image(encoded, name, obeys_exif)
        if image.shape != shape:
            raise VideoError(f"{name}: not the size of {first[1].rpartition('/')[2]}")
        yield resize(image, *fit_size(shape[0], shape[1], max_size))


def decode_image(
    encoded: bytes, name: str, obeys_exif: bool = True, shrunk_to: int | None = None
) -> Image:
    """An upright RGB image. Unlike `cv2.imread`, this refuses a truncated JPEG.

    If its long side is to be `shrunk_to` so many pixels, a large JPEG may come at a smaller size.
    """
    flags = cv2.IMREAD_COLOR_RGB | (0 if obeys_exif else cv2.IMREAD_IGNORE_ORIENTATION)
    if (header := _header(encoded, name)) and header.format in ("JPEG", "MPO") and shrunk_to:
        flags |= _reduction(header.size, shrunk_to)
    buffer = np.frombuffer(encoded, np.uint8)
    image = cv2.imdecode(buffer, flags) if len(buffer) else None
    if image is None:
        raise VideoError(f"{name}: truncated, damaged or no image")
    return image


def _reduction(size: tuple[int, int], shrunk_to: int) -> int:
    """By a factor that divides both sides, since a part of a pixel would shift the picture."""
    factors = (f for f in _REDUCED if max(size) >= 2 * f * shrunk_to and not np.mod(size, f).any())
    return _REDUCED.get(next(factors, 1), 0)


def _header(encoded: bytes, name: str) -> PIL.Image.Image | None:
    with warnings.catch_warnings(action="ignore"):
        try:
            return _opened(io.BytesIO(encoded), name)
        except VideoError:
            raise
        except (OSError, ValueError):
            return None  # The decoder will judge it.


def _opened(content: IO[bytes], name: str) -> PIL.Image.Image:
    """Its size is checked first, since a small file can decode to gigabytes."""
    with suppress(PIL.Image.DecompressionBombError):
        if max((image := PIL.Image.open(content)).size) <= MAX_IMAGE_SIDE:
            return image
    raise VideoError(f"{name}: past the limit of {MAX_IMAGE_SIDE} pixels a side")
