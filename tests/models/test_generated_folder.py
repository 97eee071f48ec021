"""Several moves in one folder, its page, and what a refusal names."""

import shutil
from dataclasses import replace

import pytest
from PIL import Image

import clipset
from clipset import InputError
from clipset.formats.pose_file import read_pose_file
from clipset.room import render_tour
from clipset.room.dataset import tour_row, write_rows
from models.generation.job import generate
from models.generation.options import FromClips, FromImage, GenerateOptions
from tests.clipset.browser import browser_page
from tests.models.runs import contents

NAME, CAPTION = 'a #1? "50%" <b>', "</p><script>throw 1</script> & $rows"


def test_several_moves_share_a_folder_and_a_refusal_names_the_change(data, run, tmp_path):
    photo, one, both = tmp_path / "room.png", tmp_path / "one", tmp_path / "both"
    Image.fromarray(clipset.open(data)["a"].frames(0)).save(photo)

    def moving(folder, *moves, **more):
        generate(run, folder, GenerateOptions(from_image=FromImage(photo, move=moves, **more)))

    moving(one, "forward")
    moving(both, "orbit-left", "forward", "forward")
    made = contents(both)
    videos = {name for name in made if name.startswith("generated/")}
    assert videos == {"generated/room-orbit-left.mp4", "generated/room-forward.mp4"}
    assert made["generated/room-forward.mp4"] == contents(one)["generated/room.mp4"]
    assert read_pose_file(both / "cameras/room-orbit-left.txt").source == "orbit-left"

    with pytest.raises(InputError, match="with --move forward, not orbit-left; name a new folder"):
        moving(one, "orbit-left")
    with pytest.raises(InputError, match=r"with --amount 1\.0, not 2;"):
        moving(one, "forward", amount=2)
    with pytest.raises(InputError, match="with an image, not clips"):
        generate(run, one, GenerateOptions())
    (one / "inputs.json").unlink()  # As 0.2.0 left it.
    with pytest.raises(InputError, match="with another image or move"):
        moving(one, "up")
    moving(one, "forward")
    Image.new("RGB", (8, 8)).save(photo)
    with pytest.raises(InputError, match=r"with other input \(changed: .*room\.png\)"):
        moving(both, "orbit-left", "forward")


@pytest.fixture(scope="module")
def odd(run, tmp_path_factory):
    """A dataset with awkward text, and what was generated from it."""
    folder = tmp_path_factory.mktemp("odd")
    write_rows(folder / "data", [tour_row(render_tour(8, 12, 32, 32), NAME, caption=CAPTION)])
    options = GenerateOptions(FromClips(folder / "data", context=(2, 2)))
    generate(run, folder / "out", options)
    return folder, options


def test_a_dataset_that_has_grown_is_told_by_its_new_clips(run, odd):
    folder, options = odd
    split = folder / "out/split.json"
    write_rows(folder / "data", [tour_row(render_tour(9, 12, 32, 32), "late")])
    with pytest.raises(InputError, match=r"\(newly chosen: late\); .* --split .*split\.json"):
        generate(run, folder / "out", options)
    generate(run, folder / "out", GenerateOptions(FromClips(folder / "data", split=split)))
    with pytest.raises(InputError, match="--stride 8, not 1;"):
        generate(run, folder / "out", replace(options, stride=1))


def test_a_page_of_another_origin_is_not_replaced(run, tmp_path):
    (tmp_path / "videos.html").write_text("Mine")
    with pytest.raises(InputError, match=r"videos\.html: .* of another origin"):
        generate(run, tmp_path, GenerateOptions())


def test_the_page_plays_wherever_its_folder_goes(odd, tmp_path):
    moved = shutil.copytree(odd[0] / "out", tmp_path / "moved")
    with browser_page(900, 400) as page:
        page.goto((moved / "videos.html").as_uri())
        assert page.locator("h2").inner_text() == NAME
        assert page.locator("p").inner_text() == CAPTION
        labels = page.locator("figcaption").all_inner_texts()
        assert labels == ["Reference", "Context", "Result", "Target"]
        page.wait_for_function(
            """() => [...document.querySelectorAll("video")].every((each) => each.played.length)
                && [...document.images].filter((each) => each.naturalWidth == 32).length == 3"""
        )
        assert all(url.startswith((moved.as_uri(), "data:")) for url in page.requested)
