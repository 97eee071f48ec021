"""The report's filters select what `c2v curate` selects."""

import shlex
from urllib.parse import urlencode

import numpy as np
import pyarrow as pa
import pytest
from playwright.sync_api import expect

import clipset
from benchmarks.large_dataset import replace_index, write_large_dataset
from clipset.curation.columns import flat_table
from clipset.curation.selection import curate, matching
from clipset.editing.columns import set_columns
from clipset.store.index import INDEX, read_index
from clipset.store.layer_writer import LayerWriter, entry_of
from jobs.cli import main
from tests.clipset.browser import browser_page

COUNT = 60
WORDS = [
    "kitchen",
    "pre\u0300s",
    "Pr\u00c8s",
    "it's",
    "100%",
    "a_b",
    "\\",
    '"$(x)`!',
    "İZMİR",
    "ΟΔΟΣ",
]
LABELS = {
    "motion": ["roll", "tilt", "dolly"],
    "flags": ["rolling_shutter", "a_new_flag"],
    "tags": ["it's", "two\nlines", "<b>"],
    'the "kind"': ["a'b", "tab\t", "$HOME", "", "1"],
    "order": [True, False],
}
NUMBERS = ["blur", "frame_count", "geometry_3", "my score", "views", "hash", "group.end"]
COPIED = """(button) => {
  let text;
  const read = (event) => (text = event.clipboardData.getData("text/plain"));
  addEventListener("copy", read, {once: true});
  document.getElementById(button).click();
  return text;
}"""


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("filters"), np.random.default_rng(0)
    write_large_dataset(folder, COUNT, frames=2, height=18, width=32)

    def some(choices):
        return [[each for each in choices if rng.random() < 0.5] for _ in range(COUNT)]

    def one(choices):
        return [choices[index] for index in rng.integers(len(choices), size=COUNT)]

    def with_gaps(values):
        return [None if rng.random() < 0.15 else each for each in values]

    dataset = clipset.open(folder).dataset
    index = read_index(dataset)
    own = {name: some(LABELS[name]) for name in ("motion", "flags")}
    own["motion"] = [[*each, "pan", "pan_left"] for each in own["motion"]]
    own["caption"] = with_gaps(map(" ".join, some(WORDS)))
    replace_index(dataset, pa.table({name: index[name] for name in INDEX.names} | own, INDEX))
    attached = {
        "tags": some([*LABELS["tags"], None]),
        **{name: one(LABELS[name]) for name in ('the "kind"', "order")},
        "my score": one([0.1, 0.3, 0.1 + 0.2, float(np.float32(0.3)), -1e-9, float("inf")]),
        "views": one([16_777_216, 16_777_217, 3]),
        "hash": one([2**60, 2**60 + 1, 7]),
        "notes": map(" ".join, some(WORDS)),
        "day": one(np.array(["2024-01-02", "2025-03-04"], "datetime64[D]").tolist()),
    }
    columns = {name: with_gaps(values) for name, values in attached.items()}
    set_columns(clipset.open(folder), {"id": index["id"]} | columns)
    with dataset.locked():
        layer = LayerWriter(dataset, "group", "1")
        for key in clipset.open(folder).row_keys[::2]:
            layer.add(entry_of(key, 2, {"end": rng.random()}, {}))
        layer.flush()
    curate(folder, "good", where="blur > 0.3", test_share=0.3)
    for subset in ([], ["--subset", "good/train"]):
        main(["inspect", str(folder), "--pictures", "0", *subset])
    return clipset.open(folder)


@pytest.fixture(scope="module")
def page():
    with browser_page(900, 500) as opened:
        yield opened


