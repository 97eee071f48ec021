"""RealEstate10K pose files: a line naming the source, then one line a frame."""

import math
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass
from functools import partial
from pathlib import Path

import numpy as np
from jaxtyping import Float, Int64

from clipset.cameras import nearest_rotation, pinhole, rigid
from clipset.errors import PoseFileError
from clipset.store.storage import Location
from clipset.support.names import without_secrets
from clipset.support.text import numbered_lines, read_text

COLUMNS = 19
MAX_BYTES = 32 << 20
# Rotations printed with three decimals pass; a scaled or sheared matrix does not.
ROTATION_TOLERANCE = 5e-3
# A focal length of 30 image widths is a two-degree view: anything greater is in pixels.
MAX_INTRINSIC = 30.0


@dataclass(frozen=True)
class Trajectory:
    """The cameras of one clip, as its pose file gives them."""

    source: str
    """The file's first line, usually a URL, without its secrets; empty where there is none."""
    timestamps_us: Int64[np.ndarray, "frame"]
    intrinsics: Float[np.ndarray, "frame 3 3"]
    camera_from_world: Float[np.ndarray, "frame 4 4"]
    _: KW_ONLY
    is_in_metres: bool = False
    """A format whose lengths are metres says so. RealEstate10K's have a unit for each clip."""

    def __len__(self) -> int:
        return len(self.timestamps_us)


def read_pose_file(path: str | Location) -> Trajectory:
    """Parse and check a pose file. Rotations are made exactly orthonormal."""
    lines = pose_file_lines(path)
    source = lines.pop(0)[1] if lines and not starts_with_numbers(lines[0][1]) else ""
    if not lines:
        raise PoseFileError(f"{path}: holds no poses")
    places = [f"{path}, line {number}" for number, _ in lines]
    rows = [_parse_line(line, place) for (_, line), place in zip(lines, places, strict=True)]
    return checked_trajectory(source, np.array(rows), places)


def pose_file_lines(path: str | Location) -> list[tuple[int, str]]:
    return numbered_lines(read_text(path, MAX_BYTES, PoseFileError))


def write_pose_file(path: str | Path, trajectory: Trajectory) -> None:
    intrinsics = trajectory.intrinsics[:, [0, 1, 0, 1], [0, 1, 2, 2]]
    matrices = trajectory.camera_from_world[:, :3].reshape(-1, 12)
    rows = np.column_stack([intrinsics, np.zeros((len(trajectory), 2)), matrices]).tolist()
    template = "%s" + " %.9f" * (COLUMNS - 1)
    lines = [" ".join(trajectory.source.splitlines()) or "unknown source"]
    for timestamp, row in zip(trajectory.timestamps_us, rows, strict=True):
        lines.append(template % (timestamp, *row))
    Path(path).write_text("\n".join(lines) + "\n", encoding="utf-8")


def starts_with_numbers(line: str) -> bool:
    """Whether a line is meant as a pose, however malformed, and not as a note."""
    fields = line.replace(",", " ").replace(";", " ").replace('"', " ").split()
    return sum(_number(field) is not None for field in fields) > len(fields) / 2


def checked_trajectory(
    source: str, rows: Float[np.ndarray, "frame 19"], places: list[str]
) -> Trajectory:
    """The trajectory in a pose file's columns. `places` names each row in an error."""
    timestamps, intrinsics, matrices = rows[:, 0], rows[:, 1:5], rows[:, 7:].reshape(-1, 3, 4)
    require = partial(require_rows, places)
    require_finite(places, rows)
    require(
        (timestamps == np.rint(timestamps)) & (timestamps >= 0) & (timestamps < 2**53),
        "the timestamp is not a whole number of microseconds",
    )
    require(np.diff(timestamps, prepend=-1) > 0, "the timestamp is not after the one before")
    require((intrinsics[:, :2] > 0).all(axis=1), "a focal length is not positive")
    require(
        (np.abs(intrinsics) < MAX_INTRINSIC).all(axis=1),
        "the intrinsics seem to be in pixels; divide them by the width and height",
    )
    camera_from_world = checked_transforms(places, matrices)
    times = timestamps.astype(np.int64)
    return Trajectory(without_secrets(source), times, pinhole(*intrinsics.T), camera_from_world)


def require_rows(places: list[str], is_valid: np.ndarray | np.bool, fault: str) -> None:
    """Refuse a file at the first of its rows that is not valid."""
    if not is_valid.all():
        raise PoseFileError(f"{places[int(np.argmin(is_valid))]}: {fault}")


def require_finite(places: list[str], rows: Float[np.ndarray, "frame column"]) -> None:
    require_rows(places, np.isfinite(rows).all(axis=1), "holds NaN or infinity")


def checked_transforms(
    places: list[str], matrices: Float[np.ndarray, "frame 3 4"]
) -> Float[np.ndarray, "frame 4 4"]:
    """Rigid transforms, with their rotations made exactly orthonormal."""
    rotations = nearest_rotation(matrices[:, :, :3])
    is_rotation = np.abs(rotations - matrices[:, :, :3]).max(axis=(1, 2)) < ROTATION_TOLERANCE
    require_rows(places, is_rotation, "the 3x3 part of the matrix is not a rotation")
    return rigid(rotations, matrices[:, :, 3])


def _parse_line(line: str, place: str) -> list[float]:
    fields = line.split()
    if len(fields) != COLUMNS:
        raise PoseFileError(
            f"{place}: expected {COLUMNS} numbers separated by spaces, found {len(fields)}"
        )
    with suppress(ValueError):
        values = list(map(float, fields))
        if all(map(math.isfinite, values)):
            return values
    bad = next(each for each in fields if (n := _number(each)) is None or not math.isfinite(n))
    raise PoseFileError(f"{place}: {bad[:40]!r} is not a finite number")


def _number(field: str) -> float | None:
    try:
        return float(field)
    except ValueError:
        return None
