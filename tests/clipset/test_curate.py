import json

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import clipset
from clipset.curation.condition import evaluate_terms
from clipset.curation.selection import curate
from clipset.curation.splits import split
from clipset.errors import InputError
from clipset.room import Tour, render_tour
from clipset.room.dataset import tour_row, write_rows
from clipset.video import read_video, write_video
from jobs.cli import main

TOUR = render_tour(0, 2, 16, 16)
NO_PAIRS = np.zeros((0, 2), int)


def row(clip_id, hashes=None, **columns):
    rng = np.random.default_rng(list(clip_id.encode()))
    signature = rng.bytes(256) if hashes is None else hashes.tobytes()
    # All rows hold one video, and are to pass for different ones.
    origin = dict.fromkeys(("input_id", "location", "stamp"), clip_id)
    origin |= {"clip_count": 1, "digest": rng.bytes(12).hex()}
    return tour_row(TOUR, clip_id, signature=signature, origin=origin, **columns)


@pytest.fixture
def output(tmp_path):
    rows = [
        row("a", scores={"blur": 0.2, "travel": 1}, motion=["dolly", "pan"], caption="R AND D"),
        row("b", scores={"blur": 0.3, "travel": 0}, motion=["still"], flags=["no_parallax"]),
        row("c", scores={"blur": 0.9, "travel": 0}, motion=["still"], caption=None),
        row("d", scores={"travel": 2}, motion=["dolly"], split="test"),
    ]
    write_rows(tmp_path / "out", rows)
    return tmp_path / "out"


def kept(selection):
    return sorted(selection.train + selection.test)


def test_a_subset_is_saved_counted_and_opened(output, capsys):
    shards = sorted((output / "shards").iterdir())
    main(
        ["curate", str(output), "good", "--where", "blur < 0.5 and not still", "--test-share", "0"]
    )
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert lines[1:4] == ["All clips 4", "blur < 0.5 2 2 2", "not still 1 1 2"]
    assert sorted((output / "shards").iterdir()) == shards
    good = clipset.open(output, "good")
    assert (good.ids, good["a"].motion) == (["a"], ("dolly", "pan"))
    assert good[0].frames().shape == TOUR.frames.shape
    with pytest.raises(KeyError, match="not in subset good"):
        good["b"]

    with pytest.raises(InputError, match="--replace"):
        curate(output, "good")
    with pytest.raises(InputError, match="no clip is left after blur > 5"):
        curate(output, "good", where="blur > 5", replace=True)
    assert clipset.open(output, "good").ids == ["a"]
    curate(output, "good", test_share=0, replace=True)
    assert clipset.open(output, "good/train").ids == ["a", "b", "c"]
    assert clipset.open(output, "good/test").ids == ["d"]


@pytest.mark.parametrize(
    ("where", "ids", "terms"),
    [
        ("blur BETWEEN 0.1 AND 0.5 AND\n travel > 0;", "a", 2),
        ("still AND blur < 0.5 OR travel = 2", "bd", 1),
        ("caption <> 'é AND' AND caption LIKE '% AND %' -- and more", "a", 2),
        ("(dolly AND pan) and CASE WHEN pan AND dolly THEN true END", "a", 2),
        ("'no_parallax' NOT IN flags AND 'still' IN motion", "c", 2),
        ("blur IS NULL OR caption IS NULL", "cd", 1),
        ("blur <= (SELECT median(blur) FROM clips)", "ab", 1),
        ("row_number() OVER (ORDER BY travel DESC) <= 2 AND split IS NULL", "a", 2),
    ],
)
def test_conditions_mean_what_they_do_in_sql(output, where, ids, terms):
    selection = curate(output, where=where, keep_duplicates=True)
    assert kept(selection) == list(ids)
    assert len(selection.steps) == terms
    assert sum(step.removed for step in selection.steps) == 4 - len(ids)


@given(
    st.lists(
        st.sampled_from(
            [
                "x > 2",
                "x BETWEEN 1 AND 5",
                "(x = 1 OR x > 3 AND x < 7)",
                "NOT x = 4",
                "'ü and' <> 'and'",
            ]
        ),
        min_size=1,
        max_size=3,
    ),
    st.sampled_from([" AND ", "\nand\t"]),
)
def test_terms_come_back_as_they_were_typed(terms, joint):
    found = evaluate_terms(pa.table({"x": range(8)}), joint.join(terms))
    assert [term for term, _ in found] == terms


