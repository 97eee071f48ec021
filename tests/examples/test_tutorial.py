"""The tutorial's own commands and code, on small rendered videos and with a narrower model."""

import csv
import re
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock
from urllib.request import ProxyHandler, build_opener

import pytest

import clipset
from clipset.room import render_tour
from clipset.support.command import run_command
from clipset.video import write_video
from eval import table
from jobs.cli import main
from models.video_diffusion.presets import PRESETS, sharp
from tests.manual import DOCS, blocks, command_lines, prose
from tests.models import runs

TUTORIAL = DOCS / "tutorial.md"
# What is added to a command, so that it downloads nothing and ends soon.
SHORTCUTS = {
    "annotate": "--captioner none",
    "train": "--weights autoencoder.safetensors --steps 1 --windows 1 --devices 1 "
    "--validate-every 0 --sample-every 0",
    "generate": "--devices 1",
    "eval.table": "--trials 1 --cache cache",
}


def small(full):
    sizes = {"frame_count": runs.FRAMES, "frame_size": runs.SIZE}
    return replace(sharp(full), **sizes, autoencoder=runs.AUTOENCODER)


@pytest.mark.usefixtures("ray_cluster")
def test_the_tutorial_leads_from_videos_to_a_table(tmp_path, monkeypatch, capsys):
    def visit_the_viewer():
        url = re.search(r"Open (http\S+)", capsys.readouterr().out)[1]
        with build_opener(ProxyHandler({})).open(url) as page:
            visits.append(page.status)
        raise KeyboardInterrupt

    visits = []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))
    monkeypatch.setitem(PRESETS, "sharp", small)
    monkeypatch.setattr("jobs.curating.Event", lambda: Mock(wait=visit_the_viewer))
    runs.write_autoencoder("autoencoder.safetensors")
    Path("videos").mkdir()
    for seed in (0, 7):
        tour = render_tour(seed, 12, 96, 128, fps=10)
        write_video(Path(f"videos/IMG_{seed}.mp4"), tour.frames, tour.timestamps_us)

    with runs.one_thread():
        for words in command_lines(TUTORIAL):
            if words[0] == "c2v":
                main(words[1:] + SHORTCUTS.get(words[1], "").split())
            else:
                run_command(table.main, arguments=words[3:] + SHORTCUTS[words[2]].split())
    for code in blocks(TUTORIAL, "python"):
        exec(code, {})

    clips = clipset.open("dataset")
    assert [(clip.depth() > 0).mean() > 0.5 for clip in clips] == [True, True]
    assert visits == [200]
    pages = re.findall(r"`(\S+\.html)`", prose(TUTORIAL))
    assert [Path(page).is_file() for page in pages] == [True, True]
    (trained,) = Path("run/clips.txt").read_text().split()
    (generated,) = Path("out/generated").iterdir()
    assert {trained, generated.stem} == set(clips.ids)
    rows = {row["model"]: row for row in csv.DictReader(Path("table.csv").read_text().splitlines())}
    assert set(rows) == {"out", "real footage", "motionless camera"}
    assert float(rows["out"]["psnr"]) > 0
