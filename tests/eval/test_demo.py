import pytest

from eval import demo


@pytest.mark.usefixtures("ray_cluster")
def test_the_demo_moves_out_of_a_folder_that_ray_would_delete(tmp_path, monkeypatch, capsys):
    for name, value in {"FRAMES": 12, "HEIGHT": 144, "WIDTH": 192}.items():
        monkeypatch.setattr(demo, name, value)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    demo.run_demo(tmp_path / "runtime_resources/c2v-demo", captioner="none")
    (picture,) = tmp_path.glob("c2v-demo-*/demo.png")
    assert str(picture) in capsys.readouterr().out
    assert not (tmp_path / "runtime_resources").exists()
