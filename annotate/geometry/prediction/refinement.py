"""Bundle adjustment with a network as its prior: tracks decide where they are strong."""

from dataclasses import replace
from functools import partial

import numpy as np

from annotate.geometry.bundle.adjust import FreeParameters, adjust, resect
from annotate.geometry.bundle.model import CameraSet
from annotate.geometry.bundle.prior import CameraPrior
from annotate.geometry.bundle.reconstruction import Reconstruction
from annotate.geometry.bundle.selection import Candidate, select_lens_model
from annotate.geometry.camera_checks import MAX_REPROJECTION_ERROR, MIN_TRACKS
from annotate.geometry.interface import GeometryError
from annotate.geometry.prediction.focal import with_steady_focal
from annotate.geometry.prediction.model import FrameNumbers, interpolate, interpolate_cameras
from annotate.geometry.prediction.scene import PredictedScene
from annotate.geometry.prediction.weighing import LOOSE_DEVIATION, Weighing, weigh
from annotate.geometry.refine import with_one_lens
from annotate.geometry.solution import Solution
from annotate.geometry.tracking.keyframes import choose_keyframes
from annotate.geometry.tracking.table import Tracks
from clipset.cameras import Intrinsics, centres, relative_to_first

# Of the logarithm of a network's focal length, which errs alike in all frames.
_FOCAL_DEVIATION = 0.05
# Tracks drift together, so the held-out ones gain up to this much by a fit that is no truer.
_MIN_GAIN = 0.15
# A richer lens resamples the frames, so it must explain this share of an error that is this large.
_MIN_LENS_GAIN, _EXACT_PIXELS = 0.1, 0.2
_ASPECT_TOLERANCE = 0.1
# A camera only turns if its path is this short, in scene depths, and explains little more.
_STILL_PATH, _STILL_ERROR_FACTOR = 0.01, 1.25


def refine_prediction(
    solution: Solution, scene: PredictedScene, tracks: Tracks, intrinsics: Intrinsics | None
) -> Solution:
    """`solution` holds the network's stitched cameras. `intrinsics` are given if they are known."""
    frames = _adjusted_frames(scene.keyframes, tracks)
    steady = with_steady_focal(solution.intrinsics, scene.keyframes)
    network = CameraSet.of(solution.camera_from_world, steady, tracks.size).scaled(1 / scene.unit)
    model = given = Candidate(network[frames], FreeParameters(), tracks.in_frames(frames))
    scores = {"refinement_gain": 0.0}
    if given.tracks.split()[1].track_count >= MIN_TRACKS:
        weighed = weigh(_loosely_held(network, frames, scene, intrinsics), given.tracks)
        scores["track_error"] = weighed.track_error
        model, scores["refinement_gain"] = _better(given, _fitted(weighed, given.views))
        is_thinned = len(scene.keyframes) < len(network)
        if is_thinned and model is given and given.error > MAX_REPROJECTION_ERROR:
            raise GeometryError("too much moves for the tracks to place frames between keyframes")

    views = network
    if model.views is not given.views or len(scene.keyframes) < len(network):
        views = _all_frames(model, frames, network, scene.keyframes, tracks)
    views = views.scaled(scene.unit if model.free.translates else 0)
    return replace(
        solution,
        camera_from_world=relative_to_first(views.camera_from_world),
        intrinsics=views.intrinsics,
        lens=views.lens,
        chunk_has_parallax=solution.chunk_has_parallax & model.free.translates & (len(views) > 1),
        scores=solution.scores | scores,
    )


def _adjusted_frames(keyframes: FrameNumbers, tracks: Tracks) -> FrameNumbers:
    """The network's keyframes, thinned where it saw more than adjustment needs."""
    if 2 * len(keyframes) <= tracks.frame_count:
        return keyframes
    needed = np.union1d(choose_keyframes(tracks), np.flatnonzero(np.diff(tracks.frame_starts) == 0))
    return np.unique(keyframes[np.searchsorted((keyframes[1:] + keyframes[:-1]) / 2, needed)])


