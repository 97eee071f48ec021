import pytest
from PIL import Image

import clipset
from annotate import job
from clipset.curation.columns import flat_table
from jobs.cli import main
from tests.annotate.short_clips import labels, put_video, run, scene


def put_photographs(folder, seed):
    folder.mkdir(parents=True)
    for number, frame in enumerate(scene(seed).frames):
        Image.fromarray(frame).save(folder / f"IMG_{number + 8}.JPG", quality=95)


@pytest.mark.usefixtures("ray_cluster")
def test_a_manifest_is_annotated_and_its_edits_need_no_new_geometry(tmp_path, monkeypatch):
    put_video(tmp_path / "in/a.mp4", 0)
    put_photographs(tmp_path / "in/trip", 1)
    manifest, out = tmp_path / "in/list.csv", tmp_path / "out"
    rows = "a.mp4;007;A hall;test;0,5;x\ntrip;;Rome;;2;y\n../private/gone.mp4;;;;;"
    manifest.write_text(f"path;id;caption;split;stars;source\n{rows}")
    assert run(manifest, out).clips == 2
    assert labels(out, "caption", "split") == {"007": ("A hall", "test"), "trip": ("Rome", None)}
    clips = clipset.open(out)
    assert clips["007"].columns == {"stars": 0.5, "manifest_source": "x"}
    assert abs(clips["trip"].frames().astype(int) - scene(1).frames).mean() < 5
    assert clips.rejected == {"gone": "gone.mp4: no such file or folder"}

    monkeypatch.setattr(job, "ray_session", None)
    (tmp_path / "in/a.mp4").unlink()
    manifest.write_text("path,id,caption,split,stars\na.mp4,007,A den,test,3\ntrip,,Pisa,val,")
    run(manifest, out)
    assert labels(out, "caption", "split") == {"007": ("A den", "test"), "trip": ("Pisa", "val")}
    table = flat_table(clipset.open(out)).to_pydict()
    assert dict(zip(table["id"], table["stars"], strict=True)) == {"007": 3, "trip": None}

    (tmp_path / "captions.csv").write_text('Caption,ID\n"Lucca,\nat dusk",trip\n')
    run(manifest, out, captions=str(tmp_path / "captions.csv"))
    assert labels(out, "caption") == {"007": ("A den",), "trip": ("Lucca, at dusk",)}


def test_a_dry_run_tells_what_was_found_and_writes_nothing(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(job, "ray_session", None)
    put_video(tmp_path / "a.mp4", 0)
    put_photographs(tmp_path / "trip", 1)
    (tmp_path / "trip/IMG_1.HEIC").touch()
    before = sorted(tmp_path.rglob("*"))
    main(["annotate", str(tmp_path), str(tmp_path / "out"), "--dry-run"])
    found, passed_over = capsys.readouterr().out.splitlines()
    assert found == "Found 2 inputs: 1 video, 1 frames."
    assert passed_over.startswith("  Passed over trip/*.heic: ")
    assert sorted(tmp_path.rglob("*")) == before
