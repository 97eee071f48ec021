"""Bundle adjustment of a whole clip, kept only where held-out tracks gain by it."""

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Bool, Float, Int

from annotate.geometry.bundle.adjust import Freedom, adjust, typical_distance
from annotate.geometry.bundle.model import Views
from annotate.geometry.bundle.scene import Scene
from annotate.geometry.bundle.selection import Model, fit_optics
from annotate.geometry.tracking.table import Tracks


@dataclass(frozen=True)
class Refinement:
    views: Views
    gain: float
    """The share by which the held-out error fell; 0 where `views` are the ones given."""


def refine_cameras(
    views: Views,
    tracks: Tracks,
    keyframes: Int[np.ndarray, "keyframe"],
    can_shift: Bool[np.ndarray, "frame"],
    known: Views | None = None,
) -> Refinement:
    """`views` with one lens for the whole clip, which is that of `known` if given."""
    key_tracks, given = tracks.in_frames(keyframes), views[keyframes]
    if not key_tracks.split()[0].track_count:
        return Refinement(views, 0.0)
    is_resting = ~can_shift[keyframes]
    freedom = Freedom(
        focal="fixed" if known else "shared",
        distortion=bool(views.lens.distortion),
        readout=any(views.lens.readout),
        stations=np.cumsum(~(is_resting & np.r_[False, is_resting[:-1]])),
    )
    if known:
        lens = replace(given.lens, principal=known.lens.principal)
        start = replace(given, focal=known.focal[keyframes], lens=lens)
    else:
        start = replace(given, focal=_one_focal(given.focal))
    before = Model.judged(given, freedom, key_tracks)
    after = fit_optics(Model.fitted(start, freedom, key_tracks), key_tracks, zoomed=given)
    if after.error >= before.error:
        return Refinement(views, 0.0)

    # Having given their verdict, the held-out tracks join in.
    best = adjust(after.views, key_tracks, after.freedom).views
    best = best.scaled(1 / typical_distance(best, key_tracks))
    scene = Scene(best, keyframes, tracks)
    placed = scene.place_all_frames(can_shift, after.freedom.focal == "zooming")
    return Refinement(placed, 1 - after.error / before.error)


def _one_focal(focal: Float[np.ndarray, "frame 2"]) -> Float[np.ndarray, "frame 2"]:
    """Pixels are square, though a network gives each axis a focal length of its own."""
    return np.full_like(focal, np.median(focal))
