"""Pictures of a clip: its frames, their depth in colour, and its path beside the reference's."""

import cv2
import numpy as np
from jaxtyping import Float, UInt8

from clipset.cameras import centres, invert, relative_to_first
from clipset.images import resize
from clipset.masks import MaskLabel
from clipset.store.clip import Clip, Indices

Picture = UInt8[np.ndarray, "height width 3"]
Cameras = Float[np.ndarray, "frame 4 4"]

ESTIMATE_BLUE, REFERENCE_GREEN = (31, 100, 235), (70, 190, 100)
_BACKGROUND, _NO_DEPTH, _WHITE = (244, 245, 247), (40, 40, 44), (255, 255, 255)
# None of them is a colour of depth.
MASK_COLOURS = {
    MaskLabel.MOVING: (255, 0, 200),
    MaskLabel.SKY: (222, 235, 250),
    MaskLabel.OVERLAY: (140, 140, 140),
}
_INK = (70, 76, 90)
_GAP = 2
_VIEW_TICKS = 8
# The map spans at least this share of the scene's depth, so that jitter does not pass for a walk.
_LEAST_SPAN = 0.2
# A path that gives no parallax is short beside the scene's depth: about this share of it.
_UNSEEN_PATH = 0.03
_NO_LENGTH = 1e-6
_SUBPIXEL_BITS = 4


def draw_clip(clip: Clip, columns: int = 3, height: int = 96) -> Picture:
    """Draws `columns` evenly spaced frames above their depth and masks, with the path on the right.

    The picture is RGB, and each frame in it is `height` pixels tall.

    Example:
        PIL.Image.fromarray(draw_clip(clip, columns=5)).save("clip.png")
    """
    shown = np.linspace(0, len(clip) - 1, columns).round().astype(int)
    size = height, max(1, round(height * clip.width / clip.height))
    frames = draw_frames(clip, shown.tolist(), *size)
    sheet = _join([_join(frames, axis=1), _join(draw_depth(clip, shown, *size), axis=1)], axis=0)
    least_span = _LEAST_SPAN * scene_depth(clip)
    path = draw_paths(*estimate_and_reference(clip), len(sheet), least_span, clip.metres_per_unit)
    return _join([sheet, path], axis=1)


def scene_depth(clip: Clip) -> float:
    """The median depth, or else a guess by which to draw the path; 0 if there is no path either."""
    if depth := clip.scores.get("median_depth"):
        return depth
    paths = [centres(path) for path in estimate_and_reference(clip) if path is not None]
    extent = float(np.ptp(np.concatenate(paths), axis=0).max())
    return extent / _UNSEEN_PATH if extent > _NO_LENGTH else 0.0


def draw_frames(clip: Clip, numbers: list[int], height: int, width: int) -> list[Picture]:
    """Draws several frames in this size. They are blank for a clip without pixels."""
    if not clip.has_pixels:
        return [np.full((height, width, 3), _BACKGROUND, np.uint8) for _ in numbers]
    rising = sorted(set(numbers))
    frames = [resize(frame, height, width) for frame in clip.each_frame(rising)]
    return [frames[rising.index(number)] for number in numbers]


def draw_depth(clip: Clip, numbers: Indices, height: int, width: int) -> list[Picture]:
    """Draws several frames' depth, and over it their masks in `MASK_COLOURS`."""

    def resized(maps: np.ndarray) -> np.ndarray:
        return np.stack([resize(each, height, width, nearest=True) for each in maps])

    colours = colour_depth(resized(clip.depth(numbers)))
    if clip.has_masks:
        masks = resized(clip.masks(numbers))
        for label, colour in MASK_COLOURS.items():
            colours[masks == label] = colour
    return list(colours)


def estimate_and_reference(clip: Clip) -> tuple[Cameras | None, Cameras | None]:
    """Returns both paths' `camera_from_world` from their first frames; None for a missing one."""
    estimate = clip.camera_from_world if clip.depth_cameras == "estimated" else None
    reference = clip.reference_camera_from_world
    return (
        None if estimate is None else relative_to_first(estimate),
        None if reference is None else relative_to_first(reference),
    )


def colour_depth(
    depth: Float[np.ndarray, "*frame height width"], near_and_far: tuple[float, float] | None = None
) -> UInt8[np.ndarray, "*frame height width 3"]:
    """Colours depth in RGB, on one log scale for all frames: red near, blue far, grey unknown."""
    is_known = depth > 0
    colours = np.full((*depth.shape, 3), _NO_DEPTH, np.uint8)
    if is_known.any():
        log_disparity = -np.log(depth[is_known])
        near, far = -np.log(near_and_far) if near_and_far else np.percentile(log_disparity, [99, 1])
        # Turbo's two ends are too dark to tell from unknown depth.
        levels = np.interp(log_disparity, [far, near + 1e-6], [16, 240]).astype(np.uint8)
        colours[is_known] = cv2.applyColorMap(levels[:, None], cv2.COLORMAP_TURBO)[:, 0, ::-1]
    return colours


