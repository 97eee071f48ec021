"""Bundle adjustment with a network as its prior: tracks decide where they are strong."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.spatial.transform import Rotation

from annotate.geometry.bundle.adjust import FreeParameters, adjust, resect
from annotate.geometry.bundle.model import CameraSet
from annotate.geometry.bundle.prior import CameraPrior
from annotate.geometry.bundle.reconstruction import Reconstruction
from annotate.geometry.bundle.selection import Candidate, select_lens_model
from annotate.geometry.camera_checks import MIN_TRACKS
from annotate.geometry.interface import GeometryError
from annotate.geometry.prediction.model import FrameNumbers, interpolate, interpolate_cameras
from annotate.geometry.prediction.scene import PredictedScene
from annotate.geometry.refine import with_one_lens
from annotate.geometry.solution import Solution
from annotate.geometry.tracking.keyframes import choose_keyframes
from annotate.geometry.tracking.table import Tracks
from clipset.cameras import Intrinsics, centres, relative_to_first

# Deviations, in radians and in scene depths. They are measured from a first fit under these.
_FIRST_DEVIATION = 0.01
_MIN_DEVIATION = 1e-4
_FOCAL_DEVIATION = 0.05
# Tracks drift together, so the held-out ones gain up to this much by a fit that is no truer.
_MIN_GAIN = 0.15
# A camera only turns if its path is this short, in scene depths, and explains little more.
_STILL_PATH, _STILL_ERROR_FACTOR = 0.01, 1.25


def refine_prediction(
    solution: Solution, scene: PredictedScene, tracks: Tracks, intrinsics: Intrinsics | None
) -> Solution:
    """`solution` holds the network's stitched cameras. `intrinsics` are given if they are known."""
    frames = _adjusted_frames(scene.keyframes, tracks)
    network = CameraSet.of(solution.camera_from_world, solution.intrinsics, tracks.size)
    network = network.scaled(1 / scene.unit)
    key_tracks = tracks.in_frames(frames)
    model, gain = Candidate(network[frames], FreeParameters(), key_tracks), 0.0
    is_adjusted = False
    if key_tracks.split()[1].track_count >= MIN_TRACKS:
        start = with_one_lens(network, intrinsics)[frames]
        ranges = partial(scene.inverse_ranges, frames, start)
        focal_deviation = _FOCAL_DEVIATION * np.sqrt(len(frames))  # All frames err alike.
        prior = CameraPrior(start, _FIRST_DEVIATION, _FIRST_DEVIATION, focal_deviation, ranges)
        free = FreeParameters("shared" if intrinsics is None else "fixed", prior=prior)
        fitted = _fitted(start, free, key_tracks, hint=model.views)
        # Tracks of a turn fit any path, from infinitely far, so there the depth has the last word.
        is_invented = not fitted.free.translates and _extent(model.views) > _STILL_PATH
        if is_invented or fitted.error < (1 - _MIN_GAIN) * model.error:
            gain = max(1 - fitted.error / model.error, 0.0)
            # The held-out tracks have judged the fit, and can now take part in it.
            model = replace(fitted, views=adjust(fitted.views, key_tracks, fitted.free).views)
            is_adjusted = True
        elif not fitted.free.translates:
            model = replace(model, views=_in_one_place(model.views), free=fitted.free)

    views = network
    if is_adjusted or len(scene.keyframes) < len(network):
        views = _all_frames(model, frames, network, scene.keyframes, tracks)
    views = views.scaled(scene.unit if model.free.translates else 0)
    return replace(
        solution,
        camera_from_world=relative_to_first(views.camera_from_world),
        intrinsics=views.intrinsics,
        lens=views.lens,
        chunk_has_parallax=solution.chunk_has_parallax & model.free.translates,
        scores=solution.scores | {"refinement_gain": gain},
    )


def _adjusted_frames(keyframes: FrameNumbers, tracks: Tracks) -> FrameNumbers:
    """The network's keyframes, thinned where it saw more than adjustment needs."""
    if 2 * len(keyframes) <= tracks.frame_count:
        return keyframes
    needed = choose_keyframes(tracks)
    return np.unique(keyframes[np.searchsorted((keyframes[1:] + keyframes[:-1]) / 2, needed)])


def _fitted(start: CameraSet, free: FreeParameters, tracks: Tracks, hint: CameraSet) -> Candidate:
    """The network is trusted as far as it agrees with the tracks, where there are any."""
    assert free.prior
    rough = Candidate.fitted(start, free, tracks).views
    is_measured = np.diff(tracks.compact().frame_starts) > 0
    turns = Rotation.from_matrix(start.rotation.transpose(0, 2, 1) @ rough.rotation).as_rotvec()
    rotation, centre = (
        _deviation(each[is_measured]) for each in (turns, rough.centre - start.centre)
    )
    free = replace(free, prior=replace(free.prior, rotation=rotation, centre=centre))
    model = select_lens_model(rough, free, tracks, hint=hint)
    if _extent(model.views) > _STILL_PATH:
        return model
    assert model.free.prior
    prior = replace(model.free.prior, centre=np.inf)
    on_tripod = replace(model.free, centre_ids=np.zeros(len(start), int), prior=prior)
    turning = Candidate.fitted(_in_one_place(model.views), on_tripod, tracks)
    return turning if turning.error < _STILL_ERROR_FACTOR * model.error else model


def _deviation(errors: np.ndarray) -> float:
    """Along one axis, from the median length of normal errors along three."""
    return max(float(np.median(np.linalg.norm(errors, axis=1))) / 1.54, _MIN_DEVIATION)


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
        prior = CameraPrior(guess, _FIRST_DEVIATION, _FIRST_DEVIATION)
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
