"""Which of an input's frames are used: those with poses, between its start and its end."""

from itertools import pairwise, starmap

import numpy as np

from clipset.errors import InputError
from clipset.formats.pose_file import Trajectory
from clipset.formats.reading import Source
from clipset.formats.reading.poses import Poses
from clipset.video.media import Media, Times

_ROUNDING_US = 1000  # Some containers count in milliseconds.
# Features cannot be followed across a gap that is longer than both of these.
_GAP_FRAMES, _GAP_US = 15, 1_000_000


def posed_frames(reference: Trajectory | Poses, media: Media) -> tuple[Times, Times]:
    """The numbers of the frames that the poses belong to, and their keys."""
    if isinstance(reference, Poses) and reference.frame_numbers is not None:
        return reference.frame_numbers, media.timestamps_us()[reference.frame_numbers]
    return media.locate(reference.timestamps_us)


def within_span(source: Source, times_us: Times) -> Times:
    """The numbers of the frames from the source's start to its end."""
    start, end = source.span or (0, np.inf)
    seconds = (times_us - times_us[0] + _ROUNDING_US) / 1e6
    if not len(numbers := np.flatnonzero((start <= seconds) & (seconds < end))):
        until = "its end" if end == np.inf else f"{end:g} s"
        raise InputError(
            f"{source.path}: has no frame from {start:g} s to {until}; "
            f"its last is at {seconds[-1]:.1f} s"
        )
    return numbers


def chosen_poses(
    source: Source, reference: Trajectory | Poses, numbers: Times
) -> tuple[Times, int]:
    """Which of the poses of these frames lie in the span, and how many frames there have none."""
    unposed = reference.unposed_frames if isinstance(reference, Poses) else 0
    if source.span is None:
        return np.arange(len(numbers)), unposed
    assert source.media is not None
    inside = within_span(source, source.media.timestamps_us())
    if not len(chosen := np.flatnonzero(np.isin(numbers, inside))):
        raise InputError(f"{source.path}: has no pose between its start and its end")
    return chosen, min(unposed, len(inside) - len(chosen))


def between_gaps(frames: Times, times_us: Times) -> list[range]:
    """The runs of posed frames, with these numbers and times, that no long gap interrupts."""
    is_gap = (np.diff(frames) > _GAP_FRAMES + 1) & (np.diff(times_us) > _GAP_US)
    return _runs(is_gap)


def between_breaks(reference: Trajectory | Poses, chosen: Times, longest: int) -> list[range]:
    """The runs among the `chosen` poses whose frames have one shape, in equal parts if too long."""
    breaks = reference.breaks if isinstance(reference, Poses) else ()
    runs = _runs(np.diff(np.searchsorted(breaks, chosen, "right")) > 0)
    parts = (part for run in runs for part in np.array_split(run, -(-len(run) // longest)))
    return [range(part[0], part[-1] + 1) for part in parts]


def _runs(ends_run: np.ndarray) -> list[range]:
    starts = (np.flatnonzero(ends_run) + 1).tolist()
    return list(starmap(range, pairwise([0, *starts, len(ends_run) + 1])))


def only_poses(reference: Trajectory | Poses, chosen: Times) -> Trajectory | Poses:
    times, cameras = reference.timestamps_us[chosen], reference.camera_from_world[chosen]
    poses = Poses(times, cameras, reference.is_in_metres, source=reference.source)
    if isinstance(reference, Poses):
        return poses
    return poses.with_intrinsics(reference.intrinsics[chosen])
