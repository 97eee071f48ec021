"""SAM 2, with its real weights, completes what the geometry saw move."""

from dataclasses import replace

import numpy as np
import pytest

import annotate
import clipset
from annotate.later_layers import LaterLayers
from annotate.own_layers import chosen_models
from annotate.own_layers.segments import SAM
from clipset import InputError
from clipset.curation.selection import curate
from clipset.masks import MaskLabel
from clipset.room import render_tour
from clipset.room.dataset import tour_row, write_rows
from clipset.store.folder import DatasetFolder
from clipset.store.layer_writer import LayerWriter, make_entry
from clipset.store.own_layers import encode_masks, mask_results
from tests.clipset.tiny_depth_models import write_model

pytestmark = pytest.mark.usefixtures("ray_cluster")


def test_half_a_mover_becomes_the_whole_and_a_speck_on_the_wall_stays_one(tmp_path):
    tour = render_tour(0, 2, 216, 384, fps=10, movers=["walker"])
    truth = tour.moving[0]
    seen = np.zeros(tour.moving.shape, np.uint8)
    seen[0] = truth & (np.arange(216) % 24 < 12)[:, None]
    seen[0, 10:20, 20:30], seen[:, -3:] = MaskLabel.MOVING, MaskLabel.OVERLAY
    write_rows(tmp_path, [tour_row(tour, name) for name in ("calm", "walk")])
    clips = clipset.open(tmp_path)
    writer = LayerWriter(clips.dataset, "masks", "")
    for clip, masks in zip(clips, (0 * seen, seen), strict=True):
        writer.add(make_entry(clip, mask_results([encode_masks(masks)]), {}))
    writer.flush()

    assert annotate.add_layer(tmp_path, "segments", placement=annotate.Placement(device="cpu")) == 1
    calm, walk = clipset.open(tmp_path)
    found = walk.masks(0) == MaskLabel.MOVING
    assert (found & truth).sum() / (found | truth).sum() > 0.85
    assert (walk.masks()[seen > 0] == seen[seen > 0]).all() and not calm.masks().any()
    assert walk.moving_share == pytest.approx(found.mean() / 2)
    condition = f"moving_share > {0.8 * walk.moving_share}"
    assert curate(tmp_path, "busy", where=condition, test_share=0).train == ["walk"]


def test_auto_takes_the_model_where_a_gpu_holds_it_and_a_dataset_keeps_the_choice(tmp_path):
    def choose(name, settings):
        with (dataset := DatasetFolder(tmp_path / name)).locked():
            LaterLayers(dataset, settings).resolve()
        return chosen_models(dataset).get("segments")

    with_gpu = annotate.Settings(gpu_gib=24)
    assert choose("a", replace(with_gpu, device="cpu")) is None
    assert choose("a", with_gpu) == choose("a", replace(with_gpu, device="cpu")) == SAM
    assert choose("b", replace(with_gpu, mask_model="none")) is choose("b", with_gpu) is None
    with pytest.raises(InputError, match="masks need a SAM 2"):
        choose("c", replace(with_gpu, mask_model=write_model(tmp_path / "zoe", "zoedepth")))
