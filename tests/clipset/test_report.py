import re
import shlex
import sys
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

import clipset
from benchmarks.large_dataset import write_large_dataset
from clipset.cameras import centres, scale_world
from clipset.curation import glossary
from clipset.curation.columns import score_columns
from clipset.curation.selection import curate
from clipset.editing.columns import set_columns
from clipset.pictures import ESTIMATE_BLUE, REFERENCE_GREEN, colour_depth, draw_clip, draw_paths
from clipset.report import summarise
from clipset.report.overview import Distribution
from clipset.room import render_tour
from clipset.room.dataset import tour_row, write_rows
from clipset.store.folder import DatasetFolder, write_records
from jobs.cli import main
from tests.clipset.browser import browser_page

MARKUP = "</script><!--<img src=x onerror=alert(1)> $style \"'& é\u2028\x1b[2J"


@pytest.fixture(scope="module")
def tour():
    return render_tour(1, 6, 36, 48, path="straight", fps=3)


@pytest.fixture
def output(tmp_path, tour):
    folder, scores = tmp_path / "<b>out", {"a": {"blur": 0.5}, "b": {}, "c": {"blur": 0.25}}
    own = {"c": {"video": b"", "flags": ["no_pixels"]}}
    rows = [tour_row(tour, name, scores=each, **own.get(name, {})) for name, each in scores.items()]
    rows.append(tour_row(tour, f"d{MARKUP}", scores={"blur": 0.75}, caption=MARKUP))
    write_rows(folder, rows)
    kinds = ["bad video", MARKUP, "bad video"]
    rejections = [{"id": f"r{n}", "kind": kind, "reason": MARKUP} for n, kind in enumerate(kinds)]
    write_records(DatasetFolder(folder), DatasetFolder(folder).rejections, rejections)
    return folder


@pytest.fixture(scope="module")
def page():
    with browser_page(1280, 800) as opened:
        yield opened


def shown_ids(page):
    return page.locator(".clip h3").all_text_contents()


def test_the_summary_counts_clips_and_rejections(output, capsys):
    main(["inspect", str(output), "--pictures", "0"])
    text = capsys.readouterr().out
    assert text.startswith("<b>out: 4 clips, 24 frames")
    assert "Rejected  bad video 2" in text
    assert "blur 0.25 0.25 0.5 0.75 0.75" in " ".join(text.split())
    assert "\x1b" not in text
    assert sum(summarise(clipset.open(output)).distributions["blur"].counts) == 3

    curate(output, "sharp", where="blur < 0.6", keep_duplicates=True, test_share=0)
    main(["inspect", str(output), "--subset", "sharp/train"])
    text = " ".join(capsys.readouterr().out.split())
    assert "(sharp/train): 2 clips" in text
    assert "Where blur < 0.6 Split train 2, test 0 Rejected bad video 2" in text
    curate(output, "sharp-train", keep_duplicates=True)
    main(["inspect", str(output), "--subset", "sharp-train", "--pictures", "0"])
    reports = {path.name for path in (output / "meta").glob("report-*.html")}
    assert reports == {"report-sharp@train.html", "report-sharp-train.html"}


def test_a_histogram_spans_the_true_range_and_counts_what_its_bars_say():
    values = np.append(np.random.default_rng(0).uniform(0.2, 0.9, 5000), 1.6)
    spread = Distribution.of(values)
    assert (spread.edges[0], spread.edges[-1], spread.counts[-1]) == (values.min(), 1.6, 1)
    for (low, high), count in zip(pairwise(spread.edges[:-1]), spread.counts[:-1], strict=True):
        assert count == np.sum((low <= values) & (values < high))


def test_the_docs_explain_scores_and_flags_as_the_report_does(tour):
    assert (
        glossary.markdown() in (Path(__file__).parents[2] / "docs/reference/scores.md").read_text()
    )
    explained = {name for scores in glossary.SCORES.values() for name in scores}
    assert {each["name"] for each in tour_row(tour, "a")["scores"][0].as_py()} <= explained


