"""Fitting a camera that travels, from the best of several starts."""

from collections.abc import Callable
from dataclasses import replace

from annotate.geometry.bundle.adjust import FreeParameters, triangulate
from annotate.geometry.bundle.errors import is_inlier, typical_error
from annotate.geometry.bundle.model import CameraSet
from annotate.geometry.bundle.rivals import necker_reversal
from annotate.geometry.bundle.selection import Candidate, select_lens_model
from annotate.geometry.tracking.table import Tracks

Start = Callable[[Tracks, FreeParameters, int], CameraSet]
"""Rough views of a translating camera, from nothing but the given tracks and a seed's number."""

SAMPLE_TRACKS = 120
"""For each frame. More would change no decision, and the whole clip is adjusted on all."""

# Only a short path can fit its tracks in a wrong shape, and there rivals cost little.
_SHORT_PATH_KEYFRAMES = 20
_RIVAL_GAIN = 1.05
_RIVAL_TRACKS = 60
_ZOOM_SUSPECTED_GAIN = 1.05


def fit_translating(tracks: Tracks, free: FreeParameters, start: Start) -> Candidate:
    views = _best_start(tracks, free, start)
    model = _fitted(views, free, tracks)
    if free.focal == "fixed" or free.is_lens_final:
        return model
    # A short path can bend until it hides a zoom, and no adjustment straightens it.
    zoomed = _zooming_start(tracks, start) if _is_short(tracks) else None
    # A zoom shows all over the picture. What only outliers gain by is a thing that moves.
    inliers = tracks.only(is_inlier(triangulate(model.views, tracks)))
    begun = model.views if zoomed is None else replace(zoomed, lens=model.views.lens)
    trial = Candidate.fitted(begun, replace(model.free, focal="zooming"), inliers)
    plain = replace(model, tracks=inliers)
    if typical_error(trial.overall) * _ZOOM_SUSPECTED_GAIN > typical_error(plain.overall):
        return model
    hint = _zooming_start(tracks, start) if zoomed is None else zoomed
    return select_lens_model(views, model.free, tracks, hint=hint)


def _zooming_start(tracks: Tracks, start: Start) -> CameraSet:
    """A zoom that was taken for a step has misled the first seed, so this is from the second."""
    return start(tracks.thinned(_RIVAL_TRACKS), FreeParameters("zooming"), 1)


def _is_short(tracks: Tracks) -> bool:
    return tracks.frame_count <= _SHORT_PATH_KEYFRAMES


def _fitted(views: CameraSet, free: FreeParameters, tracks: Tracks) -> Candidate:
    """Adjusted, with the distortion too if `views` were grown with one."""
    return Candidate.fitted(views, replace(free, distortion=bool(views.lens.distortion)), tracks)


def _best_start(tracks: Tracks, free: FreeParameters, start: Start) -> CameraSet:
    """The first seed's views, unless another's, or their near and far swapped, fit clearly better.

    A seed that took rotation for translation gives a wrong path whose errors pass every check.
    """
    first = start(tracks, free, 0)
    if not _is_short(tracks):
        return first
    sample = tracks.thinned(_RIVAL_TRACKS)
    own = _fitted(first, free, sample).overall
    others = start(sample, free, 1), necker_reversal(own)
    rival = min((_fitted(each, free, sample).overall for each in others), key=typical_error)
    return rival.views if typical_error(rival) * _RIVAL_GAIN < typical_error(own) else first