def draw_paths(
    estimate: Cameras | None,
    reference: Cameras | None,
    side: int,
    least_span: float = 0.0,
    metres_per_unit: float | None = None,
) -> Picture:
    """Draws paths of `camera_from_world` from above, `side` pixels square, with x right and z up.

    A dot marks the start, and ticks the view. The map spans at least `least_span` world units.
    It has a legend, and a scale bar that is in metres if `metres_per_unit` is given.
    """
    styles = [(reference, REFERENCE_GREEN, 3.0), (estimate, ESTIMATE_BLUE, 1.0)]
    paths = [(invert(path), colour, weight) for path, colour, weight in styles if path is not None]
    ground = np.concatenate([world_from_camera[:, [0, 2], 3] for world_from_camera, *_ in paths])
    middle = (ground.min(axis=0) + ground.max(axis=0)) / 2
    # A path with no length at all is drawn as a point, whatever its rounding errors.
    span = max(np.ptp(ground, axis=0).max(), least_span, _NO_LENGTH)
    scale = 0.64 * side / span
    picture = np.full((side, side, 3), _BACKGROUND, np.uint8)
    for world_from_camera, colour, weight in paths:
        points = side / 2 + (world_from_camera[:, [0, 2], 3] - middle) * scale * (1, -1)
        tips = points + 0.09 * side * world_from_camera[:, [0, 2], 2] * (1, -1)
        ticks = np.linspace(0, len(points) - 1, _VIEW_TICKS).round().astype(int)
        thickness = max(1, round(weight * side / 150))
        _stroke(picture, np.stack([points, tips], axis=1)[ticks], colour, 1 + side // 600)
        _stroke(picture, points[None], colour, thickness)
        _stroke(picture, points[None, [0, 0]], colour, thickness + side // 28)
    left = 0.03
    for name, (path, colour, _) in zip(("reference", "estimate"), styles, strict=True):
        if path is not None:
            left = _write(picture, name, left, 0.075, tuple(0.7 * each for each in colour)) + 0.05
    if span > _NO_LENGTH:
        _add_scale_bar(picture, scale / (metres_per_unit or 1), "m" if metres_per_unit else "units")
    return picture


def _add_scale_bar(picture: Picture, pixels_per_unit: float, unit: str) -> None:
    """The longest of 1, 2 or 5 times a power of ten that fits."""
    side = len(picture)
    most = 0.4 * side / pixels_per_unit
    power = 10 ** np.floor(np.log10(most))
    length = power * max(digit for digit in (1, 2, 5) if digit == 1 or digit * power <= most)
    left, right = 0.04, 0.04 + length * pixels_per_unit / side
    corners = np.array([[(left, 0.935), (left, 0.96), (right, 0.96), (right, 0.935)]])
    _stroke(picture, side * corners, _INK, 1 + side // 600)
    label = f"{length:g} {unit.removesuffix('s') if length == 1 else unit}"
    _write(picture, label, right + 0.03, 0.97, _INK)


def _write(picture: Picture, text: str, left: float, baseline: float, colour: tuple) -> float:
    """Places are shares of the picture's side. Returns where the text ends."""
    side, font = len(picture), cv2.FONT_HERSHEY_SIMPLEX
    size, thickness = side / 500, 1 + side // 600
    origin = round(left * side), round(baseline * side)
    cv2.putText(picture, text, origin, font, size, colour, thickness, cv2.LINE_AA)
    return left + cv2.getTextSize(text, font, size, thickness)[0][0] / side


def _stroke(
    picture: Picture, lines: Float[np.ndarray, "line point 2"], colour: tuple, thickness: int
) -> None:
    fixed_point = list(np.round(lines * 2**_SUBPIXEL_BITS).astype(np.int32, order="C"))
    cv2.polylines(picture, fixed_point, False, colour, thickness, cv2.LINE_AA, _SUBPIXEL_BITS)


def _join(pictures: list[Picture], axis: int) -> Picture:
    shape = list(pictures[0].shape)
    shape[axis] = _GAP
    gap = np.full(shape, _WHITE, np.uint8)
    return np.concatenate([part for picture in pictures for part in (gap, picture)][1:], axis)
