from pathlib import Path

import pytest

from fdcomp.frame_order import in_frame_order


@pytest.mark.parametrize(
    "names",
    [
        "f_2.png f_10.png f_011.png",
        "0.png 0.1.png 0.133.png 0.2.png 10.png",
        "1700000000000000001.png 1700000000000000002.png",
        "take0.09.png take0.10.png take1.00.png",
        "frame-000002.color.png frame-000010.color.png",
    ],
)
def test_frames_go_by_number(names):
    files = [Path(name) for name in names.split()]
    assert in_frame_order(reversed(files)) == files


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        ("0.png 1.png preview.png", "differ in more than a number"),
        ("0.color.png 0.depth.png", "differ in more than a number"),
        ("1.jpg 1.png", "the same number"),
        ("take0.9.png take0.10.png", "either order"),
    ],
)
def test_an_order_in_doubt_is_refused(names, cause):
    with pytest.raises(ValueError, match=cause):
        in_frame_order(map(Path, names.split()))
