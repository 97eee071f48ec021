"""A scene of each layout, through one run of the job on a real Ray."""

import numpy as np
import pytest

import annotate
import clipset
from clipset.images import resize
from clipset.room import render_tour
from tests.clipset import scene_layouts as layouts


@pytest.fixture(scope="module")
def tour():
    return render_tour(7, 12, 96, 128, fps=15)


@pytest.fixture(scope="module")
def clips(ray_cluster, tour, tmp_path_factory):
    root, output = tmp_path_factory.mktemp("scenes"), tmp_path_factory.mktemp("output")
    for write in layouts.LAYOUTS.values():
        write(tour, root / write.__name__)
    annotate.run(root, output, annotate.Settings(captioner="none", poses="reference"))
    return clipset.open(output)


@pytest.mark.parametrize("clip_id", layouts.LAYOUTS)
def test_its_poses_are_the_reference(clips, tour, clip_id):
    assert clips.rejected == {}
    clip, frames = clips[clip_id], layouts.posed_frames(tour, clip_id)
    assert clip.source_frames.tolist() == frames.tolist()
    assert clip.reference_camera_from_world == pytest.approx(
        tour.camera_from_world[frames], abs=1e-5
    )
    tolerance = 0.05 if clip_id in ("tum_rgbd", "walk") else 1e-5  # These have no calibration.
    assert clip.intrinsics == pytest.approx(tour.intrinsics[frames], rel=tolerance)
    assert clip.metres_per_unit == (1.0 if clip_id in layouts.IN_METRES else None)
    depth = resize(clip.depth(4), *tour.depth.shape[1:], nearest=True)
    errors = abs(depth / tour.depth[frames[4]] - 1)[depth > 0]
    assert np.median(errors) < (0.01 if clip_id in layouts.WITH_DEPTH else 0.08)
