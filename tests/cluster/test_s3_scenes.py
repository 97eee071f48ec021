"""Posed scenes in a bucket are the same as on a disk."""

import numpy as np

from annotate import Settings
from annotate.planning.clips import plan_together
from annotate.planning.fingerprints import stamp
from benchmarks.local_s3 import upload
from clipset.formats.reading.finding import survey
from clipset.room import render_tour
from tests.clipset.scene_layouts import LAYOUTS


def test_each_layout(bucket, tmp_path):
    tour = render_tour(3, 4, 48, 64, fps=15)
    for write in LAYOUTS.values():
        write(tour, tmp_path / write.__name__)
    upload(tmp_path, bucket)
    local, remote = survey(tmp_path), survey(bucket)
    assert ([each.id for each in remote.sources], remote.passed_over) == (sorted(LAYOUTS), {})
    for pair in zip(local.sources, remote.sources, strict=True):
        ((ours,), digest), ((theirs,), same) = plan_together(pair, Settings())
        assert digest == same  # Of the pixels, the cameras and the sensor's depth.
        assert np.array_equal(ours.decode([0, 2]), theirs.decode([0, 2]))
    before = list(map(stamp, remote.sources))
    for name in ("scannet/pose/1.txt", "colmap/images/IMG 1.png"):
        (bucket / name).write_bytes(b"changed")
    after = zip(survey(bucket).sources, before, strict=True)
    assert [each.id for each, old in after if stamp(each) != old] == ["colmap", "scannet"]
