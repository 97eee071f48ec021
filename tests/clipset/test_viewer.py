import socket
from contextlib import closing
from urllib.parse import urlsplit

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

import clipset
import fdcomp
from clipset.cameras import centres
from clipset.formats.writing.points import lift
from clipset.room import Room, render_tour
from clipset.room.dataset import tour_row, write_rows
from clipset.viewer import Viewer
from jobs.cli import main
from tests.clipset.browser import browser_page

MARKUP = "<img src=x onerror=alert(1)> {1 + 1}"


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    """Each frame has 2,000 points, whose confidence is 1 on the left and 2 on the right."""
    folder, tour = tmp_path_factory.mktemp("viewer"), render_tour(3, 4, 40, 50, fps=2)
    confidence = np.ones_like(tour.depth) + (np.arange(50) >= 25)
    nothing = fdcomp.dumps(np.zeros_like(tour.depth[:1]))
    long = render_tour(3, 25, 16, 16)  # Its cloud leaves out frame 12.
    damaged = bytearray(fdcomp.dumps(long.depth))
    damaged[damaged.index(fdcomp.dumps(long.depth[12:13])[64:96])] ^= 255
    rows = [
        tour_row(
            tour,
            "a",
            confidence=fdcomp.dumps(confidence),
            caption=MARKUP,
            depth_cameras="estimated",
        ),
        tour_row(render_tour(3, 1, 40, 50), "b", depth=nothing, confidence=nothing, scores={}),
        tour_row(long, "c", depth=bytes(damaged)),
    ]
    write_rows(folder, rows)
    return clipset.open(folder)


def test_the_points_of_all_frames_lie_on_the_rooms_surfaces(clips):
    clip = clips["a"]
    cloud = lift(clip, [0, 3], max_points=1000)
    assert len(cloud.points) == 1000
    assert set(cloud.frame) == {0, 3}
    nearer = 0.8 * cloud.points + 0.2 * centres(clip.camera_from_world)[cloud.frame]
    assert Room(3).clearance(cloud.points).max() < 0.03
    assert np.median(Room(3).clearance(nearer)) > 0.1


def test_the_controls_change_what_is_drawn(clips):
    with closing(Viewer(clips, port=0)) as viewer, browser_page(700, 500) as page:

        def type_in(box, text):
            page.get_by_role("textbox").nth(box).fill(text)

        def drawn_pixels():
            png = page.screenshot(clip={"x": 0, "y": 160, "width": 370, "height": 340})
            return (cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_GRAYSCALE) < 230).sum()

        page.goto(viewer.url)
        status = page.get_by_text("reference cameras")
        expect(status).to_contain_text("0.00 s, 8,000 points, confidence ≥ 1")
        expect(status).to_contain_text(MARKUP)
        assert any(drawn_pixels() > 15_000 for _ in range(30))
        type_in(2, "60")
        expect(status).to_contain_text("4,000 points, confidence ≥ 2")
        type_in(1, "2")
        expect(status).to_contain_text("1.00 s, 4,000 points")
        for span, count in {"Up to this frame": "3,000", "This frame": "1,000"}.items():
            page.get_by_role("combobox").click()
            page.get_by_role("option", name=span, exact=True).click()
            expect(status).to_contain_text(f"1.00 s, {count} points")
        page.get_by_role("button", name="Next").click()
        expect(status).to_contain_text("0.00 s, 0 points")
        assert any(drawn_pixels() < 8000 for _ in range(30))
        type_in(0, "c")
        expect(status).to_contain_text("confidence ≥ 1")
        type_in(1, "12")
        expect(status).to_contain_text("frame 12 is damaged")
        type_in(0, "nobody")
        expect(status).to_contain_text("clip nobody is not there")
        assert {urlsplit(url).hostname for url in page.requested} <= {"127.0.0.1", None}


def test_only_its_own_pages_on_loopback_may_connect(clips):
    with closing(Viewer(clips, port=0)) as viewer:
        address = urlsplit(viewer.url)
        with pytest.raises(InvalidStatus, match="403"):
            connect(f"ws://{address.netloc}", origin="http://localhost.example.org", proxy=None)
        # Had the viewer bound every address, its port would be taken on this one too.
        with socket.socket() as other:
            other.bind(("127.0.0.2", address.port))


@pytest.mark.parametrize(
    ("arguments", "message"), [(["nobody"], "nobody is not there"), (["--port", "70000"], "--port")]
)
def test_bad_arguments_are_refused(clips, arguments, message):
    with pytest.raises(SystemExit, match=message):
        main(["view", str(clips.dataset.root), *arguments])
