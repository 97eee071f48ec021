"""The kinds of file and folder that the layouts of scenes have in common."""

import io
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from clipset.errors import InputError
from clipset.formats.reading.calibration import Size
from clipset.formats.reading.sensor import Map, SensorDepth
from clipset.store.storage import Location
from clipset.support.names import PHOTO_SUFFIXES, stem_and_suffix
from clipset.support.text import numbered_lines, read_text
from clipset.video.image_files import Stored, decode_image, read_image_file, read_stored

# The endings of a folder's name, for the full size and then for ever smaller copies.
DOWNSCALED = {"": 1, "_2": 2, "_4": 4, "_8": 8}
_COMPANIONS = [
    *(kind + end for kind in ("images", "masks", "depths") for end in DOWNSCALED),
    *("input", "mask", "depth", "colmap", "sparse", "distorted", "dense", "stereo"),
]
_MAX_NUMBERS_BYTES = 32 << 20


@dataclass(frozen=True)
class ArrayOrImageDepth(SensorDepth):
    """Its files may also be numpy's."""

    turns: Mapping[int, int] = field(default_factory=dict)
    """By frame, the quarter turns that make its map upright, clockwise."""

    def depth(self, frame: int) -> Map:
        return np.ascontiguousarray(np.rot90(self._as_stored(frame), -self.turns.get(frame, 0)))

    def _as_stored(self, frame: int) -> Map:
        if stem_and_suffix((file := self.files[frame]).name)[1] != ".npy":
            return super().depth(frame)
        try:
            values = np.load(io.BytesIO(file.read_bytes())).astype(np.float32)
            values = values.reshape(values.shape[0], values.shape[1])
        except (ValueError, EOFError, IndexError, AttributeError):
            raise InputError(f"{file}: not a numpy array of one depth map") from None
        return np.where(np.isfinite(values) & (values > 0), values * self.metres_per_value, 0)


def companions(scene: Location) -> list[Location]:
    """Where COLMAP, nerfstudio and splatting trainers keep other forms of a scene's images."""
    return [scene / name for name in _COMPANIONS]


def number_rows(file: Location) -> list[tuple[str, list[float]]]:
    """Each line's label, as in `P0:`, and its numbers."""
    rows = []
    for number, line in numbered_lines(read_text(file, _MAX_NUMBERS_BYTES)):
        label, _, rest = line.partition("#")[0].rpartition(":")
        try:
            if fields := re.findall(r'[^\s,;"]+', rest):
                rows.append((label.strip('" \t'), list(map(float, fields))))
        except ValueError as error:
            raise InputError(f"{file}, line {number}: {error}") from None
    return rows


def numbered_files(folder: Location) -> dict[int, Location]:
    """By the number that is its name, in that order; none if the folder is missing."""
    files = [(stem_and_suffix(file.name)[0], file) for file in files_of(folder)]
    numbered = {int(stem): file for stem, file in files if stem.isdecimal()}
    return dict(sorted(numbered.items()))


def files_of(folder: Location) -> list[Location]:
    """By name, without the hidden ones; none if the folder is missing."""
    try:
        entries: list[Location] = list(folder.iterdir())
    except (FileNotFoundError, NotADirectoryError):
        return []
    return sorted((each for each in entries if each.name[0] != "."), key=lambda each: each.name)


def stored_image(file: Location) -> Stored:
    """Where its header is not understood, the decoder reads it or says what is wrong."""
    if stored := read_stored(file):
        return stored
    height, width = decode_image(*read_image_file(file), obeys_exif=False).shape[:2]
    return Stored(height, width, "RGB", 1)


def image_size(file: Location) -> Size:
    image = stored_image(file)
    return image.width, image.height


def images_in(folder: Location) -> list[Location]:
    return [file for file in files_of(folder) if stem_and_suffix(file.name)[1] in PHOTO_SUFFIXES]
