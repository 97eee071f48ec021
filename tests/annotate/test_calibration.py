from dataclasses import replace

import cv2
import numpy as np
import PIL.Image
import pycolmap
import pytest
from PIL.ExifTags import IFD, Base

from annotate import Settings, stages
from annotate.geometry.interface import GeometryError
from annotate.geometry.reference_check import ReferenceMismatchError
from annotate.geometry.tracks import track_frames
from annotate.planning.fingerprints import stamp
from clipset.cameras import centres, invert, project
from clipset.errors import InputError
from clipset.formats.reading import Source
from clipset.formats.reading.calibration import CAMERA_MODELS, Camera, colmap_camera
from clipset.formats.reading.poses import Poses
from clipset.room import render_tour
from clipset.video.image_list import ImageList
from tests.annotate.calibrated import HEIGHT, WIDTH, annotated, capture, room, through_lens
from tests.annotate.plans import digest, plan

FLIP = np.diag([1.0, -1, -1, 1])


def poses(frames=slice(None), **options):
    return Poses(room().timestamps_us[frames], room().camera_from_world[frames], **options)


def difference_from(tour, clip):
    """Between the first stored frame and what its intrinsics say that it shows, in grey levels."""
    zoom, size = clip.intrinsics[0, 0, 0] / tour.intrinsics[0, 0, 0], (clip.width, clip.height)
    about_centre = cv2.getRotationMatrix2D(np.divide(size, 2) - 0.5, 0, zoom)
    expected = cv2.warpAffine(tour.frames[0], about_centre, size)
    return np.abs(clip.frames(0).astype(int) - expected).mean()


def assert_dots_land_where_the_pinhole_says(folder, cameras):
    """Each frame shows the same rays as dots, through its own camera."""
    rays, frames = np.array([[0.25, -0.2, 1], [-0.3, 0.15, 1], [0.02, 0.03, 1]]), []
    y, x = np.mgrid[:HEIGHT, :WIDTH] + 0.5
    for model, parameters in cameras:
        lens = pycolmap.Camera(model=model, width=WIDTH, height=HEIGHT, params=parameters)
        dots = [np.exp(-((x - u) ** 2 + (y - v) ** 2) / 6) for u, v in lens.img_from_cam(rays)]
        frames.append(np.uint8(255 * np.dstack(dots)))
    known = [colmap_camera(model, (WIDTH, HEIGHT), numbers, "") for model, numbers in cameras]
    (clip,) = plan(capture(folder, frames, np.arange(len(frames)) * 10**5, cameras=known))
    for frame, intrinsics in zip(clip.decode(range(len(clip))), clip.intrinsics, strict=True):
        found = np.einsum("yxc,ayx->ca", frame, [x, y]) / frame.sum(axis=(0, 1))[:, None]
        assert found == pytest.approx(project(rays, intrinsics) * (WIDTH, HEIGHT), abs=0.1)
    return clip


@pytest.mark.parametrize("model", CAMERA_MODELS)
def test_every_camera_model_becomes_a_pinhole(tmp_path, model):
    form = CAMERA_MODELS[model]
    lens = {"FOV": [0.9], "EUCM": [0.6, 1.1]}.get(model, [-0.2, 0.03, *[0.004] * 10])
    parameters = [*[130, 134][: form.focal_count], 98, 70, *lens[: form.coefficient_count]]
    assert int(getattr(pycolmap.CameraModelId, model)) == form.id
    clip = assert_dots_land_where_the_pinhole_says(tmp_path, [(model, parameters)])
    assert ("undistorted" in clip.flags) == ("PINHOLE" not in model)


def test_frames_of_different_cameras_get_one_principal_point(tmp_path):
    cameras = [("PINHOLE", [130, 130, 90, 70]), ("SIMPLE_RADIAL", [170, 100, 76, -0.3])]
    clip = assert_dots_land_where_the_pinhole_says(tmp_path, cameras)
    assert np.array_equal(clip.intrinsics[0, :, 2], clip.intrinsics[1, :, 2])


