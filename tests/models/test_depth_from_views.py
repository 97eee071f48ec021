"""Depth for the Explicit Model from the reference and the context alone."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

import clipset
from clipset import InputError
from clipset.cameras import scale_world
from clipset.formats.pose_file import Trajectory, write_pose_file
from clipset.masks import MaskLabel
from clipset.room import render_tour
from clipset.room.dataset import tour_row, write_rows
from clipset.samples import Split, Window
from clipset.store.layer_writer import LayerWriter, make_entry
from clipset.store.own_layers import encode_masks, mask_results
from models.explicit.stereo import count_walls, measure_views
from models.generation.from_clips import clip_requests
from models.generation.from_image import image_requests
from models.generation.options import FromImage
from tests.models.runs import FRAMES, speck

SIZE = 96


@pytest.fixture(scope="module")
def tour():
    return render_tour(0, 6, SIZE, SIZE, fps=3)


@pytest.fixture(scope="module")
def clips(tour, tmp_path_factory):
    """The same footage twice. All that the second stores of its shape is wrong."""
    folder = tmp_path_factory.mktemp("twins")
    wrong = replace(tour, depth=7 * tour.depth[:, ::-1])
    write_rows(folder, [tour_row(tour, "true"), tour_row(wrong, "wrong")])
    clips = clipset.open(folder)
    masks = np.full(tour.depth.shape, MaskLabel.MOVING, np.uint8)
    writer = LayerWriter(clips.dataset, "masks", "")
    writer.add(make_entry(clips["wrong"], mask_results([encode_masks(masks)]), {}))
    writer.flush()
    return clipset.open(folder)


def read(clips, clip_id, context, name="explicit"):
    split = Split({clip_id: Window(range(FRAMES), context)})
    model = replace(speck(name), frame_size=SIZE)
    return clip_requests(clips, split, model).readers[clip_id]().batch


def share_within_a_tenth(depth, truth):
    return np.mean(np.abs(np.asarray(depth) / truth - 1) < 0.1)


@pytest.mark.parametrize("name", ["explicit", "explicit-mvsplat"])
def test_neither_the_targets_nor_the_stored_maps_reach_it(tour, clips, name, monkeypatch):
    context = 4, 1  # The second is a frame of the video.
    usual, decode = read(clips, "true", context, name), clipset.Clip.frames

    def with_other_targets(clip, numbers):
        frames = decode(clip, numbers)
        frames[np.isin(numbers, range(1, FRAMES))] ^= 255
        return frames

    monkeypatch.setattr(clipset.Clip, "frames", with_other_targets)
    changed = read(clips, "wrong", context, name)
    assert not torch.equal(changed.video.frames, usual.video.frames)
    torch.testing.assert_close(
        changed.given_views().depth, usual.given_views().depth, atol=0, rtol=0
    )
    assert changed.given_views().is_moving is None
    assert changed.median_depth == usual.median_depth
    assert usual.median_depth == pytest.approx(np.median(tour.depth[[0, 4]]), rel=0.1)
    assert (usual.video.depth is None) == (name == "explicit-mvsplat")


@pytest.mark.parametrize(("views", "unit"), [([0, 1], 1), ([0, 5], 0.1), ([0, 3, 4, 5], 1000)])
def test_it_is_dense_and_right_in_any_unit(tour, views, unit):
    poses = scale_world(tour.camera_from_world[views], unit)
    depth = measure_views(tour.frames[views], poses, tour.intrinsics[views])
    assert np.isfinite(depth).all()
    assert (depth > 0).all()
    assert share_within_a_tenth(depth, unit * tour.depth[views]) > 0.7


@pytest.mark.parametrize("context", [(), (0, 0)])
def test_a_lone_view_is_a_wall_at_the_typical_depth(clips, context):
    batch = read(clips, "wrong", context)
    assert (batch.video.depth == 3).all()
    assert count_walls(batch) == 1


def test_nothing_is_measured_in_a_pan_or_in_blank_views(tour):
    pan = render_tour(0, 2, SIZE, SIZE, path="pan", fps=3)
    assert not measure_views(pan.frames, pan.camera_from_world, pan.intrinsics).any()
    blank = np.full_like(tour.frames[:2], 128)
    assert not measure_views(blank, tour.camera_from_world[:2], tour.intrinsics[:2]).any()


def test_context_images_need_no_depth_files(tour, tmp_path):
    for view in (0, 3):
        Image.fromarray(tour.frames[view]).save(tmp_path / f"{view}.png")
    for name, lines in {"path": [0, 1, 2], "apart": [3], "beside": [0]}.items():
        columns = tour.timestamps_us, tour.intrinsics, tour.camera_from_world
        write_pose_file(tmp_path / f"{name}.txt", Trajectory("", *(x[lines] for x in columns)))
    given = FromImage(
        tmp_path / "0.png",
        poses=tmp_path / "path.txt",
        context_images=(tmp_path / "3.png",),
        context_poses=tmp_path / "apart.txt",
    )
    model = replace(speck("explicit"), frame_size=SIZE)
    request = image_requests(given, 1, model).readers["0"]()
    assert request.depth_from == "views"
    assert share_within_a_tenth(request.batch.given_views().depth[0], tour.depth[[0, 3]]) > 0.7
    with pytest.raises(InputError, match=r"0\.png: .* the same things from another place"):
        image_requests(replace(given, context_poses=tmp_path / "beside.txt"), 1, model)
