from dataclasses import replace

import cv2
import numpy as np
import pytest

import clipset
from annotate import Geometry
from annotate.geometry.reference_check import ReferenceMismatchError
from annotate.geometry.solution import Solution
from annotate.planning.fingerprints import stamp
from clipset.cameras import arc_length, centres, invert, relative_to_first, scale_world
from clipset.errors import InputError
from clipset.formats.reading import find_sources
from clipset.formats.reading.calibration import Camera
from clipset.formats.reading.poses import Poses
from clipset.images import resize
from clipset.room import render_tour
from tests.annotate.calibrated import annotated, capture, room, through_lens, write_depth
from tests.annotate.plans import plan, planned
from tests.annotate.short_clips import run, scene


def rgbd(folder, maps=None, unit=None, is_in_metres=False, **options):
    """`unit` is that of its poses, in metres, if it is to have any."""
    tour = room()
    sensor = write_depth(folder / "depth", maps or dict(enumerate(tour.depth)), **options)
    known = {"sensor": sensor, "cameras": [camera_of(tour.intrinsics[0])]}
    if unit:
        cameras = scale_world(tour.camera_from_world, 1 / unit)
        known["poses"] = Poses(tour.timestamps_us, cameras, is_in_metres)
    return capture(folder / "in", tour.frames, **known)


def camera_of(intrinsics):
    return Camera(*intrinsics[[0, 1, 0, 1], [0, 1, 2, 2]].tolist(), size=(1, 1))


def errors(depth, truth):
    return np.abs(depth / truth - 1)[depth > 0]


def travelled(cameras):
    return arc_length(centres(cameras.camera_from_world))


def test_a_sensor_is_stored_by_default_and_makes_estimated_cameras_metric(tmp_path):
    maps = {number: resize(each, 72, 96, nearest=True) for number, each in enumerate(room().depth)}
    source, levels = rgbd(tmp_path, maps), np.full((72, 96), 2, np.uint8)
    levels[:8], levels[8:16] = 0, 1
    cv2.imwrite(str(file := tmp_path / "confidence.png"), levels)
    files = dict.fromkeys(maps, file)
    sensor = replace(source.known["sensor"], confidence_files=files, full_confidence=2)
    clip = annotated(replace(source, known={"sensor": sensor}), tmp_path / "out", chunk_frames=8)
    assert errors(clip.depth(), np.array(list(maps.values()))).max() < 0.005
    assert clip.confidence(5) == pytest.approx(levels / 2, rel=0.005)
    assert np.array_equal(clip.depth(5) > 0, levels > 0)
    assert travelled(clip) == pytest.approx(travelled(room()), rel=0.02)
    assert clip.metres_per_unit == 1 and clip.scores["sensor_share"] == 1
    assert "sensor_depth" in clip.flags and clip.scores["moving_share"] < 0.005


@pytest.mark.parametrize(("path", "fps"), [("tour", 90), ("pan", 10)])
def test_a_sensor_shows_a_path_that_is_too_short_for_the_tracks(tmp_path, path, fps):
    tour = render_tour(3, 8, 144, 192, path=path, fps=fps)
    sensor = write_depth(tmp_path / "depth", dict(enumerate(tour.depth)))
    source = capture(tmp_path / "in", tour.frames, np.arange(8) * 10**5, sensor=sensor)
    clip = annotated(source, tmp_path / "out")
    assert ("no_parallax" in clip.flags) == (path == "pan") and clip.metres_per_unit == 1
    true = centres(relative_to_first(tour.camera_from_world))  # The tour is 5 cm long.
    assert centres(clip.camera_from_world) == pytest.approx(true, abs=0.003)
    assert clip.intrinsics == pytest.approx(tour.intrinsics, rel=0.03)


@pytest.mark.parametrize("mode", ["reference", "estimate"])
def test_depth_takes_the_unit_of_the_poses_and_fills_the_frames_that_have_none(tmp_path, mode):
    source = rgbd(tmp_path, {number: room().depth[number] for number in (0, 3, 6, 9)}, unit=4)
    clip = annotated(source, tmp_path / "out", poses=mode)
    assert clip.metres_per_unit == pytest.approx(4, rel=0.02)
    assert 4 * travelled(clip) == pytest.approx(travelled(room()), rel=0.01)
    metres = clip.depth() * clip.metres_per_unit
    assert errors(metres[3], room().depth[3]).max() < 0.005
    assert np.median(errors(metres[4], room().depth[4])) < 0.005 and (metres[4] > 0).mean() > 0.9
    assert clip.confidence(4).max() < clip.confidence(3).min()


@pytest.mark.parametrize("refine", [True, False])
def test_a_sensor_sets_the_scale_of_a_network(tmp_path, refine):
    def network(frames, intrinsics=None):
        assert intrinsics == pytest.approx(room().intrinsics)
        depth, cameras = room().depth / 7, scale_world(room().camera_from_world, 1 / 7)
        return Geometry(cameras, intrinsics, depth, np.ones_like(depth))

    clip = annotated(rgbd(tmp_path), tmp_path / "out", network, refine=refine, keyframes="all")
    assert travelled(clip) == pytest.approx(travelled(room()), rel=0.01)
    assert clip.metres_per_unit == 1 and errors(clip.depth(), room().depth).max() < 0.005


