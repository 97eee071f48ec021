"""Videos and poses as other projects leave them."""

import json

import numpy as np
import PIL.Image
import pytest

from clipset.errors import InputError
from clipset.formats.pose_file import read_pose_file, write_pose_file
from clipset.images import resize, resize_and_crop
from clipset.video import read_video
from eval.camera.references import pair_with_references
from eval.camera_metrics import evaluate_cameras
from eval.naming import pair_samples
from eval.videos import find_videos
from tests.eval.frames import write_frames
from tests.eval.test_camera_references import write_poses

CLIP = "3c35b868a8ec3433"


@pytest.fixture(scope="module")
def clip(shared_data):
    stem = shared_data / "clips" / CLIP / CLIP
    return read_video(f"{stem}.mp4")[::2], read_pose_file(f"{stem}.txt")


def test_a_stretch_is_told_from_a_crop_by_the_motion(tmp_path, clip, ray_cluster):
    frames, poses = clip
    write_pose_file(reference := tmp_path / "poses.txt", poses)
    write_frames(tmp_path / "stretched", [resize(frame, 192, 288) for frame in frames])
    write_frames(tmp_path / "cropped", resize_and_crop(frames, np.eye(3), 192, 288)[0])
    assert (
        pair_with_references(tmp_path / "cropped", reference, None, 2, None).framing.fit == "crop"
    )
    options = {"stride": 2, "trials": 1, "cache": None}
    found = evaluate_cameras(tmp_path / "stretched", reference, **options)
    assert found["fit"] == "stretch" and "stretched copies" in found["notes"][0]
    assert found["rot_err"] < 0.06


def test_motion_that_barely_tells_a_stretch_from_a_crop_is_not_guessed_at(tmp_path, shared_data):
    stem = shared_data / "clips/2c80f9eb0d3b2bb4/2c80f9eb0d3b2bb4"
    write_frames(tmp_path / "video", [resize(each, 256, 384) for each in read_video(f"{stem}.mp4")])
    with pytest.raises(InputError, match="give --fit crop or --fit stretch"):
        pair_with_references(tmp_path / "video", stem.with_suffix(".txt"), None, None, None)


def test_motionctrl_s_gifs_and_poses_are_scored(tmp_path, clip, ray_cluster):
    frames, poses = clip
    cameras = poses.camera_from_world[::2, :3].reshape(-1, 12)
    (tmp_path / "test_camera_walk.json").write_text(json.dumps(cameras.tolist(), indent=4))
    (tmp_path / "prompts.txt").write_text("a room\n")
    (tmp_path / "settings.json").write_text('{"steps": 50}')
    first, *rest = map(PIL.Image.fromarray, resize_and_crop(frames, np.eye(3), 256, 256)[0])
    first.save(tmp_path / "test_camera_walk__a_room.gif", append_images=rest, duration=100)
    report = evaluate_cameras(tmp_path, tmp_path, trials=1, cache=None)
    (row,) = report["per_video"].values()
    assert row["focal_px"] == pytest.approx(256 * poses.intrinsics[0, 1, 1], rel=0.1)
    assert row["cam_mc"] < row["no_motion"]["cam_mc"] / 10


def test_names_may_go_on_after_their_partner_s():
    named = pair_samples(["a_1_seed4", "a_1_seed42", "x/a-7", "ab_seed4"], ["a", "a_1"])
    assert named.of == {"a_1_seed4": "a_1", "a_1_seed42": "a_1", "x/a-7": "a"}
    assert pair_samples(["a", "a_depth", "b_depth"], ["a", "b"]).of == {"a": "a"}
    with pytest.raises(InputError, match="a_gt and a_pred both pair with a"):
        pair_samples(["a_gt", "a_pred"], ["a"])


def test_a_gif_beside_a_video_or_its_frames_is_a_preview(tmp_path):
    write_frames(tmp_path / "frames_of_b", np.zeros((2, 8, 8, 3), np.uint8))
    for name in ("a.mp4", "a.gif", "c.gif", "frames_of_b/preview.gif"):
        (tmp_path / name).touch()
    found = {name: video.path.name for name, video in find_videos(tmp_path).items()}
    assert found == {"a": "a.mp4", "c": "c.gif", "frames_of_b": "frames_of_b"}


@pytest.mark.parametrize(
    ("count", "choice", "shown"),
    [(5, None, [0, 1, 2, 3]), (7, "drop", [0, 1, 2, 3]), (7, "spread", [0, 2, 4, 6]), (7, None, 0)],
)
def test_a_video_may_have_more_frames_than_poses(tmp_path, count, choice, shown):
    write_frames(tmp_path / "clip", [np.full((8, 8, 3), n, np.uint8) for n in range(count)])
    arguments = tmp_path, write_poses(tmp_path / "poses", range(4)), None, None, None
    if not shown:
        with pytest.raises(InputError, match=r"7 frames and there are 4 .* --extra-frames spread"):
            pair_with_references(*arguments)
        return
    posed = pair_with_references(*arguments, extra_frames=choice).videos["clip"]
    assert [frame[0, 0, 0] for frame in posed.video.frames()] == shown
    assert len(posed.camera_from_world) == 4
