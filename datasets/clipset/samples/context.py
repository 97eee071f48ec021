"""Context views chosen by what they see of the target."""

from collections.abc import Sequence

import numpy as np

from clipset.coverage import TYPICAL_MEDIAN_DEPTH, Viewpoints, is_related, pick_covering
from clipset.images import central_window
from clipset.samples.windows import Sampling, Window, context_candidates, draw_window
from clipset.store.clip import Clip

# Each frame that is looked at costs a depth map to decode, and neighbours see much the same.
PATH_FRAMES = 6
CANDIDATES = 16


def choose_window(
    clip: Clip, sampling: Sampling, rng: np.random.Generator, views: int | None = None
) -> Window:
    """Draw a target and its context views from a clip, as `sampling` asks.

    Where too few frames see the target, its first frame fills the places left. A batch thus keeps
    one number of context views, and a model learns nothing from the filling that it did not know.
    """
    window = draw_window(len(clip), sampling, rng, views)
    count = len(window.context)
    if count and sampling.context_from == "covering":
        context = _covering(clip, window.target, sampling, count)
    elif count and sampling.drop_unrelated:
        context = _related(clip, window.target, window.context, sampling)
        if len(context) < count:
            listed = shortlist(len(clip), window.target, sampling, count)
            others = [number for number in listed if number not in window.context]
            spare = _related(clip, window.target, others, sampling) if others else []
            context += rng.permutation(spare)[: count - len(context)].tolist()
    else:
        return window
    return Window(window.target, (*context, *[window.target[0]] * (count - len(context))))


def clip_viewpoints(clip: Clip, numbers: Sequence[int], size: tuple[int, int]) -> Viewpoints:
    """These frames as a sample of that size crops them, with the cameras that depth agrees with."""
    frames = list(numbers)
    depth = clip.depth(frames)
    rows, columns, window_from_image = central_window(depth.shape[1], depth.shape[2], *size)
    intrinsics = window_from_image @ clip.intrinsics[frames]
    return Viewpoints(clip.camera_from_world[frames], intrinsics, depth[:, rows, columns])


def shortlist(frame_count: int, target: range, sampling: Sampling, count: int) -> list[int]:
    """Candidates from all over the clip, and the two next to the target's ends."""
    candidates = context_candidates(frame_count, target, sampling.context_from)
    ends = target[0], target[-1]
    nearest = np.abs(np.subtract.outer(ends, candidates)).argmin(axis=1)
    spread = _spread(candidates, max(CANDIDATES, 2 * count))
    return sorted({*spread, *(candidates[place] for place in nearest)})


def _covering(clip: Clip, target: range, sampling: Sampling, count: int) -> list[int]:
    listed = shortlist(len(clip), target, sampling, count)
    path, views = _path_and_views(clip, target, listed, sampling)
    return [listed[place] for place in pick_covering(path, views, count, _typical_depth(clip))]


def _related(clip: Clip, target: range, numbers: Sequence[int], sampling: Sampling) -> list[int]:
    is_kept = is_related(*_path_and_views(clip, target, numbers, sampling), _typical_depth(clip))
    return np.compress(is_kept, numbers).tolist()


def _path_and_views(
    clip: Clip, target: range, numbers: Sequence[int], sampling: Sampling
) -> tuple[Viewpoints, Viewpoints]:
    path = _spread(target, PATH_FRAMES)
    both = clip_viewpoints(clip, [*path, *numbers], sampling.size)  # One read of the shard.
    return both[: len(path)], both[len(path) :]


def _typical_depth(clip: Clip) -> float:
    """A clip of cameras alone still knows how far away its scene is."""
    return clip.scores.get("median_depth") or TYPICAL_MEDIAN_DEPTH


def _spread(numbers: Sequence[int], count: int) -> list[int]:
    places = np.linspace(0, len(numbers) - 1, min(count, len(numbers)))
    return [numbers[round(place)] for place in places]
