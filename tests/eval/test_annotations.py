import json
from dataclasses import replace

import numpy as np
import open_clip
import pytest
import torch
from PIL import Image
from safetensors.torch import save_file

import clipset
from clipset.cameras import arc_length, centres, scale_world
from clipset.errors import InputError
from clipset.room import render_tour
from clipset.room.dataset import tour_row, write_rows
from clipset.store.folder import append_record
from clipset.store.subsets import write_subset
from eval import annotations
from eval.annotations import evaluate_annotations
from eval.dataset import caption_check
from tests.eval.commands import run

TINY_CLIP = {
    "embed_dim": 16,
    "vision_cfg": {"image_size": 32, "patch_size": 16, "width": 64, "layers": 1},
    "text_cfg": {"width": 16, "heads": 2, "layers": 1},
}
CAPTIONS = {"exact": "A red sofa.", "off": "A long table.", "given": "An empty hall."}


@pytest.fixture(scope="module")
def rooms(tmp_path_factory):
    """The input and output of a run: an exact clip, one with known errors, one not estimated."""
    folder = tmp_path_factory.mktemp("rooms")
    tours = {name: render_tour(seed, 6, 32, 48, fps=5) for seed, name in enumerate(CAPTIONS)}
    off = tours["off"]
    columns = {
        "exact": {"depth_cameras": "estimated", "split": "train"},
        "off": {
            "depth_cameras": "estimated",
            "split": "test",
            "camera_from_world": scale_world(off.camera_from_world, 2),
            "intrinsics": off.intrinsics * [[1.1], [1.1], [1]],
        },
        "given": {"split": "train"},
    }
    rows = [tour_row(tours[name], name, caption=CAPTIONS[name], **columns[name]) for name in tours]
    write_rows(folder / "output", rows)
    tours["exact"].save(folder / "input" / "exact", "exact")
    off.depth[:] *= 2
    off.save(folder / "input" / "off", "off")
    return folder / "input", folder / "output", tours


@pytest.fixture(scope="module")
def tiny_clip():
    torch.manual_seed(0)
    return open_clip.CLIP(**TINY_CLIP).eval().requires_grad_(False)


def test_known_errors_come_out(rooms, tmp_path, capsys):
    source, output, tours = rooms
    options = "--sensor-depth", source, "--clip-weights", "none"
    report = run(annotations, output, *options, folder=tmp_path)
    exact, off, given = (report["per_clip"][name] for name in CAPTIONS)
    assert (report["clips"], report["camera_clips"], report["depth_clips"]) == (3, 2, 2)
    assert "rra_5" not in given  # Its cameras are the reference: they would flatter the figures.
    assert (report["rra_5"], report["rta_5"], report["auc_30"]) == (100, 100, 100)
    positions = centres(tours["off"].camera_from_world)
    assert off["ate_rmse"] == pytest.approx(np.sqrt(positions.var(axis=0).sum()))
    assert (exact["focal_error"], off["focal_error"]) == pytest.approx((0, 10))
    assert exact["depth_median_relative_error"] < 0.004 and exact["depth_coverage"] == 1
    assert off["depth_median_relative_error"] == pytest.approx(0.5, abs=0.004)
    assert (off["depth_within_1_25"], off["aligned_depth_within_1_25"]) == (0, 1)

    statistics = report["statistics"]
    assert [statistics[split]["clips"] for split in ("all", "train", "test")] == [3, 2, 1]
    assert statistics["all"]["length_s"] == pytest.approx({"mean": 1, "std": 0})
    assert statistics["test"]["displacement"]["mean"] == pytest.approx(2 * arc_length(positions))
    assert "captions: not computed" in capsys.readouterr().out


def test_clips_that_the_annotation_failed_on_count_against_it(rooms, tiny_clip, tmp_path):
    source, _, tours = rooms
    without_depth = replace(tours["off"], depth=0 * tours["off"].depth)
    rows = [
        tour_row(tours["exact"], "exact", caption="A sofa.", depth_cameras="estimated"),
        tour_row(without_depth, "off", caption=None, depth_cameras="estimated"),
        tour_row(tours["given"], "given", caption="A hall."),
    ]
    write_rows(tmp_path / "output", rows)
    rejections = clipset.open(tmp_path / "output").dataset.rejections
    for kind in "bad geometry", "missing video":
        append_record(rejections, {"id": kind, "kind": kind, "reason": ""})
    (tmp_path / "open_clip_config.json").write_text(json.dumps({"model_cfg": TINY_CLIP}))
    save_file(tiny_clip.state_dict(), tmp_path / "open_clip_model.safetensors")
    report = evaluate_annotations(
        tmp_path / "output", sensor_depth=source, clip_weights=str(tmp_path)
    )
    assert (report["rejected"], report["failed"]) == (2, 2)
    assert (report["rra_5"], report["rra_5_all"]) == pytest.approx((100, 200 / 3))
    assert (report["depth_within_1_25"], report["depth_within_1_25_all"]) == (1, 1 / 3)
    assert report["frame_to_caption_all"] == pytest.approx(report["frame_to_caption"] * 2 / 3)


