"""The public functions, in this process, with their libraries imported. Needs Linux."""

import io
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from itertools import islice

import numpy as np
import torch

import annotate
import clipset
import fdcomp
from annotate import captions
from benchmarks.commands.case import Case
from benchmarks.commands.inputs import HEIGHT, SEED, SUBSET, WIDTH, Inputs
from benchmarks.places import require_weights
from benchmarks.process_cost import Cost
from clipset import samples
from clipset.cameras import depth_to_world
from clipset.coverage import Viewpoints, coverage, pick_covering
from clipset.formats.pose_file import read_pose_file
from clipset.images import resize_and_crop
from clipset.room import render_tour
from clipset.samples.dataset import Draw
from clipset.store.collection import ClipSet
from clipset.viewer.scene import ClipScene
from clipset.viewer.server import PrivateServer
from eval import peak_memory
from models.cache3d import Representation, Views, create_cache

Call = Callable[[], object]

CPU = torch.device("cpu")
# A quick call is repeated for so long, and the best counts. On the small input every call is
# repeated, since the first may compile or import.
REPEAT_FOR_S = 0.5
PATH_FRAMES = 16


def _function(label: str, grows_with: str, prepare: Callable[[Inputs], Call]) -> Case:
    """`prepare` is not timed; the call that it gives is."""

    def best(given: Inputs) -> Cost:
        call = prepare(given)
        costs = [_cost_of_call(call)]
        until = time.perf_counter() + REPEAT_FOR_S - costs[0].seconds
        while time.perf_counter() < until or (len(costs) == 1 and given.is_small):
            costs.append(_cost_of_call(call))
        return min(costs, key=lambda cost: cost.seconds)

    return Case(label, grows_with, best)


def _cost_of_call(call: Call) -> Cost:
    before = peak_memory.reset_peak_bytes(CPU) or 0
    started, cpu_started = time.perf_counter(), time.process_time()
    call()
    seconds, cpu_seconds = time.perf_counter() - started, time.process_time() - cpu_started
    return Cost(seconds, cpu_seconds, max(0, peak_memory.peak_bytes(CPU) - before))


def _save(given: Inputs, codec: str = "fdc", **options: float) -> Call:
    depth = given.tour.depth if codec == "fdc" else given.tour.depth.astype(np.float16)
    return partial(fdcomp.save, depth, given.new("a.dep"), codec, **options)


def _append(given: Inputs) -> Call:
    depth, path = given.tour.depth, given.new("a.dep")

    def write() -> None:
        with fdcomp.Writer(path, max_rel_error=0.004) as writer:
            for frame in depth:
                writer.append(frame)

    return write


def _of_clip(method: str, *arguments: object) -> Callable[[Inputs], Call]:
    return lambda given: partial(getattr(clipset.open(given.one_clip)[0], method), *arguments)


def _iterate(given: Inputs) -> Call:
    clips = clipset.open(given.dataset)
    return lambda: sum(len(clip) for clip in clips)


def _each_frame(given: Inputs) -> Call:
    clip = clipset.open(given.one_clip)[0]
    return lambda: sum(1 for _ in clip.each_frame())


def _view(clips: ClipSet) -> None:
    with redirect_stdout(io.StringIO()):  # viser says that it has stopped.
        server = PrivateServer(0)
        scene = ClipScene(server.scene, clips[0])
        scene.choose_points(0, "Whole clip", 0)
        scene.show(0, clips[0].frames(0))
        server.stop()


def _save_and_load_split(given: Inputs) -> Call:
    clips = clipset.open(given.dataset)
    split = samples.make_split(clips)

    def save_and_load() -> object:
        split.save(path := given.new("split.json"))
        return samples.EvaluationSamples(clips, samples.Split.load(path))

    return save_and_load


def _split_of_ids(given: Inputs) -> Call:
    (path := given.new("ids.txt")).write_text("\n".join(given.dataset_ids[::10]))
    return lambda: samples.make_split(given.dataset, ids=samples.read_ids(path))


def _resume_stream(given: Inputs) -> Call:
    stream = samples.Stream(samples.TrainingSamples(given.dataset), start=10**7)
    return lambda: list(islice(stream, 1000))


def _sample(given: Inputs, **options: object) -> Call:
    sampling = samples.Sampling(frames=8, depth=True, **options)
    dataset = samples.TrainingSamples(given.one_clip, sampling)
    return lambda: dataset[Draw(0, SEED)]


