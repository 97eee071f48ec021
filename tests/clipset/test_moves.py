"""Directions are checked against how the rendered picture moves, and not against our own axes."""

import json
from functools import cache
from itertools import pairwise

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

import clipset
from clipset.cameras import invert, pinhole, rigid, rotation_vector
from clipset.moves import DIRECTIONS, motion_labels, motion_sentence
from clipset.room import Room, Tour
from clipset.room.dataset import tour_row, write_rows
from clipset.samples import Sampling, Window, load_sample
from clipset.store.clip import Clip
from tests.clipset.rows import renamed

COUNT, HEIGHT, WIDTH, PIVOT = 7, 72, 96, 2.0
# Standing in the room and facing along x, whose z points up.
AHEAD, LEFT, UP = np.eye(3)
LEVEL = np.column_stack([-LEFT, -UP, AHEAD])
room = cache(lambda: Room(3))

# The way to go in metres, the axis and degrees to turn by the right-hand rule, and the zoom.
MOVES = {
    "dolly_forward": (0.4 * AHEAD, 0 * UP, 1),
    "truck_left": (0.3 * LEFT, 0 * UP, 1),
    "pedestal_up": (0.3 * UP, 0 * UP, 1),
    "pan_left": (0 * UP, 9 * UP, 1),
    "tilt_up": (0 * UP, -9 * LEFT, 1),
    "roll_clockwise": (0 * UP, 12 * AHEAD, 1),
    "zoom_in": (0 * UP, 0 * UP, 1.25),
    "orbit_left": (None, -14 * UP, 1),
}
# What the picture does, and the sentences for the frames in order and reversed.
SEEN = {
    "dolly_forward": ("grows", "moves forward", "moves backward"),
    "truck_left": ("slides right", "moves left", "moves right"),
    "pedestal_up": ("slides down", "moves up", "moves down"),
    "pan_left": ("slides right", "pans left", "pans right"),
    "tilt_up": ("slides down", "tilts up", "tilts down"),
    "roll_clockwise": ("turns counterclockwise", "rolls clockwise", "rolls counterclockwise"),
    "zoom_in": ("grows", "zooms in", "zooms out"),
    "orbit_left": (None, "orbits left", "orbits right"),
}


def path(shift, degrees, zoom, phase=None):
    phase = np.linspace(0, 1, COUNT)[:, None] if phase is None else phase
    turns = Rotation.from_rotvec(phase * degrees, degrees=True)
    offsets = PIVOT * (AHEAD - turns.apply(AHEAD)) if shift is None else phase * shift
    cameras = invert(rigid(turns.as_matrix() @ LEVEL, offsets + np.array([-0.8, 0, 1.4])))
    focal = 0.8 * zoom ** phase[:, 0]
    return cameras, pinhole(focal, focal * WIDTH / HEIGHT)


@cache
def filmed(name):
    cameras, lenses = path(*MOVES[name])
    views = [room().render(*each, HEIGHT, WIDTH) for each in zip(cameras, lenses, strict=True)]
    frames, depth = map(np.stack, zip(*views, strict=True))
    return Tour(frames, depth, cameras, lenses, np.arange(COUNT) * 100_000)


def flow_of(frames):
    grey = [cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in frames]
    finder = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    return sum(finder.calc(a, b, None) for a, b in pairwise(grey))


def picture_motion(frames):
    flow = flow_of(frames).astype(float).view(complex).ravel()
    rows, columns = np.indices((HEIGHT, WIDTH)).reshape(2, -1)
    place = columns - columns.mean() + 1j * (rows - rows.mean())
    slide, spread = flow.mean(), (flow * place.conj()).mean() / place.std()
    names = ("slides right", "slides down", "grows", "turns counterclockwise")
    return names[np.argmax([slide.real, slide.imag, spread.real, -spread.imag])]


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    """Each move twice: as it is stored today, and without directions, as 0.2.0 stored it."""
    rows = [tour_row(filmed(name), name, caption="A room") for name in MOVES]
    for name, row in zip(MOVES, list(rows), strict=True):
        plain = [label for label in row["motion"][0].as_py() if label not in DIRECTIONS]
        rows.append(renamed(row, f"old {name}", motion=plain, caption=None))
    write_rows(folder := tmp_path_factory.mktemp("moves"), rows)
    return folder