def test_sensor_depth_that_fits_no_clip_is_refused(rooms, tmp_path):
    with pytest.raises(InputError, match="holds no folder CLIP/depth"):
        evaluate_annotations(rooms[1], sensor_depth=tmp_path)
    (tmp_path / "exact" / "depth").mkdir(parents=True)
    Image.new("L", (48, 32)).save(tmp_path / "exact" / "depth" / "0.png")
    with pytest.raises(InputError, match=r"0\.png: not a 16-bit"):
        evaluate_annotations(rooms[1], sensor_depth=tmp_path)


def test_captions_score_the_diagonal_of_open_clips_own_softmax(rooms, tiny_clip, tmp_path):
    (tmp_path / "open_clip_config.json").write_text(json.dumps({"model_cfg": TINY_CLIP}))
    save_file(tiny_clip.state_dict(), tmp_path / "open_clip_model.safetensors")
    others = {f"{name}.mp4": [f"a picture of {name}"] for name in CAPTIONS}
    (tmp_path / "others.json").write_text(json.dumps(others))
    report = evaluate_annotations(
        rooms[1], captions=tmp_path / "others.json", clip_weights=str(tmp_path)
    )

    clips, transform = clipset.open(rooms[1]), open_clip.image_transform(32, is_train=False)
    pixels = torch.stack([transform(Image.fromarray(clips[name].frames(0))) for name in CAPTIONS])
    frames = tiny_clip.encode_image(pixels, normalize=True)
    ours, theirs = (
        tiny_clip.encode_text(open_clip.tokenize(list(texts)), normalize=True)
        for texts in (CAPTIONS.values(), (first for (first,) in others.values()))
    )
    for key, (queries, keys) in {
        "frame_to_caption": (frames, ours),
        "frame_to_other_caption": (frames, theirs),
        "caption_to_other_caption": (ours, theirs),
    }.items():
        expected = (tiny_clip.logit_scale.exp() * queries @ keys.T).softmax(-1).diagonal().tolist()
        assert [report["per_clip"][name][key] for name in CAPTIONS] == pytest.approx(expected, 1e-4)


def test_a_weights_file_is_fed_pixels_as_the_laion_model_expects(tiny_clip, tmp_path, monkeypatch):
    monkeypatch.setitem(open_clip.factory._MODEL_CONFIGS, caption_check.ARCHITECTURE, TINY_CLIP)
    state, path = tiny_clip.state_dict(), tmp_path / "model.safetensors"
    save_file(state, path)
    found = caption_check.Encoder(path).images([np.full((32, 32, 3), 255, np.uint8)])
    assert found == pytest.approx(
        tiny_clip.encode_image(torch.ones(1, 3, 32, 32)).numpy(), abs=1e-5
    )
    del state["visual.proj"]
    save_file(state, path)
    with pytest.raises(InputError, match="not an open_clip model"):
        caption_check.Encoder(path)


def test_missing_weights_are_never_replaced_by_random_ones(rooms, tmp_path):
    report = evaluate_annotations(rooms[1], clip_weights=str(tmp_path / "absent.safetensors"))
    assert (
        report["frame_to_caption"] is None and "no such file" in report["not_computed"]["captions"]
    )
    (tmp_path / "open_clip_config.json").write_text(json.dumps({"model_cfg": TINY_CLIP}))
    with pytest.raises(InputError, match="not an open_clip model"):
        evaluate_annotations(rooms[1], clip_weights=str(tmp_path))


def test_a_caption_competes_with_just_its_candidates():
    alike, distinct = np.ones((50, 4)), np.eye(50)
    assert caption_check.similarity(alike, alike, 100, 20) == pytest.approx(np.full(50, 1 / 20))
    assert caption_check.similarity(distinct, distinct, 100, 20) == pytest.approx(np.ones(50))


def test_an_empty_subset_is_named(rooms):
    write_subset(clipset.open(rooms[1]).dataset, "none", [], [], {})
    with pytest.raises(InputError, match="holds no clips in subset none"):
        evaluate_annotations(rooms[1], subset="none")
