"""The job's model actors, on a real Ray whose GPUs are logical."""

import asyncio
import json
import os
import threading
import warnings
from dataclasses import replace

import numpy as np
import pytest
import ray
import torch

import annotate
import clipset
import fdcomp
from annotate import Settings, captions
from annotate.execution.captioning import CaptionService
from annotate.execution.placement import Slot
from annotate.execution.recaption import caption_dataset
from annotate.execution.tasks import Tasks, gather, run_to_end
from annotate.geometry import vggt
from annotate.geometry.interface import ChunkTooLargeError, Geometry
from clipset import InputError
from clipset.cameras import pinhole, rigid
from clipset.room import render_tour
from tests.annotate import tiny_nvila, tiny_vggt

pytestmark = pytest.mark.usefixtures("ray_cluster")

UNCHECKED = Settings(geometry="vggt", refine=False, self_check=False, captioner="none", gpu_gib=80)


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    root = tmp_path_factory.mktemp("input")
    render_tour(0, 20, 48, 256).save(root, "long")
    render_tour(1, 3, 48, 256).save(root, "short")
    return root


class Wall:
    """Stands in for a network with little memory: it slides along a wall."""

    def __init__(self, weights):
        pass

    def __call__(self, prepared, intrinsics):
        if (count := len(prepared)) > 10:
            raise ChunkTooLargeError("out of GPU memory")
        cameras = rigid(np.eye(3), np.arange(count)[:, None] * [0.01, 0, 0])
        ones = np.ones((count, 8, 16), np.float32)
        return Geometry(cameras, pinhole(np.ones(count), 2.0), 3 * ones, ones)


def name_the_gpu(clips):
    return [f"GPU {os.environ['CUDA_VISIBLE_DEVICES']}." for _ in clips]


def test_the_thesis_preset_runs_both_networks(inputs, tmp_path):
    settings = Settings(
        preset="thesis",
        geometry_weights=str(tiny_vggt.write_tiny_checkpoint(tmp_path / "model.pt")),
        captioner=str(tiny_nvila.write_tiny_checkpoint(tmp_path / "nvila")),
        chunk_frames=12,
    )
    annotate.run(inputs, tmp_path / "out", settings)
    clip = clipset.open(tmp_path / "out")["long"]
    assert fdcomp.info(clip.blob("depth")).codec == "trvl"
    assert clip.depth().shape == clip.confidence().shape == (20, 98, 518)
    assert clip.depth().min() > 0
    assert clip.confidence().min() >= 1
    assert clip.caption.endswith(".")
    made_by = {name: clip.provenance[name] for name in ("geometry_weights", "captioner", "refine")}
    assert made_by == {"geometry_weights": "model.pt", "captioner": "nvila", "refine": False}


def test_auto_puts_both_models_on_gpus_and_halves_chunks_that_do_not_fit(
    inputs, tmp_path, monkeypatch
):
    monkeypatch.setattr(vggt, "BACKEND", replace(vggt.BACKEND, load=Wall))
    monkeypatch.setattr(captions, "load_captioner", lambda name: name_the_gpu)
    settings = replace(UNCHECKED, geometry="auto", captioner="auto")
    summary = annotate.run(inputs, tmp_path, settings)
    clip = clipset.open(tmp_path)["long"]
    assert summary.halved_chunk_frames == clip.provenance["chunk_frames"] == 10
    assert (clip.provenance["geometry"], clip.provenance["captioner"]) == (
        "vggt",
        captions.NVILA_15B,
    )
    assert clip.caption in ("GPU 0.", "GPU 1.")
    assert clip.depth().shape == (20, 8, 16)


def test_models_that_do_not_fit_are_refused_at_the_start(inputs, tmp_path):
    with pytest.raises(InputError, match=r"VGGT-1B needs \d+ GiB .* 2 of 24 GiB"):
        annotate.run(inputs, tmp_path, Settings(preset="thesis", gpu_gib=24))


def test_gpus_that_were_asked_of_an_autoscaler_are_given_up(inputs, tmp_path, monkeypatch):
    asked = []
    monkeypatch.setattr("annotate.execution.choice.is_joining_cluster", lambda: True)
    monkeypatch.setattr(
        "annotate.execution.choice.request_resources", lambda bundles: asked.append(bundles)
    )
    with pytest.raises(InputError, match="GPU memory"):
        annotate.run(inputs, tmp_path, Settings(preset="thesis", gpu_gib=24, gpu_wait=2))
    assert (asked[0], asked[-1]) == ([{"GPU": 1}] * 2, [])


