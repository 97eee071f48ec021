import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotate.captions import CaptionError, read_caption_file
from annotate.captions.sentence import has_whole_sentence, to_caption
from clipset.errors import InputError

CLIP = "0123456789abcdef"


@pytest.mark.parametrize(
    "opening",
    [
        "",
        "The video showcases ",
        " this video shows ",
        "The video clip depicts: ",
        "The video appears to show ",
        "The image features ",
        "The series of images shows ",
        "The video begins with ",
        "The video takes us through ",
        "The video is ",
        "In the video, we see ",
        "In this video there is ",
        "In this clip, the scene shows ",
        "This is a video of ",
        "Here's a one-sentence description of the video:\n\nThe video shows ",
    ],
)
def test_the_opening_phrase_is_removed(opening):
    assert to_caption(f"{opening}a bright kitchen.") == "A bright kitchen."


@pytest.mark.parametrize(
    "sentence",
    [
        "The video game console sits under a television.",
        "The scene is set in a garden.",
        "The video shows and explains a recipe.",
        "The video is blurry.",
        "A hall, a large, bright room, a large, open kitchen.",
        "In the video store, shelves are empty.",
        "A hall in St. Paul with 2.5 m doors and a U.S. Navy flag.",
        "A 900 sq. ft. Victorian flat.",
        'A sign reads "Welcome."',
        'A sign reads "Open. Come in" above a door.',
    ],
)
def test_other_sentences_are_left_alone(sentence):
    assert to_caption(sentence) == sentence


@pytest.mark.parametrize(
    ("answer", "cut_off", "caption"),
    [
        ("A hall. It has a", True, "A hall."),
        ("A hall.\n- doors", False, "A hall."),
        ("A hall\nwith  doors", False, "A hall with doors."),
        ("A hall with doors, stairs, and a", True, "A hall with doors, stairs."),
        ("A hall, with doors.", True, "A hall, with doors."),
        ('"A hall. A door."', False, "A hall."),
        ('A 65" screen. It is off.', False, 'A 65" screen.'),
        ("A desk, a pen, a cup, a cup, a pen, a cup, a", True, "A desk, a pen, a cup."),
        ("A desk, a pen, a pen, a pen, and a pen. It is", False, "A desk, a pen."),
        ("A hall \ud83d with doors.", False, "A hall with doors."),
        ("1. A hall. 2. A door.", False, "A hall."),
        ('"The video shows a hall."', False, "A hall."),
    ],
)
def test_a_caption_is_one_whole_sentence(answer, cut_off, caption):
    assert to_caption(answer, cut_off=cut_off) == caption


@pytest.mark.parametrize(
    ("answer", "cut_off"),
    [("", False), ("...", False), ("The video shows.", False), ("A hall with a", True)],
)
def test_an_answer_without_a_sentence_is_an_error(answer, cut_off):
    assert isinstance(to_caption(answer, cut_off=cut_off), CaptionError)


PIECES = ["The video shows ", "a hall, ", "It", "St", "2", ".", ". ", ", ", "!", '"', "\n", " "]
answers = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)


@given(answers, answers)
def test_stopping_early_does_not_change_the_caption(start, rest):
    caption = to_caption(start)
    if has_whole_sentence(start) and isinstance(caption, str):
        assert to_caption(start + rest) == caption


@given(answers | st.text(), st.booleans())
def test_any_answer_gives_one_line_or_an_error(answer, cut_off):
    caption = to_caption(answer, cut_off=cut_off)
    assert isinstance(caption, CaptionError) or caption == " ".join(caption.split())


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "captions.json").write_text(text, encoding)
    return read_caption_file(tmp_path / "captions.json")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "document",
    [
        {f"{CLIP}.mp4": ["a café", "a second opinion"], "none.mp4": [], "null.mp4": None},
        {f"{CLIP}.mp4": " a café\n", "blank.mp4": ""},
        {f"Xy_youtube/{CLIP}.MP4": ["a café"]},
        {f"test\\{CLIP}.mp4": "a café", CLIP: "a café"},
        [{"clip_name": CLIP, "clip_path": f"video_clips/{CLIP}.mp4", "caption": "a café"}],
    ],
)
def test_reads_every_form_of_caption_file(tmp_path, document, encoding):
    assert read(tmp_path, json.dumps(document, ensure_ascii=False), encoding) == {CLIP: "a café"}


def test_other_videos_keep_their_folders_and_dots(tmp_path):
    text = '{"card1/DJI_0001.MP4": "a", "./card2/DJI_0001.mov": "b", "take.2": "c"}'
    assert read(tmp_path, text) == {"card1/DJI_0001": "a", "card2/DJI_0001": "b", "take.2": "c"}


def test_names_become_the_ids_that_their_videos_get(tmp_path):
    text = json.dumps({"00012.MTS": "a", "cafe\N{COMBINING ACUTE ACCENT}.mp4": "b"})
    assert read(tmp_path, text) == {"00012": "a", "café": "b"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not JSON"),
        ('{"a": "x",\n}', "not JSON.*line"),
        ("{}", "no captions"),
        ("3", "expected"),
        ('{"a": 3}', "'a' is not text"),
        ('{"a": {"text": "x"}}', "'a' is not text"),
        ('{"a": "x", "a": "y"}', "two different captions"),
        ('[{"caption": "x"}]', "entry 1"),
        ('{"a": "\\ud83d"}', "half of a Unicode character"),
    ],
)
def test_a_bad_caption_file_is_refused_by_name(tmp_path, text, message):
    with pytest.raises(InputError, match=rf"captions\.json: .*{message}"):
        read(tmp_path, text)


def test_a_missing_caption_file_is_refused_by_name(tmp_path):
    with pytest.raises(InputError, match=r"gone\.json: No such file"):
        read_caption_file(tmp_path / "gone.json")


keys = st.sampled_from(["clip_name", "caption", "a.mp4"])
documents = st.recursive(
    st.none() | st.integers() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner),
    max_leaves=6,
)


@given(documents)
def test_any_json_gives_captions_or_an_input_error(tmp_path_factory, document):
    try:
        captions = read(tmp_path_factory.getbasetemp(), json.dumps(document))
    except InputError:
        return
    assert all(isinstance(caption, str) and caption for caption in captions.values())


def test_reads_cameractrls_own_file(shared_data):
    captions = read_caption_file(shared_data / "captions" / "test_captions.json")
    assert len(captions) == 5302
    assert {path.stem for path in (shared_data / "poses").glob("*.txt")} <= captions.keys()
