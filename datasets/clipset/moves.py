"""What a camera does, in a film maker's words. Axes are the moving camera's own."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from clipset.cameras import invert, rotation_vector

Cameras = Float[np.ndarray, "frame 4 4"]
Lenses = Float[np.ndarray, "frame 3 3"]
Steps = Float[np.ndarray, "step 3"]


class _Words(NamedTuple):
    verb: str
    ways: tuple[str, str]
    """Along its axis, and against it."""
    both_ways: str


_WORDS = {
    "dolly": _Words("moves", ("forward", "backward"), "back and forth"),
    "truck": _Words("moves", ("right", "left"), "from side to side"),
    "pedestal": _Words("moves", ("down", "up"), "up and down"),
    "pan": _Words("pans", ("right", "left"), "from side to side"),
    "tilt": _Words("tilts", ("up", "down"), "up and down"),
    "roll": _Words("rolls", ("clockwise", "counterclockwise"), "from side to side"),
    "orbit": _Words("orbits", ("right", "left"), "back and forth"),
    "zoom": _Words("zooms", ("in", "out"), "in and out"),
}
STILL = "still"
MOTIONS = (*_WORDS, STILL)
DIRECTIONS = tuple(f"{motion}_{way}" for motion, words in _WORDS.items() for way in words.ways)

# Shifts are in median depths, so that a shift and a turn of one size move the image alike.
_MIN_SHIFT = 0.05
_MIN_TURN = np.radians(5)
_MIN_ZOOM = np.log(1.1)
# A camera that looks a little downwards while it advances is not also rising.
_MIN_SHARE_OF_MAIN_AXIS = 0.5
_MIN_SHARE_OF_WAY_BACK = 0.5
_MIN_ORBIT = np.radians(10)
_PIVOT_DEPTHS = (0.25, 2.0)
_BARELY = 0.1
_MIN_CORRELATION = 0.95


def motion_labels(camera_from_world: Cameras, intrinsics: Lenses, median_depth: float) -> list[str]:
    """Every motion that stands out and then their directions, or else "still"."""
    moves = _moves(camera_from_world, intrinsics, median_depth)
    directions = [f"{motion}_{way}" for motion, ways in moves.items() for way in ways[:2]]
    return [*moves, *directions] or [STILL]


def followed_by(caption: str, sentence: str) -> str:
    """The caption, if there is one, with a full stop, and then the sentence."""
    caption = caption.rstrip()
    return f"{caption}{'.' * caption[-1:].isalnum()} {sentence}".lstrip()


def motion_sentence(camera_from_world: Cameras, intrinsics: Lenses, median_depth: float) -> str:
    """Such as "The camera moves forward and pans left.", for these views in this order.

    `median_depth` is the scene's, in the cameras' unit; 0 is a scene without parallax.
    Tensors on the CPU will do for arrays, so this can describe a sample that you have changed.
    """
    if not (moves := _moves(camera_from_world, intrinsics, median_depth)):
        is_astir = _moves(camera_from_world, intrinsics, median_depth, _BARELY)
        return f"The camera {'barely moves' if is_astir else 'stands still'}."
    if "pan" in moves and "roll" in moves:
        level = _moves(camera_from_world, intrinsics, median_depth, is_levelled=True)
        if "roll" not in level:  # It only looks down, which also makes it seem to rise or sink.
            seeming = {"roll", "pedestal"} - set(level)
            moves = {motion: ways for motion, ways in moves.items() if motion not in seeming}
    elif "pan" not in moves and {"dolly", "pedestal"} <= set(moves):
        # Without a pan, a steady climb cannot be told from level flight, which is far more common.
        _, down, ahead = np.cumsum(steps(np.asarray(camera_from_world), median_depth)[0], axis=0).T
        if _are_in_step(-down, ahead):
            del moves["pedestal"]
    if "orbit" in moves:  # It is a truck and a pan, so only one of the two accounts is given.
        is_one_way = len(moves["truck"]) == len(moves["pan"]) == 1
        told_otherwise = ("truck", "pan") if is_one_way else ("orbit",)
        moves = {motion: ways for motion, ways in moves.items() if motion not in told_otherwise}
    clauses: list[tuple[str, list[str]]] = []
    straight: list[str] = []
    for motion, ways in moves.items():
        verb, _, both_ways = _WORDS[motion]
        if verb != "moves" or len(ways) > 1:
            clauses.append((verb, [both_ways if len(ways) > 2 else " and then ".join(ways)]))
            continue
        if not straight:
            clauses.append((verb, straight))
        straight += ways
    return f"The camera {_listed([f'{verb} {_listed(ways)}' for verb, ways in clauses])}."


def steps(camera_from_world: Cameras, median_depth: float) -> tuple[Steps, Steps]:
    """Each step's shift and rotation vector, along the axes of the camera that takes it."""
    own_from_next = camera_from_world[:-1] @ invert(camera_from_world[1:])
    shifts = own_from_next[:, :3, 3] / (median_depth or np.inf)
    return shifts, rotation_vector(own_from_next[:, :3, :3])