def test_poses_and_depth_that_differ_in_their_unit_are_refused(tmp_path):
    source = rgbd(tmp_path, unit=5, is_in_metres=True)
    with pytest.raises(ReferenceMismatchError, match=r"is (4\.9|5).* times what the poses give"):
        annotated(source, tmp_path / "out", poses="reference")


def first_map(source):
    (clip,) = plan(source)
    solution = Solution(room().camera_from_world, clip.intrinsics, [], np.ones(1), np.ones(1))
    return clip, clip.recording.maps(0, solution)[0]


def test_another_cameras_depth_is_laid_on_the_frames(tmp_path):
    """The next frame's view, through another lens, stands in for the depth camera."""
    tour, (_, maps, camera) = room(), through_lens(room(), [-0.1, 0, 0, 0], zoom=1.1)
    offset = tour.camera_from_world[1] @ invert(tour.camera_from_world[0])
    _, depth = first_map(rgbd(tmp_path, {0: maps[1]}, camera=camera, depth_from_colour=offset))
    assert (depth > 0).mean() > 0.7 and np.quantile(errors(depth, tour.depth[0]), 0.9) < 0.01
    assert np.quantile(errors(maps[1], tour.depth[0]), 0.9) > 0.05


def test_depth_is_undistorted_with_its_frames(tmp_path):
    frames, maps, camera = through_lens(room(), [-0.3, 0.08, 0, 0])
    ramp = np.uint8(np.clip(maps[0] * 40, 0, 255))  # A frame that shows its own depth.
    sensor = write_depth(tmp_path / "depth", {0: maps[0]})
    source = capture(
        tmp_path, [np.dstack([ramp] * 3), *frames[1:]], cameras=[camera], sensor=sensor
    )
    clip, depth = first_map(source)
    shown = (clip.decode([0])[0, ..., 0] + 0.5) / 40
    assert np.quantile(errors(depth, shown), 0.9) < 0.02 < np.quantile(errors(maps[0], shown), 0.9)


def test_depth_counts_in_an_inputs_state_only_where_it_is_stored(tmp_path):
    room().save(tmp_path, "room")
    (source,) = find_sources(tmp_path)

    def state():
        modes = ("auto", "estimate", "sensor")
        return [(stamp(source, mode), planned(source, depth=mode)[1].current) for mode in modes]

    before = state()
    cv2.imwrite(str(tmp_path / "depth/0.png"), np.full((144, 192), 900, np.uint16))
    auto, estimate, sensor = state()
    assert auto == estimate == before[0] and set(sensor).isdisjoint(before[2])
    assert plan(source)[0].recording is None and plan(source, depth="sensor")[0].recording
    (tmp_path / "depth").rename(tmp_path / "elsewhere")
    with pytest.raises(InputError, match=r"room\.txt: its frames have no sensor's depth"):
        plan(source, depth="sensor")


def test_a_run_splits_at_a_gap_in_the_poses_and_resumes_only_as_it_began(tmp_path, ray_cluster):
    root, out, tour = tmp_path / "in", tmp_path / "out", scene(0)
    (root / "rgb").mkdir(parents=True)
    times = [f"{n / 10:.1f}" for n in range(28)]
    posed = [*times[:4], *times[-4:]]
    write_depth(root / "depth", dict.fromkeys(times, tour.depth[0]))
    for time in times:
        cv2.imwrite(str(root / f"rgb/{time}.png"), tour.frames[0])
    for kind in ("rgb", "depth"):
        (root / f"{kind}.txt").write_text("".join(f"{t} {kind}/{t}.png\n" for t in times))
    (root / "groundtruth.txt").write_text("".join(f"{t} 0 0 0 0 0 0 1\n" for t in posed))

    summary = run(root, out, fov=70)
    assert (summary.clips, summary.unposed_frames) == (2, 20)
    assert "20 frames without a pose" in str(summary)
    first, second = sorted(clipset.open(out), key=lambda clip: clip.id)
    assert (first.id, second.id, first.scores["unposed_frames"]) == ("in_0", "in_24", 20)
    assert second.metres_per_unit == 1 and errors(second.depth(0), tour.depth[0] / 5).max() < 0.005
    assert run(root, out, fov=70).clips == 0
    for changed in {}, {"fov": 60}, {"fov": 70, "depth": "estimate"}:
        with pytest.raises(InputError, match=r"was annotated with --(fov 70|depth 'auto')"):
            run(root, out, **changed)

    write_depth(root / "depth", dict.fromkeys(times, 2 * tour.depth[0]))
    assert run(root, out, fov=70).replaced == 2 == len(clips := clipset.open(out))
    assert errors(clips["in_24"].depth(0), 2 * tour.depth[0] / 5).max() < 0.005
