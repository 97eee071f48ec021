"""A layer's entry belongs to one annotation of a clip."""

import math
import shutil

import clipset
from clipset.room import render_tour
from clipset.room.dataset import tour_row, write_rows
from clipset.store.layer_writer import LayerWriter, make_entry
from clipset.store.own_layers import IN_METRES
from clipset.store.schema import score_list
from clipset.store.upkeep import changed_clips


def test_the_same_footage_under_one_id_never_gets_another_annotations_entry(tmp_path):
    tour = render_tour(0, 2, 32, 48)
    for name, depth in (("near", 1.0), ("far", 2.0)):
        scores = {"median_depth": depth, "blur": math.nan}
        write_rows(tmp_path / name, [tour_row(tour, "a", scores=scores)])
        clips = clipset.open(tmp_path / name)
        writer = LayerWriter(clips.dataset, "size", "")
        writer.add(make_entry(clips["a"], {"metres": depth}, {}))
        writer.flush()
    near, far = (tmp_path / name / "layers" for name in ("near", "far"))
    shutil.copytree(near, far, dirs_exist_ok=True)
    shutil.copytree(far, near, dirs_exist_ok=True)
    for name, depth in (("near", 1.0), ("far", 2.0)):
        clips = clipset.open(tmp_path / name)
        labels = {"id": "b", "caption": "New.", "scores": score_list(clips[0].scores | IN_METRES)}
        with clips.dataset.locked():
            clips = changed_clips(clips, {0: labels})
        assert clips.layer("size").to_pylist() == [clips["b"].layer("size")] == [{"metres": depth}]
