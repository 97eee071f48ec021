"""What `c2v annotate` would not store may still have to be scored."""

from benchmarks.cutting import cut_clip
from clipset.video import read_video, write_video
from eval.camera import sfm
from eval.camera.path_errors import path_errors
from eval.videos import find_videos


def test_a_fast_pan_that_loses_its_scale_is_doubted_but_keeps_its_rotations(shared_data, tmp_path):
    folder, video = shared_data / "clips/tum_fr1_rpy", tmp_path / "pan.mp4"
    pixels, poses = cut_clip(find_videos(folder)[folder.name], folder / f"{folder.name}.txt", 256)
    write_video(video, pixels, poses.timestamps_us, {"crf": "10"})
    trial = sfm.solve(sfm.prepare(read_video(video), poses.intrinsics[0]), seed=0)
    assert trial.problem
    assert trial.registered == len(poses)
    # A motionless camera, which a failure is scored as, has an error of 11.
    assert path_errors(trial.camera_from_world, poses.camera_from_world)["rot_err"] < 2
