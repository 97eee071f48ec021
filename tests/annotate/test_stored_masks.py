"""Masks from the depth stage to their readers, and rows that have cameras alone."""

import json
import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest

import clipset
from annotate import Settings, add_layer
from annotate.execution.saving import Saver
from annotate.geometry.interface import Anchors
from annotate.geometry.solution import Solution
from annotate.later_layers import LaterLayers
from annotate.own_layers import choose_model
from annotate.own_layers.masks import measure_masks
from annotate.planning.holdings import Origin
from annotate.planning.plan import ClipPlan
from annotate.rows import RowAssembler
from clipset import InputError
from clipset.curation.selection import curate
from clipset.formats.writing.points import lift
from clipset.formats.writing.run import export_clips
from clipset.formats.writing.settings import ExportSettings
from clipset.masks import MaskLabel
from clipset.pictures import MASK_COLOURS, draw_clip, draw_depth
from clipset.report.overview import summarise
from clipset.room import render_tour
from clipset.room.dataset import tour_row, write_rows
from clipset.samples import Sampling, TrainingSamples
from clipset.store.folder import DatasetFolder
from clipset.store.layer_writer import LayerWriter, make_entry
from clipset.store.upkeep import changed_clips

FRAMES, HEIGHT, WIDTH = 6, 48, 64
SAMPLING = Sampling(frames=2, size=(HEIGHT, HEIGHT), context=(1, 1))


@pytest.fixture(scope="module")
def tour():
    return render_tour(3, FRAMES, HEIGHT, WIDTH, fps=5)


@pytest.fixture
def masks():
    labels = np.zeros((FRAMES, HEIGHT, WIDTH), np.uint8)
    labels[:, :4], labels[:, -4:] = MaskLabel.SKY, MaskLabel.OVERLAY
    for frame, own in enumerate(labels):
        own[12:36, 4 * frame :][:, :16] = MaskLabel.MOVING
    return labels


def save(tour, folder, masks, depth="estimate"):
    """The tour in two pieces, through the assembler and the saver of an annotation run."""
    origin, settings = Origin("a", 1, "", "", "pixels"), Settings(captioner="none", depth=depth)
    assembler = RowAssembler(settings, {"source": "a.mp4", "split": None}, origin, {})
    columns = (tour.frames, tour.depth, np.sign(tour.depth), masks)
    pieces = [
        assembler.pack(*(each[part] for each in columns))
        if depth != "none"
        else assembler.pack(tour.frames[part], None, None)
        for part in (slice(2), slice(2, None))
    ]
    anchors = [Anchors(np.zeros(1, int), np.zeros((1, 2)), np.median(tour.depth)[None])]
    cameras, moves = (tour.camera_from_world, tour.intrinsics), np.ones(1, bool)
    solution = Solution(*cameras, [range(FRAMES)], np.ones(1), moves, anchors=anchors)
    times = tour.timestamps_us
    plan = ClipPlan("a", None, times, np.arange(FRAMES), times, settings.max_size, None)
    scores = {} if depth == "none" else {"flat_confidence": 0.0}
    dataset = DatasetFolder(folder)
    with dataset.locked(), Saver(dataset) as saver:
        saver.save(assembler.join(plan, solution, pieces, scores, {})[0], {}, False)
    return clipset.open(folder)


def test_masks_reach_clips_conditions_samples_pictures_and_exports(tour, masks, tmp_path):
    (clip,) = clips = save(tour, tmp_path / "data", masks)
    assert clip.masks().dtype == np.uint8 and (clip.masks() == masks).all()
    assert (clip.masks([4, 1]) == masks[[4, 1]]).all() and (clip.masks(-1) == masks[-1]).all()
    assert clip.moving_share == clip.scores["moving_share"] == 1 / 8
    assert curate(tmp_path / "data", "m", where="moving_share > 0.1", test_share=0).train == ["a"]

    target = TrainingSamples(clips, replace(SAMPLING, masks=True))[0]["target"]
    np.testing.assert_array_equal(target["masks"], masks[target["indices"].numpy(), :, 8:-8])
    (picture,) = draw_depth(clip, [2], HEIGHT, WIDTH)
    for label, colour in MASK_COLOURS.items():
        np.testing.assert_array_equal((picture == colour).all(axis=-1), masks[2] == label)

    cloud = lift(clip, range(FRAMES), 10**5)
    assert len(cloud.points) == (masks == MaskLabel.STATIC).sum()
    for form in ("colmap", "nerfstudio"):
        export_clips(tmp_path / "data", tmp_path / form, ExportSettings(form, every=2))
        mask = cv2.imread(str(tmp_path / form / "a/masks/000002.jpg.png"), cv2.IMREAD_UNCHANGED)
        np.testing.assert_array_equal(mask, 255 * np.isin(masks[2], (0, 2)))
    frames = json.loads((tmp_path / "nerfstudio/a/transforms.json").read_text())["frames"]
    assert frames[1]["mask_path"] == "masks/000002.jpg.png"


