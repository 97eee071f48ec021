"""The commands that have no benchmark of their own, each from the start of its process."""

import json
from collections.abc import Callable, Sequence
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

from benchmarks.commands.case import Case
from benchmarks.commands.inputs import SUBSET, TYPICAL_FRAMES, Inputs, random_walk
from benchmarks.large_dataset import CLIPS_PER_VIDEO
from benchmarks.process_cost import Cost, cost_of_module
from clipset.formats.pose_file import write_pose_file
from clipset.room import render_tour
from clipset.room.dataset import tour_row, write_rows
from clipset.store.rewriting import relabelled

# It needs no pretrained weights, and is so small that what is timed is all that surrounds it.
TRAINING = "--model", "3dim", "--preset", "miniature", "--steps", 2


class _QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass


def _program(
    command: str, grows_with: str, arguments: Callable[[Inputs], Sequence[object]]
) -> Case:
    words = command.replace("c2v", "jobs", 1).removeprefix("python -m ").split()
    # The paths go before the options, which could take them for their own.
    first = next((n for n, word in enumerate(words) if word.startswith("--")), len(words))
    return Case(
        f"`{command}`",
        grows_with,
        lambda given: cost_of_module(*words[:first], *arguments(given), *words[first:]),
    )


def _download(given: Inputs) -> Cost:
    """From a server of our own, on loopback."""
    site = given.video_pairs[0]
    handler = partial(_QuietHandler, directory=site)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.handle_error = lambda *_: None  # yt-dlp hangs up once it knows what a file is.
        (poses := given.new("poses")).mkdir()
        for video in site.iterdir():
            link = f"http://127.0.0.1:{server.server_port}/{video.name}"
            for clip in range(CLIPS_PER_VIDEO):
                path = poses / f"{video.stem}_{clip}.txt"
                write_pose_file(path, random_walk(TYPICAL_FRAMES, source=link))
        Thread(target=server.serve_forever, daemon=True).start()
        try:
            return cost_of_module("jobs", "download", poses, given.new("videos"), "--sleep", 0)
        finally:
            server.shutdown()


def _caption_arguments(given: Inputs) -> list[object]:
    """Real rows, since the command writes every shard anew."""
    row = tour_row(render_tour(0, 120, 36, 64), "room")
    ids = [f"{number:016x}" for number in range(given.size.clips)]
    write_rows(dataset := given.new("dataset"), (relabelled(row, {"id": key}) for key in ids))
    captions = {f"{key}.mp4": [f"Another caption for {key}."] for key in ids}
    (file := given.new("captions.json")).write_text(json.dumps(captions))
    return [dataset, "--captions", file]


def _train(given: Inputs) -> Cost:
    return cost_of_module("jobs", "train", given.dataset, given.run, "--subset", SUBSET, *TRAINING)


def _generate(given: Inputs) -> Cost:
    if not given.run.exists():
        _train(given)
    options = "--count", 2, "--steps", 2
    return cost_of_module("jobs", "generate", given.run, given.new("videos"), *options)


PROGRAMS = (
    _program("c2v demo --captioner none", "", lambda given: [given.new("demo")]),
    Case("`c2v download`", "videos", _download),
    _program("c2v caption", "clips", _caption_arguments),
    *(
        _program(
            f"c2v export --format {name}", "frames", lambda given: [given.one_clip, given.new("to")]
        )
        for name in ("colmap", "nerfstudio", "ply", "pixelsplat")
    ),
    *(
        _program(
            f"c2v export --format {name}", "clips", lambda given: [given.clips, given.new("to")]
        )
        for name in ("tum", "realestate10k", "cameractrl")
    ),
    Case("`c2v train`", "dataset", _train),
    Case("`c2v generate`", "dataset", _generate),
    _program(
        "python -m eval.annotations --clip-weights none", "clips", lambda given: [given.clips]
    ),
    _program("python -m eval.trajectory", "poses", lambda given: given.pose_files),
    _program("python -m eval.video_metrics", "videos", lambda given: given.video_pairs),
    _program("python -m eval.compare", "dataset", lambda given: given.reports),
    _program("python -m fdcomp compress", "frames", lambda x: [x.depth_array, x.new("a.dep")]),
    _program("python -m fdcomp expand", "frames", lambda x: [x.depth_file, x.new("a.npy")]),
    _program("python -m fdcomp describe", "frames", lambda given: [given.depth_file]),
)