def test_the_report_is_not_written_over_data_or_among_shards(output):
    for path in (output / "meta/rejected.jsonl", output / "shards/report.html"):
        with pytest.raises(SystemExit, match=path.name):
            main(["inspect", str(output), "--html", str(path)])
    assert len(clipset.open(output).rejected) == 3


def test_the_report_gives_away_no_folders(output):
    reason = "/home/ann/My Films/a.txt: could belong to /home/ann/b.mp4 or '/home/ann/c.mp4': 1/2"
    reasons = [reason, *(f"{store}://ann/My Films/d.mp4: empty" for store in ("s3", "gs", "az"))]
    rejections = [{"id": f"a{n}", "kind": "bad input", "reason": r} for n, r in enumerate(reasons)]
    write_records(DatasetFolder(output), DatasetFolder(output).rejections, rejections)
    private = {"file": ["/home/ann/My Films/a.mp4"], "links": [["https://x.org/a?key=My Films"]]}
    private |= {"log": ["read /home/ann/My Films/a.mp4"], "disk": ["/My Films/a.mp4"]}
    set_columns(clipset.open(output), {"id": ["a"], "kind": ["indoor/day"]} | private)
    main(["inspect", str(output), "--pictures", "0"])
    html = (output / "meta/report.html").read_text()
    assert "a.txt: could belong to b.mp4 or 'c.mp4': 1/2" in html
    assert "My Films" not in html
    assert "indoor/day" in html


def test_the_page_shows_text_as_text_sorts_and_searches(output, page):
    main(["inspect", str(output)])
    page.requested.clear()
    page.goto(url := (output / "meta/report.html").as_uri())
    assert page.title() == "<b>out"
    assert shown_ids(page) == ["a", "b", "c", f"d{MARKUP}"]
    assert page.locator(".caption").last.text_content() == MARKUP
    assert page.locator("#rejected summary").all_text_contents() == ["bad video: 2", f"{MARKUP}: 1"]
    assert page.evaluate("[...document.images].map(image => image.naturalHeight)") == [194] * 4

    assert "3 clips" in page.locator("#rejected").text_content()
    blur = page.locator(".score", has=page.get_by_role("button", name="blur", exact=True))
    expect(blur).to_contain_text(re.compile("high is bad.*Sharp footage.*Unknown for 1 clip"))

    blur.get_by_role("button").click()
    assert [each[0] for each in shown_ids(page)] == list("dacb")
    page.get_by_label("Order").select_option(label="Best first")
    assert [each[0] for each in shown_ids(page)] == list("cadb")
    page.get_by_label("Search").fill("ONERROR alert")
    assert shown_ids(page) == [f"d{MARKUP}"]
    assert [each for each in page.requested if not each.startswith("data:")] == [url]


def test_the_command_for_a_clip_that_is_not_drawn_names_it(tmp_path, tour, page, monkeypatch):
    write_rows(tmp_path, [tour_row(tour, "-a b")])
    main(["inspect", str(tmp_path), "--pictures", "0"])
    page.goto((tmp_path / "meta/report.html").as_uri())
    command = shlex.split(page.text_content(".clip code").replace("DATASET", str(tmp_path)))
    monkeypatch.setattr("clipset.viewer.Viewer", lambda clips, clip, port: sys.exit(clip))
    with pytest.raises(SystemExit, match=r"^-a b$"):
        main(command[1:])


def test_a_damaged_clip_is_named_in_the_page(output, page):
    (shard,) = (output / "shards").iterdir()
    content = bytearray(shard.read_bytes())
    content[content.index(b"mdat") + 100] ^= 255
    shard.write_bytes(content)
    main(["inspect", str(output)])
    page.goto((output / "meta/report.html").as_uri())
    expect(page.locator(".clip").first).to_contain_text("damaged")
    expect(page.locator("#facts")).to_contain_text("1 of the 4 clips read for pictures")
    assert output.parent.name not in page.content()
    assert page.locator(".clip img").count() == 3