def test_no_row_appears_without_its_masks_or_with_those_of_a_killed_run(
    tour, masks, tmp_path, monkeypatch
):
    def die_after(writer, flush=LayerWriter.flush):
        flush(writer)
        raise KeyboardInterrupt

    for earlier in (masks[::-1], 0 * masks, masks[:, ::-1]):
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(LayerWriter, "flush", die_after)
            save(tour, tmp_path, earlier)
        assert not len(clipset.open(tmp_path))
    clips = save(tour, tmp_path, masks)
    assert (clips["a"].masks() == masks).all()
    assert [key[0] for key, *_ in clips["a"].require_masks().entries if key[0]] == ["a"]
    with clips.dataset.locked():
        assert (changed_clips(clips, {0: {"id": "b"}})["b"].masks() == masks).all()


def test_a_clip_without_masks_says_how_to_find_them(tmp_path):
    write_rows(tmp_path, [tour_row(render_tour(3, 8, 96, 128, fps=5), "old")])
    (clip,) = clips = clipset.open(tmp_path)
    assert (clip.has_masks, clip.moving_share) == (False, None)
    for read in (clip.masks, lambda: TrainingSamples(clips, replace(SAMPLING, masks=True))):
        with pytest.raises(InputError, match="old has no masks; `c2v layer DATASET masks`"):
            read()
    assert measure_masks(clip)["moving_share"] < 0.01


def test_cameras_alone_are_described_as_with_depth_and_refused_where_it_is_needed(
    tour, masks, tmp_path
):
    whole = save(tour, tmp_path / "whole", masks)["a"]
    (clip,) = clips = save(tour, tmp_path / "data", None, depth="none")
    assert clip.flags == ("no_depth",) and not clip.has_depth and not clip.depth().any()
    assert clip.motion == whole.motion != ("still",)
    assert clip.scores["travel"] == pytest.approx(whole.scores["travel"], rel=0.1)
    assert "no_depth 1" in str(summarise(clips)) and draw_clip(clip).shape == draw_clip(whole).shape
    sample = TrainingSamples(clips, replace(SAMPLING, drop_unrelated=True))[0]
    assert sample["scale"] == pytest.approx(3 / np.median(tour.depth))

    def export(form):
        export_clips(tmp_path / "data", tmp_path / form, ExportSettings(form))
        return {path.name for path in (tmp_path / form / "a").iterdir()}

    assert export("nerfstudio") == {"images", "transforms.json"}
    assert export("colmap") == {"images", "sparse"}
    with_depth = replace(SAMPLING, depth=True)
    for use in (clip.masks, lambda: export("ply"), lambda: TrainingSamples(clips, with_depth)[0]):
        with pytest.raises(InputError, match="annotated with --depth none"):
            use()


def test_a_users_layer_with_a_name_of_ours_is_neither_read_as_ours_nor_written_to(tour, tmp_path):
    write_rows(tmp_path, [tour_row(tour, "old", scores={"median_depth": 3})])
    clips = clipset.open(tmp_path)
    for name in ("masks", "segments", "metres"):
        writer = LayerWriter(clips.dataset, name, "")
        writer.add(make_entry(clips[0], {"people": 2}, {}))
        writer.flush()
        with pytest.raises(InputError, match=f"layers/{name}: .* rename the folder"):
            add_layer(tmp_path, name, redo=True)
    with pytest.raises(InputError, match=r"layers/masks: .* rename the folder"):
        LaterLayers(clips.dataset, Settings())
    (clip,) = clipset.open(tmp_path)
    assert (clip.has_masks, clip.moving_share, clip.metres_per_unit) == (False, None, None)
    assert (clip.still_depth() == clip.depth()).all() and clip.layer("masks") == {"people": 2}
    (tmp_path / "layers/masks").rename(tmp_path / "layers/mine")
    LaterLayers(clips.dataset, Settings())
    assert clipset.open(tmp_path)[0].layer("mine") == {"people": 2}


def test_a_run_outlasts_a_mask_model_that_nobody_named(tour, masks, tmp_path, capsys, ray_cluster):
    clips = save(tour, tmp_path, masks)
    with clips.dataset.locked():
        choose_model(clips.dataset, "segments", str(tmp_path / "absent"))
        LaterLayers(clips.dataset, Settings(device="cpu")).add(clips)
    assert "Masks are not completed" in "".join(capsys.readouterr())
    assert (clipset.open(tmp_path)[0].masks() == masks).all()
    shutil.rmtree(tmp_path / "layers")  # The row still says that things move.
    assert add_layer(tmp_path, "segments") == 0
