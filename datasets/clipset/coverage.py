"""How much of a camera path other views see, and which views together see the most.

A grid of rays in each frame of the path is followed to the scene. The points that they reach are
the probes, and a view's coverage is the share of the probes that it sees. A ray ends at the path's
own depth; for a path without any, at the nearest surface that the views show; failing that, at a
guess.
"""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float

from clipset.cameras import centres, pixel_centres, project, transform_points, unproject_to_world
from clipset.errors import InputError
from clipset.support.camera_checks import check_cameras

# In RealEstate10K's unit: the mean of five of its test clips, which range from 2.6 to 4.1.
TYPICAL_MEDIAN_DEPTH = 3.0
# A view that sees less of the path has a sliver at most, which noise in depth can also produce.
MIN_COVERAGE = 0.01
# So short a baseline moves a point at the typical depth by less than a pixel of 256.
STANDSTILL = TYPICAL_MEDIAN_DEPTH / 300

_RAYS_ACROSS = 12
# Enough of a view's points that most cells of a frame's grid receive one.
_POINTS_ACROSS = 3 * _RAYS_ACROSS
# A probe is hidden when it lies this many times as far as the surface that the view shows there.
# It allows for errors of annotated depth, and for the slope of a floor within one pixel.
_DEPTH_MARGIN = 1.1
# A ray without depth ends within this factor of the typical depth.
_GUESS_SPREAD = 2.0
# A probe's weight falls so with each view. Above 0, so that views still differ once all is seen.
_WEIGHT_ONCE_SEEN = 0.01
_GOLDEN_RATIO = (1 + 5**0.5) / 2


@dataclass(frozen=True)
class Viewpoints:
    """These are cameras in OpenCV axes, with intrinsics divided by width and height.

    Any depth spans the field of view, along the optical axis in the cameras' unit; 0 is unknown.
    """

    camera_from_world: Float[np.ndarray, "view 4 4"]
    intrinsics: Float[np.ndarray, "view 3 3"]
    depth: Float[np.ndarray, "view height width"] | None = None

    def __post_init__(self) -> None:
        check_cameras(self.camera_from_world, self.intrinsics)
        count = len(self)
        if self.depth is not None and (self.depth.ndim != 3 or len(self.depth) != count):
            raise InputError(f"expected ({count}, height, width) depth, not {self.depth.shape}")

    def __len__(self) -> int:
        return len(self.camera_from_world)

    def __getitem__(self, views: slice | list[int] | np.ndarray) -> "Viewpoints":
        depth = None if self.depth is None else self.depth[views]
        return Viewpoints(self.camera_from_world[views], self.intrinsics[views], depth)


def coverage(
    path: Viewpoints, views: Viewpoints, typical_depth: float = TYPICAL_MEDIAN_DEPTH
) -> Float[np.ndarray, " view"]:
    """Returns the share of the path's pixels, over all its frames, that each view sees.

    `typical_depth` is in the cameras' unit, and counts only where nothing has any depth.

    Example:
        frames = Viewpoints(clip.camera_from_world, clip.intrinsics, clip.depth())
        shares = coverage(frames[:16], frames[16:])
    """
    return sightings(path, views, typical_depth).mean(axis=1)


def is_related(
    path: Viewpoints, views: Viewpoints, typical_depth: float = TYPICAL_MEDIAN_DEPTH
) -> Bool[np.ndarray, " view"]:
    """Returns False for the views that see under 1% of the path, and should be dropped."""
    return coverage(path, views, typical_depth) >= MIN_COVERAGE


def pick_covering(
    path: Viewpoints, views: Viewpoints, count: int, typical_depth: float = TYPICAL_MEDIAN_DEPTH
) -> list[int]:
    """Picks the indices of up to `count` related views that together see the most of the path.

    Each adds the most to what the path's first frame and the views before it see.
    """
    probes = _Probes.along(path, views, typical_depth)
    seen = probes.seen_from(views)
    weight = np.where(probes.seen_from(path[:1])[0], _WEIGHT_ONCE_SEEN, 1.0)
    is_candidate, picked = seen.mean(axis=1) >= MIN_COVERAGE, []
    for _ in range(min(count, is_candidate.sum())):
        best = int(np.argmax(np.where(is_candidate, seen @ weight, -1.0)))
        picked.append(best)
        is_candidate[best] = False
        weight[seen[best]] *= _WEIGHT_ONCE_SEEN
    return picked


def sightings(
    path: Viewpoints, views: Viewpoints, typical_depth: float = TYPICAL_MEDIAN_DEPTH
) -> Bool[np.ndarray, "view probe"]:
    """Returns which probes each view sees. Each frame of the path has 12 x 12, row by row."""
    return _Probes.along(path, views, typical_depth).seen_from(views)


def is_at_place_of(
    views: Float[np.ndarray, "*batch view 4 4"], path: Float[np.ndarray, "*batch frame 4 4"]
) -> Bool[np.ndarray, "*batch view frame"]:
    """Returns which cameras of a path lie within `STANDSTILL` world units of each view."""
    baselines = centres(views)[..., None, :] - centres(path)[..., None, :, :]
    return np.linalg.norm(baselines, axis=-1) < STANDSTILL


