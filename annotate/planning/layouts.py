"""Refusing panoramas and packed stereo, which no pinhole camera describes but one can fit."""

from collections.abc import Callable, Iterable

import numpy as np

from annotate.planning.shots.frame_matching import CONFIRM_SIZE, View, have_like_colours, span_of
from clipset.errors import VideoError
from clipset.support.image_ops import Image
from clipset.video.layout import Layout
from clipset.video.media import Media, Times

Vote = bool | None
"""Whether a frame shows a layout; None if it is too plain to tell."""

SAMPLES = 9
# The eyes see much the same features, all over the picture and in nearly the same places.
MIN_MATCHED_SHARE, MIN_SPAN, MAX_DISPARITY = 0.2, 0.2, 0.15
_ENOUGH_FEATURES = 100
# In grey levels: what compression adds to a difference, and the least that shows structure.
_NOISE, _VISIBLE = 2.0, 5.0

_REMEDIES: dict[Layout, str] = {
    "a panorama": "render a perspective view of it, as FFmpeg's v360 filter does",
    "side-by-side stereo": "crop it to one eye",
    "over-under stereo": "crop it to one eye",
}


def require_one_view(media: Media, keys: Times) -> None:
    """`keys` are those of a shot, of which a few frames are looked at unless tags tell."""
    # The first lie close together, so that little of an ordinary video is decoded.
    sampled = keys[np.unique(np.geomspace(1, len(keys), SAMPLES).round().astype(int)) - 1]
    if layout := media.tagged_layout() or layout_shown(media.read(sampled.tolist(), CONFIRM_SIZE)):
        raise VideoError(f"{media.path}: is {layout}, not one camera's view; {_REMEDIES[layout]}")


def layout_shown(images: Iterable[Image]) -> Layout | None:
    """One that several frames show, or the only frame, and that half as many deny at most."""
    tests: dict[Layout, Callable[[Image], Vote]] = {
        "side-by-side stereo": lambda image: _are_two_eyes(*np.array_split(image, 2, axis=1)),
        "over-under stereo": lambda image: _are_two_eyes(*np.array_split(image, 2, axis=0)),
        "a panorama": _wraps_around,
    }
    votes: dict[Layout, list[Vote]] = {layout: [] for layout in tests}
    for image in images:
        votes = {layout: [*cast, tests[layout](image)] for layout, cast in votes.items()}
        votes = {k: cast for k, cast in votes.items() if cast.count(False) < cast.count(True) + 3}
        if not votes:
            return None
    for layout, cast in votes.items():
        if cast and cast.count(True) >= max(min(2, len(cast)), 2 * cast.count(False)):
            return layout
    return None


def _are_two_eyes(one: Image, other: Image) -> Vote:
    left, right = View(one), View(other)
    if not have_like_colours(left, right):
        return False
    count = max(len(view.features.keypoints) for view in (left, right))
    points, partners = np.divide(left.features.match(right.features, ratio=0.75), one.shape[1::-1])
    points = points[np.linalg.norm(partners - points, axis=1) < MAX_DISPARITY]
    if len(points) > MIN_MATCHED_SHARE * count:
        return bool(span_of(points).min() >= MIN_SPAN) or None
    return False if count >= _ENOUGH_FEATURES else None


def _wraps_around(image: Image) -> Vote:
    """Whether the right edge goes on in the left one, as no border or symmetry explains."""

    def difference(one: int, other: int) -> float:
        return float(np.abs(image[:, one].astype(int) - image[:, other]).mean())

    if image.shape[1] < 2 * (inset := 16):
        return False
    seam, usual = difference(0, -1), max(difference(0, 1), difference(-1, -2))
    apart = difference(inset, -1 - inset)
    if seam > 2 * usual + _NOISE:  # An edge in the scene may lie on the seam.
        return None if seam < apart / 2 else False
    has_structure = image[:, 0].std(axis=0).max() > _VISIBLE
    return bool(has_structure and apart > max(_VISIBLE, 2.5 * seam)) or None
