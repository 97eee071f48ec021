"""How much of the target the reference and each strategy's context views see together.

python -m benchmarks.context_views DATASET
"""

import tempfile
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import tyro

import clipset
from benchmarks.markdown import print_header, print_row
from clipset.coverage import Viewpoints, is_related, pick_covering, sightings
from clipset.room.dataset import write_rooms
from clipset.samples import Sampling, choose_window, load_sample
from clipset.samples.context import clip_viewpoints, shortlist
from clipset.samples.windows import ContextStrategy
from clipset.store.clip import Clip
from clipset.support.command import run_command

STRATEGIES: tuple[ContextStrategy, ...] = ("next", "furthest", "after", "outside", "covering")
VIEW_COUNTS = (1, 4)
ROOMS, ROOM_FRAMES, ROOM_SIZE, ROOM_FPS = 8, 200, 64, 10
COVERING = Sampling(context=(4, 4), context_from="covering")


def compare(data: tyro.conf.Positional[Path], windows: int = 20) -> None:
    """Draw `windows` training windows in each clip of `data`, and in rendered rooms."""
    real = [clip for clip in clipset.open(data) if len(clip) >= COVERING.min_frames]
    with tempfile.TemporaryDirectory() as folder:
        write_rooms(folder, range(ROOMS), ROOM_FRAMES, ROOM_SIZE, ROOM_SIZE, fps=ROOM_FPS)
        groups = {f"{ROOMS} rooms": list(clipset.open(folder))} | {each.id: [each] for each in real}
        columns = {name: _means(clips, windows) for name, clips in groups.items()}
    print_header("Context", *columns)
    for row in next(iter(columns.values())):
        print_row(row, *(f"{each[row]:.1%}" for each in columns.values()))
    print()
    print_header("Clip", "Choosing 4 views, CPU ms", "Loading the sample")
    for clip in real:
        choosing, loading = _milliseconds(clip, windows)
        print(f"| {clip.id} | {choosing:.1f} | {loading:.1f} |")


def _means(clips: Iterable[Clip], windows: int) -> dict[str, float]:
    shares = defaultdict(list)
    for number, clip in enumerate(clips):
        frames = clip_viewpoints(clip, range(len(clip)), COVERING.size)
        for window in range(windows):
            for row, share in _shares(clip, frames, seed=number * windows + window):
                shares[row].append(share)
    return {row: float(np.mean(each)) for row, each in shares.items()}


def _shares(clip: Clip, frames: Viewpoints, seed: int) -> Iterator[tuple[str, float]]:
    """All on one target, and judged on every frame of it with all the depth that there is."""
    chosen = {
        strategy: choose_window(
            clip, replace(COVERING, context_from=strategy), np.random.default_rng(seed)
        )
        for strategy in STRATEGIES
    }
    target = chosen["covering"].target
    path, numbers = frames[list(target)], shortlist(len(clip), target, COVERING, max(VIEW_COUNTS))
    contexts = {f"`{strategy}`": list(window.context) for strategy, window in chosen.items()}
    for name, views in {
        "the views' depth only": frames[numbers],
        "cameras only": replace(frames[numbers], depth=None),
    }.items():
        picks = pick_covering(replace(path, depth=None), views, max(VIEW_COUNTS))
        contexts[f"`covering` from {name}"] = [numbers[pick] for pick in picks]

    def seen(context: list[int]) -> float:
        return float(sightings(path, frames[[target[0], *context]]).any(axis=0).mean())

    yield "None", seen([])
    for count in VIEW_COUNTS:
        for name, context in contexts.items():
            if count == 1 or name not in ("`next`", "`furthest`"):
                yield f"{count} {name}", seen(context[:count])
    yield "Unrelated views of `after`", 1 - is_related(path, frames[contexts["`after`"]]).mean()


def _milliseconds(clip: Clip, windows: int) -> tuple[float, float]:
    rng, start = np.random.default_rng(0), time.process_time()
    chosen = [choose_window(clip, COVERING, rng) for _ in range(windows)]
    middle = time.process_time()
    for window in chosen:
        load_sample(clip, window, COVERING)
    return 1e3 * (middle - start) / windows, 1e3 * (time.process_time() - middle) / windows


if __name__ == "__main__":
    run_command(compare)
