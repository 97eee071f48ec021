"""The example's family goes through both commands, and its checkpoints import nothing."""

import runpy
from pathlib import Path

import pytest

from clipset import InputError
from clipset.room.dataset import write_rooms
from clipset.video import read_video
from models.checkpoint import load_trained, saved_steps
from models.families import FAMILIES
from tests.models import runs

EXAMPLE = Path(__file__).parents[2] / "examples/model_family.py"


def example(*arguments):
    built_in = FAMILIES.copy()
    with pytest.MonkeyPatch.context() as patch, runs.one_thread():
        patch.setattr("sys.argv", [str(each) for each in (EXAMPLE, *arguments)])
        try:
            runpy.run_path(str(EXAMPLE), run_name="__main__")
        finally:
            FAMILIES[:] = built_in


def test_the_family_trains_resumes_and_generates(tmp_path):
    data, run, unbroken, out = (tmp_path / name for name in ("data", "run", "unbroken", "out"))
    write_rooms(data, range(2), 12, 32, 32, fps=3)
    for folder, steps in ((run, 1), (run, 2), (unbroken, 2)):
        example("train", data, folder, "--model", "pixel-flow", "--steps", steps)
    assert saved_steps(run) == [1, 2]
    runs.assert_same_model(run, unbroken)

    example("generate", run, out, "--steps", 2)
    (video,) = (out / "generated").iterdir()
    assert video.stem not in (run / "clips.txt").read_text()
    assert read_video(video).shape == (4, 32, 32, 3)
    with pytest.raises(SystemExit, match="--steps 2, not 10"):
        example("generate", run, out)

    with pytest.raises(InputError, match=r"architecture that is not in models\.families"):
        load_trained(run)