def _loosely_held(
    network: CameraSet, frames: FrameNumbers, scene: PredictedScene, intrinsics: Intrinsics | None
) -> FreeParameters:
    """An adjustment of `frames`, with square pixels or the known lens, and a loose prior."""
    start = with_one_lens(network, intrinsics)[frames]
    free = FreeParameters("shared" if intrinsics is None else "fixed")
    if intrinsics is None and np.ptp(network.focal[:, 0]):
        start = replace(start, focal=network.focal[frames].mean(axis=1, keepdims=True).repeat(2, 1))
        free = FreeParameters("zooming")
    deviations = LOOSE_DEVIATION, LOOSE_DEVIATION, _FOCAL_DEVIATION * np.sqrt(len(frames))
    prior = CameraPrior(start, *deviations, partial(scene.inverse_ranges, frames, start))
    return replace(free, prior=prior)


def _fitted(weighed: Weighing, hint: CameraSet) -> Candidate:
    """With the simplest lens that will do, and on a tripod if the camera does not travel."""
    assert weighed.free.prior
    model = Candidate.fitted(weighed.start, weighed.free, weighed.tracks)
    if model.error > _EXACT_PIXELS:
        richer = select_lens_model(model.views, weighed.free, weighed.tracks, hint=hint)
        # On a short path, stretched pixels can pass for another relief. The network sees them.
        is_credible = abs(richer.views.log_aspect - hint.log_aspect) < _ASPECT_TOLERANCE
        if is_credible and richer.error < (1 - _MIN_LENS_GAIN) * model.error:
            model = richer
    if _extent(model.views) > _STILL_PATH:
        return model
    prior = replace(weighed.free.prior, centre=np.inf)
    on_tripod = replace(model.free, centre_ids=np.zeros(len(hint), int), prior=prior)
    turning = Candidate.fitted(_in_one_place(model.views), on_tripod, weighed.tracks)
    return turning if turning.error < _STILL_ERROR_FACTOR * model.error else model


def _better(given: Candidate, fitted: Candidate) -> tuple[Candidate, float]:
    """The network's cameras unless the held-out tracks gain by the fit; and that gain."""
    gain = max(1 - fitted.error / given.error, 0.0)
    # Tracks of a turn fit any path, from infinitely far, so there the depth has the last word.
    is_invented = not fitted.free.translates and _extent(given.views) > _STILL_PATH
    if is_invented or gain > _MIN_GAIN:
        # The held-out tracks have judged the fit, and can now take part in it.
        return replace(fitted, views=adjust(fitted.views, fitted.tracks, fitted.free).views), gain
    if fitted.free.translates:
        return given, 0.0
    on_tripod = FreeParameters(centre_ids=fitted.free.centre_ids)
    return Candidate(_in_one_place(given.views), on_tripod, given.tracks), 0.0


def _extent(views: CameraSet) -> float:
    return float(np.ptp(views.centre, axis=0).max())


def _in_one_place(views: CameraSet) -> CameraSet:
    return replace(views, centre=np.zeros_like(views.centre) + views.centre.mean(axis=0))


def _all_frames(
    model: Candidate, frames: FrameNumbers, network: CameraSet, seen: FrameNumbers, tracks: Tracks
) -> CameraSet:
    """The frames between those of `model`, placed by its landmarks or else by the network."""
    count, known = tracks.frame_count, model.views
    if len(frames) == count:
        return known
    path = interpolate_cameras(known.camera_from_world, frames, count)
    focal = interpolate(known.focal, frames, count)
    guess = CameraSet(path[:, :3, :3], centres(path), focal, known.lens)
    views, counts = guess, np.zeros(count, int)
    if len(model.tracks.compact()):
        scene = Reconstruction(known, frames, tracks)
        prior = CameraPrior(guess, LOOSE_DEVIATION, LOOSE_DEVIATION)
        for batch in scene.batches():
            fit = scene.seen_from(guess, batch)
            placed = resect(fit, model.free.translates, model.free.focal == "zooming", prior[batch])
            views = views.with_frames(batch, placed.views)
            counts[batch] = np.diff(fit.tracks.frame_starts)
    unplaced = np.setdiff1d(np.flatnonzero(counts < MIN_TRACKS), frames)
    if len(lost := np.setdiff1d(unplaced, seen)):
        raise GeometryError(f"frame {lost[0]} has too few features, and no camera from the network")
    standing = replace(network, focal=focal, lens=known.lens)
    return views.with_frames(unplaced, standing[unplaced]).with_frames(frames, known)
