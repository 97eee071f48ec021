"""Nothing that a run trained on passes for held out, whatever happens to the dataset."""

import json
import shutil
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import clipset
from clipset import InputError
from clipset.room import render_tour
from clipset.room.dataset import tour_row, write_rows
from clipset.samples import held_out_share
from clipset.store.schema import SIGNATURE_HASHES
from clipset.store.subsets import write_subset
from models.checkpoint import find_checkpoint, saved_steps, step_folder
from models.generation.choice import chosen_split
from models.generation.job import generate
from models.generation.options import FromClips, GenerateOptions
from models.training.job import train
from tests.models import runs

VIDEOS = "abc"


@cache
def room(seed):
    return render_tour(seed, 12, 32, 32, fps=3)


@cache
def row(seed, clip_id, digest=None, **columns):
    if digest:
        columns["origin"] = {"input_id": clip_id, "clip_count": 1, "digest": digest}
    return tour_row(room(seed), clip_id, **columns)


def write_videos(folder, splits=(None,) * 3, more=(), **columns):
    rows = [row(seed, VIDEOS[seed], split=split, **columns) for seed, split in enumerate(splits)]
    write_rows(folder, [*rows, *more])
    return folder


def listed(run):
    return (run / "clips.txt").read_text().split()


def marks(model, folder, *data, **chosen):
    generate(model, folder, GenerateOptions(FromClips(*data, **chosen), steps=1))
    records = (folder / "records").iterdir()
    return {file.stem: json.loads(file.read_text())["exposed"] for file in records}


def as_from_0_2(run):
    (run / "clips.txt").unlink()
    for folder in (run / "checkpoints").iterdir():
        (folder / "footage.parquet").unlink()
        config = json.loads((folder / "training.json").read_text())
        del config["test_share"]
        (folder / "training.json").write_text(json.dumps(config))


@pytest.fixture(scope="module")
def brief(training):
    return replace(training, steps=1, micro_batch=2)


@pytest.fixture(scope="module")
def undivided(tmp_path_factory):
    return write_videos(tmp_path_factory.mktemp("undivided"))


@pytest.fixture(scope="module")
def shared(undivided, brief, tmp_path_factory):
    """A run of two steps with the default share."""
    folder = tmp_path_factory.mktemp("shared")
    with runs.one_thread():
        train(undivided, folder, replace(brief, steps=2, save_every=1))
    return folder


@pytest.fixture
def half_done(shared, tmp_path):
    shutil.copytree(step_folder(shared, 1), step_folder(tmp_path / "run", 1))
    return tmp_path / "run"


def test_an_undivided_dataset_is_scored_on_what_was_held_out(undivided, shared, tmp_path):
    (unseen,) = set(VIDEOS) - set(listed(shared))
    assert marks(shared, tmp_path) == {unseen: False}
    record = json.loads((tmp_path / f"records/{unseen}.json").read_text())
    frames = json.loads((tmp_path / "split.json").read_text())["clips"][unseen]["target"]
    target = {"clip": unseen, "footage": clipset.open(undivided)[unseen].digest}
    target |= {"frames": frames, "source_frames": frames, "link": None}
    assert record == {
        "exposed": False,
        "copied_frames": 0,
        "cameras": "reference",
        "target": target,
    }

    saw_nothing = np.zeros(3, bool)
    split, _ = chosen_split(
        clipset.open(undivided), FromClips(count=1), 8, runs.speck(), saw_nothing
    )
    assert list(split.windows) == [unseen]


@pytest.mark.parametrize("split", ["train", "test"])
def test_a_dataset_in_one_folder_is_undivided(brief, shared, tmp_path, split):
    train(write_videos(tmp_path / "data", [split] * 3), tmp_path / "run", brief)
    assert listed(tmp_path / "run") == listed(shared)


def test_footage_is_known_in_another_dataset(undivided, shared, tmp_path):
    first, second = listed(shared)
    rows = [
        row(VIDEOS.index(first), "recoded", "1"),
        row(3, "rest of recoded", "1"),
        row(4, "other poses", clipset.open(undivided)[second].digest + "-2"),
        row(5, first),
    ]
    write_rows(tmp_path / "data", rows)
    expected = {"recoded": True, "rest of recoded": True, "other poses": True, first: False}
    assert marks(shared, tmp_path / "all", tmp_path / "data", clips=(*expected,)) == expected
    assert marks(shared, tmp_path / "default", tmp_path / "data") == {first: False}


def test_a_remade_subset_passes_off_no_training_clip(brief, tmp_path):
    links = "https://youtu.be/one", "https://youtu.be/one", None
    write_rows(tmp_path, (row(n, VIDEOS[n], source_url=link) for n, link in enumerate(links)))
    dataset, options = clipset.open(tmp_path).dataset, replace(brief, subset="good")
    write_subset(dataset, "good", ["a"], ["c"], {})
    train(tmp_path, tmp_path / "run", options)
    write_subset(dataset, "good", ["c"], ["a", "b"], {})
    train(tmp_path, tmp_path / "run", replace(options, steps=2))
    assert listed(tmp_path / "run") == ["a"]
    assert marks(tmp_path / "run", tmp_path / "default") == {"c": False}
    assert marks(tmp_path / "run", tmp_path / "named", clips=("a", "b")) == {"a": True, "b": True}


