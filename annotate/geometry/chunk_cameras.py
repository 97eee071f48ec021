"""The cameras of one chunk, and the depth of its tracks, from the tracks alone."""

from dataclasses import dataclass, field

import numpy as np
from jaxtyping import Float, Int

from annotate.geometry.bundle.adjust import USUAL_FOCAL, Freedom, typical_distance
from annotate.geometry.bundle.incremental import MIN_SHARED_TRACKS, reconstruct
from annotate.geometry.bundle.model import Views
from annotate.geometry.bundle.scene import Scene
from annotate.geometry.bundle.selection import fit_motion
from annotate.geometry.interface import Anchors, Geometry, GeometryError
from annotate.geometry.lens import Lens
from annotate.geometry.tracking.keyframes import choose_keyframes
from annotate.geometry.tracking.table import Tracks
from clipset.cameras import Transforms, pinhole

_CELL_PIXELS = 8

KnownIntrinsics = Float[np.ndarray, "frame 3 3"] | None


@dataclass(frozen=True)
class SparseGeometry(Geometry):
    """Depth only in the cells that hold a track, of the frames with `lens` taken out."""

    lens: Lens = field(kw_only=True)


def estimate_cameras(
    tracks: Tracks,
    intrinsics: KnownIntrinsics = None,
    attempt: int = 0,
    start: Transforms | None = None,
) -> SparseGeometry:
    """The cameras of one chunk, found from `start` or from nothing.

    Each further attempt grows them from other frames.
    """
    freedom = Freedom("shared" if intrinsics is None else "fixed")
    if intrinsics is None:
        focal = np.full(tracks.frame_count, USUAL_FOCAL * max(tracks.size))
        intrinsics = pinhole(focal / tracks.size[0], focal / tracks.size[1])
    at_origin = np.tile(np.eye(4), (tracks.frame_count, 1, 1))
    guess = Views.of(at_origin if start is None else start, intrinsics, tracks.size)
    if tracks.frame_count == 1:
        return _geometry(guess, anchors=None)

    keyframes = choose_keyframes(tracks)
    key_tracks, guess = tracks.in_frames(keyframes), guess[keyframes]
    fitted = key_tracks.split()[0]
    _require_connected(fitted, keyframes)

    def moving() -> Views:
        views = reconstruct(guess, fitted, freedom, attempt) if start is None else guess
        return views.scaled(1 / typical_distance(views, fitted))

    model = fit_motion(guess, key_tracks, freedom, moving)
    has_parallax = model.freedom.stations is None
    scene = Scene(model.views, keyframes, tracks)
    can_shift = np.full(tracks.frame_count, has_parallax)
    views = scene.place_all_frames(can_shift, can_zoom=model.freedom.focal == "zooming")
    return _geometry(views, scene.anchors(views, range(len(views))) if has_parallax else None)


def _require_connected(tracks: Tracks, keyframes: Int[np.ndarray, "keyframe"]) -> None:
    shared = np.tril(tracks.shared_counts, -1).max(axis=1)
    for frame, count in zip(keyframes[1:], shared[1:], strict=True):
        if count < MIN_SHARED_TRACKS:
            raise GeometryError(
                f"only {count} features could be followed into frame {frame} of a chunk: "
                "it is featureless or blurred, or follows a cut"
            )


def _geometry(views: Views, anchors: Anchors | None) -> SparseGeometry:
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
    )
