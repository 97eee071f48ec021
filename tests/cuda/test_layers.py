"""The models of c2v's own layers on the pretended GPU."""

import numpy as np
import pytest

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
