"""Deciding what moved: a translating camera, a rotating one, or a thing in view."""

from dataclasses import replace

import numpy as np
from jaxtyping import Bool

from annotate.geometry.bundle.adjust import FreeParameters
from annotate.geometry.bundle.lens_options import with_every_option
from annotate.geometry.bundle.model import CameraSet
from annotate.geometry.bundle.selection import Candidate, select_lens_model
from annotate.geometry.mapping.incremental import chain_rotations
from annotate.geometry.mapping.static_scene import follows_figure, without_movers
from annotate.geometry.mapping.translation import SAMPLE_TRACKS, Start
from annotate.geometry.tracking.table import Tracks
from clipset.cameras import arc_length

# A rotation that explains the tracks this well, in pixels, leaves no parallax to measure.
_STILL_PIXELS = 0.2
# Even without parallax, free depths absorb a part of the tracks' noise.
_PARALLAX_GAIN, _CLEAR_PARALLAX_GAIN = 2.0, 2.5
# Less is asked where the rotation needed a zoom or distortion, and the path did not.
_SIMPLER_GAIN = 1.3
# And of a path that gets somewhere: one that only absorbs noise jumps to and fro.
_STEADY_GAIN, _STEADY_SHARE, _STEADY_FRAMES = 1.5, 0.8, 6


def fit_motion(
    guess: CameraSet, tracks: Tracks, free: FreeParameters, start: Start
) -> tuple[Candidate, Bool[np.ndarray, "track"]]:
    """A pure rotation, unless a translating camera fits far better; and the static tracks.

    The lens is only chosen as far as this decision needs it. The whole clip chooses it in full.
    """
    is_static = np.ones(tracks.track_count, bool)
    sample = tracks.thinned(SAMPLE_TRACKS)
    rotating = _fit_rotating(guess, sample, free)
    if rotating.frame_error < _STILL_PIXELS and not follows_figure(rotating, tracks):
        return rotating, is_static

    translating, is_static = without_movers(tracks, free, start)
    if not is_static.all():
        sample = translating.tracks
        rotating = _fit_rotating(guess, sample, free)

    lenient = with_every_option(rotating.free)
    best_turn = (
        rotating if free.is_lens_final else Candidate.fitted(rotating.views, lenient, sample)
    )
    if translating.frame_error * _CLEAR_PARALLAX_GAIN < best_turn.frame_error:
        return translating, is_static

    rotating = select_lens_model(chain_rotations(guess, sample), rotating.free, sample)
    if rotating.frame_error < _STILL_PIXELS and not rotating.free.lens_terms:
        return rotating, is_static
    translating = select_lens_model(translating.views, translating.free, sample)
    gain = _gain_needed(translating, rotating)
    has_parallax = translating.frame_error * gain < rotating.frame_error
    return translating if has_parallax else rotating, is_static


def _gain_needed(translating: Candidate, rotating: Candidate) -> float:
    if translating.free.lens_terms < rotating.free.lens_terms:
        return _SIMPLER_GAIN
    path = translating.views.centre
    is_steady = np.linalg.norm(path[-1] - path[0]) > _STEADY_SHARE * arc_length(path)
    return _STEADY_GAIN if is_steady and len(path) >= _STEADY_FRAMES else _PARALLAX_GAIN


def _fit_rotating(guess: CameraSet, tracks: Tracks, free: FreeParameters) -> Candidate:
    one_centre = replace(free, centre_ids=np.zeros(len(guess), int))
    return Candidate.fitted(chain_rotations(guess, tracks), one_centre, tracks)