def test_a_checkpoint_has_the_record_and_a_lone_file_has_none(undivided, shared, tmp_path):
    seen = listed(shared)[0]
    folder = shutil.copytree(step_folder(shared, 1), tmp_path / "step")
    assert marks(folder / "model.safetensors", tmp_path / "a", clips=(seen,)) == {seen: True}
    lone = shutil.copy(find_checkpoint(shared), tmp_path)
    assert marks(lone, tmp_path / "b", undivided, clips=(seen,)) == {seen: None}


@pytest.mark.parametrize("is_recorded", [True, False])
def test_a_run_inherits_what_its_start_saw(undivided, shared, brief, tmp_path, is_recorded):
    write_rows(tmp_path / "data", [row(3, "new")])
    start = shared if is_recorded else shutil.copy(find_checkpoint(shared), tmp_path)
    train(tmp_path / "data", tmp_path / "run", replace(brief, start=str(start)))
    assert listed(tmp_path / "run") == ["new"]
    expected = {key: key in listed(shared) if is_recorded else None for key in VIDEOS}
    assert marks(tmp_path / "run", tmp_path / "old", undivided, clips=(*VIDEOS,)) == expected
    assert marks(tmp_path / "run", tmp_path / "own") == {"new": True}


def test_a_run_resumes_alike_when_its_dataset_grows_and_is_relabelled(
    shared, half_done, brief, tmp_path, capsys
):
    labels = {"caption": "Another.", "source": "moved.mp4"}
    data = write_videos(tmp_path / "data", ["test"] * 3, [row(3, "0", split="train")], **labels)
    train(data, half_done, replace(brief, steps=2))
    assert "now in test or excluded: 2 clips" in capsys.readouterr().out
    assert listed(half_done) == listed(shared)
    runs.assert_same_model(half_done, shared)


def test_what_stops_a_run_from_resuming_is_named(undivided, shared, half_done, brief, tmp_path):
    first = listed(shared)[0]
    write_rows(tmp_path / "data", [row(3, first)])
    with pytest.raises(InputError, match=f"2 clips that .* lost or changed, such as {first}"):
        train(tmp_path / "data", half_done, replace(brief, steps=2))
    clipset.remove(tmp_path / "data", [first])
    write_rows(tmp_path / "data", [row(4, "other")])
    with pytest.raises(InputError, match=f"1 clip that c2v remove has deleted .* as {first}. Give"):
        train(tmp_path / "data", half_done, replace(brief, steps=2))
    with pytest.raises(InputError, match=r"--test-share 0\.1, not 0"):
        train(undivided, half_done, replace(brief, steps=2, test_share=0))
    (step_folder(half_done, 1) / "footage.parquet").write_bytes(b"PAR1")
    with pytest.raises(InputError, match=r"footage\.parquet: not a run's whole record"):
        train(undivided, half_done, replace(brief, steps=2))


def test_a_run_from_0_2_resumes_on_all_its_clips(undivided, brief, tmp_path):
    run = tmp_path / "run"
    train(undivided, run, replace(brief, test_share=0))
    as_from_0_2(run)
    assert marks(run, tmp_path / "out") == dict.fromkeys(VIDEOS, True)
    with pytest.raises(InputError, match="lost or changed, such as c"):
        train(write_videos(tmp_path / "less", [None] * 2), run, replace(brief, steps=2))
    train(undivided, run, replace(brief, steps=2))
    assert (saved_steps(run), listed(run)) == ([1, 2], [*VIDEOS])


def test_excluding_a_video_excludes_its_pieces(brief, tmp_path, capsys):
    pieces = (row(n, name, source="tour.mp4") for n, name in enumerate(["tour_0", "tour_16"]))
    write_rows(tmp_path, [*pieces, row(2, "c")])
    (tmp_path / "names.txt").write_text("tour.mp4\ntuor.mp4\n")
    train(tmp_path, tmp_path / "run", replace(brief, exclude=tmp_path / "names.txt"))
    assert "no clip is named tuor.mp4\n" in capsys.readouterr().out
    assert listed(tmp_path / "run") == ["c"]
    found = marks(tmp_path / "run", tmp_path / "out", clips=("tour.mp4",))
    assert found == {"tour_0": False, "tour_16": False}


def test_a_cropped_copy_among_rows_from_0_2_is_not_held_out(brief, tmp_path):
    tour = render_tour(1, 11, 144, 256, fps=4)
    crop = replace(tour, frames=tour.frames[:, 14:130, 26:230].copy())

    def old_row(tour, clip_id):
        hashes = tour_row(tour, clip_id)["signature"][0].as_py()[: 8 * SIGNATURE_HASHES]
        return tour_row(tour, clip_id, signature=hashes)

    original, copy = old_row(tour, "original"), old_row(crop, "copy")
    for name, rows in {"data": [original], "copies": [copy], "both": [original, copy]}.items():
        write_rows(tmp_path / name, rows)
    assert not held_out_share(clipset.open(tmp_path / "both")).any()
    train(tmp_path / "data", tmp_path / "run", brief)
    assert marks(tmp_path / "run", tmp_path / "out", tmp_path / "copies") == {"copy": True}