def _covering(function: Callable[..., object], given: Inputs, *arguments: int) -> Call:
    views = Viewpoints(given.tour.camera_from_world, given.tour.intrinsics, given.tour.depth)
    return partial(function, views[:PATH_FRAMES], views, *arguments)


def _cache(representation: Representation, given: Inputs) -> Call:
    tour, cache = given.tour, create_cache(representation)
    parts = tour.frames, tour.camera_from_world, tour.intrinsics, tour.depth
    views = Views(*(torch.from_numpy(part[::2][: given.size.views]) for part in parts))
    path = (torch.from_numpy(part[:PATH_FRAMES]) for part in parts[1:3])
    render = partial(cache.render, *path, HEIGHT, WIDTH)
    return lambda: (cache.update(views), render())


def _caption(given: Inputs) -> Call:
    require_weights(captions.SMOLVLM, "*.safetensors")
    frames = given.tour.frames
    captioner = captions.load_captioner(captions.SMOLVLM)
    return partial(captioner, [frames[captions.sample_frames(len(frames))]])


def _sfm(given: Inputs) -> Call:
    return partial(annotate.load_geometry("sfm"), given.tour.frames[: given.size.chunk])


FUNCTIONS = (
    _function("`fdcomp.save`, exact", "frames", _save),
    _function("`fdcomp.save`, within 0.4%", "frames", partial(_save, max_rel_error=0.004)),
    _function("`fdcomp.save`, TRVL", "frames", partial(_save, codec="trvl")),
    _function("`fdcomp.Writer`", "frames", _append),
    _function("`fdcomp.load`", "frames", lambda given: partial(fdcomp.load, given.depth_file)),
    _function(
        "`fdcomp.load`, three frames",
        "frames",
        lambda given: partial(fdcomp.load, given.depth_file, frames=[0, 7, 14]),
    ),
    _function("`clipset.open`", "dataset", lambda given: partial(clipset.open, given.dataset)),
    _function(
        "`clipset.open`, a subset",
        "dataset",
        lambda given: partial(clipset.open, given.dataset, SUBSET),
    ),
    _function("`for clip in clips`", "dataset", _iterate),
    *(
        _function(f"`clip.{method}({', '.join(map(str, at))})`", "frames", _of_clip(method, *at))
        for method in ("frames", "depth", "confidence")
        for at in ((), (-1,))
    ),
    _function("`clip.each_frame()`", "frames", _each_frame),
    _function(
        "The viewer, showing one clip",
        "frames",
        lambda given: partial(_view, clipset.open(given.one_clip)),
    ),
    _function("`make_split`", "dataset", lambda given: partial(samples.make_split, given.dataset)),
    _function("`make_split`, of a tenth by `read_ids`", "dataset", _split_of_ids),
    _function("`Split.save`, `load` and `EvaluationSamples`", "dataset", _save_and_load_split),
    _function(
        "`TrainingSamples`", "dataset", lambda x: partial(samples.TrainingSamples, x.dataset)
    ),
    _function("`Stream`, 1,000 draws after ten million", "dataset", _resume_stream),
    _function("A sample of 8 frames, with depth", "frames", _sample),
    _function("The same, `covering`", "frames", partial(_sample, context_from="covering")),
    _function("`coverage`", "frames", partial(_covering, coverage)),
    _function("`pick_covering`", "frames", lambda given: _covering(pick_covering, given, 4)),
    _function(
        "`resize_and_crop`",
        "frames",
        lambda given: partial(resize_and_crop, given.tour.frames, given.tour.intrinsics, 256, 256),
    ),
    _function(
        "`depth_to_world`",
        "",
        lambda x: partial(
            depth_to_world, x.tour.depth[0], x.tour.intrinsics[0], x.tour.camera_from_world[0]
        ),
    ),
    _function("`read_pose_file`", "poses", lambda x: partial(read_pose_file, x.pose_files[0])),
    _function(
        "`render_tour`", "chunk", lambda x: partial(render_tour, SEED, x.size.chunk, HEIGHT, WIDTH)
    ),
    _function("`Tour.save`", "", lambda given: partial(given.tour.save, given.new("tour"), "room")),
    _function('`load_geometry("sfm")(frames)`', "chunk", _sfm),
    _function("SmolVLM2's caption of a clip", "", _caption),
    *(
        _function(f'`create_cache("{name}")`, update and render', "views", partial(_cache, name))
        for name in ("points", "tsdf", "gaussians")
    ),
)
