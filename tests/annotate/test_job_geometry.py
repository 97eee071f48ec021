"""The job's ways through the geometry stages, on a real Ray."""

from dataclasses import replace

import numpy as np
import pytest

import annotate
import clipset
from annotate import Settings, stages
from annotate.geometry import vggt
from annotate.geometry.interface import Geometry, GeometryError
from clipset.room import render_tour
from clipset.video import read_video, write_video
from eval.depth_errors import depth_errors

pytestmark = pytest.mark.usefixtures("ray_cluster")


@pytest.fixture(scope="module")
def tour():
    return render_tour(7, 14, 96, 128, fps=10)


def test_bad_geometry_is_retried_and_then_rejected_but_a_mismatch_at_once(
    tour, tmp_path, monkeypatch
):
    root, log = tmp_path / "in", tmp_path / "attempts"
    tour.save(root, "second")
    rolls = [np.roll(tour.frames[0], (4 * step, 0), (0, 1)) for step in range(len(tour.frames))]
    replace(tour, frames=np.array(rolls)).save(root, "other")
    tour.save(root, "blank")
    write_video(root / "blank.mp4", np.full_like(tour.frames, 128), tour.timestamps_us)

    def estimate(solver, plan, chunk, tracks, attempt, real=stages.estimate):
        with log.open("a") as file:
            print(plan.id, attempt, file=file)
        if (plan.id, attempt) == ("second", 0):
            raise GeometryError("no luck")
        return real(solver, plan, chunk, tracks, attempt)

    monkeypatch.setattr(stages, "estimate", estimate)
    annotate.run(root, tmp_path / "out", Settings(captioner="none"))
    clips = clipset.open(tmp_path / "out")
    assert [(clip.id, clip.provenance["attempt"]) for clip in clips] == [("second", 1)]
    kinds = {each["id"]: each["kind"] for each in clips.rejections}
    assert kinds == {"blank": "bad geometry", "other": "video and poses differ"}
    tried = ["blank 0", "blank 1", "blank 2", "other 0", "second 0", "second 1"]
    assert sorted(log.read_text().splitlines()) == tried


def test_reference_poses_are_kept_and_depth_agrees_with_them(tour, tmp_path):
    tour.save(tmp_path / "in", "room")
    annotate.run(tmp_path / "in", tmp_path / "out", Settings(captioner="none", poses="reference"))
    (clip,) = clipset.open(tmp_path / "out")
    np.testing.assert_array_equal(clip.camera_from_world, clip.reference_camera_from_world)
    assert clip.depth_cameras == "reference"
    assert depth_errors(clip.depth(), tour.depth)["median_relative_error"] < 0.05


def test_the_public_call_gives_what_the_job_stores(tour, tmp_path):
    tour.save(tmp_path / "in", "room")
    (tmp_path / "in/room.txt").unlink()
    annotate.run(tmp_path / "in", tmp_path / "out", Settings(captioner="none", depth_error=0))
    (clip,) = clipset.open(tmp_path / "out")
    found = annotate.load_geometry("sfm")(read_video(tmp_path / "in/room.mp4"))
    assert found.has_parallax
    np.testing.assert_array_equal(found.camera_from_world, clip.camera_from_world)
    np.testing.assert_array_equal(found.intrinsics, clip.intrinsics)
    np.testing.assert_array_equal(found.depth, clip.depth())


def test_the_public_call_keeps_known_intrinsics(tour):
    found = annotate.load_geometry("sfm")(tour.frames[:4], tour.intrinsics[0])
    np.testing.assert_allclose(found.intrinsics, tour.intrinsics[:4])


def test_refinement_mends_a_networks_depth_across_chunks(tour, tmp_path, monkeypatch):
    tour.save(tmp_path / "in", "room")
    corners = vggt.prepare(read_video(tmp_path / "in/room.mp4")).frames[:, :8].copy()
    flicker = np.resize(np.float32([0.85, 1.15]), len(corners))[:, None, None]
    cameras, intrinsics, depth = tour.camera_from_world, tour.intrinsics, tour.depth * flicker

    class Flickering:
        """Knows the truth, but every frame's depth is 15% off."""

        def __call__(self, prepared, known_intrinsics):
            first = (corners == prepared.frames[0, :8]).all(axis=(1, 2, 3)).argmax()
            own = slice(first, first + len(prepared))
            return Geometry(cameras[own], intrinsics[own], depth[own], 1 + 1 / depth[own])

    monkeypatch.setattr(vggt, "BACKEND", replace(vggt.BACKEND, load=lambda weights: Flickering()))
    settings = Settings(geometry="vggt", captioner="none", device="cpu", chunk_frames=10)
    annotate.run(tmp_path / "in", tmp_path / "out", settings)
    (clip,) = clipset.open(tmp_path / "out")
    assert clip.provenance["attempt"] == 0
    assert np.median(np.abs(clip.depth() / tour.depth - 1), axis=(1, 2)).max() < 0.05
