import numpy as np
import pytest

import clipset
from clipset.formats import FORMATS
from clipset.room.dataset import write_rooms
from jobs.cli import main
from tests.annotate.short_clips import put_video

NAME = "examples.data_format:FORMAT"


@pytest.mark.usefixtures("ray_cluster")
def test_the_examples_format_is_written_and_read_back_beside_others(tmp_path, monkeypatch):
    def example(*arguments):
        main([*map(str, arguments), "--format", NAME])

    monkeypatch.setitem(FORMATS, NAME, "")  # So that it is taken out again.
    write_rooms(tmp_path / "rooms", [0], 6, 72, 96, path="still")
    example("export", tmp_path / "rooms", tmp_path / "in")
    put_video(tmp_path / "in/video.mp4", 1)
    example("annotate", tmp_path / "in", tmp_path / "out", "--captioner", "none")
    (room,), (read, video) = clipset.open(tmp_path / "rooms"), clipset.open(tmp_path / "out")
    assert (read.source, video.source) == ("room000000.npz", "video.mp4")
    np.testing.assert_array_equal(read.reference_camera_from_world, room.camera_from_world)
    assert np.abs(read.frames().astype(int) - room.frames()).mean() < 3
