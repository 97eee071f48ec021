"""Metres, from a model or a reference to conditions, samples and exports."""

import json
import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest

import annotate
import clipset
from annotate.execution.choice import Slots
from annotate.execution.pilot import pilot_cost
from annotate.execution.tasks import cluster_cpus
from annotate.own_layers.metres import measure_metres
from clipset import InputError
from clipset.cameras import relative_to_first, scale_world
from clipset.curation.selection import curate
from clipset.formats.pose_file import read_pose_file
from clipset.room import render_tour
from clipset.room.dataset import tour_row, write_rows
from clipset.samples import Sampling, TrainingSamples
from clipset.store.layer_writer import LayerWriter, make_entry
from jobs.cli import main
from tests.annotate.short_clips import run
from tests.clipset.tiny_depth_models import write_model

METRES_PER_UNIT = 4


@pytest.fixture(scope="module")
def tour():
    return render_tour(7, 14, 96, 128, fps=10)


@pytest.fixture
def clips(tour, tmp_path):
    """The tour in a unit of its own, twice. Only "known" has a layer that says which."""
    cameras = scale_world(tour.camera_from_world, 1 / METRES_PER_UNIT)
    shrunk = replace(tour, depth=tour.depth / METRES_PER_UNIT, camera_from_world=cameras)
    own = {"scores": {"median_depth": np.median(shrunk.depth)}, "scale_source": "none"}
    own["reference_camera_from_world"] = scale_world(tour.camera_from_world, 7)
    write_rows(tmp_path / "data", [tour_row(shrunk, name, **own) for name in ("known", "unknown")])
    clips = clipset.open(tmp_path / "data")
    writer = LayerWriter(clips.dataset, "metres", "truth")
    writer.add(make_entry(clips["known"], {"metres_per_unit": 4.0, "metres_spread": 0.1}, {}))
    writer.flush()
    return clipset.open(tmp_path / "data")


def test_wrong_frames_and_pixels_move_the_spread_and_not_the_factor(tour, clips):
    errors, frames = iter([1, 3, 1.1, 1, 0.2, 1, 0.9, 1]), clips[0].frames()

    def model(image, intrinsics):
        depth = tour.depth[(frames == image).all(axis=(1, 2, 3)).argmax()] * next(errors)
        depth[:10], depth[-10:] = 80, 0
        return depth[::2, ::2]

    found = measure_metres(model, clips[0])
    assert found["metres_per_unit"] == pytest.approx(METRES_PER_UNIT, rel=0.01)
    assert 0.05 < found["metres_spread"] < 0.2
    blind = measure_metres(lambda image, intrinsics: np.zeros((4, 4), np.float32), clips[0])
    assert blind == {"metres_per_unit": None, "metres_spread": None}


def test_samples_are_in_metres_or_refused(tour, clips):
    assert [(c.metres_per_unit, c.metres_spread) for c in clips] == [(4, 0.1), (None, None)]
    sampling = Sampling(frames=4, size=(96, 128), metres=True)
    with pytest.raises(InputError, match="clip unknown has no metres"):
        TrainingSamples(clips, sampling)
    assert curate(clips.dataset.root, "m", where="metres_spread < 0.2", test_share=0).train == [
        "known"
    ]
    for depth in (False, True):
        sample = TrainingSamples(
            clipset.open(clips.dataset.root, "m"), replace(sampling, depth=depth)
        )[0]
        shown = sample["target"]["indices"].numpy()
        cameras = relative_to_first(tour.camera_from_world[shown])
        np.testing.assert_allclose(sample["target"]["camera_from_world"], cameras, atol=1e-5)
        assert sample["median_depth"] == pytest.approx(np.median(tour.depth))
    np.testing.assert_allclose(sample["target"]["depth"], tour.depth[shown], rtol=0.005)


