"""Clips on which similar tools are reported to go wrong, from the file to the stored row."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import annotate
import clipset
from annotate.geometry.interface import Geometry
from annotate.geometry.solve import solve_clip
from annotate.planning.chunking import owned_frames, split_into_chunks
from benchmarks.stand_ins import BACKEND, SETTINGS
from clipset.cameras import centres, pinhole, rigid, scale_world
from clipset.formats.pose_file import Trajectory, write_pose_file
from tests.clipset import videos

TIMES = np.arange(4) * 1_000_000 // 30
# Of the upright picture, 64 wide and 160 high, with square pixels.
PORTRAIT = pinhole(np.full(4, 2.0), 0.8)


def sliding(count, step):
    return rigid(np.eye(3), np.arange(count)[:, None] * [step, 0, 0])


class Unsure:
    """Slides along a wall. Its confidence reaches 261 in a portrait clip, and is flat otherwise."""

    def __call__(self, prepared, intrinsics):
        count, depth = len(prepared), np.full((len(prepared), 10, 4), 3, np.float32)
        rows = np.linspace(1, 261 if prepared.margin else 1, 10, dtype=np.float32)[:, None]
        return Geometry(sliding(count, 0.01), PORTRAIT[[0] * count], depth, rows + 0 * depth)


UNSURE = replace(BACKEND, load=Unsure)


@pytest.fixture(scope="module")
def clips(ray_cluster, tmp_path_factory):
    root, output = tmp_path_factory.mktemp("input"), tmp_path_factory.mktemp("output")
    for name, step in ("phone", 0.02), ("tenfold", 0.2):
        videos.write_numbered(root / f"{name}.mp4", 4, prepare=lambda s: s.set_display_rotation(90))
        write_pose_file(root / f"{name}.txt", Trajectory("", TIMES, PORTRAIT, sliding(4, step)))
    videos.write(root / "fast.mp4", (videos.numbered(341 + n % 2 * 2) for n in range(12)), fps=60)
    settings = replace(SETTINGS, geometry=f"{__name__}:UNSURE", captioner="none", max_size=80)
    annotate.run(root, output, settings)
    return clipset.open(output)


def test_a_phones_clip_is_stored_upright_with_intrinsics_that_fit(clips):
    clip = clips["phone"]
    assert [videos.number_of(np.rot90(frame, -1)) for frame in clip.frames()] == [0, 1, 2, 3]
    (fx, _, _), (_, fy, _), _ = clip.reference_intrinsics[0]
    assert (clip.height, clip.width) == (80, 32)
    assert fx * clip.width == pytest.approx(fy * clip.height)


def test_lengths_follow_the_pose_file_and_say_so(clips):
    once, tenfold = clips["phone"], clips["tenfold"]
    np.testing.assert_allclose(once.depth(), 6, rtol=0.005)
    np.testing.assert_allclose(tenfold.depth(), 60, rtol=0.005)
    np.testing.assert_allclose(centres(tenfold.camera_from_world)[-1], [-0.6, 0, 0], atol=1e-6)
    assert (tenfold.scale_source, clips["fast"].scale_source) == ("reference", "none")


def test_a_thinned_and_shrunk_clip_says_which_frames_it_holds(clips):
    clip = clips["fast"]
    assert clip.source_frames.tolist() == [0, 2, 4, 6, 8, 10]
    np.testing.assert_allclose(clip.timestamps_us, clip.source_frames * 1e6 / 60, atol=1)
    assert [videos.number_of(frame) for frame in clip.frames()] == [341] * 6
    assert (clip.frames().shape, len(clip.depth())) == ((6, 32, 80, 3), 6)
    assert (clip.provenance["max_size"], clip.provenance["max_fps"]) == (80, 30)


def test_confidence_is_stored_unclipped_and_flagged_where_flat(clips):
    assert clips["phone"].confidence().max() == pytest.approx(261, rel=0.005)
    assert "flat_confidence" not in clips["phone"].flags
    np.testing.assert_allclose(clips["fast"].confidence(), 1, rtol=0.005)
    assert "flat_confidence" in clips["fast"].flags


@pytest.mark.parametrize("count", [1, 100, 101])
def test_chunks_at_scales_one_and_three_join_at_any_length(count):
    chunks, truth = split_into_chunks(count, 100, 8), sliding(count, 0.01)
    geometries = []
    for chunk, scale in zip(chunks, (1, 3), strict=False):
        ones, lens = np.ones((len(chunk), 9, 16), np.float32), pinhole(np.ones(len(chunk)), 2.0)
        cameras = scale_world(sliding(len(chunk), 0.01), scale)
        geometries.append(Geometry(cameras, lens, 3 * scale * ones, ones))
    solution = solve_clip(chunks, geometries, None, None)
    np.testing.assert_allclose(solution.camera_from_world, truth, atol=1e-6)
    assert [frame for frames in owned_frames(chunks) for frame in frames] == list(range(count))
    for index, geometry in enumerate(geometries):
        depth = geometry.depth * solution.for_chunk(index).depth_scale
        np.testing.assert_allclose(depth, 3, rtol=1e-5)


def test_the_decoder_may_be_imported_before_torch(tmp_path):
    # The other order is that of every test of training.
    path = videos.write_numbered(tmp_path / "a.mp4", 2)
    code = f"import clipset.video as v, torch; print(torch.tensor(v.read_video('{path}')).shape[0])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "2\n"
