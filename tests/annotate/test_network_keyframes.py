"""Which frames a network sees in a run, and in a dataset that is resumed."""

import json
from dataclasses import replace

import numpy as np
import pytest

import annotate
import clipset
from annotate import Settings
from annotate.settings import with_preset
from benchmarks.erring_network import ErringNetwork, Errors
from clipset.room import render_tour
from clipset.store.folder import DatasetFolder
from clipset.video import read_video
from eval.depth_errors import depth_errors
from tests.annotate.test_network_prior import part

pytestmark = pytest.mark.usefixtures("ray_cluster")

TOUR = render_tour(2, 32, 144, 256)
FIRST, SECOND = part(TOUR, slice(16)), part(TOUR, slice(16, None))


def load(weights):
    videos = [read_video(f"{weights}/{name}.mp4") for name in ("first", "second")]
    return ErringNetwork(replace(TOUR, frames=np.concatenate(videos)), Errors())


@pytest.fixture
def run(tmp_path):
    FIRST.save(tmp_path / "in", "first")
    replace(SECOND, timestamps_us=FIRST.timestamps_us).save(tmp_path / "in", "second")
    network = {"geometry": f"{__name__}:load", "geometry_weights": str(tmp_path / "in")}
    settings = Settings(**network, captioner="none", device="cpu")

    def run(name="first", **options):
        annotate.run(tmp_path / f"in/{name}.txt", tmp_path / "out", replace(settings, **options))
        return clipset.open(tmp_path / "out")[name]

    return run


@pytest.mark.parametrize("poses", ["estimate", "reference"])
def test_a_network_sees_keyframes_and_every_frame_gets_depth(run, poses):
    clip = run(poses=poses)
    assert clip.scores["keyframe_share"] < 0.7
    assert clip.depth().all()
    assert depth_errors(clip.depth(), FIRST.depth, align_scale=True)["median_relative_error"] < 0.01
    assert np.median(clip.depth() / FIRST.depth) == pytest.approx(1, abs=0.05)


def test_a_dataset_that_records_no_keyframes_resumes_with_every_frame(run, tmp_path):
    assert run(keyframes="all").scores["keyframe_share"] == 1
    file = DatasetFolder(tmp_path / "out").settings
    saved = json.loads(file.read_text())
    file.write_text(json.dumps({k: v for k, v in saved.items() if k not in ("keyframes", "depth")}))
    clip = run("second")
    assert (clip.provenance["keyframes"], clip.scores["keyframe_share"]) == ("all", 1)


def test_cameras_alone(run):
    clip = run(depth="none")
    assert "no_depth" in clip.flags
    assert not clip.depth().any()
    assert clip.scores["median_depth"] == pytest.approx(np.median(FIRST.depth), rel=0.1)


def test_the_thesis_preset_shows_every_frame_of_a_hundred():
    settings = with_preset(Settings(preset="thesis"))
    assert (settings.keyframes, settings.chunk_frames) == ("all", 100)