@pytest.mark.parametrize("name", MOVES)
def test_directions_agree_with_the_pictures(dataset, name):
    clips, (seen, forwards, backwards) = clipset.open(dataset), SEEN[name]
    clip, old = clips[name], clips[f"old {name}"]
    if seen:
        assert picture_motion(clip.frames()) == seen
        assert (clip.motion, clip.directions) == ((name.partition("_")[0],), (name,))
    else:  # What lies behind the pivot slides the camera's way, by less than in a pan alone.
        middle = np.s_[HEIGHT // 2 :, WIDTH // 2 : -WIDTH // 4]
        pan, behind = 0.8 * WIDTH * np.radians(14), 1 - PIVOT / np.median(clip.depth(0)[middle])
        leftwards = -np.median(flow_of(clip.frames())[middle][..., 0])
        assert leftwards == pytest.approx(pan * behind, rel=0.2) and 0.2 < behind < 0.6
        assert clip.directions == ("truck_left", "pan_right", "orbit_left")
    assert (old.motion, old.directions) == (clip.motion, clip.directions)
    assert old.motion_sentence() == clip.motion_sentence() == f"The camera {forwards}."
    assert clip.motion_sentence(slice(None, None, -1)) == f"The camera {backwards}."


@pytest.mark.parametrize("name", MOVES)
def test_a_mirror_swaps_left_and_right_alone(name):
    (cameras, lenses), mirror = path(*MOVES[name]), np.diag([-1.0, 1, 1, 1])
    words = SEEN[name][2 if name.endswith(("left", "clockwise")) else 1]
    flipped = np.array([[-1, 0, 1], [0, 1, 0], [0, 0, 1]]) @ lenses
    for views in [(mirror @ cameras @ mirror, lenses), (cameras, flipped)]:
        assert motion_sentence(*views, 3.0) == f"The camera {words}."


def test_conditions_see_directions_and_old_cameras_are_read_once(dataset, monkeypatch):
    def chosen(where):
        return clipset.curate(dataset, where=where, keep_duplicates=True, test_share=0).train

    assert chosen("truck_left AND NOT orbit") == ["old truck_left", "truck_left"]
    monkeypatch.delattr(Clip, "directions")
    assert chosen("'pan_right' IN directions") == ["old orbit_left", "orbit_left"]
    assert chosen("motion = ['pan'] AND pan") == ["old pan_left", "pan_left"]


@pytest.mark.parametrize(
    ("target", "words"),
    [(range(7), "pans left"), (range(6, -1, -2), "pans right"), (range(2), "barely moves")],
)
def test_a_sample_describes_its_own_target(dataset, target, words):
    clip, window = clipset.open(dataset)["pan_left"], Window(target, (6,))
    sample = load_sample(clip, window, Sampling(pixels=False, motion_caption=True))
    assert sample["caption"] == f"A room. The camera {words}."
    views = sample["target"]["camera_from_world"], sample["target"]["intrinsics"]
    assert motion_sentence(*views, sample["median_depth"]) == f"The camera {words}."
    assert load_sample(clip, window, Sampling(pixels=False))["caption"] == "A room"


def test_an_export_describes_its_own_frames(dataset, tmp_path):
    def captions(name, **options):
        settings = clipset.ExportSettings(name, motion_caption=True, **options)
        clipset.export_clips(dataset, tmp_path / name, settings)
        manifest = json.loads((tmp_path / name / "clips.json").read_text())
        return {entry["id"]: entry["caption"] for entry in manifest.values()}

    assert captions("cami2v")["old zoom_in"] == "The camera zooms in."
    lines = (tmp_path / "cami2v/valid_metadata/train/zoom_in.txt").read_text().splitlines()
    assert lines[2] == "A room. The camera zooms in."
    assert captions("tum", every=COUNT)["zoom_in"] == "A room. The camera stands still."


TIME = np.linspace(0, 1, 41)[:, None]


@pytest.mark.parametrize(
    ("move", "phase", "words"),
    [
        ((AHEAD, 12 * UP, 1), TIME, "moves forward and pans left"),
        ((AHEAD - LEFT, 9 * LEFT, 0.8), TIME, "moves forward and right, tilts down, and zooms out"),
        ((0 * UP, -30 * UP, 1), np.sin(np.pi * TIME), "pans right and then left"),
        ((0 * UP, -30 * UP, 1), np.sin(0.7 * np.pi * TIME), "pans right"),
        ((AHEAD - UP, 0 * UP, 1), TIME, "moves forward and down"),
        ((AHEAD + UP, 30 * UP, 1), TIME, "moves forward and up, and pans left"),
        ((UP, 0 * UP, 1), np.sin(5 * np.pi * TIME), "moves up and down"),
    ],
)
def test_several_motions_make_one_sentence(move, phase, words):
    assert motion_sentence(*path(*move, phase), 3.0) == f"The camera {words}."


def test_a_camera_that_looks_down_and_turns_is_not_said_to_roll_or_rise():
    down = rigid(Rotation.from_euler("x", 40, degrees=True).as_matrix(), np.zeros(3))
    for move, words in [
        ((None, -40 * UP, 1), "orbits left"),
        ((AHEAD, 30 * UP, 1), "moves forward and pans left"),
        ((AHEAD + 2 * UP, 30 * UP, 1), "moves up and pans left"),
    ]:
        cameras, lenses = path(*move, TIME)
        assert "roll" in motion_labels(down @ cameras, lenses, 3.0)
        assert motion_sentence(down @ cameras, lenses, 3.0) == f"The camera {words}."
    cameras, lenses = path(0 * UP, 30 * UP, 1, TIME)
    bank = Rotation.from_euler("z", 25 * np.sin(np.pi * TIME), degrees=True).as_matrix()
    assert "rolls" in motion_sentence(rigid(bank, np.zeros((41, 3))) @ cameras, lenses, 3.0)


@pytest.mark.parametrize("degrees", [20, 35, 45, 60])
def test_level_flight_is_no_climb_though_the_camera_looks_down(degrees):
    down = rigid(Rotation.from_euler("x", degrees, degrees=True).as_matrix(), np.zeros(3))
    cameras, lenses = path(AHEAD, 0 * UP, 1, TIME)
    assert motion_sentence(down @ cameras, lenses, 3.0) == "The camera moves forward."
    assert motion_sentence((down @ cameras)[::-1], lenses, 3.0) == "The camera moves backward."


def test_a_rise_that_follows_an_advance_is_told():
    phase = np.hstack([np.minimum(TIME, 0.5), 0 * TIME, np.maximum(TIME - 0.5, 0)])
    cameras, lenses = path(AHEAD + UP, 0 * UP, 1, phase)
    assert motion_sentence(cameras, lenses, 3.0) == "The camera moves forward and up."


@given(st.integers(0, 2**32), st.integers(1, 30))
def test_every_motion_has_a_direction_of_its_own(seed, count):
    rng = np.random.default_rng(seed)
    shifts, turns, zooms = rng.normal(0, rng.uniform(0, 0.1), (3, count, 3)).cumsum(axis=1)
    cameras = rigid(Rotation.from_rotvec(turns).as_matrix(), shifts)
    labels = motion_labels(cameras, pinhole(np.exp(zooms[:, 0]), 1.0), 1.0)
    directed = {label.partition("_")[0] for label in labels if label in DIRECTIONS}
    assert set(labels) - set(DIRECTIONS) == (directed or {"still"})
    assert len(set(labels)) == len(labels)


@given(st.integers(0, 2**32), st.sampled_from([0, 1e-9, 0.3, 2, 3.14159]))
def test_a_rotation_gives_its_vector_back(seed, angle):
    vector = angle * Rotation.random(rng=seed).apply([1, 0, 0])
    found = rotation_vector(Rotation.from_rotvec(vector).as_matrix())
    assert found == pytest.approx(vector, abs=1e-9)
    assert rotation_vector(np.diag([-1.0, 1, -1])) == pytest.approx([0, np.pi, 0])
