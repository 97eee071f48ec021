import re
import socket
from contextlib import closing
from urllib.parse import urlsplit

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect
from scipy.spatial.transform import Rotation
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

import clipset
import fdcomp
from benchmarks.large_dataset import write_large_dataset
from clipset.cameras import centres, invert
from clipset.curation.selection import narrowed
from clipset.editing.columns import set_columns
from clipset.formats.writing.points import lift
from clipset.masks import MaskLabel
from clipset.room import Room, render_tour
from clipset.room.dataset import tour_row, write_rows
from clipset.viewer import Viewer
from clipset.viewer.fitting import fit_view
from clipset.viewer.marks import Marks
from clipset.viewer.preview import Frame
from jobs.cli import main
from tests.clipset.browser import browser_page

MARKUP = "<img src=x onerror=alert(1)> {1 + 1}"
CLIP, FRAME, CONFIDENCE = "Clip", "Frame", "Confidence (%)"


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
        tour_row(
            render_tour(3, 1, 40, 50),
            "b",
            depth=nothing,
            confidence=nothing,
            scores={},
            flags=["no_parallax"],
            depth_cameras="estimated",
            reference_camera_from_world=None,
        ),
        tour_row(long, "c", depth=bytes(damaged), video=b"", flags=["no_pixels"]),
        tour_row(tour, "d", depth=bytes(damaged[:100])),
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


@pytest.fixture(scope="module")
def opened(clips):
    """A job holds the dataset all the while."""
    with (
        clips.dataset.locked(),
        closing(Viewer(clips, " a\n", port=0)) as viewer,
        browser_page(700, 500) as page,
    ):
        page.goto(viewer.url)
        yield page


@pytest.fixture
def page(opened):
    type_in(opened, CLIP, "a")
    expect(opened.locator("#status")).to_contain_text("0.00 s")
    return opened


def type_in(page, label, text):
    """A slider's box is not tied to its label, but lies in the same row."""
    row = page.locator(f"xpath=//label[.='{label}']/ancestor::div[.//input][1]")
    row.get_by_role("textbox").fill(text)


def press(page, *labels):
    """All at once, as a busy page gets its clicks."""
    clicks = "labels => labels.map(each => document.querySelector(`[aria-label=${each}]`).click())"
    page.get_by_label(labels[0], exact=True).wait_for()
    page.evaluate(clicks, labels)


def test_the_controls_change_what_is_drawn(page):
    def drawn_pixels():
        png = page.screenshot(clip={"x": 0, "y": 190, "width": 310, "height": 310})
        return (cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_GRAYSCALE) < 230).sum()

    status = page.locator("#status")
    expect(status).to_contain_text("0.00 s, 8,000 points, confidence ≥ 1")
    expect(page.locator("#about")).to_contain_text(MARKUP)
    assert any(drawn_pixels() > 15_000 for _ in range(30))
    type_in(page, CONFIDENCE, "150")
    expect(status).to_contain_text("4,000 points, confidence ≥ 2")
    type_in(page, CONFIDENCE, "60")
    type_in(page, FRAME, "2")
    expect(status).to_contain_text("1.00 s, 4,000 points, confidence ≥ 2")
    for span, count in {"Up to this frame": "3,000", "This frame": "1,000"}.items():
        page.get_by_role("combobox").click()
        page.get_by_role("option", name=span, exact=True).click()
        expect(status).to_contain_text(f"1.00 s, {count} points")
    press(page, "Play")
    expect(status).to_contain_text("0.50 s")  # After the last frame comes the first.
    press(page, "Pause", "Next")
    expect(status).to_contain_text(re.compile("No reference.*No depth: the camera stands"))
    type_in(page, CLIP, "c")
    expect(status).to_contain_text("confidence ≥ 1")
    type_in(page, FRAME, "12")
    expect(status).to_contain_text("frame 12 is damaged")
    assert {urlsplit(url).hostname for url in page.requested} <= {"127.0.0.1", None}


def test_the_page_names_the_clip_on_show_and_passes_damaged_ones(page):
    heading, faults, status = (page.locator(f"#{each}") for each in ("heading", "faults", "status"))
    type_in(page, CLIP, "<i>nobody")
    type_in(page, FRAME, "1")
    expect(status).to_contain_text("0.50 s")
    expect(faults).to_have_text("No clip in this list is named <i>nobody.")
    expect(heading).to_contain_text("a1 of 4")
    type_in(page, CLIP, " c ")
    expect(heading).to_contain_text("c3 of 4")
    expect(faults).to_be_empty()
    press(page, "Next")
    expect(status).to_contain_text("cannot be read")
    expect(heading).to_contain_text("d4 of 4")
    press(page, *["Next"] * 7, "Previous")
    expect(status).to_contain_text("No depth")
    expect(heading).to_contain_text("b2 of 4")


