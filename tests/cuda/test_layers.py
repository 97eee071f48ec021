"""The models of c2v's own layers on the pretended GPU."""

import numpy as np
import pytest

from annotate.own_layers.segmenter import Segmenter
from annotate.own_layers.segments import SAM
from clipset.room import render_tour
from clipset.support.metric_depth import MetricDepth
from tests.annotate.seeded import seeded_frames
from tests.clipset.tiny_depth_models import LAYOUTS, write_model
from tests.cuda.machine import pretended_gpu


@pytest.mark.parametrize("layout", LAYOUTS)
def test_metric_depth(layout, tmp_path):
    folder, image = write_model(tmp_path, layout), seeded_frames(1, 48, 64)[0]
    expected = MetricDepth(folder)(image, np.eye(3))
    with pretended_gpu() as gpu:
        found = MetricDepth(folder)(image, np.eye(3))
    assert gpu.calls > 20
    np.testing.assert_allclose(found, expected, rtol=1e-3)


def test_sam_loads_quietly_and_completes_half_a_mover(caplog):
    tour = render_tour(0, 1, 216, 384, fps=10, movers=["walker"])
    truth = tour.moving[0]
    with pretended_gpu() as gpu:
        found = Segmenter(SAM)(tour.frames[0], truth & (np.arange(216) % 24 < 12)[:, None])
    assert gpu.calls > 100 and not caplog.records
    assert (found & truth).sum() / (found | truth).sum() > 0.85
