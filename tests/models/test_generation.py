import shutil
from dataclasses import replace
from typing import get_args

import numpy as np
import pytest
from PIL import Image

import clipset
from clipset import InputError
from clipset.cameras import centres, pinhole, project, relative_to_first, transform_points
from clipset.formats.pose_file import Trajectory, read_pose_file, write_pose_file
from clipset.images import resize_and_crop
from clipset.room.dataset import tour_row, write_rows
from clipset.room.tour import render_tour
from clipset.samples import Split
from clipset.store.subsets import write_subset
from clipset.video import read_video
from models.checkpoint import find_checkpoint, step_folder
from models.generation.from_image import image_requests
from models.generation.job import generate
from models.generation.moves import move_cameras
from models.generation.options import FromClips, FromImage, GenerateOptions, Move
from models.training.job import train
from tests.models.runs import FRAMES, SIZE, contents, speck, write_settings

DEFAULTS = GenerateOptions()


@pytest.fixture(scope="module")
def videos(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("videos")
    generate(run, folder, DEFAULTS)
    return folder


@pytest.fixture
def photo(data, tmp_path):
    Image.fromarray(clipset.open(data)["a"].frames(0)).save(tmp_path / "my photo.png")
    return tmp_path / "my photo.png"


def test_held_out_clips_give_videos_targets_and_cameras(data, videos):
    windows = Split.load(videos / "split.json").windows
    assert set(windows) == {"unseen/d.1", "e"}
    for name, window in windows.items():
        clip, frames = clipset.open(data)[name], list(window.target)
        images, intrinsics = resize_and_crop(clip.frames(frames), clip.intrinsics[frames], 32, 32)
        assert read_video(videos / f"generated/{name}.mp4").shape == (FRAMES, SIZE, SIZE, 3)
        assert np.abs(read_video(videos / f"targets/{name}.mp4") - images.astype(int)).mean() < 2
        cameras = read_pose_file(videos / f"cameras/{name}.txt")
        assert cameras.source == "reference cameras"
        assert cameras.timestamps_us.tolist() == clip.timestamps_us[frames].tolist()
        np.testing.assert_allclose(cameras.intrinsics, intrinsics, atol=1e-6)
        expected = relative_to_first(clip.camera_from_world[frames])
        np.testing.assert_allclose(cameras.camera_from_world, expected, atol=1e-6)


@pytest.mark.parametrize("name", ["implicit", "cami2v"])
def test_the_views_that_a_model_read_are_recorded(data, training, run, tmp_path, name):
    if name != "implicit":
        model = write_settings(tmp_path / "model.json", name)
        run = train(data, tmp_path / "run", replace(training, model=model, steps=1))
    generate(run, tmp_path, GenerateOptions(FromClips(clips=("e",), context=(2, 2))))
    clip, window = clipset.open(data)["e"], Split.load(tmp_path / "split.json").windows["e"]
    frames = [window.target[0], *(window.context if name == "implicit" else ())]
    images, intrinsics = resize_and_crop(clip.frames(frames), clip.intrinsics[frames], SIZE, SIZE)
    files = sorted((tmp_path / "conditioning/e").iterdir())
    assert [file.name for file in files] == [f"{number}.png" for number in range(len(frames))]
    assert np.abs(np.stack([Image.open(file) for file in files]) - images.astype(int)).mean() < 1
    cameras = read_pose_file(tmp_path / "conditioning/e.txt")
    expected = relative_to_first(clip.camera_from_world[frames])
    np.testing.assert_allclose(cameras.camera_from_world, expected, atol=1e-6)
    np.testing.assert_allclose(cameras.intrinsics, intrinsics, atol=1e-6)


def test_excluded_clips_are_known_to_be_held_out(data, training, tmp_path, capsys):
    (tmp_path / "ids.txt").write_text("a\n")
    train(data, tmp_path / "run", replace(training, steps=1, exclude=tmp_path / "ids.txt"))
    (tmp_path / "ids.txt").unlink()
    generate(tmp_path / "run", tmp_path / "out", GenerateOptions(FromClips(clips=("a", "b"))))
    assert "may have trained on them: 1 clip (b)\n" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"guidance": np.nan}, "guidance: expected a finite number, not nan"),
        ({"guidance": np.inf}, "guidance: expected a finite number, not inf"),
        ({"eta": np.nan}, "eta: expected 0 to 1"),
        ({"last_views": 2}, "--last-views: not a setting"),
    ],
)
def test_bad_sampling_is_refused_before_anything_is_written(run, tmp_path, options, cause):
    with pytest.raises(InputError, match=cause):
        generate(run, tmp_path, GenerateOptions(**options))
    assert not contents(tmp_path)


