"""From videos on S3 to a trained model: a real Ray, a real server, and the commands."""

import signal
from dataclasses import replace

import pytest
import torch
from torch.utils.data import DataLoader

import clipset
from annotate.execution.cluster import ray_session
from benchmarks.local_s3 import ACCESS_KEY, SECRET_KEY, upload
from clipset.room import render_tour
from clipset.samples import Sampling, Stream, TrainingSamples
from eval.annotations import evaluate_annotations
from jobs.cli import main
from tests.models import runs

ANNOTATING = "--geometry", "sfm", "--captioner", "none", "--poses", "reference"


def c2v(*arguments):
    handler = signal.getsignal(signal.SIGTERM)
    try:
        main(list(map(str, arguments)))
    finally:
        signal.signal(signal.SIGTERM, handler)


@pytest.fixture(scope="module")
def output(s3_server, tmp_path_factory):
    """Annotated in two runs: the second has more input, and leaves the first's shard alone."""
    input, output = s3_server.bucket / "vidéos [1]", s3_server.bucket / "the output"
    local, tour = tmp_path_factory.mktemp("input"), render_tour(7, 12, 96, 128, fps=10)
    tour.save(local / "train", "first")
    (local / "lost.txt").write_bytes((local / "train/first.txt").read_bytes())
    with ray_session(num_cpus=1):
        upload(local, input)
        c2v("annotate", input, output, *ANNOTATING)
        (first,) = (output / "shards").iterdir()
        replace(tour, frames=tour.frames[..., ::-1].copy()).save(local / "test", "second")
        upload(local / "test", input / "test")
        c2v("annotate", input, output, *ANNOTATING)
    assert min((output / "shards").iterdir()).stat() == first.stat()
    c2v("annotate", input, output, *ANNOTATING)
    return output


@pytest.fixture(scope="module")
def copy(output, tmp_path_factory):
    folder = tmp_path_factory.mktemp("copy")
    for file in output.files_below():
        (target := folder / file.relative_to(output)).parent.mkdir(exist_ok=True, parents=True)
        target.write_bytes(file.read_bytes())
    return folder


def test_each_clip_is_there_once_and_no_key_is(output, copy):
    clips = clipset.open(str(output))
    assert [(clip.id, clip.split) for clip in clips] == [("first", "train"), ("second", "test")]
    assert list(clips.rejected) == ["lost"]
    assert len(clips.dataset.shard_names()) == 2
    assert not (output / "meta/lock").exists()
    for content in runs.contents(copy).values():
        assert ACCESS_KEY.encode() not in content and SECRET_KEY.encode() not in content


@pytest.mark.parametrize("start_method", ["fork", "spawn"])
def test_workers_load_what_a_local_copy_gives(output, copy, start_method):
    def batches(folder, **workers):
        samples = TrainingSamples(folder, Sampling(frames=3, size=(32, 32), depth=True))
        loader = DataLoader(samples, sampler=Stream(samples, seed=0, epochs=3), **workers)
        return [(batch["target"], batch["context"]) for batch in loader]

    expected = batches(copy)
    loaded = batches(str(output), num_workers=1, multiprocessing_context=start_method, timeout=120)
    assert len(expected) == 3
    torch.testing.assert_close(loaded, expected, rtol=0, atol=0)
    assert len(clipset.open(output)) == 2  # The parent's connection has survived.


def test_the_commands_that_take_an_output(output, copy, tmp_path):
    (output.parent / "captions.json").write_bytes(b'{"second": "A room."}')
    c2v("caption", output, "--captions", output.parent / "captions.json")
    c2v("curate", output, "all")
    assert clipset.open(output, "all/test")["second"].caption == "A room."
    c2v("inspect", output)
    assert b"A room." in (output / "meta/report.html").read_bytes()
    for name, folder in {"remote": output, "local": copy}.items():
        c2v("export", folder, tmp_path / name, "--format", "tum")
    remote, local = (runs.contents(tmp_path / name) for name in ("remote", "local"))
    assert {name for name in local if remote[name] != local[name]} == {"clips.json"}  # The caption.
    assert evaluate_annotations(str(output))["per_clip"] == evaluate_annotations(copy)["per_clip"]


def test_training_and_generating(output, tmp_path):
    model = "--model", runs.write_settings(tmp_path / "speck.json"), "--preset", "tiny"
    weights = "--weights", runs.write_autoencoder(tmp_path / "autoencoder.safetensors")
    with runs.one_thread():
        c2v("train", output, tmp_path / "run", *model, *weights, "--steps", 1)
        c2v("generate", tmp_path / "run", tmp_path / "out", "--data", output, "--steps", 1)
    assert [video.name for video in (tmp_path / "out/generated").iterdir()] == ["second.mp4"]
