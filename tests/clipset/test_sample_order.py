import json
from collections import Counter
from dataclasses import replace
from itertools import islice

import pytest
from hypothesis import given
from hypothesis import strategies as st

import clipset
from clipset.errors import InputError
from clipset.room import render_tour
from clipset.room.dataset import tour_row, write_rows
from clipset.samples import (
    EVALUATION,
    EvaluationSamples,
    Sampling,
    Split,
    Stream,
    TrainingSamples,
    make_split,
    read_ids,
)
from clipset.store.subsets import write_subset
from tests.clipset.rows import renamed

SAMPLING = Sampling(frames=3, size=(8, 8))
EVALUATING = replace(EVALUATION, frames=3, size=(8, 8))


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    """One with train and test folders, and one without."""
    long, short, tiny = (tour_row(render_tour(0, count, 16, 16), "") for count in (30, 14, 2))
    divided, plain = tmp_path_factory.mktemp("divided"), tmp_path_factory.mktemp("plain")
    rows = [renamed(long, f"train{n}", split="train") for n in range(7)]
    rows += [renamed(long, f"test{n}", split="test") for n in range(6)]
    rows += [renamed(short, "short", split="test"), renamed(tiny, "tiny", split="train")]
    write_rows(divided, rows)
    write_rows(plain, [renamed(long, f"plain{n}") for n in range(4)])
    return divided, plain


@pytest.fixture(scope="module")
def samples(outputs):
    return TrainingSamples(outputs, SAMPLING)


def ids(samples):
    return [samples.clip(position).id for position in range(len(samples))]


def test_held_out_and_short_clips_are_left_out_and_counted(samples):
    assert ids(samples) == [*(f"train{n}" for n in range(7)), *(f"plain{n}" for n in range(4))]
    assert samples.left_out == {"held out": 7, "shorter than 4 frames": 1}


def test_a_subsets_test_part_and_excluded_ids_are_held_out(outputs):
    clips = clipset.open(outputs[1])
    write_subset(clips.dataset, "good", ["plain0", "plain1"], ["plain2"], {})
    good = clipset.open(outputs[1], "good")
    assert ids(TrainingSamples(good, SAMPLING, exclude=["plain0"])) == ["plain1"]
    assert list(make_split(good, EVALUATING).windows) == ["plain2"]


def test_a_subset_with_an_empty_part_does_not_lend_the_other(outputs):
    output = clipset.open(outputs[1]).dataset
    write_subset(output, "seen", ["plain0"], [], {})
    write_subset(output, "unseen", [], ["plain0"], {})
    for part in ("", "/train"):
        with pytest.raises(InputError, match=f"seen{part} holds no test clips"):
            make_split(clipset.open(outputs[1], f"seen{part}"), EVALUATING)
    for part in ("", "/test"):
        with pytest.raises(InputError, match="1 held out"):
            TrainingSamples(clipset.open(outputs[1], f"unseen{part}"), SAMPLING)


def test_an_output_without_a_usable_clip_says_why(outputs):
    with pytest.raises(InputError, match="4 shorter than 40 frames"):
        TrainingSamples(outputs[1], Sampling(frames=40))
    with pytest.raises(InputError, match="48 frames"):
        make_split(outputs[1], replace(EVALUATION, frames=40))


@given(st.integers(0, 9), st.integers(1, 13), st.integers(0, 40))
def test_ranks_share_one_stream_that_resumes_anywhere(samples, seed, world_size, start):
    whole = list(Stream(samples, seed, epochs=4))
    for epoch in range(4):
        assert sorted(draw.position for draw in whole[11 * epoch :][:11]) == list(range(11))
    assert len({draw.seed for draw in whole}) == len(whole)
    for rank in range(world_size):
        own = Stream(samples, seed, start=start, epochs=4, rank=rank, world_size=world_size)
        assert list(own) == whole[start + rank :: world_size]
        assert len(own) == len(list(own))
    assert list(islice(Stream(samples, seed), 44)) == whole != list(Stream(samples, 10, epochs=4))