def test_resuming_makes_only_what_is_missing(run, videos, tmp_path):
    shutil.copytree(videos, tmp_path, dirs_exist_ok=True)
    (tmp_path / "generated/e.mp4").unlink()
    kept = (tmp_path / "generated/unseen/d.1.mp4").stat().st_ino
    generate(run, tmp_path, DEFAULTS)
    assert contents(tmp_path) == contents(videos)
    assert (tmp_path / "generated/unseen/d.1.mp4").stat().st_ino == kept


@pytest.mark.parametrize("seed", [0, 1])
def test_a_video_depends_on_the_seed_and_not_on_other_clips(run, videos, tmp_path, seed):
    generate(run, tmp_path, GenerateOptions(FromClips(clips=("e",)), seed=seed))
    assert (contents(tmp_path)["generated/e.mp4"] == contents(videos)["generated/e.mp4"]) != seed


def test_a_folder_never_mixes_videos(run, videos, tmp_path):
    before = contents(videos)
    for model, options, cause in [
        (run, GenerateOptions(steps=3), "--steps 2, not 3; name a new folder$"),
        (run, GenerateOptions(FromClips(context_from="next")), "--context-from after, not next;"),
        (step_folder(run, 3), DEFAULTS, f"model step 4 of {run}, not step 3 of {run}/"),
    ]:
        with pytest.raises(InputError, match=cause):
            generate(model, videos, options)
    assert contents(videos) == before
    shutil.copytree(videos / "targets", tmp_path / "targets")
    with pytest.raises(InputError, match="targets: holds files of another origin"):
        generate(run, tmp_path, DEFAULTS)


def test_clips_that_may_have_been_trained_on_are_pointed_out(run, tmp_path, capsys):
    generate(run, tmp_path, GenerateOptions(FromClips(clips=("a", "gone"), allow_missing=True)))
    printed = capsys.readouterr().out
    assert "may have trained on them: 1 clip (a)\n" in printed
    assert "absent or too short: 1 clip\n  gone: absent\n" in printed
    assert "stride of 8, so given a shorter one: 1 clip (a at 4)\n" in printed


def test_held_out_clips_raise_no_doubt(run, tmp_path, capsys):
    generate(run, tmp_path, GenerateOptions(FromClips(count=1), stride=4))
    assert "clip" not in capsys.readouterr().out.replace(str(tmp_path), "")


def test_short_clips_are_not_left_out_in_silence(run, tmp_path, capsys):
    rows = (tour_row(render_tour(0, length, 32, 32), str(length)) for length in (FRAMES, 12))
    write_rows(tmp_path / "data", rows)
    generate(run, tmp_path / "out", GenerateOptions(FromClips(tmp_path / "data")))
    assert "absent or too short: 1 clip\n  3: 3 frames of 11\n" in capsys.readouterr().out


@pytest.mark.parametrize(("split", "subset"), [("test", None), ("train", "later")])
def test_test_clips_that_the_run_had_are_pointed_out(training, tmp_path, capsys, split, subset):
    data = tmp_path / "data"
    write_rows(data, [tour_row(render_tour(0, 12, 32, 32), "a", split=split)])
    train(data, tmp_path / "run", replace(training, steps=1))
    write_subset(clipset.open(data).dataset, "later", [], ["a"], {})
    generate(tmp_path / "run", tmp_path / "out", GenerateOptions(FromClips(subset=subset)))
    assert "may have trained on them: 1 clip (a)\n" in capsys.readouterr().out


def test_a_clip_cannot_name_a_file_outside_the_folder(run, tmp_path):
    write_rows(tmp_path / "data", [tour_row(render_tour(0, 12, 32, 32), "../../up")])
    with pytest.raises(InputError, match="lie outside"):
        generate(run, tmp_path / "out", GenerateOptions(FromClips(tmp_path / "data")))