def test_damaged_cameras_in_a_row_without_directions_do_not_stop_the_report(tmp_path, tour):
    write_rows(tmp_path, [tour_row(tour, "old", motion=["dolly"])])
    (shard,) = (tmp_path / "shards").iterdir()
    sound = shard.read_bytes()
    shard.write_bytes(sound.replace(tour.camera_from_world[1].tobytes(), bytes(128)))
    main(["inspect", str(tmp_path)])
    assert '"unreadable":{"0":' in (tmp_path / "meta/report.html").read_text()
    shard.write_bytes(sound)
    assert summarise(clipset.open(tmp_path)).counts["Direction"] == {"dolly_forward": 1}


def test_an_output_of_rejections_alone_has_a_report(output, page):
    for shard in (output / "shards").iterdir():
        shard.unlink()
    main(["inspect", str(output)])
    page.goto((output / "meta/report.html").as_uri())
    expect(page.get_by_role("status")).to_have_text("No clips")
    assert page.locator("#rejected li").count() == 3
    with pytest.raises(SystemExit, match="holds no clips"):
        main(["curate", str(output)])


def test_eighty_thousand_clips_are_curated_and_browsed(tmp_path, page):
    write_large_dataset(tmp_path, 80_000, frames=2, height=18, width=32)
    assert len(curate(tmp_path).duplicates) == 1600
    main(["inspect", str(tmp_path), "--pictures", "100"])
    page.goto((tmp_path / "meta/report.html").as_uri())
    expect(page.get_by_role("status")).to_have_text("1\u201340 of 80,000")
    assert page.locator(".clip img").count() == 40
    page.get_by_label("Sort by").select_option("worst_blur")
    clips = clipset.open(tmp_path)
    order = np.argsort(-score_columns(clips)["worst_blur"], kind="stable")
    assert shown_ids(page) == [clips.ids[row] for row in order[:40]]
    assert page.locator(".clip:nth-child(-n+4) img").count() == 4
    page.get_by_role("button", name="Next").click()
    assert shown_ids(page) == [clips.ids[row] for row in order[40:80]]
    expect(page.get_by_role("status")).to_have_text("41\u201380 of 80,000")
    page.get_by_label("Search").fill(clips.ids[-1])
    assert shown_ids(page) == [clips.ids[-1]]


def test_depth_is_red_when_near_blue_when_far_and_dark_when_unknown():
    near, far, unknown = colour_depth(np.array([[1.0, 9.0, 0.0]]))[0]
    assert (near.argmax(), far.argmax()) == (0, 2)
    assert unknown.max() < 50


def test_the_picture_shows_an_estimate_that_falls_short_of_its_reference(tmp_path, tour):
    short = replace(tour, camera_from_world=scale_world(tour.camera_from_world, 0.5))
    reference = {"reference_camera_from_world": tour.camera_from_world}
    write_rows(tmp_path, [tour_row(short, "a", depth_cameras="estimated", **reference)])
    clip = clipset.open(tmp_path)[0]
    picture = draw_clip(clip, columns=2, height=36)
    assert (picture[:36, :48] == clip.frames(0)).all()
    assert (picture[:36, 50:98] == clip.frames(-1)).all()
    path = draw_clip(clip, height=200)[:, -402:]
    blue, green = (np.nonzero((path == c).all(-1))[0] for c in (ESTIMATE_BLUE, REFERENCE_GREEN))
    assert green.min() < blue.min() - 100
    assert green.max() == pytest.approx(blue.max(), abs=5)


def test_shake_without_depth_is_drawn_small_and_a_scale_bar_measures_the_path(tmp_path, tour):
    write_rows(tmp_path, [tour_row(tour, "a", scores={"median_depth": 0.0})])
    path = draw_clip(clipset.open(tmp_path)[0], height=200)[:, -402:]
    assert np.ptp(np.nonzero((path == REFERENCE_GREEN).all(-1))[0]) < 402 / 4

    extent = np.ptp(centres(tour.camera_from_world)[:, [0, 2]], axis=0).max()
    picture = draw_paths(tour.camera_from_world, None, 500, 2 * extent, 0.5 / extent)
    bar = np.flatnonzero(picture[470, :, 0] < 150)[:2]  # The path is half a metre long.
    assert np.ptp(bar) == pytest.approx(0.64 * 500 / 2, abs=2)