def test_exports_are_in_metres_or_refused(tour, clips, tmp_path, capsys):
    def export(form, *options):
        main(["export", str(clips.dataset.root), str(tmp_path / form), "--format", form, *options])
        return tmp_path / form

    poses = read_pose_file(
        export("cameractrl", "--metres", "--clips", "known") / "pose_files/train/known.txt"
    )
    np.testing.assert_allclose(poses.camera_from_world, tour.camera_from_world, atol=1e-6)
    scene = export("nerfstudio", "--metres", "--clips", "known") / "known"
    np.testing.assert_allclose(
        np.load(scene / "depth/000000.npy"), 1000 * tour.depth[0], rtol=0.005
    )
    vertices = [
        np.frombuffer(file.read_bytes().partition(b"end_header\n")[2], "3<f4, 3u1")["f0"]
        for file in (scene / "points.ply", export("ply") / "known.ply")
    ]
    np.testing.assert_allclose(vertices[0], METRES_PER_UNIT * vertices[1], rtol=1e-5)
    for options, cause in [
        ((), "clip unknown has no metres"),
        (("--cameras", "reference"), "its reference cameras have another unit"),
    ]:
        with pytest.raises(SystemExit) as ended:
            export("tum", "--metres", *options)
        assert cause in f"{ended.value}{capsys.readouterr().err}" and not list(
            tmp_path.glob("tum/*")
        )


def test_a_run_gets_metres_from_a_model_and_prefers_poses_in_metres(tour, tmp_path, ray_cluster):
    root, out = tmp_path / "in", tmp_path / "out"
    tour.save(root, "room")
    relative = write_model(
        tmp_path / "relative", "depth_anything", depth_estimation_type="relative"
    )
    with pytest.raises(InputError, match="gives relative depth"):
        run(root, out, metric_model=relative)
    assert not len(clipset.open(out))

    wall = write_model(tmp_path / "wall", "depth_anything", last_bias=0)  # All is 10 m away.
    pilot = run(root, out, metric_model=wall, limit=1)
    assert pilot.projection.hours > pilot_cost(pilot, 1, Slots([], []), cluster_cpus()).hours
    (clip,) = clipset.open(out)
    assert clip.metres_per_unit == pytest.approx(10 / clip.scores["median_depth"], rel=0.1)
    assert json.loads((out / "meta/layer-models.json").read_text())["metres"] == wall
    assert annotate.add_layer(out, "metres") == 0
    with pytest.raises(InputError, match="has its metres from wall, not other"):
        run(root, out, metric_model=str(shutil.copytree(wall, tmp_path / "other")))

    run(root, out, poses_in_metres=True)
    assert clipset.open(out)[0].metres_per_unit == 1
    assert curate(out, "m", where="metres_per_unit = 1", test_share=0).train == ["room"]

    # The model's figure was for the lost annotation, whose unit may have been another.
    shutil.rmtree(out / "shards")
    (out / "meta/layer-models.json").unlink()
    run(root, out)  # The unit of these poses is remembered.
    clips = clipset.open(out)
    assert clips.layer("metres")["metres_per_unit"].to_pylist() == [None]
    assert clips[0].metres_per_unit == 1


def test_a_sensor_gives_metres_and_counts_before_a_model(tour, clips, tmp_path, ray_cluster):
    (folder := tmp_path / "in/known/depth").mkdir(parents=True)
    for time, depth in zip(tour.timestamps_us[3::4], tour.depth[3::4], strict=True):
        millimetres = np.round(2000 * depth[::2, ::2]).astype(np.uint16)  # Twice the model's.
        millimetres[:10] = 0
        cv2.imwrite(str(folder / f"{time}.png"), millimetres)
    main(["layer", str(root := clips.dataset.root), "metres", "--sensor-depth", f"{tmp_path}/in"])
    known, unknown = clipset.open(root)
    assert known.metres_per_unit == pytest.approx(2 * METRES_PER_UNIT, rel=0.01)
    assert known.metres_spread < 0.01 and unknown.metres_per_unit is None
    assert curate(root, "m", where="metres_per_unit > 7", test_share=0).train == ["known"]
    with pytest.raises(InputError, match="holds no folder CLIP/depth"):
        annotate.add_layer(root, "metres", sensor_depth=folder)
