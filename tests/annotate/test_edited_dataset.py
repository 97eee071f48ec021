"""What `c2v annotate` does with a dataset that was merged, or from which clips were removed."""

import shutil

import pytest

import clipset
from clipset.editing.removing import allow_again
from tests.annotate.short_clips import labels, move, put_posed, put_poses, put_video, run

pytestmark = pytest.mark.usefixtures("ray_cluster")
QUICK = {"depth": "none", "refine": False, "self_check": False}


def test_removed_clips_stay_out_however_their_footage_comes_back(tmp_path):
    root, output = tmp_path / "in", tmp_path / "out"

    def ids_after_a_run(**options):
        run(root, output, **QUICK | {"max_clip_frames": 3} | options)
        return clipset.open(output).ids

    put_video(root / "split.mp4", 0), put_posed(root / "posed.mp4", 1)
    assert ids_after_a_run() == ["posed", "split_0", "split_3"]
    clipset.remove(output, ["posed", "split_3"])
    assert not run(root, output, max_clip_frames=3, retry_rejected=True, **QUICK).stage_seconds

    move(root / "split.mp4", root / "new/name.mp4")
    put_poses(root / "posed.txt", 1, shift=0.5)
    shutil.copy(root / "posed.mp4", root / "bare.mp4")
    assert ids_after_a_run() == ["split_0"]
    put_poses(root / "new/name.txt", 0)
    assert ids_after_a_run() == ["split_0"]

    (root / "new/name.txt").unlink()
    (root / "posed.txt").unlink()
    with (root / "posed.mp4").open("ab") as file:
        file.write(b"\0\0\0\x08free")  # Other bytes, as after a tag is edited.
    assert ids_after_a_run() == ["split_0"]

    assert allow_again(output, ["split_3"]) == ["split_3"]
    assert ids_after_a_run() == ["new/name_3", "split_0"]
    clipset.remove(output, where="true")
    assert ids_after_a_run(max_clip_frames=2) == []
    assert clipset.open(output).rejected == {}
    put_video(root / "posed.mp4", 2)  # Another video takes the name.
    assert ids_after_a_run(max_clip_frames=6) == ["posed"]


def test_a_merged_dataset_gains_only_new_footage_and_keeps_its_test_clips(tmp_path):
    inputs, merged = [tmp_path / "one/deep/in", tmp_path / "two/deep/in"], tmp_path / "merged"
    put_video(inputs[0] / "test/a.mp4", 0), put_video(inputs[1] / "train/b.mp4", 0)
    put_video(inputs[1] / "train/c.mp4", 1)
    run(inputs[0], tmp_path / "first", **QUICK)
    run(inputs[1], tmp_path / "second", max_size=64, **QUICK)
    clipset.merge([tmp_path / "first", tmp_path / "second"], merged)
    with pytest.raises(clipset.InputError, match="--max-size 640, not 64"):
        run(inputs[1], merged, max_size=64, **QUICK)
    put_video(inputs[1] / "train/d.mp4", 2)
    assert run(inputs[1], merged, **QUICK).clips == 1
    assert labels(merged, "split") == {
        "test/a": ("test",),
        "train/c": ("train",),
        "train/d": ("train",),
    }