def test_the_rank_comes_from_torch_distributed(samples, monkeypatch):
    stream, whole = Stream(samples, epochs=1), list(Stream(samples, epochs=1))
    for name, value in {"is_initialized": True, "get_rank": 1, "get_world_size": 3}.items():
        monkeypatch.setattr(f"torch.distributed.{name}", lambda value=value: value)
    assert list(stream) == whole[1::3]


def test_weights_are_shares_within_which_clips_take_turns(samples):
    seen = Counter(draw.position for draw in Stream(samples, weights=[1, 3], epochs=2))
    first, second = [seen[n] for n in range(7)], [seen[n] for n in range(7, 11)]
    assert sum(second) == 3 * sum(first)
    assert max(first) - min(first) <= 1 and max(second) - min(second) <= 1
    assert {each.position for each in Stream(samples, weights=[0, 1], epochs=1)} == {7, 8, 9, 10}


@pytest.mark.parametrize(
    "wrong",
    [{"weights": [1]}, {"weights": [0, 0]}, {"weights": [2, -1]}, {"rank": 1}, {"start": -1}],
)
def test_impossible_streams_are_refused(samples, wrong):
    with pytest.raises(InputError, match=next(iter(wrong))):
        Stream(samples, **wrong)


def test_a_split_is_seeded_and_takes_long_held_out_clips_first(outputs):
    whole, part = (make_split(outputs[0], EVALUATING, count=count) for count in (2000, 3))
    assert sorted(whole.windows) == ["short", *(f"test{n}" for n in range(6))]
    assert [window.target.step for window in whole.windows.values()] == [8] * 6 + [2]
    assert list(part.windows.items()) == list(whole.windows.items())[:3]
    assert make_split(outputs[0], EVALUATING, seed=1) != whole


def test_a_saved_split_gives_its_frames_and_is_not_overwritten(outputs, tmp_path):
    split, path = make_split(outputs[0], EVALUATING), tmp_path / "new" / "split.json"
    split.save(path)
    split.save(path)
    with pytest.raises(InputError, match="another split"):
        make_split(outputs[0], EVALUATING, seed=1).save(path)
    samples = EvaluationSamples(outputs[0], Split.load(path), EVALUATING)
    for sample, (clip_id, window) in zip(samples, split.windows.items(), strict=True):
        assert sample["id"] == clip_id
        assert sample["target"]["indices"].tolist() == list(window.target)
        assert sample["context"]["indices"].tolist() == list(window.context)
    with pytest.raises(InputError, match=r"lacks 7 clips.*short \(absent\)"):
        EvaluationSamples(outputs[1], split)


def test_every_missing_id_of_a_published_list_is_named(outputs, tmp_path):
    path = tmp_path / "ids.txt"
    path.write_bytes(b"\xef\xbb\xbftest2 \r\ngone\r\n\r\ntiny\r\ntrain0\r\ntest2")
    with pytest.raises(InputError, match=r"gone \(absent\), tiny \(2 frames of 11\)"):
        make_split(outputs[0], EVALUATING, ids=read_ids(path))
    split = make_split(outputs[0], EVALUATING, ids=read_ids(path), allow_missing=True)
    assert (list(split.windows), list(split.missing)) == (["test2", "train0"], ["gone", "tiny"])
    split.save(tmp_path / "split.json")
    assert Split.load(tmp_path / "split.json") == split


@pytest.mark.parametrize("target", [[], [0, 2, 5], [4, 2, 0], [1, 1], [-1], [0.5], "12", None])
def test_a_malformed_split_is_refused(tmp_path, target):
    path = tmp_path / "split.json"
    path.write_text(json.dumps({"clips": {"a": {"target": target, "context": []}}}))
    with pytest.raises(InputError, match=r"split\.json: not a saved"):
        Split.load(path)
