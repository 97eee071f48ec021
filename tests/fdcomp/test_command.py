import os

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import fdcomp
from fdcomp.__main__ import main
from tests.fdcomp.scenes import assert_within, scene

VIDEO = scene("uint16", (3, 30, 40))


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(line):
    main(line.split())


def test_arrays(capsys):
    np.save("a.npy", VIDEO)
    run("compress a.npy a.dep --max-rel-error 0.004")
    run("expand a.dep b.npz --frames 1:")
    assert_within(np.load("b.npz")["depth"], VIDEO[1:], 0.004)
    run("compress b.npz b")
    run("expand b.dep b.npy")
    assert_array_equal(np.load("b.npy"), np.load("b.npz")["depth"], strict=True)
    capsys.readouterr()
    run("describe a.dep")
    run("describe b.npz")
    run("describe b")
    first, second, third = capsys.readouterr().out.splitlines()
    assert first.startswith("a.dep: (3, 30, 40) uint16, fdc, within 0.4%")
    assert second == "b.npz: (2, 30, 40) uint16"
    assert third.startswith("b.dep: (2, 30, 40) uint16, fdc, exact")


def test_pngs_go_in_the_order_of_their_numbers(tmp_path):
    (tmp_path / "in").mkdir()
    for name, frame in zip(["9.25", "9.5", "10.0"], VIDEO, strict=True):
        Image.fromarray(frame).save(f"in/{name}.png")
    (tmp_path / "in" / "._9.5.png").write_text("left by macOS")
    run("compress in a.dep")
    assert_array_equal(fdcomp.load("a.dep"), VIDEO, strict=True)
    run("expand a.dep out")
    assert_array_equal([Image.open(path) for path in sorted(tmp_path.glob("out/*"))], VIDEO)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("compress two.npz out.dep", r"two.npz: choose one of \['a', 'b'\]"),
        ("compress two.npz out.dep --key b", "two.npz: cannot store float64"),
        ("compress two.npz floats.dep --key a", "floats.dep exists"),
        ("compress pickle.npy out.dep", "pickle.npy"),
        ("compress cut.npz out.dep", "cut.npz: the file is damaged"),
        ("compress grey.png out.dep", "grey.png is not 16-bit"),
        ("compress cut out.dep", "1.png cannot be read as a PNG"),
        ("compress sizes out.dep", "1.png is not the size of 0.png"),
        ("compress text.npy out.dep", "text.npy: the file is damaged, or is not numpy's"),
        ("expand floats.dep absent/out", "there is no folder absent"),
        ("compress missing out.dep", "missing"),
        ("expand floats.dep out", "PNG holds uint16, not float32"),
        ("expand two.npz out.npy", "two.npz: not a depth file"),
    ],
)
def test_faults_get_one_line_and_write_nothing(tmp_path, line, message):
    np.savez("two.npz", a=VIDEO, b=VIDEO / 2)
    np.save("pickle.npy", np.array([{}]))
    (tmp_path / "cut.npz").write_bytes((tmp_path / "two.npz").read_bytes()[:99])
    Image.new("L", (4, 4)).save("grey.png")
    (tmp_path / "text.npy").write_text("1 2 3 4 5 6")
    for folder in ("cut", "sizes"):
        (tmp_path / folder).mkdir()
        Image.fromarray(VIDEO[0]).save(f"{folder}/0.png")
        Image.fromarray(VIDEO[1, 1:]).save(f"{folder}/1.png")
    os.truncate("cut/1.png", 99)
    fdcomp.save(scene(), "floats.dep")
    before = set(tmp_path.iterdir())
    with pytest.raises(SystemExit, match=message):
        run(line)
    assert set(tmp_path.iterdir()) == before
