"""What keyframes save: the network's operations, and the time of all stages around it."""

from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

import annotate
import fdcomp
from annotate import stages
from annotate.geometry import vggt
from annotate.geometry.interface import Frames, Geometry, GeometryError
from annotate.geometry.networks import Network
from annotate.geometry.vggt.checkpoint import empty_network
from annotate.geometry.vggt.sizes import Sizes
from annotate.in_memory import DecodedFrames, find_geometry
from annotate.planning.chunking import split_into_chunks
from benchmarks.erring_network import ErringNetwork, Errors
from benchmarks.measuring import ON_GPU, best_seconds
from benchmarks.true_clips import without_gaps
from benchmarks.upstream_vggt import TIMED_DTYPE, dtype_name
from clipset.images import resize
from clipset.room import Tour
from clipset.video import clip_video


@cache
def count_operations(shape: tuple[int, ...]) -> int:
    """Multiplications and additions in VGGT-1B's matrix products, attention and convolutions."""
    with FlopCounterMode(display=False) as counter:
        empty_network(Sizes())(torch.empty(shape, dtype=torch.uint8, device="meta"))
    return counter.get_total_flops()


def frames_shown(frames: Frames) -> list[tuple[int, int]]:
    """The length of each chunk of a clip, and how many of its frames the network sees."""
    settings, clip, counts = annotate.Settings(), DecodedFrames(frames, None), []
    chunks = split_into_chunks(len(frames), settings.chunk_frames, vggt.BACKEND.min_overlap)
    for index, chunk in enumerate(chunks):
        given = stages.prepare(clip, chunks, index, stages.track(clip, chunk, 0), None, settings)
        counts.append((len(chunk), len(given.keyframes)))
    return counts


def time_all_stages(checkpoint: Path, frames: Frames) -> tuple[float, int]:
    """Seconds from decoded frames to a coded video and depth, and the frames that VGGT saw.

    Seeded weights give nonsense, which the later stages would refuse at once. So after VGGT has
    run, they get the geometry of `sfm` instead, at VGGT's size and with a network's errors.
    """
    answers = ErringNetwork(_classical_geometry(frames), Errors())
    model = vggt.load(checkpoint, dtype_name(TIMED_DTYPE))

    def infer(given: Frames | vggt.Prepared) -> None:
        with suppress(GeometryError):  # Impossible cameras are refused once all the work is done.
            model(given)

    def network(prepared: vggt.Prepared, intrinsics: object) -> Geometry:
        infer(prepared)
        return answers(prepared.frames)

    infer(frames if ON_GPU else frames[:1])
    backend = replace(vggt.BACKEND, load=lambda weights: network)

    def annotate_clip() -> None:
        answers.shown.clear()
        found = find_geometry(backend, frames, network=Network("vggt", backend))
        clip_video.encode_piece(frames)
        for maps in (found.depth, found.confidence):
            fdcomp.dumps(maps, max_rel_error=annotate.Settings.depth_error)

    return best_seconds(annotate_clip, 3 if ON_GPU else 1), sum(map(len, answers.shown))


def _classical_geometry(frames: Frames) -> Tour:
    found, prepared = annotate.load_geometry("sfm")(frames), vggt.prepare(frames)
    size = prepared.frames.shape[1], prepared.frames.shape[2] - 2 * prepared.margin
    depth = np.array([resize(own, *size, nearest=True) for own in without_gaps(found.depth)])
    cameras = found.camera_from_world, found.intrinsics
    return Tour(prepared.frames, depth, *cameras, np.arange(len(frames)))
