"""The networks of `eval` on the pretended GPU."""

import json
from dataclasses import replace

import numpy as np
import open_clip
import pytest
import torch

from clipset.room import render_tour
from clipset.room.dataset import tour_row, write_rows
from clipset.support.devices import default_device
from eval import rendering
from eval.dataset.caption_check import Encoder
from eval.field import fitting
from eval.video.fid import FrameEmbedder
from eval.video.frame_scores import frame_scores, load_lpips
from eval.video.fvd import VideoEmbedder
from tests.cuda.machine import pretended_gpu
from tests.eval.commands import run
from tests.eval.networks import video_pair, write_checkpoint
from tests.eval.test_annotations import TINY_CLIP
from tests.eval.test_field import filmed


def pixels(count):
    videos = torch.as_tensor(np.stack(video_pair(0, count)), device=default_device())
    return videos.movedim(-1, 2).float()


def assert_as_on_the_cpu(compute):
    expected = compute()
    with pretended_gpu() as gpu:
        found = compute()
    assert gpu.calls > 20
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-6)


def test_frame_scores(tmp_path):
    path = write_checkpoint("alexnet", tmp_path)
    assert_as_on_the_cpu(
        lambda: list(frame_scores(*pixels(2), load_lpips(path, default_device())).values())
    )


def test_video_features(tmp_path):
    path = write_checkpoint("i3d", tmp_path)

    def features():
        embed = VideoEmbedder(path, default_device())
        return embed(embed.prepare(pixels(9)[0]))

    assert_as_on_the_cpu(features)


def test_frame_features(tmp_path):
    path = write_checkpoint("inception", tmp_path)
    assert_as_on_the_cpu(lambda: FrameEmbedder(path, default_device())(pixels(1)[0]))


def test_caption_embeddings(tmp_path):
    (tmp_path / "open_clip_config.json").write_text(json.dumps({"model_cfg": TINY_CLIP}))
    torch.save(open_clip.CLIP(**TINY_CLIP).state_dict(), tmp_path / "open_clip_pytorch_model.bin")

    def embeddings():
        encoder = Encoder(tmp_path)
        return [encoder.images(video_pair(0, 1)[0]), encoder.texts(["a green sofa"])]

    assert_as_on_the_cpu(embeddings)


@pytest.mark.filterwarnings("ignore:drawing Gaussians")
def test_novel_views(tmp_path):
    write_rows(tmp_path / "data", [tour_row(render_tour(0, 6, 32, 32, fps=15), "room")])

    def scores():
        report = run(rendering, tmp_path / "data", "--size", 32, folder=tmp_path)
        return [method["psnr"] for method in report["methods"].values()]

    assert_as_on_the_cpu(scores)


def test_the_radiance_field(monkeypatch):
    for name in ("COARSE", "FINE"):
        stage = getattr(fitting, name)
        monkeypatch.setattr(
            fitting, name, replace(stage, schedule=replace(stage.schedule, passes=1))
        )
    views, _ = filmed("tour", count=4, side=16)
    parts = views[[0]], views[[0, 1, 3]], views[[2]]
    assert_as_on_the_cpu(lambda: fitting.fit_and_render(*parts, 0, default_device()))
