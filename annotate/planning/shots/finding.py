"""Going through a video once to find its shots."""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from annotate.execution import watchdog
from annotate.planning.shots import dissolves
from annotate.planning.shots.changes import SEARCH_SIZE, Changes
from annotate.planning.shots.cuts import Read, find_cuts
from annotate.planning.shots.frame_matching import CONFIRM_SIZE
from clipset.video import VideoFile, frames_at, iter_frames
from clipset.video.display import Image
from clipset.video.media import Shots, Times

# Between two cuts, fewer frames than this are a flash or a slip of the editor.
SHORTEST_SHOT = 3


def find_shots(video: VideoFile) -> Shots:
    """The time of every frame that decodes, and the frames of each shot.

    Blank frames, flashes and the frames of a dissolve are in none.
    """
    times: list[int] = []

    def thumbnails() -> Iterable[Image]:
        for time_us, image in watchdog.progress(iter_frames(video, SEARCH_SIZE)):
            times.append(time_us)
            yield image

    def read(frames: list[int]) -> Iterable[Image]:
        return watchdog.progress(frames_at(video, [times[i] for i in frames], CONFIRM_SIZE))

    shots = shots_of(thumbnails(), read)
    return np.array(times), shots


def shots_of(thumbnails: Iterable[Image], read: Read) -> list[Times]:
    changes, details = Changes(), []
    for thumbnail in thumbnails:
        changes.add(thumbnail)
        details.append(dissolves.detail(thumbnail))
    cuts, is_flash = find_cuts(changes, read), np.zeros(len(details), bool)
    is_flash[cuts.flashes] = True
    is_within = is_flash | ~changes.are_blank()

    def shots() -> list[Times]:
        return [np.array(run)[~is_flash[run]] for run in runs(is_within, cuts.starts)]

    for blended in dissolves.find_dissolves(np.array(details), changes, shots(), read):
        is_within[blended] = False
    return [shot for shot in shots() if len(shot) >= SHORTEST_SHOT] or shots()


def runs(is_kept: np.ndarray, starts: Iterable[int] = ()) -> list[range]:
    """The stretches of kept frames, split before each of `starts`."""
    edges = np.flatnonzero(np.diff(is_kept)) + 1
    bounds = sorted({0, *edges.tolist(), *starts, len(is_kept)})
    return [range(start, stop) for start, stop in pairwise(bounds) if is_kept[start]]
