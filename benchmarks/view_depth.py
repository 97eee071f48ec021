"""Depth from the conditioning views against a clip's stored depth, and the renderings from each.

python -m benchmarks.view_depth DATASET
"""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
import tyro
from einops import rearrange
from PIL import Image

import clipset
from benchmarks.markdown import print_header, print_row
from clipset.coverage import TYPICAL_MEDIAN_DEPTH
from clipset.room.dataset import write_rooms
from clipset.samples import Sampling, Split, choose_window
from clipset.store.collection import ClipSet
from clipset.support.command import run_command
from eval.depth_errors import depth_errors
from models.batch import Batch, Cameras
from models.cache3d import create_cache
from models.explicit.rendering import render_paths
from models.explicit.sources import cache_sources
from models.explicit.stereo import with_depth_from_views, with_given_depth
from models.generation.from_clips import clip_requests
from models.presets import model_settings

MODEL = model_settings("explicit")
# At this rate, a stride of 2 is one of 8 at 30 frames a second.
ROOMS, ROOM_FRAMES, ROOM_FPS = 8, 48, 7.5
CHOICES = {
    "`after`": Sampling(stride=(8, 8), context_from="after"),
    "`covering`": Sampling(stride=(4, 4), context=(4, 4), context_from="covering"),
}
MIN_FRAMES = 100
SCORED_FRAMES = [3, 7, 11, 15]
COLUMNS = ("Repeated", "Walls", "`views`", "`views`, annotated cameras", "`clip`")


def compare(data: tyro.conf.Positional[Path], windows: int = 4, sheet: Path | None = None) -> None:
    """Score a window in each of some rooms, and `windows` in each long clip of `data`.

    Args:
        sheet: A picture to write, with a row for each window: the table's columns, and the target.
    """
    real, strips = clipset.open(data), []
    print_header("Clips", "Context", "Median error", "Within 25%", *COLUMNS)
    with tempfile.TemporaryDirectory() as folder:
        write_rooms(folder, range(ROOMS), ROOM_FRAMES, *[MODEL.frame_size] * 2, fps=ROOM_FPS)
        rooms = clipset.open(folder)
        groups = {f"{ROOMS} rooms": (rooms, list(rooms.ids), round(30 / ROOM_FPS))}
        for clip in real:
            if clip.has_depth and len(clip) >= MIN_FRAMES:
                groups[clip.id] = real, [clip.id] * windows, 1
        for name, (clips, ids, speed) in groups.items():
            for choice, sampling in CHOICES.items():
                stride = sampling.stride[0] // speed
                drawn = _batches(clips, ids, replace(sampling, stride=(stride, stride)))
                scores, pictures = zip(*(_score(*each) for each in drawn), strict=True)
                error, close, *psnr = np.mean(scores, axis=0)
                print_row(name, choice, f"{error:.1%}", f"{close:.0%}", *(f"{x:.1f}" for x in psnr))
                strips += pictures
    if sheet:
        Image.fromarray(np.vstack(strips)).save(sheet)


def _batches(clips: ClipSet, ids: list[str], sampling: Sampling) -> Iterator[tuple[Batch, Batch]]:
    """What `c2v generate` gives the model under either `--depth-from`."""
    for seed, name in enumerate(ids):
        split = Split({name: choose_window(clips[name], sampling, np.random.default_rng(seed))})
        views, clip = (clip_requests(clips, split, MODEL, kind) for kind in ("views", "clip"))
        yield views.readers[name]().batch, clip.readers[name]().batch


def _score(views: Batch, clip: Batch) -> tuple[list[float], np.ndarray]:
    annotated = with_depth_from_views(clip)
    measured, stored = (each.given_views().depth for each in (annotated, clip))
    assert measured is not None and stored is not None and clip.video.frames is not None
    errors = depth_errors(measured.numpy(), stored.numpy())
    walls = with_given_depth(views, torch.full_like(stored, TYPICAL_MEDIAN_DEPTH))
    real = clip.video.frames[0] / 255
    targets = real[SCORED_FRAMES]
    videos = [real[:1].expand_as(targets), *map(_rendered, (walls, views, annotated, clip))]
    psnr = [float(-10 * (x - targets).square().mean((1, 2, 3)).log10().mean()) for x in videos]
    strip = rearrange([each[1] for each in (*videos, targets)], "column h w c -> h (column w) c")
    scores = [errors["median_relative_error"], errors["within_1_25"], *psnr]
    return scores, (255 * strip).round().byte().numpy()


def _rendered(batch: Batch) -> torch.Tensor:
    """Unseen pixels take the colours around them, so that every frame is scored whole."""
    whole = batch.video.cameras
    path = Cameras(whole.camera_from_world[:, SCORED_FRAMES], whole.intrinsics[:, SCORED_FRAMES])
    return render_paths(create_cache("gaussians"), cache_sources(batch), path, MODEL.frame_size)[0][
        0
    ]


if __name__ == "__main__":
    run_command(compare)