def _moves(
    camera_from_world: Cameras,
    intrinsics: Lenses,
    median_depth: float,
    share: float = 1.0,
    is_levelled: bool = False,
) -> dict[str, list[str]]:
    """The ways that each motion goes, in turn. `share` scales the least motion that counts."""
    shifts, turns = steps(np.asarray(camera_from_world, np.float64), median_depth)
    focal = np.asarray(intrinsics, np.float64)[:, [0, 1], [0, 1]]
    mirror = np.append(np.sign(focal[0]), 1)  # A negative focal length flips the picture.
    shifts, turns = shifts * mirror, turns * mirror * mirror.prod()
    shifts, turns = _levelled(shifts, turns) if is_levelled else (shifts, turns)
    truck, pedestal, dolly = _main_axes(shifts, share * _MIN_SHIFT)
    tilt, pan, roll = _main_axes(turns, share * _MIN_TURN)
    is_orbit = truck and pan and _circles_the_scene(shifts[:, 0], turns[:, 1])
    orbit = [bool(shifts[:, 0].sum() < 0)] if is_orbit else []
    zoom = _legs(np.log(np.abs(focal[:, 0])), share * _MIN_ZOOM)
    legs = dolly, truck, pedestal, pan, tilt, roll, orbit, zoom
    return {
        motion: [words.ways[is_against] for is_against in each]
        for (motion, words), each in zip(_WORDS.items(), legs, strict=True)
        if each
    }


def _levelled(shifts: Steps, turns: Steps) -> tuple[Steps, Steps]:
    """Along level axes, if the camera looks down: it then rolls in step with its pans."""
    _, pans, rolls = np.cumsum(np.vstack([np.zeros(3), turns]), axis=0).T
    pan_variance, covariance = np.cov(pans, rolls)[0]
    pitch = max(0.0, np.arctan2(covariance, pan_variance))
    cos, sin = np.cos(pitch), np.sin(pitch)
    level_from_own = np.array([[1, 0, 0], [0, cos, sin], [0, -sin, cos]])
    return shifts @ level_from_own.T, turns @ level_from_own.T


def _are_in_step(first: np.ndarray, second: np.ndarray) -> bool:
    return np.corrcoef([0, *first], [0, *second])[0, 1] >= _MIN_CORRELATION


def _main_axes(changes: Steps, least: float) -> list[list[bool]]:
    """By the range that is covered: there and back counts, and shaking does not."""
    path = np.cumsum(np.vstack([np.zeros(3), changes]), axis=0)
    reach = np.ptp(path, axis=0)
    is_main = reach >= _MIN_SHARE_OF_MAIN_AXIS * reach.max()
    return [_legs(path[:, axis], least) if is_main[axis] else [] for axis in range(3)]


def _legs(values: Float[np.ndarray, "frame"], least: float) -> list[bool]:
    """For each long stretch in one direction, whether the values fall."""
    least = max(least, _MIN_SHARE_OF_WAY_BACK * float(np.ptp(values)))
    legs: list[bool] = []
    low = high = float(values[0])
    for value in values.tolist():
        low, high = min(low, value), max(high, value)
        for falls, length in (False, value - low), (True, high - value):
            if length >= least and legs[-1:] != [falls]:
                legs.append(falls)
                low = high = value
                break
    return legs


def _circles_the_scene(rightwards: np.ndarray, turns_right: np.ndarray) -> bool:
    """Moving one way while turning the other keeps a point ahead in view: is it in the scene?"""
    turn = turns_right.sum()
    nearest, farthest = _PIVOT_DEPTHS
    return abs(turn) >= _MIN_ORBIT and nearest <= -rightwards.sum() / turn <= farthest


def _listed(items: list[str]) -> str:
    *others, last = items
    comma = "," if any(" and " in each for each in others) else ""
    return f"{', '.join(others)}{comma} and {last}" if others else last