def test_a_lone_checkpoint_moves_through_an_image(run, photo, tmp_path):
    checkpoint = shutil.copy(find_checkpoint(run), tmp_path / "mine.safetensors")
    with pytest.raises(InputError, match="give --data or --image"):
        generate(checkpoint, tmp_path, DEFAULTS)
    options = GenerateOptions(from_image=FromImage(photo, move="forward", amount=2, fov=90))
    generate(checkpoint, tmp_path, options)
    assert len(read_video(tmp_path / "generated/my photo.mp4")) == FRAMES
    assert not (tmp_path / "targets").exists()
    cameras = read_pose_file(tmp_path / "cameras/my photo.txt")
    np.testing.assert_allclose(centres(cameras.camera_from_world)[-1], [0, 0, 2])
    np.testing.assert_allclose(cameras.intrinsics[0], pinhole(0.75, 0.75))


def test_given_cameras_are_cropped_and_share_the_first_ones_world(data, photo, tmp_path, capsys):
    whole = clipset.open(data)["a"].trajectory()
    write_pose_file(tmp_path / "path.txt", whole)
    columns = whole.timestamps_us, whole.intrinsics, whole.camera_from_world
    write_pose_file(tmp_path / "view.txt", Trajectory("", *(each[5:6] for each in columns)))
    options = FromImage(
        photo,
        poses=tmp_path / "path.txt",
        context_images=(photo,),
        context_poses=tmp_path / "view.txt",
    )
    batch = image_requests(options, 100, speck()).readers["my photo"]().batch
    expected = relative_to_first(whole.camera_from_world)
    assert batch.frame_stride.tolist() == [8]
    assert "The stride is 8 in place of 100" in capsys.readouterr().out
    np.testing.assert_allclose(batch.video.cameras.camera_from_world[0], expected[::8], atol=1e-7)
    np.testing.assert_allclose(batch.context.cameras.camera_from_world[0], expected[5:6], atol=1e-7)
    focal = whole.intrinsics[0, 1, 1]
    np.testing.assert_allclose(batch.context.cameras.intrinsics[0, 0], pinhole(focal, focal))
    with pytest.raises(InputError, match="has 1 poses for 2 images"):
        image_requests(replace(options, context_images=(photo, photo)), 1, speck())
    with pytest.raises(InputError, match="has 1 poses, and the model needs 3"):
        image_requests(replace(options, poses=tmp_path / "view.txt"), 1, speck())
    with pytest.raises(InputError, match="reads no context"):
        image_requests(options, 1, speck("cami2v"))


@pytest.mark.parametrize("move", get_args(Move))
def test_a_move_does_what_its_name_says(move):
    ways = {"left": [-1, 0, 0], "right": [1, 0, 0], "up": [0, -1, 0], "down": [0, 1, 0]}
    ways |= {"forward": [0, 0, 1], "backward": [0, 0, -1], "still": [0, 0, 0]}
    kind, _, way = move.rpartition("-")
    first, last = move_cameras(move, 1, 2)
    np.testing.assert_allclose(first, np.eye(4), atol=1e-12)
    subject = project(transform_points(last, np.array([[0, 0, 3.0]])), pinhole(1, 1))[0] - 0.5
    if kind == "orbit":
        np.testing.assert_allclose(subject, 0, atol=1e-12)
        assert centres(last) @ ways[way] == pytest.approx(1.5)
    else:
        np.testing.assert_allclose(centres(last), 0 if kind else ways[way], atol=1e-12)
        assert np.sign(-subject.round(9)).tolist() == ways[way][:2]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (lambda: FromImage("a.png"), "either --move or --poses"),
        (lambda: FromImage(move="up"), "need --image"),
        (lambda: FromImage("a.png", move="up", context_images=("b.png",)), "go together"),
        (lambda: GenerateOptions(FromClips("data"), FromImage("a.png", move="up")), "does not go"),
        (lambda: generate("absent", "out", DEFAULTS), "absent: no such run"),
    ],
)
def test_bad_options_are_named(options, cause):
    with pytest.raises(InputError, match=cause):
        options()