@pytest.mark.parametrize(
    ("camera", "cause"),
    [
        (Camera(130, 130, 72, 96, (HEIGHT, WIDTH)), "images of 144x192, and these are 192x144"),
        (Camera(260, 260, 192, 144), "state the width and height"),
    ],
)
def test_a_calibration_of_other_images_is_refused(tmp_path, camera, cause):
    with pytest.raises(InputError, match=cause):
        plan(capture(tmp_path, room().frames, cameras=[camera]))


def test_options_and_layouts_rank_and_resized_images_keep_their_calibration(tmp_path):
    bare = capture(tmp_path / "in", room().frames)
    stated = replace(bare, known={"cameras": [Camera(576, 576, 384, 288, (768, 576))]})
    (file := tmp_path / "k.txt").write_text("192 192 95.5 71.5")

    def focal(source, **options):
        return plan(source, **options)[0].intrinsics[0, 0, 0]

    assert plan(bare)[0].intrinsics is None and focal(bare, fov=90) == pytest.approx(0.5)
    assert focal(stated) == focal(stated, fov=90) == 0.75 and focal(stated, intrinsics=file) == 1
    assert Settings(intrinsics=file) == Settings(intrinsics="192, 192, 95.5, 71.5")
    assert digest(bare) != digest(stated)
    for options in {"fov": 0.9}, {"fov": 60, "intrinsics": file}, {"intrinsics": tmp_path / "no"}:
        with pytest.raises(InputError, match=r"--fov|--intrinsics"):
            Settings(**options)


@pytest.mark.parametrize(
    ("tags", "orientation", "diagonals"),
    [
        ({Base.FocalLengthIn35mmFilm: 26}, 1, 0.601),
        ({Base.FocalLengthIn35mmFilm: 26}, 6, 0.601),
        ({Base.FocalLength: 18, Base.FocalPlaneXResolution: 2540}, 1, 0.36),
        ({Base.FocalLengthIn35mmFilm: 26, Base.ExifImageHeight: 2250}, 1, None),
        ({Base.FocalLength: 18}, 1, None),
    ],
)
def test_exif_holds_for_turned_and_resized_photographs_but_not_cropped_ones(
    tmp_path, tags, orientation, diagonals
):
    exif = PIL.Image.Exif()
    exif[Base.Orientation] = orientation
    exif.get_ifd(IFD.Exif).update({Base.ExifImageWidth: 4000, Base.ExifImageHeight: 3000} | tags)
    PIL.Image.fromarray(room().frames[0]).save(tmp_path / "a.jpg", exif=exif)
    (clip,) = plan(Source("a", tmp_path, ImageList(tmp_path, ("a.jpg",), (0,))))
    assert clip.without_guesses().intrinsics is None
    if diagonals is None:
        assert clip.intrinsics is None
    else:
        focals = np.diag(clip.intrinsics[0])[:2] * clip.decode([0]).shape[2:0:-1]
        assert focals == pytest.approx(diagonals * 240, rel=0.002)


def test_a_span_cuts_frames_and_poses_and_is_other_footage(tmp_path):
    whole = capture(tmp_path, room().frames)
    posed = replace(whole, known={"poses": poses([0, 1, 4, 5, 6, 11], unposed_frames=6)})
    (bare,), (cut,) = (plan(replace(each, start=0.5, end=1.0)) for each in (whole, posed))
    assert bare.source_frames.tolist() == [3, 4, 5] and cut.source_frames.tolist() == [4, 5]
    assert np.array_equal(cut.reference.camera_from_world, room().camera_from_world[4:6])
    assert (cut.unposed_frames, plan(posed)[0].unposed_frames) == (1, 6)
    spans = [whole, replace(whole, start=0.5), replace(whole, end=0.5)]
    assert len(set(map(digest, spans))) == len(set(map(stamp, spans))) == 3
    with pytest.raises(InputError, match=r"no frame from 5 s to its end; its last is at 1\.8 s"):
        plan(replace(whole, start=5))