def random_filter(rng, table):
    pairs = []
    for kind in rng.choice(["search", "label", "range"], rng.integers(1, 4)):
        if kind == "search":
            column = rng.choice(["caption", "notes", "day"], p=[0.5, 0.4, 0.1])
            words = ["2024"] if column == "day" else rng.choice(WORDS, rng.integers(1, 3))
            pairs += [("in", column), ("search", " ".join(words))]
        elif kind == "label":
            name = rng.choice(list(LABELS))
            for label in rng.choice(LABELS[name], rng.integers(1, 3), replace=False).tolist():
                text = str(label).lower() if isinstance(label, bool) else label
                pairs.append((f"{rng.choice(['with', 'without'])}.{name}", text))
        else:  # On a clip's very value, where rounding would show.
            name = rng.choice(NUMBERS)
            bounds = sorted(rng.choice(table[name].drop_null().to_pylist(), 2).tolist())
            sides = [(f"min.{name}", bounds[0]), (f"max.{name}", bounds[1])]
            pairs += [sides, sides[:1], sides[1:]][rng.integers(3)]
    return pairs


@pytest.mark.parametrize(("report", "trials"), [("report", 26), ("report-good@train", 4)])
def test_the_shown_condition_selects_exactly_the_listed_clips(clips, page, report, trials):
    url, table = (clips.dataset.meta / f"{report}.html").as_uri(), flat_table(clips).flatten()
    rng, sizes = np.random.default_rng(0), set()
    for _ in range(trials):
        page.goto(f"{url}#{urlencode(random_filter(rng, table))}")
        where, listed = page.text_content("#where"), page.evaluate(COPIED, "copy-ids").split()
        assert listed == clips.table["id"].filter(matching(clips, where)).to_pylist(), where
        assert shlex.split(page.evaluate(COPIED, "copy-command"))[-2:] == ["--where", where]
        assert where != "true" or "inf" in page.url  # A bound must be finite.
        sizes.add(len(listed))
    assert len(sizes) > trials / 2
    chosen = curate(clips.dataset.root, where=where, keep_duplicates=True)
    assert sorted(chosen.train + chosen.test) == listed


def test_a_subsets_report_repeats_what_curate_said(clips, page):
    chosen = curate(clips.dataset.root, where="blur > 0.3", test_share=0.3)
    page.goto((clips.dataset.meta / "report-good@train.html").as_uri())
    facts = " ".join(page.inner_text("#facts").split())
    assert "Condition blur > 0.3" in facts
    assert " ".join(str(chosen).split("\n\n")[0].split()) in facts
    assert f"train {len(chosen.train)}, test {len(chosen.test)}" in facts
    assert "3 clips of the whole dataset" in facts


def test_controls_make_the_condition_and_survive_back_and_reload(clips, page):
    page.goto((clips.dataset.meta / "report.html").as_uri())
    where, search = page.locator("#where"), page.get_by_label("Search")
    roll = page.locator(".chip", has=page.get_by_text("roll", exact=True))
    roll.click()
    expect(where).to_have_text("'roll' IN motion")
    roll.click()
    search.press_sequentially("près")
    spelt = [clip for clip in clips if {*WORDS[1:3]} & {*(clip.caption or "").split()}]
    found = [clip.id for clip in spelt if "roll" not in clip.motion]
    expect(page.locator(".clip h3")).to_have_text(found)
    assert any("pre\u0300s" in each for each in page.locator(".caption").all_text_contents())
    page.get_by_label("Greatest blur").fill("0.5")
    terms = ["contains(lower(nfc_normalize(caption)), 'près')", "'roll' NOT IN motion"]
    expect(where).to_have_text(" AND ".join([*terms, "blur <= 0.5"]))

    page.go_back()
    page.reload()
    expect(where).to_have_text(" AND ".join(terms))
    expect(search).to_have_value("près")
    expect(page.get_by_label("Greatest blur")).to_have_value("")
    page.go_back()
    expect(search).to_have_value("")
    expect(where).to_have_text(terms[1])

    page.get_by_role("button", name="Clear filters").click()
    bars = page.locator(".score", has_text="geometry_3").locator(".bars span")
    counts = [int(bars.nth(n).get_attribute("title").split()[-2]) for n in range(12, 24)]
    bars.nth(12).drag_to(bars.last)
    expect(where).to_contain_text("geometry_3 >= ")
    assert 0 <= len(page.evaluate(COPIED, "copy-ids").split()) - sum(counts) <= 2

    page.get_by_role("button", name="Clear filters").click()
    search.fill(clips.ids[-1])
    page.get_by_role("button", name="Search in id: 1 clip").click()
    expect(page.locator(".clip h3")).to_have_text([clips.ids[-1]])