def test_bad_weights_end_the_run_and_blame_no_clip(inputs, tmp_path):
    (tmp_path / "model.pt").write_bytes(b"half a download")
    settings = replace(UNCHECKED, geometry_weights=str(tmp_path / "model.pt"), device="cpu")
    with pytest.raises(InputError, match=r"model\.pt"):
        annotate.run(inputs, tmp_path / "out", settings)
    assert not clipset.open(tmp_path / "out").rejected


def test_a_gpu_that_torch_cannot_use_ends_the_run_and_blames_no_clip(inputs, tmp_path):
    if torch.cuda.is_available():
        pytest.skip("the GPUs are real")
    weights = tiny_vggt.write_tiny_checkpoint(tmp_path / "model.pt")
    with pytest.raises(InputError, match=r"cannot use the GPU .* --device cpu"):
        annotate.run(inputs, tmp_path / "out", replace(UNCHECKED, geometry_weights=str(weights)))
    assert not clipset.open(tmp_path / "out").rejected


def test_each_warning_of_the_workers_is_told_once(capsys):
    tasks = Tasks(60)
    texts = ["3 frames are dark", "12 frames are dark", "runs uncompiled", "runs uncompiled"]
    run_to_end(gather(tasks.run(warnings.warn, text) for text in texts))
    dark, uncompiled = sorted(capsys.readouterr().out.splitlines())
    assert dark.endswith(" frames are dark")
    assert uncompiled == "Warning from warn: runs uncompiled"


def test_what_libraries_log_in_a_worker_is_told_if_they_would_print_it(capsys):
    def log():
        import logging

        from transformers.utils.logging import get_logger

        get_logger("transformers.generation").warning("%s is too long", "a prompt")
        get_logger("transformers.generation").info("all is well")
        logging.getLogger("plugin").error("no handler")
        logging.getLogger("urllib3.connectionpool").warning("retrying, which it keeps to itself")

    run_to_end(Tasks(60).run(log))
    assert capsys.readouterr().out.splitlines() == [
        "Warning from log: a prompt is too long",
        "Warning from log: no handler",
    ]


def test_a_failed_caption_keeps_the_geometry_and_can_be_redone(inputs, tmp_path, monkeypatch):
    monkeypatch.setattr(vggt, "BACKEND", replace(vggt.BACKEND, load=Wall))
    monkeypatch.setattr(captions, "load_captioner", lambda name: lambda clips: os._exit(1))
    settings = replace(UNCHECKED, captioner=captions.SMOLVLM, device="cpu", chunk_frames=10)
    output = tmp_path / "out"
    assert annotate.run(inputs / "short.txt", output, settings).without_caption == 1
    depth = clipset.open(output)["short"].depth()

    monkeypatch.setattr(captions, "load_captioner", lambda name: lambda clips: ["A room."])
    summary = annotate.run(inputs / "short.txt", output, settings)
    assert (summary.clips, summary.captions_added) == (0, 1)
    assert clipset.open(output)["short"].caption == "A room."

    (tmp_path / "captions.json").write_text(json.dumps({"short.mp4": ["A den."]}))
    assert caption_dataset(output, captions_file=tmp_path / "captions.json", only_missing=True) == 0
    assert caption_dataset(output, captions_file=tmp_path / "captions.json") == 1
    assert clipset.open(output)["short"].caption == "A den."
    np.testing.assert_array_equal(clipset.open(output)["short"].depth(), depth)


def test_a_captioner_that_cannot_be_restarted_leaves_no_clip_waiting(tmp_path, monkeypatch):
    def load_once(name):
        (tmp_path / "loaded").touch(exist_ok=False)
        return lambda clips: os._exit(1)

    async def caption_three():
        await service.pool.start()
        return await gather(service(ray.put(number)) for number in range(3))

    monkeypatch.setattr(captions, "load_captioner", load_once)
    service = CaptionService("model", [Slot(gpu_share=1.0)], Tasks(60), 60)
    try:
        outcomes = run_to_end(caption_three())
    finally:
        service.pool.stop()
    assert ["File exists" in str(outcome) for outcome in outcomes] == [True] * 3


def test_a_captioned_clip_does_not_wait_for_later_batches(monkeypatch):
    def captioner(clips):
        if 9 in clips:
            threading.Event().wait()
        return [f"One of {len(clips)}."] * len(clips)

    async def caption_ten():
        await service.pool.start()
        calls = [asyncio.create_task(service(ray.put(number))) for number in range(10)]
        return [await call for call in calls[:8]]

    monkeypatch.setattr(captions, "load_captioner", lambda name: captioner)
    service = CaptionService("model", [Slot(gpu_share=1.0)], Tasks(60), 60)
    try:
        assert run_to_end(caption_ten()) == ["One of 8."] * 8
    finally:
        service.pool.stop()
