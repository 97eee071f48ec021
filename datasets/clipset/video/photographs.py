"""A folder of images as people keep one: which of them are footage, and in what order."""

import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
import PIL.Image
from PIL.ExifTags import Base

from clipset.errors import VideoError
from clipset.images import fit_size, resize
from clipset.store.storage import Location, file_state
from clipset.store.storage.fetching import read_ahead
from clipset.support.names import PHOTO_SUFFIXES, VIDEO_SUFFIXES, stem_and_suffix
from clipset.video import MAX_SIDE, VideoFile
from clipset.video.display import Image
from clipset.video.image_list import nominal_times_us
from clipset.video.media import Media, Shots, Times, decode_image, read_image_file

MIN_IMAGES = 3
TOO_FEW = f"fewer than {MIN_IMAGES} images of one shape are no sequence"
NOT_FOOTAGE = "taken for depth, masks, thumbnails or the like, by name"
# Such as depth, gt_masks, 0001.depth or normal_maps_4, but neither flowers nor depth_of_field.
_SIDE_NAME = re.compile(
    r"(?<![a-z])(depths?|disp|disparity|disparities|conf|confidence|masks?|normals|normal.?maps?"
    r"|flow|seg|segmentations?|semantics?|labels?|instances?|annotations?|thumbs?|thumbnails?"
    r"|posters?|previews?|cover)([\W_\d]|maps?|images?|imgs?|png|vis|raw|gt|filt)*$|^@eadir$",
    re.IGNORECASE,
)
_HEADER_BYTES = 128 << 10
# Whole pixels change the shape of a resized copy by less.
_SAME_SHAPE = 0.005
# Cameras and file managers make none larger.
_THUMBNAIL_SIDE = 640


class Header(NamedTuple):
    height: int
    width: int
    """Both are those of the upright image."""
    kind: str
    """colour, grey, values (as of depth or labels) or unreadable."""


class Photo(NamedTuple):
    name: str
    sequence: int
    size: tuple[int, int]
    """The height and width of its sequence."""


def is_side_name(name: str) -> bool:
    return _SIDE_NAME.search(name) is not None


def named_as_footage(folder: Location) -> tuple[list[Location], dict[Location, str]]:
    """Its images in natural order, and why the names of others rule them out."""
    entries: list[Location] = list(folder.iterdir())
    parts = {each: stem_and_suffix(each.name) for each in entries if each.name[0] != "."}
    videos = {stem for stem, suffix in parts.values() if suffix in VIDEO_SUFFIXES}
    images, left_out = [], {}
    for file in sorted(parts, key=lambda file: _natural_key(parts[file][0], file.name)):
        stem, suffix = parts[file]
        if suffix not in PHOTO_SUFFIXES:
            continue
        if videos and any(stem[: end.start()] in videos for end in re.finditer(r"[-_. ]|$", stem)):
            left_out[file] = "named like a video in the same folder, which is read instead"
        elif is_side_name(stem):
            left_out[file] = NOT_FOOTAGE
        else:
            images.append(file)
    return images, left_out


def _natural_key(stem: str, name: str) -> tuple[list[str | int], float, str]:
    """2 comes before 10, and among names that are times, 0.25 before 0.5."""
    whole, fraction = time.groups() if (time := re.fullmatch(r"(\d+)(\.\d+)", stem)) else (stem, 0)
    pieces = enumerate(re.split(r"(\d+)", whole.casefold()))
    return [int(piece) if place % 2 else piece for place, piece in pieces], float(fraction), name


def read_header(file: Location) -> Header:
    with file.open("rb", _HEADER_BYTES) as content, warnings.catch_warnings(action="ignore"):
        try:
            image = PIL.Image.open(content)
            # The method of a PNG would decode it, and the size of a TIFF is upright already.
            turn = PIL.Image.Image.getexif(image).get(Base.Orientation)
        except PIL.Image.DecompressionBombError:
            raise VideoError(f"{file}: past the limit of {MAX_SIDE} pixels a side") from None
        except (OSError, ValueError, SyntaxError) as error:
            if getattr(error, "errno", None):  # The disk's fault, and not the file's.
                raise
            return Header(0, 0, "unreadable")
    width, height = image.size
    if turn in (5, 6, 7, 8) and image.format != "TIFF":
        width, height = height, width
    if image.mode in ("1", "P", "F") or image.mode.startswith("I"):
        return Header(height, width, "values")
    return Header(height, width, "grey" if image.mode in ("L", "LA") else "colour")