def test_reference_poses_are_kept_through_a_distorting_lens(tmp_path):
    frames, _, camera = through_lens(room(), [-0.3, 0.08, 0.002, -0.001])
    known = {"poses": poses(is_in_metres=True, unposed_frames=2), "cameras": [camera]}
    source = capture(tmp_path / "in", frames, **known)
    clip = annotated(source, tmp_path / "out", poses="reference", depth="none")
    assert clip.scores["reference_epipolar_error"] < 0.15 and "undistorted" in clip.flags
    assert clip.metres_per_unit == 1 and clip.scores["unposed_frames"] == 2
    assert difference_from(room(), clip) < 4


def test_reference_poses_get_the_distortion_that_their_file_cannot_state(tmp_path):
    tour = render_tour(3, 8, 2 * HEIGHT, 2 * WIDTH, fps=4)
    frames, _, camera = through_lens(tour, [-0.45, 0.15, 0, 0], zoom=1.25)
    given = Poses(tour.timestamps_us, tour.camera_from_world)
    pinhole = replace(camera, model="PINHOLE", coefficients=())
    source = capture(tmp_path / "in", frames, tour.timestamps_us, poses=given, cameras=[pinhole])
    clip = annotated(source, tmp_path / "out", poses="reference", depth="none")
    assert clip.scores["reference_epipolar_error"] < 0.15 and "undistorted" in clip.flags
    assert clip.camera_from_world == pytest.approx(tour.camera_from_world, abs=1e-5)
    assert difference_from(tour, clip) < 4


@pytest.mark.parametrize("mode", ["reference", "estimate"])
def test_poses_without_a_calibration_get_their_focal_length(tmp_path, mode):
    source = capture(tmp_path / "in", room().frames, poses=poses())
    clip = annotated(source, tmp_path / "out", poses=mode, depth="none")
    assert clip.reference_intrinsics == pytest.approx(room().intrinsics, rel=0.03)
    assert clip.scale_source == "reference" and clip.metres_per_unit is None
    ours, true = (
        np.ptp(centres(each.camera_from_world @ invert(each.camera_from_world[0])), axis=0)
        for each in (clip, room())
    )
    assert np.linalg.norm(ours) == pytest.approx(np.linalg.norm(true), rel=0.02)


def test_a_clip_that_fails_undistorted_is_tried_as_it_was_recorded(tmp_path, monkeypatch):
    tries = []

    def track(plan, *arguments, real=stages.track):
        tries.append(plan.flags)
        if plan.flags:
            raise GeometryError("the frames share too little")
        return real(plan, *arguments)

    monkeypatch.setattr(stages, "track", track)
    frames, _, camera = through_lens(room(), [-0.3, 0.08, 0, 0])
    source = capture(tmp_path / "in", frames, poses=poses(), cameras=[camera])
    clip, (known,) = annotated(source, tmp_path / "out", depth="none"), plan(source)
    assert "undistorted" in clip.flags and tries == [["undistorted"], []]
    assert clip.intrinsics == pytest.approx(known.intrinsics, rel=0.03)


def test_a_mismatch_names_the_convention_that_would_fit(tmp_path):
    (clip,), true = plan(capture(tmp_path, room().frames)), room().camera_from_world
    rest = [range(len(clip))], None, [track_frames(room().frames)], Settings(poses="reference")
    for given, cause in [
        (invert(true), "if the poses are inverted$"),
        (FLIP @ true, "if the cameras' y and z axes are reversed, as between OpenGL and OpenCV$"),
        (invert(FLIP @ true), "if the poses are inverted and the cameras' y and z"),
    ]:
        bare = replace(poses(), camera_from_world=given)
        for reference in bare, bare.with_intrinsics(room().intrinsics):
            with pytest.raises(ReferenceMismatchError, match=cause):
                stages.solve(replace(clip, reference=reference), *rest)
