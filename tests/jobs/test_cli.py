"""The commands, as processes that start their own Ray."""

import os
import signal
import subprocess
import sys
import time
from importlib.metadata import version
from pathlib import Path

import pytest
from PIL import Image

import clipset
from clipset.room import render_tour
from clipset.store.folder import DatasetFolder
from tests.clipset import videos

SCRIPT = Path(__file__).resolve().parents[2] / "jobs/annotate.py"
C2V = Path(sys.executable).with_name("c2v")


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, **options)


def test_the_script_without_arguments_runs_the_demo(tmp_path):
    done = run(sys.executable, SCRIPT, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "this is the demo" in done.stdout
    assert "RRA@5 100.0%" in done.stdout
    caption = clipset.open(tmp_path / "c2v-demo/annotated")["room"].caption
    assert caption in done.stdout
    assert "room" in caption
    assert not caption.startswith("The video")
    with Image.open(tmp_path / "c2v-demo/demo.png") as picture:
        assert picture.width > 1000


def test_it_tells_its_version():
    assert run(C2V, "--version").stdout == f"c2v {version('c2v')}\n"


@pytest.mark.parametrize("arguments", [["--help"], ["merge", "--help"], ["tidy", "."]])
def test_a_command_ends_in_silence_once_nobody_reads_it(tmp_path, arguments):
    (tmp_path / "shards").mkdir()
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([C2V, *arguments], stdout=writing, stderr=subprocess.PIPE, cwd=tmp_path)
    os.close(writing)
    assert (done.returncode, done.stderr) == (128 + signal.SIGPIPE, b"")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["annotate", "absent", "out"], "absent: no such file"),
        (["annotate", ".", "out"], "holds no videos"),
        (["annotate", ".", "out", "--chunk-overlap", "2"], "--chunk-overlap must be at least 4"),
        (["annotate", ".", "out", "--geometry", "best"], "best"),
        (["annotate", ".", "out", "--fast"], "--fast"),
        (["annotate", "."], "OUTPUT"),
        (["caption", ".", "--captioner", "x/y"], "not a dataset"),
        (["dance"], "no command is named 'dance'"),
    ],
)
def test_a_command_that_cannot_work_says_why_in_one_line(tmp_path, arguments, cause):
    done = run(C2V, *arguments, cwd=tmp_path)
    assert done.returncode != 0
    (line,) = done.stderr.splitlines()
    assert cause in line
    assert not list(tmp_path.iterdir())


def test_a_terminated_run_saves_what_it_finished_and_keeps_others_out(tmp_path):
    tour = render_tour(0, 12, 96, 128, path="still")
    for number in range(200):  # Each differs, since copies of one video are annotated once.
        frames = tour.frames.copy()
        frames[:, :8, :8] = number
        videos.write(tmp_path / f"{number}.mp4", frames, options={"preset": "ultrafast"})
    output = DatasetFolder(tmp_path / "out")
    command = [C2V, "annotate", tmp_path, output.root, "--geometry", "sfm", "--captioner", "none"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            while not any(path.stat().st_size > 10_000 for path in output.meta.glob("*.partial")):
                assert process.poll() is None
                time.sleep(0.05)
            assert "another run is writing" in run(*command).stderr
        finally:
            process.send_signal(signal.SIGTERM)
        assert process.wait() == 130
        assert process.stderr.read() == "interrupted\n"
    clips = clipset.open(output.root)
    assert 0 < len(clips) < 200
    assert not clips.rejected
    assert all(len(clip.frames()) == 12 for clip in clips)