@dataclass(frozen=True)
class _Probes:
    points: Float[np.ndarray, "probe 3"]
    origins: Float[np.ndarray, "probe 3"]
    """The centres of the cameras whose rays they end."""
    is_guessed: Bool[np.ndarray, " probe"]
    guess_margin: float
    """In place of `_DEPTH_MARGIN`, for the guessed ones."""

    @staticmethod
    def along(path: Viewpoints, views: Viewpoints, typical_depth: float) -> "_Probes":
        if not len(path):
            raise InputError("the path has no frames")
        points, guess_margin = _lift(path, _RAYS_ACROSS), _GUESS_SPREAD
        if np.isnan(points).all() and views.depth is not None:
            points = _nearest_in_each_cell(path, _lift(views, _POINTS_ACROSS).reshape(-1, 3))
            guess_margin = 0.0  # What a view has depth for would have filled the cell.
        is_guessed = np.isnan(points[..., 0])
        if not is_guessed.all():
            depth = transform_points(path.camera_from_world, points)[..., 2]
            typical_depth = float(np.median(depth[~is_guessed]))
        # Neighbouring rays get very different guesses, so every region tries the whole range.
        spread = 2 * (np.arange(is_guessed.size) * _GOLDEN_RATIO % 1).reshape(is_guessed.shape) - 1
        guesses = _ray_ends(path, _RAYS_ACROSS, typical_depth * _GUESS_SPREAD**spread)
        return _Probes(
            np.where(is_guessed[..., None], guesses, points).reshape(-1, 3),
            np.repeat(centres(path.camera_from_world), _RAYS_ACROSS**2, axis=0),
            is_guessed.ravel(),
            guess_margin,
        )

    def seen_from(self, views: Viewpoints) -> Bool[np.ndarray, "view probe"]:
        seen, image_points, distance = _in_frame(views, self.points)
        # No depth tells that a view faces a guessed surface's back; looking against the ray does.
        guesses = self.points[self.is_guessed]
        rays = guesses - self.origins[self.is_guessed]
        is_in_front = centres(views.camera_from_world) @ rays.T < np.vecdot(guesses, rays)
        seen[:, self.is_guessed] &= is_in_front
        if views.depth is not None:
            view, probe = np.nonzero(seen)
            surface = _depth_at(views.depth, view, image_points[view, probe])
            margin = np.where(self.is_guessed[probe], self.guess_margin, _DEPTH_MARGIN)
            seen[view, probe] = np.isnan(surface) | (distance[view, probe] <= margin * surface)
        return seen


def _lift(views: Viewpoints, across: int) -> Float[np.ndarray, "view ray 3"]:
    """The world points on a grid of rays; NaN where depth is unknown."""
    if views.depth is None:
        return np.full((len(views), across**2, 3), np.nan)
    depth = _depth_at(views.depth, np.arange(len(views))[:, None], _grid(across))
    return _ray_ends(views, across, depth)


def _grid(across: int) -> Float[np.ndarray, "ray 2"]:
    # Off the borders between pixels, where rounding could hide a point from the view that gave it.
    return pixel_centres(across, across).reshape(-1, 2) + 1e-6


def _ray_ends(views: Viewpoints, across: int, depth: Float[np.ndarray, "view ray"]) -> np.ndarray:
    return unproject_to_world(_grid(across), depth, views.intrinsics, views.camera_from_world)


def _nearest_in_each_cell(
    path: Viewpoints, points: Float[np.ndarray, "point 3"]
) -> Float[np.ndarray, "frame ray 3"]:
    """A z-buffer as coarse as the grid of rays; NaN where no point falls."""
    is_inside, image_points, distance = _in_frame(path, points)
    frame, point = np.nonzero(is_inside)
    columns, rows = (image_points[is_inside] * _RAYS_ACROSS).astype(np.intp).T
    cell, distance = (frame * _RAYS_ACROSS + rows) * _RAYS_ACROSS + columns, distance[is_inside]
    least = np.full(len(path) * _RAYS_ACROSS**2, np.inf)
    np.minimum.at(least, cell, distance)
    is_nearest = distance == least[cell]
    nearest = np.full((len(least), 3), np.nan)
    nearest[cell[is_nearest]] = points[point[is_nearest]]
    return nearest.reshape(len(path), -1, 3)


def _in_frame(
    views: Viewpoints, points: Float[np.ndarray, "point 3"]
) -> tuple[
    Bool[np.ndarray, "view point"],  # in front of the camera and within its image
    Float[np.ndarray, "view point 2"],  # image points
    Float[np.ndarray, "view point"],  # distances along the optical axis
]:
    in_camera = transform_points(views.camera_from_world, points)
    image_points = project(in_camera, views.intrinsics)
    x, y, distance = image_points[..., 0], image_points[..., 1], in_camera[..., 2]
    return (distance > 0) & (x >= 0) & (x < 1) & (y >= 0) & (y < 1), image_points, distance


def _depth_at(
    depth: Float[np.ndarray, "view height width"],
    view: np.ndarray,
    image_points: Float[np.ndarray, "point 2"],
) -> Float[np.ndarray, "*batch point"]:
    """NaN where it is unknown."""
    columns, rows = (image_points * depth.shape[:0:-1]).astype(np.intp).T
    values = depth[view, rows, columns].astype(np.float64)
    return np.where(np.isfinite(values) & (values > 0), values, np.nan)