@pytest.mark.parametrize(
    ("where", "rows"),
    [
        *((each, [0, 2]) for each in ["mark != 'drop'", "NOT 'drop' = clips.MARK"]),
        *((each, [0, 2]) for each in ["mark NOT IN ('drop')", "mark IS DISTINCT FROM 'drop'"]),
        *((each, [2]) for each in ["mark IS NULL", "coalesce(mark, 'x') = 'x'", "mark = ''"]),
        ("mark IS NOT NULL OR x < 1e-5", [0, 1]),
        ("mark NOT LIKE 'k%' OR x::DECIMAL(3, 1) = 0.3 OR 'mark' = ''", [0, 1, 2]),
        ("mark = 'keep'", [0]),
    ],
)
def test_a_clip_without_a_mark_is_not_marked_to_drop(where, rows):
    table = pa.table({"mark": ["keep", "drop", None], "x": [0.3, 1, None]})
    ((_, truth),) = evaluate_terms(table, where)
    assert [row for row, each in enumerate(truth.to_pylist()) if each] == rows


def test_clips_that_fail_for_lack_of_a_value_are_counted(output):
    chosen = curate(output, where="metres_spread != 1 AND mark != 'drop'")
    assert [step.alone for step in chosen.steps[:2]] == [chosen.total, 0]
    assert f"metres_spread != 1 fails for {chosen.total} clips whose value is NULL." in str(chosen)


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("blurr < 1", "blurr.*Columns: .*blur"),
        ('split = "train"', "single quotes"),
        ('"dolly" IN motion', "--where"),
        ("blur <", "syntax error"),
        ("", "syntax error"),
        ("blur", "not one true or false"),
        ("max(blur) < 1", "--where"),
        ("true ORDER BY blur LIMIT 2", "condition alone"),
        ("true; SELECT 1", "condition alone"),
    ],
)
def test_a_bad_condition_is_refused_with_its_cause(output, where, message):
    with pytest.raises(InputError, match=message):
        curate(output, "good", where=where)
    assert not (output / "meta/subsets").exists()


def test_a_condition_reaches_no_file_variable_or_extension(output, tmp_path):
    (tmp_path / "ids.csv").write_text("id\na\n")
    for where in [
        f"id IN (SELECT id FROM '{tmp_path}/ids.csv')",
        f"EXISTS (FROM read_text('{tmp_path}/ids.csv'))",
        f"EXISTS (FROM glob('{tmp_path}/*'))",
        f"true; COPY clips TO '{tmp_path}/copy.csv'",
        "EXISTS (FROM numbered)",
    ]:
        with pytest.raises(InputError):
            curate(output, where=where)
    assert not (tmp_path / "copy.csv").exists()
    settings = ["autoload_known_extensions", "autoinstall_known_extensions"]
    where = " OR ".join(f"current_setting('{setting}')" for setting in settings)
    assert kept(curate(output, where=where)) == []


@pytest.mark.parametrize(
    ("subset", "content", "message"),
    [
        ("../settings", None, "cannot name a subset"),
        ("other", "{}", "no subset named other .it has good"),
        ("good/val", "{}", "good/train and good/test"),
        ("good", "{", "good.json: not JSON"),
        ("good", '["a"]', "list of quoted ids"),
        ("good", '{"train": ["a", "gone"], "test": []}', "lacks 1 clips .* such as gone"),
    ],
)
def test_a_bad_subset_is_refused(output, subset, content, message):
    curate(output, "good")
    (output / "meta/subsets/good.json").write_text(content or "")
    with pytest.raises(InputError, match=message):
        clipset.open(output, subset)


