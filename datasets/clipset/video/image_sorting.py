"""A folder of images as people keep one: which of them are footage, and in what order."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from clipset.store.storage import Location
from clipset.support.names import PHOTO_SUFFIXES, VIDEO_SUFFIXES, stem_and_suffix
from clipset.video.image_files import read_stored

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


def named_as_footage(
    folder: Location, is_asked_for: bool
) -> tuple[list[Location], dict[Location, str]]:
    """Its images in natural order, and why the names of others rule them out.

    In a folder that the user named, cover_1.jpg and the like are footage if nothing else is.
    """
    entries: list[Location] = list(folder.iterdir())
    parts = {each: stem_and_suffix(each.name) for each in entries if each.name[0] != "."}
    videos = {stem for stem, suffix in parts.values() if suffix in VIDEO_SUFFIXES}
    images, left_out = [], {}
    for file in sorted(parts, key=lambda file: natural_key(file.name)):
        stem, suffix = parts[file]
        if suffix not in PHOTO_SUFFIXES:
            continue
        if videos and any(stem[: end.start()] in videos for end in re.finditer(r"[-_. ]|$", stem)):
            left_out[file] = "named like a video in the same folder, which is read instead"
        elif is_side_name(stem):
            left_out[file] = NOT_FOOTAGE
        else:
            images.append(file)
    if is_asked_for and not images:
        images = [file for file, reason in left_out.items() if reason == NOT_FOOTAGE]
        left_out = {file: reason for file, reason in left_out.items() if reason != NOT_FOOTAGE}
    return images, left_out


def natural_key(name: str) -> tuple[list[str | int], float, str]:
    """2 comes before 10, and among names that are times, 0.25 before 0.5."""
    stem = stem_and_suffix(name)[0]
    whole, fraction = time.groups() if (time := re.fullmatch(r"(\d+)(\.\d+)", stem)) else (stem, 0)
    pieces = enumerate(re.split(r"(\d+)", whole.casefold()))
    return [int(piece) if place % 2 else piece for place, piece in pieces], float(fraction), name


def read_header(file: Location) -> Header:
    if (image := read_stored(file)) is None:
        return Header(0, 0, "unreadable")
    height, width = image.height, image.width
    if image.orientation in (5, 6, 7, 8):
        height, width = width, height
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