def test_two_tabs_show_their_own_clips_and_share_their_marks(clips, page):
    def selected(where):
        return narrowed(clipset.open(clips.dataset.root), where).ids

    assert selected("mark IS NULL") == list("abcd")
    with page.context.new_page() as other:
        other.goto(page.url)
        press(other, "Next", "Drop")
        expect(other.locator("#heading")).to_have_text("b2 of 4 · drop")
        expect(page.locator("#heading")).to_have_text("a1 of 4 · not marked")
        press(page, "Drop", "Keep", "Next")
        expect(page.locator("#heading")).to_have_text("b2 of 4 · drop")
        press(page, "Unmark")
        expect(other.locator("#heading")).to_have_text("b2 of 4 · not marked")
    page.locator("#heading").click()
    page.keyboard.type("nx")
    expect(page.locator("#heading")).to_have_text("c3 of 4 · drop")
    assert selected("mark = 'keep'") == ["a"]
    assert selected("mark IS DISTINCT FROM 'drop'") == list("abd")

    set_columns(clipset.open(clips.dataset.root), {"id": ["d"], "mark": ["B+"]})
    press(page, "Keep", "Previous")
    expect(page.locator("#faults")).to_contain_text("The mark of c was not saved")
    assert selected("mark = 'drop'") == ["c"]


def test_two_viewers_lose_none_of_each_others_marks(tmp_path):
    write_large_dataset(tmp_path, 20, frames=2, height=18, width=32)
    viewers, faults = [Marks(clipset.open(tmp_path)) for _ in range(2)], []
    for number, clip_id in enumerate(clipset.open(tmp_path).ids):
        viewers[number % 2].save(clip_id, ("keep", "drop")[number % 2], faults.append)
    for each in viewers:
        each.close()
    assert faults == [None] * 20
    assert clipset.open(tmp_path).columns["mark"].to_pylist() == ["keep", "drop"] * 10


def test_masks_are_drawn_over_the_frame_and_its_depth():
    grey, masks = np.full((40, 20, 3), 100, np.uint8), np.zeros((40, 20), np.uint8)
    masks[:10] = MaskLabel.MOVING
    frame = Frame(grey, grey, masks)
    is_changed = (frame.picture(with_masks=True) != frame.picture(with_masks=False)).any(axis=-1)
    assert is_changed.sum(axis=1).tolist() == [40] * 10 + [0] * 30
    assert frame.mask_shares()[MaskLabel.MOVING] == 0.25


@pytest.mark.parametrize("seed", range(12))
def test_the_fitted_view_holds_the_whole_path_whichever_way_the_cameras_look(seed):
    rng = np.random.default_rng(seed)
    fov, aspect, size = rng.uniform(0.6, 1.4), rng.uniform(0.4, 2.5), 10 ** rng.uniform(-1, 2)
    world_from_camera = np.tile(np.eye(4), (30, 1, 1))
    turns = Rotation.from_rotvec(rng.normal(0, 0.3, (30, 3)))
    world_from_camera[:, :3, :3] = (Rotation.random(rng=rng) * turns).as_matrix()
    world_from_camera[:, :3, 3] = path = size * np.cumsum(rng.normal(0, 0.1, (30, 3)), axis=0)
    points = world_from_camera[0, :3, 2] + rng.normal(0, 0.5, (seed % 3 * 500, 3))
    view = fit_view(invert(world_from_camera), points, 0.01, fov, aspect)

    ahead = view.look_at - view.position
    right = np.cross(ahead, view.up)
    axes = [axis / np.linalg.norm(axis) for axis in (right, np.cross(ahead, right), ahead)]
    x, y, z = np.array(axes) @ (np.vstack([path, points]) - view.position).T
    reach = np.where(z > 0, np.maximum(abs(x) / aspect, abs(y)) / z / np.tan(fov / 2), np.inf)
    assert reach[:30].max() < 1
    assert np.mean(reach < 1) >= 0.9
    assert reach.max() > 0.6


def test_only_its_own_pages_on_loopback_may_connect(clips):
    with closing(Viewer(clips, port=0)) as viewer:
        address = urlsplit(viewer.url)
        with pytest.raises(InvalidStatus, match="403"):
            connect(f"ws://{address.netloc}", origin="http://localhost.example.org", proxy=None)
        # Had the viewer bound every address, its port would be taken on this one too.
        with socket.socket() as other:
            other.bind(("127.0.0.2", address.port))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nobody"], "nobody is not there"),
        (["--port", "70000"], "--port"),
        (["--where", "blur > 1"], "no clip meets blur > 1"),
    ],
)
def test_bad_arguments_are_refused(clips, arguments, message):
    with pytest.raises(SystemExit, match=message):
        main(["view", str(clips.dataset.root), *arguments])