def test_real_copies_are_found_and_other_stretches_of_the_video_are_not(shared_data, tmp_path):
    def film(clip_id, frames):
        count = len(frames)
        cameras = (each[[0] * count] for each in (TOUR.camera_from_world, TOUR.intrinsics))
        tour = Tour(frames, np.ones(frames.shape[:3], np.float32), *cameras, np.arange(count))
        return tour_row(tour, clip_id)

    def read(name):
        return read_video(shared_data / "clips" / name / f"{name}.mp4", 160)

    house, copy = read("018f7907401f2fef"), tmp_path / "copy.mp4"
    write_video(copy, house[23:80] // 2 + 40, np.arange(57) * 33_333, {"crf": "30"})
    clips = {"start": house[:90], "end": house[120:], "copy": read_video(copy, 128)}
    clips |= {
        "kitchen": read("0bf152ef84195293"),
        "black": house[:4] * 0,
        "grey": house[:4] * 0 + 90,
    }
    write_rows(tmp_path / "out", [film(*pair) for pair in clips.items()])
    selection = curate(tmp_path / "out", "good")
    assert kept(selection) == sorted(clips.keys() - {"copy"})
    saved = json.loads((tmp_path / "out/meta/subsets/good.json").read_text())
    assert saved["made_by"]["duplicates"] == {"copy": "start"}


def test_the_best_copy_that_meets_the_condition_stays(tmp_path):
    film = np.random.default_rng(0).integers(2**64, size=128, dtype=np.uint64)
    rows = [row(f"copy{n}", film[96:], scores={"blur": 1 - n / 10}) for n in range(6)]
    rows += [row(f"window{n}", film[12 * n :][:32], scores={"blur": 0.0}) for n in range(3)]
    rows += [row("frozen", film[[0] * 32], scores={"blur": 0.0})]
    write_rows(tmp_path, rows)
    assert kept(curate(tmp_path)) == ["copy5", "frozen", "window0", "window2"]
    assert kept(curate(tmp_path, where="blur > 0.65")) == ["copy3"]
    for seed in range(4):
        selection = curate(tmp_path, keep_duplicates=True, test_share=0.5, seed=seed)
        assert len(kept(selection)) == len(rows)
        assert sum("copy" in clip_id for clip_id in selection.test) in (0, 6)


def test_a_given_train_clip_that_shares_a_video_with_the_test_clips_is_left_out(tmp_path):
    rows = [
        row("leak", split="train", source_url="https://youtu.be/aaaaaaaaaaa"),
        row("test", split="test", source_url="https://www.youtube.com/watch?v=aaaaaaaaaaa"),
        row("train", split="train", source_url="a note, and no link"),
        row("val", split="val", source_url="a note, and no link"),
    ]
    write_rows(tmp_path, rows)
    selection = curate(tmp_path, test_share=1)
    assert (selection.train, selection.test) == (["train"], ["test", "val"])
    assert selection.steps[0].removed == 1


def sources(files, videos, folders, suffix=".mp4"):
    links = [None if video is None else f"https://youtu.be/{video}" for video in videos]
    columns = {
        "source": [f"{file}{suffix}" for file in files],
        "source_url": links,
        "split": folders,
    }
    columns["id"] = map(str, range(len(links)))
    return pa.table({name: pa.array(each, pa.string()) for name, each in columns.items()})


@given(
    st.lists(
        st.tuples(
            st.integers(0, 12),
            st.none() | st.integers(0, 5),
            st.sampled_from([None, None, "train", "test"]),
        ),
        min_size=1,
    ),
    st.integers(0, 99),
)
def test_the_parts_share_no_video_and_keep_the_given_split(clips, seed):
    masks = split(sources(*zip(*clips, strict=True)), NO_PAIRS, 0.5, seed)
    train, test = ([clips[row] for row in np.flatnonzero(mask)] for mask in masks)
    for key in (0, 1):
        assert {clip[key] for clip in train} & {clip[key] for clip in test} <= {None}
    assert "test" not in [clip[2] for clip in train]
    assert "train" not in [clip[2] for clip in test]
    assert all(clip in train + test for clip in clips if clip[2] != "train")


def test_the_clips_of_a_pixelsplat_chunk_are_not_one_video():
    chunk = sources([0] * 40, [None, 1] * 20, [None] * 40, ".torch")
    _, is_test = split(chunk, NO_PAIRS, 0.5, 0)
    assert (len(set(is_test[::2])), len(set(is_test[1::2]))) == (2, 1)


def test_the_test_share_is_met_and_a_video_keeps_its_part_as_the_dataset_grows():
    table = sources(range(4000), np.arange(4000) // 2, [None] * 4000)
    _, is_test = split(table, NO_PAIRS, 0.2, 0)
    assert is_test.mean() == pytest.approx(0.2, abs=0.03)
    assert (split(table[1001:1500], NO_PAIRS, 0.2, 0)[1] == is_test[1001:1500]).all()
    assert (split(table, NO_PAIRS, 0.2, 1)[1] != is_test).any()
