"""Putting photographs that were taken or named in no order along a path."""

import numpy as np
from jaxtyping import Float, Int

from clipset.cameras import centres, position_rounding

Order = Int[np.ndarray, "view"]
Places = Float[np.ndarray, "view 6"]

# In a random order, neighbours are as far apart as any two views. In a sequence, far closer.
_UNORDERED_STEP_SHARE = 0.5
# Fewer views in a sequence are not much closer to their neighbours than to the others.
_WORTHWHILE_LENGTH_SHARE = 0.6
# In radians: views as alike as this overlap in any order.
_SAME_VIEW = 0.1
_MAX_PASSES = 8


def viewing_order(camera_from_world: Float[np.ndarray, "view 4 4"]) -> Order:
    """The order given, unless it is no better than chance: then one in which neighbours overlap."""
    given, places = np.arange(len(camera_from_world)), _places(camera_from_world)
    if len(given) < 4:
        return given
    steps = _steps(places)
    by_chance = np.median(_steps(places[np.random.default_rng(0).choice(given, 1000)]))
    if by_chance < _SAME_VIEW or np.median(steps) < _UNORDERED_STEP_SHARE * by_chance:
        return given
    order = _uncrossed(places, _nearest_first(places))
    return order if _steps(places[order]).sum() < _WORTHWHILE_LENGTH_SHARE * steps.sum() else given


def _places(camera_from_world: Float[np.ndarray, "view 4 4"]) -> Places:
    """Where each camera stands, in the size of the scene, and where it looks."""
    positions = centres(camera_from_world)
    offsets = positions - positions.mean(axis=0)
    spread = np.sqrt((offsets**2).sum(axis=1).mean())
    scale = 1 / spread if spread > position_rounding(positions) else 0.0
    return np.hstack([offsets * scale, camera_from_world[:, 2, :3]])


def _steps(places: Places) -> Float[np.ndarray, "step"]:
    return np.linalg.norm(np.diff(places, axis=0), axis=1)


def _nearest_first(places: Places) -> Order:
    """From the outermost view, always on to the nearest that is left."""
    order = np.arange(len(places))
    following = int(np.argmax(np.linalg.norm(places - places.mean(axis=0), axis=1)))
    for done in range(len(places) - 1):
        order[[done, following]] = order[[following, done]]
        distances = np.linalg.norm(places[order[done + 1 :]] - places[order[done]], axis=1)
        following = done + 1 + int(np.argmin(distances))
    return order


def _uncrossed(places: Places, order: Order) -> Order:
    """2-opt: reverse a stretch wherever that shortens the path."""
    for _ in range(_MAX_PASSES):
        before = order.copy()
        for start in range(len(order) - 1):
            rest = places[order[start:]]
            # For each stretch from `start`: what its reversal saves at its end, then at its start.
            gains = np.append(_steps(rest) - np.linalg.norm(rest[1:] - rest[0], axis=1), 0.0)
            if start:
                reach = np.linalg.norm(rest - places[order[start - 1]], axis=1)
                gains += reach[0] - reach
            if gains[last := int(np.argmax(gains))] > 1e-9:
                order[start : start + last + 1] = order[start : start + last + 1][::-1]
        if (order == before).all():
            break
    return order
