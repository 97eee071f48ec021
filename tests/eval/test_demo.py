import pytest

import clipset
from clipset import InputError
from eval import demo


@pytest.fixture(autouse=True)
def small(monkeypatch):
    for name, value in {"FRAMES": 12, "HEIGHT": 144, "WIDTH": 192}.items():
        monkeypatch.setattr(demo, name, value)


@pytest.mark.usefixtures("ray_cluster")
def test_the_demo_moves_out_of_a_folder_that_ray_would_delete(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    demo.run_demo(tmp_path / "runtime_resources/c2v-demo", captioner="none")
    (picture,) = tmp_path.glob("c2v-demo-*/demo.png")
    assert str(picture) in capsys.readouterr().out
    assert not (tmp_path / "runtime_resources").exists()

    demo.run_demo(picture.parent, captioner="none", seed=1)
    assert clipset.open(picture.parent / "annotated").ids == ["room"]
    (picture.parent / "input/room.txt").write_text("Now mine.")
    with pytest.raises(InputError, match=r"room\.txt: is not the demo's"):
        demo.run_demo(picture.parent, captioner="none")


@pytest.mark.parametrize(
    "name", ["input/room.txt", "input/room.mp4", "demo.png", "annotated/shards/0.parquet"]
)
def test_the_demo_writes_over_none_of_the_users_files(tmp_path, name):
    (mine := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    mine.write_text("Mine.")
    with pytest.raises(InputError, match="is not the demo's"):
        demo.run_demo(tmp_path, captioner="none")
    assert {path: path.read_text() for path in tmp_path.rglob("*.*")} == {mine: "Mine."}
