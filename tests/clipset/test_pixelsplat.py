import json
import os
import pickle
import zipfile

import cv2
import numpy as np
import pytest
import torch

from clipset.errors import InputError
from clipset.formats.pose_file import read_pose_file
from clipset.formats.reading import find_sources
from clipset.video import read_video
from tests.annotate import plans

CLIP = "0bf152ef84195293"


@pytest.fixture(scope="module")
def real(shared_data):
    folder = shared_data / "clips" / CLIP
    return read_video(folder / f"{CLIP}.mp4", 128), folder / f"{CLIP}.txt"


@pytest.fixture(scope="module")
def example(real):
    frames, pose_file = real
    rows = np.loadtxt(pose_file, skiprows=1)
    encoded = (cv2.imencode(".png", frame[..., ::-1])[1] for frame in frames)
    return {
        "url": pose_file.read_text().split()[0],
        "timestamps": torch.tensor(rows[:, 0], dtype=torch.int64),
        "cameras": torch.tensor(rows.T.copy(), dtype=torch.float32).T[:, 1:],  # A strided view.
        "images": [torch.tensor(image) for image in encoded],
        "key": CLIP,
    }


def plan(source):
    (clip,) = plans.plan(source)
    return clip


def test_a_packed_clip_has_the_frames_and_cameras_of_its_files(example, real, tmp_path):
    (tmp_path / "test").mkdir()
    torch.save([example | {"key": "other"}, example], tmp_path / "test/000000.torch")
    (tmp_path / f"{CLIP}.txt").write_bytes(real[1].read_bytes())
    for root in tmp_path, tmp_path / "test/000000.torch":
        source, other = find_sources(root)
        assert (source.id, other.id, source.split_name) == (CLIP, "other", "test")
    clip, truth = plan(pickle.loads(pickle.dumps(source))), read_pose_file(real[1])
    assert np.array_equal(clip.decode([3, 4, 15]), real[0][[3, 4, 15]])
    assert np.array_equal(clip.timestamps_us, truth.timestamps_us)
    assert clip.reference.source == truth.source
    assert clip.reference.camera_from_world == pytest.approx(truth.camera_from_world, abs=1e-6)
    assert clip.reference.intrinsics == pytest.approx(truth.intrinsics, abs=1e-6)


def test_a_clips_digest_is_its_own(example, tmp_path):
    reversed_ = example | {"key": "c", "images": example["images"][::-1]}
    torch.save([example | {"key": "a"}], tmp_path / "0.torch")
    torch.save([example | {"key": "b"}, reversed_], tmp_path / "1.torch")
    first, repacked, changed = map(plans.digest, find_sources(tmp_path))
    assert first == repacked != changed


def test_an_index_saves_opening_the_chunks_that_it_lists(example, tmp_path):
    (tmp_path / "0.torch").write_bytes(b"not opened")
    torch.save([example], tmp_path / "1.torch")
    (tmp_path / "index.json").write_text(json.dumps({"a": "0.torch", "b": "../absent.torch"}))
    assert [(each.id, each.fault) for each in find_sources(tmp_path)] == [(CLIP, None), ("a", None)]
    (tmp_path / "index.json").write_text("[1")
    assert [each.id for each in find_sources(tmp_path)] == ["0.torch", CLIP]


def test_a_chunks_code_is_never_run(example, tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save([example | {"url": Trap()}], tmp_path / "0.torch")
    with pytest.raises(InputError, match=r"0\.torch: .*mkdir, which is never loaded"):
        plan(*find_sources(tmp_path))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"images": []}, "0 images do not match"),
        ({"cameras": torch.zeros(16, 12)}, r"cameras \(16, 12\)"),
        ({"cameras": torch.zeros(16, 18)}, "frame 0: a focal length"),
        ({"cameras": [1, 2]}, "list in place of a tensor"),
        ({"images": [torch.ones(9, dtype=torch.uint8)] * 16}, "frame 0: truncated, damaged"),
    ],
)
def test_a_bad_clip_is_named_and_spares_the_rest_of_its_chunk(example, tmp_path, change, cause):
    torch.save([example | change, example | {"key": "good"}], tmp_path / "0.torch")
    bad, good = find_sources(tmp_path)
    with pytest.raises(InputError, match=rf"0\.torch.*{cause}"):
        plan(bad).decode([0])
    assert len(plan(good).decode([0])) == 1


def test_a_storage_that_is_too_short_is_refused(example, tmp_path):
    torch.save([example], tmp_path / "whole.zip")
    with (
        zipfile.ZipFile(tmp_path / "whole.zip") as whole,
        zipfile.ZipFile(tmp_path / "0.torch", "w") as cut,
    ):
        for name in whole.namelist():
            cut.writestr(name, b"" if name.endswith("data/1") else whole.read(name))
    with pytest.raises(InputError, match="outside its storage"):
        plan(*find_sources(tmp_path))


def test_damage_anywhere_gives_the_same_clip_or_an_error(example, tmp_path):
    path, rng = tmp_path / "0.torch", np.random.default_rng(0)
    two_frames = {name: example[name][:2] for name in ("timestamps", "cameras", "images")}
    torch.save([example | two_frames], path)
    whole, expected = path.read_bytes(), plan(*find_sources(path)).decode([0, 1])
    for place in [*rng.integers(600, size=20), *rng.integers(len(whole), size=20)]:
        flipped = whole[:place] + bytes([whole[place] ^ 255]) + whole[place + 1 :]
        for damaged in whole[:place], flipped:
            path.write_bytes(damaged)
            try:
                assert np.array_equal(plan(*find_sources(path)).decode([0, 1]), expected)
            except InputError as error:
                assert str(path) in str(error)
