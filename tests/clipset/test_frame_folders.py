import numpy as np
import pytest
from PIL import ExifTags, Image

from clipset.errors import InputError, VideoError
from clipset.formats import frames as frames_format
from clipset.formats.reading import find_sources, survey
from tests.clipset.test_inputs import touch
from tests.clipset.videos import number_of, numbered, write_poses


def put(path, number=0, size=None, is_turned=False, mode="RGB"):
    """With `is_turned`, as a camera on its side saves it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    image, exif = Image.fromarray(numbered(number)), Image.Exif()
    image = image.resize(size or image.size).convert("L" if mode == "I;16" else mode).convert(mode)
    if is_turned:
        image, exif[ExifTags.Base.Orientation] = image.rotate(90, expand=True), 6
    image.save(path, exif=exif)


def put_three(folder, **options):
    for number in range(3):
        put(folder / f"{number}.png", number, **options)


def sequences(source):
    with source.media.opened() as media:
        times, shots = media.shots(None)
        return [list(media.narrowed(times[s]).read(times[s].tolist(), 640)) for s in shots]


def reasons(inventory):
    return {p.relative_to(inventory.top).as_posix(): r for p, r in inventory.passed_over.items()}


@pytest.mark.parametrize(
    "names",
    [
        ["1.jpg", "2.jpg", "10.jpg"],
        ["IMG_9.JPG", "img_10.jpeg", "IMG_11.PNG"],
        ["a.tif", "a (2).bmp", "a (10).webp"],
        ["0.25.png", "0.5.png", "10.125.png"],
    ],
)
def test_images_are_one_sequence_in_natural_order(tmp_path, names):
    for number, name in enumerate(names):
        put(tmp_path / "trip" / name, number)
    for root in (tmp_path, tmp_path / "trip"):
        (source,) = find_sources(root)
        assert (source.id, source.has_poses) == ("trip", False)
        assert [list(map(number_of, each)) for each in sequences(source)] == [[0, 1, 2]]


def test_a_phones_folder_gives_upright_sequences_and_names_its_strays(tmp_path):
    put(tmp_path / "IMG_1.JPG", 1)
    put(tmp_path / "IMG_3.JPG", 3, size=(240, 96))
    for number, suffix in ((2, "JPG"), (5, "png"), (7, "tif"), (9, "webp")):
        put(tmp_path / f"IMG_{number}.{suffix}", number, is_turned=True)
    for number in (4, 6, 8):
        put(tmp_path / f"IMG_{number}.JPG", size=(64, 160))
        put(tmp_path / f"IMG_{number}_s.JPG", size=(40, 16))
    put(tmp_path / "square.jpg", size=(200, 200))
    put(tmp_path / "IMG_1.depth.png")
    put(tmp_path / "walk.jpg")
    put(tmp_path / "z.png", mode="I;16")
    touch(tmp_path, "walk.MOV", "IMG_10.HEIC", "IMG_1.DNG", "IMG_11.JPG", "._IMG_1.JPG", "a.AAE")
    inventory = survey(tmp_path)
    (photos,) = (each for each in inventory.sources if each.id != "walk")
    wide, tall = sequences(photos)
    assert list(map(number_of, wide)) == [1, 2, 3, 5, 7, 9]
    assert (np.shape(wide), np.shape(tall)) == ((6, 64, 160, 3), (3, 160, 64, 3))
    expected = {f"IMG_{number}_s.JPG": "thumbnails" for number in (4, 6, 8)} | {
        "square.jpg": "fewer than 3",
        "IMG_1.depth.png": "depth",
        "walk.jpg": "named like a video",
        "z.png": "depth or labels",
        "IMG_11.JPG": "damaged",
        "*.heic": "convert",
        "*.dng": "raw",
    }
    assert reasons(inventory).keys() == expected.keys()
    assert all(words in reasons(inventory)[name] for name, words in expected.items())


def test_what_lies_beside_footage_is_no_footage_and_is_named(tmp_path):
    footage = ["flowers", "depth_of_field", "scene/images"]
    beside = ["scene/images_4", "scene/masks", "scene/gt_depth/left", "walk", "frames/run"]
    for name in (*footage, *beside, "frames/posed"):
        put_three(tmp_path / name)
    put_three(tmp_path / "lidar", mode="I;16")
    write_poses(tmp_path / "poses/posed.txt", [0])
    touch(tmp_path, "walk.mp4", "videos/run.mp4", "cut/posed.mp4", "more.zip", "take.xyz")
    inventory = survey(tmp_path)
    ids = [each.id for each in inventory.sources]
    assert ids == sorted([*footage, "posed", "videos/run", "walk"])
    assert reasons(inventory).keys() == {
        *(*beside, "frames/posed", "*.zip", "*.xyz"),
        *(f"lidar/{number}.png" for number in range(3)),
    }
    with pytest.raises(InputError, match="give its folder"):
        find_sources(tmp_path / "flowers/0.png")


def test_folders_that_are_not_looked_into_are_sorted_alike_later(tmp_path, monkeypatch):
    monkeypatch.setattr(frames_format, "MAX_HEADERS", 0)
    put_three(tmp_path / "a")
    put(tmp_path / "a/1b.png", size=(40, 16))
    put_three(tmp_path / "b", mode="I;16")
    colour, depth = find_sources(tmp_path)
    with pytest.warns(UserWarning, match=r"1b\.png: far smaller"):
        assert [list(map(number_of, each)) for each in sequences(colour)] == [[0, 1, 2]]
    with pytest.raises(VideoError, match="depth or labels"):
        sequences(depth)


def test_the_account_stays_brief(tmp_path):
    for number in range(50):
        touch(tmp_path, f"{number}/a.mp4", f"{number}/a.heic", f"{number}/a.x{number}")
        write_poses(tmp_path / f"lonely{number}.txt", [0], "https://youtu.be/AbCdEfGhI_1")
    lines = str(survey(tmp_path)).splitlines()
    assert lines[0] == "Found 100 inputs: 50 video, 50 unusable."
    assert len(lines) == 7
    assert lines[5].startswith("  Passed over 0/*.heic, 1/*.heic, 10/*.heic and 47 more: images")


def test_a_preview_does_not_compete_with_its_video(tmp_path):
    touch(tmp_path, "a.mp4", "a.gif", "other/a.gif", "videos/b.mp4", "small/b.gif")
    write_poses(tmp_path / "b.txt", [0])
    inventory = survey(tmp_path)
    found = [(each.media_name, each.fault) for each in inventory.sources]
    assert found == [("a.mp4", None), ("videos/b.mp4", None), ("other/a.gif", None)]
    assert reasons(inventory).keys() == {"a.gif", "small/b.gif"}
    assert [each.media_name for each in find_sources(tmp_path / "a.gif")] == ["a.gif"]


def test_a_folder_that_is_named_is_read_whatever_its_images_are_called(tmp_path):
    for number in range(3):
        put(tmp_path / f"book/cover_{number}.jpg", number)
    assert find_sources(tmp_path) == []
    (source,) = find_sources(tmp_path / "book")
    assert [list(map(number_of, each)) for each in sequences(source)] == [[0, 1, 2]]