def in_sequences(
    files: Sequence[Location], headers: Sequence[Header]
) -> tuple[list[Photo], dict[Location, str]]:
    """A sequence for each shape, the main one first, and why the other images are in none."""
    reasons = {
        "unreadable": "damaged, or no image",
        "values": "depth or labels, since the pixels are no colours or 8-bit greys",
    }
    left = dict(zip(files, headers, strict=True))
    left_out = {file: reasons[each.kind] for file, each in left.items() if each.kind in reasons}
    counts = Counter(each for each in headers if each.kind not in reasons)
    # Neither a few large stills nor many thumbnails set the size.
    ranked = sorted(counts, key=lambda h: (-counts[h] * max(h[:2]), h.kind))
    photos: list[Photo] = []
    main = None
    for typical in ranked:
        alike = {each for each in counts if _fits(each, typical)}
        if main and typical.kind == "grey" != main.kind:
            reason = "grey images among coloured ones, as masks are"
        elif main and max(typical[:2]) < min(max(main[:2]) / 2, _THUMBNAIL_SIDE + 1):
            reason = "far smaller than the other images, as thumbnails are"
        else:
            reason = TOO_FEW if sum(counts[each] for each in alike) < MIN_IMAGES else ""
        members = [file for file, each in left.items() if each in alike] if alike else []
        if reason:
            left_out |= dict.fromkeys(members, reason)
        elif members:
            main, number = main or typical, photos[-1].sequence + 1 if photos else 0
            photos += [Photo(file.name, number, typical[:2]) for file in members]
        for each in alike:
            del counts[each]
    return photos, left_out


def _fits(header: Header, typical: Header) -> bool:
    scale = header.width / typical.width
    has_shape = abs(header.height / typical.height / scale - 1) < _SAME_SHAPE
    return has_shape and header.kind == typical.kind and 0.5 <= scale <= 2


@dataclass(frozen=True, slots=True)
class Photographs(Media):
    """Its images are sorted when they are first needed: a dataset may have ten million."""

    path: Location
    listed_state: str | None = None
    """In a bucket: changes with any of its images, as the listing that found it showed them."""
    _photos: dict[int, Photo] | None = field(default=None, compare=False)

    def timestamps_us(self) -> Times:
        return np.array(list(self._by_time()), np.int64)

    def read(self, keys: Iterable[int], max_size: int | None) -> Iterator[Image]:
        photos = list(map(self._by_time().__getitem__, keys))
        encoded = read_ahead(read_image_file, [self.path / each.name for each in photos], self.path)
        for photo, (content, name) in zip(photos, encoded, strict=True):
            yield resize(decode_image(content, name), *fit_size(*photo.size, max_size))

    def files(self) -> list[Location]:
        return [self.path / photo.name for photo in self._by_time().values()]

    def states(self) -> list[object]:
        if self.listed_state:
            return [self.listed_state]
        return [(file.name, file_state(file)) for file in named_as_footage(self.path)[0]]

    def shots(self, scan: Callable[[VideoFile], Shots]) -> Shots:
        photos = self._by_time()
        numbers = np.array([photo.sequence for photo in photos.values()])
        return np.array(list(photos)), [np.flatnonzero(numbers == n) for n in np.unique(numbers)]

    @contextmanager
    def opened(self) -> Iterator[Self]:
        yield replace(self, _photos=self._by_time())

    def narrowed(self, keys: Times) -> Self:
        photos = self._by_time()
        return replace(self, _photos={key: photos[key] for key in keys.tolist()})

    def _by_time(self) -> dict[int, Photo]:
        if self._photos is not None:
            return self._photos
        files, left_out = named_as_footage(self.path)
        photos, others = in_sequences(files, list(read_ahead(read_header, files, self.path)))
        if not photos:
            reasons = dict.fromkeys((others or left_out).values()) or [TOO_FEW]
            raise VideoError(f"{self.path}: {'; '.join(reasons)}")
        return dict(zip(nominal_times_us(range(len(photos))).tolist(), photos, strict=True))
