"""The cameras of one chunk, and the depth of its tracks, from the tracks alone."""

from dataclasses import dataclass, field

import numpy as np
from jaxtyping import Bool, Float

from annotate.geometry.bundle.adjust import DEFAULT_FOCAL, FreeParameters, adjust, typical_distance
from annotate.geometry.bundle.model import CameraSet
from annotate.geometry.bundle.reconstruction import Reconstruction
from annotate.geometry.interface import Anchors, Geometry, GeometryError
from annotate.geometry.lens import Lens
from annotate.geometry.mapping.incremental import reconstruct, weakest_overlap
from annotate.geometry.mapping.motion import fit_motion
from annotate.geometry.mapping.two_view import MIN_SHARED_TRACKS, relief
from annotate.geometry.tracking.bridges import breaks
from annotate.geometry.tracking.keyframes import choose_keyframes
from annotate.geometry.tracking.table import Tracks
from clipset.cameras import pinhole

_CELL_PIXELS = 8
_PLAIN_RELIEF_PIXELS = 3.0

KnownIntrinsics = Float[np.ndarray, "frame 3 3"] | None


@dataclass(frozen=True)
class SparseGeometry(Geometry):
    """Depth only in the cells that hold a track, of the frames with `lens` taken out."""

    lens: Lens = field(kw_only=True)
    is_static: Bool[np.ndarray, "track"] = field(kw_only=True)
    """False for the chunk's tracks on things that move."""


@dataclass(frozen=True)
class Deferred(SparseGeometry):
    """Stands in for a chunk whose cameras are to be found once the clip's tracks are known."""

    attempt: int = field(kw_only=True)


def estimate_or_defer(
    tracks: Tracks, intrinsics: KnownIntrinsics = None, attempt: int = 0
) -> SparseGeometry:
    """As `estimate_cameras`, unless the chunk is in pieces, which other chunks may join."""
    if not len(breaks(tracks)):
        return estimate_cameras(tracks, intrinsics, attempt)
    unsolved = _geometry(_at_origin(tracks, intrinsics), None, np.ones(tracks.track_count, bool))
    return Deferred(**vars(unsolved), attempt=attempt)


def estimate_cameras(
    tracks: Tracks,
    intrinsics: KnownIntrinsics = None,
    attempt: int = 0,
    *,
    fit_lens: bool = True,
) -> SparseGeometry:
    """The cameras of one chunk.

    Each further attempt grows them from other frames. Without `fit_lens` the camera is a plain
    pinhole, and given `intrinsics` are taken to be exact.
    """
    free = FreeParameters("shared" if intrinsics is None else "fixed", is_lens_final=not fit_lens)
    guess = _at_origin(tracks, intrinsics)
    if tracks.frame_count == 1:
        return _geometry(guess, None, np.ones(tracks.track_count, bool))

    keyframes = _keyframes(guess, tracks)
    key_tracks, key_guess = tracks.in_frames(keyframes), guess[keyframes]
    weakest, count = weakest_overlap(key_tracks.split()[0])
    if count < MIN_SHARED_TRACKS:
        raise GeometryError(
            f"only {count} features could be followed into frame {keyframes[weakest]} of a chunk: "
            "it is featureless or blurred, or follows a cut"
        )

    def translating(usable: Tracks, free: FreeParameters, seed: int) -> CameraSet:
        usable, rank = usable.split()[0], attempt + seed
        views = reconstruct(key_guess, usable, free, rank)
        return views.scaled(1 / typical_distance(views, usable))

    model, is_static = fit_motion(key_guess, key_tracks, free, translating)
    has_parallax = model.free.translates
    # The motion was decided on a sample of the tracks.
    fit = adjust(model.views, key_tracks.only(is_static).split()[0], model.free, iterations=3)
    scene = Reconstruction(fit.views, keyframes, tracks.only(is_static))
    translates, can_zoom = np.full(tracks.frame_count, has_parallax), model.free.focal == "zooming"
    views = scene.register_all_frames(guess.focal, translates, can_zoom)
    anchors = scene.anchors(views, range(len(views))) if has_parallax else None
    return _geometry(views, anchors, is_static)


def _keyframes(guess: CameraSet, tracks: Tracks) -> np.ndarray:
    """Sparse ones if they plainly show depth. To tell a path from a turn takes all of them."""
    sparse = choose_keyframes(tracks, sparse=True)
    is_plain = relief(guess[sparse], tracks.in_frames(sparse)) > _PLAIN_RELIEF_PIXELS
    return sparse if is_plain else choose_keyframes(tracks)


def _at_origin(tracks: Tracks, intrinsics: KnownIntrinsics) -> CameraSet:
    if intrinsics is None:
        focal = np.full(tracks.frame_count, DEFAULT_FOCAL * max(tracks.size))
        intrinsics = pinhole(focal / tracks.size[0], focal / tracks.size[1])
    return CameraSet.of(np.tile(np.eye(4), (tracks.frame_count, 1, 1)), intrinsics, tracks.size)


def _geometry(views: CameraSet, anchors: Anchors | None, is_static: np.ndarray) -> SparseGeometry:
    columns, rows = (-(-side // _CELL_PIXELS) for side in views.lens.size)
    depth = np.zeros((len(views), rows, columns), np.float32)
    if anchors is not None:
        x, y = (anchors.image_points.clip(0, 0.9999) * (columns, rows)).astype(int).T
        depth[anchors.frame, y, x] = anchors.depth
    return SparseGeometry(
        views.camera_from_world,
        views.intrinsics,
        depth,
        confidence=np.sign(depth),
        has_parallax=anchors is not None,
        lens=views.lens,
        is_static=is_static,
    )
