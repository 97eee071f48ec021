"""Going through a video once to find its shots."""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from annotate.execution import watchdog
from annotate.planning.shots import cuts, dissolves
from clipset.video import VideoFile, frames_at, iter_frames
from clipset.video.display import Image
from clipset.video.media import Times


def find_shots(video: VideoFile) -> tuple[Times, list[range]]:
    """The time of every frame that decodes, and the frames of each shot.

    Blank frames, and those of a dissolve, are in none.
    """
    times, changes, details, is_blank, previous = [], [], [], [], None
    for time_us, image in watchdog.progress(iter_frames(video, cuts.SEARCH_SIZE)):
        times.append(time_us)
        is_blank.append(cuts.is_blank(image))
        changes.append(0.0 if previous is None else cuts.change(previous, image))
        details.append(dissolves.detail(image))
        previous = image

    def read(frames: list[int]) -> Iterable[Image]:
        return watchdog.progress(frames_at(video, [times[i] for i in frames], cuts.CONFIRM_SIZE))

    is_kept, starts = ~np.array(is_blank), cuts.find_cuts(np.array(changes), read)
    for blended in dissolves.find_dissolves(np.array(details), runs(is_kept, starts), read):
        is_kept[blended] = False
    return np.array(times), runs(is_kept, starts)


def runs(is_kept: np.ndarray, starts: Iterable[int] = ()) -> list[range]:
    """The stretches of kept frames, split before each of `starts`."""
    edges = np.flatnonzero(np.diff(is_kept)) + 1
    bounds = sorted({0, *edges.tolist(), *starts, len(is_kept)})
    return [range(start, stop) for start, stop in pairwise(bounds) if is_kept[start]]
