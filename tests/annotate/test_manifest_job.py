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
    half = scene(0).timestamps_us[3] / 1e6 - 0.001
    rows = [f"a.mp4;007;A hall;test;;{half};0,5;x", f"a.mp4;1e5;A door;train;{half};;1;y"]
    rows += ["trip;;Rome;;;;2;z", "../private/gone.mp4"]
    manifest.write_text("\n".join(["path;id;caption;split;start;end;stars;source", *rows]))
    assert run(manifest, out).clips == 3
    expected = {"007": ("A hall", "test"), "1e5": ("A door", "train"), "trip": ("Rome", None)}
    assert labels(out, "caption", "split") == expected
    clips = clipset.open(out)
    assert [clips[key].source_frames.tolist() for key in ("007", "1e5")] == [[0, 1, 2], [3, 4, 5]]
    assert clips["007"].columns == {"stars": 0.5, "manifest_source": "x"}
    assert abs(clips["trip"].frames().astype(int) - scene(1).frames).mean() < 5
    assert clips.rejected == {"gone": "gone.mp4: no such file or folder"}

    monkeypatch.setattr(job, "ray_session", None)
    (tmp_path / "in/a.mp4").unlink()
    rows = [f"a.mp4,007,A den,test,,{half},3", f"a.mp4,1e5,,train,{half},,1", "trip,,Pisa,val"]
    manifest.write_text("\n".join(["path,id,caption,split,start,end,stars", *rows]))
    run(manifest, out)
    expected |= {"007": ("A den", "test"), "trip": ("Pisa", "val")}
    assert labels(out, "caption", "split") == expected
    table = flat_table(clipset.open(out)).to_pydict()
    assert dict(zip(table["id"], table["stars"], strict=True)) == {"007": 3, "1e5": 1, "trip": None}

    (tmp_path / "captions.csv").write_text('Caption,ID\n"Lucca,\nat dusk",trip\n')
    run(manifest, out, captions=str(tmp_path / "captions.csv"))
    assert labels(out, "caption", "split") == expected | {"trip": ("Lucca, at dusk", "val")}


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
