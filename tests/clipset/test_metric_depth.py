"""Each metric depth model's convention, on a tiny checkpoint in its layout."""

import numpy as np
import pytest
import safetensors.torch
import transformers
from PIL import Image

from clipset import InputError
from clipset.cameras import pinhole
from clipset.support.metric_depth import MetricDepth
from tests.annotate.seeded import seeded_frames
from tests.clipset.tiny_depth_models import write_model

IMAGE = seeded_frames(1, 48, 64)[0]


def lens(focal):
    return pinhole(np.array(focal), np.array(focal * 64 / 48))


def test_depth_pro_follows_our_focal_length_and_agrees_with_its_processor_at_its_own(tmp_path):
    model = MetricDepth(write_model(tmp_path, "depth_pro", last_bias=0.25))
    for focal in (0.5, 1.5):
        np.testing.assert_allclose(model(IMAGE, lens(focal)), np.full((48, 64), 4 * focal))
    outputs = model.model(**model.processor(images=IMAGE, return_tensors="pt"))
    outputs.field_of_view = outputs.field_of_view * 0 + 60
    (theirs,) = model.processor.post_process_depth_estimation(outputs, [(48, 64)])
    ours = model(IMAGE, lens(theirs["focal_length"].item() / 64))
    np.testing.assert_allclose(ours, theirs["predicted_depth"].detach(), rtol=1e-5)


def test_zoedepth_loses_its_border_as_in_the_pipeline_of_transformers(tmp_path):
    depth = MetricDepth(write_model(tmp_path, "zoedepth"))(IMAGE, lens(1.0))
    pipeline = transformers.pipeline("depth-estimation", str(tmp_path), device="cpu")
    assert depth.min() > 0 and depth.std() > 1e-3 * depth.mean()
    np.testing.assert_allclose(
        depth, pipeline(Image.fromarray(IMAGE))["predicted_depth"], rtol=1e-4
    )


@pytest.mark.parametrize(
    ("layout", "bias", "options", "metres"),
    [
        ("depth_anything", 0, {}, 10),
        ("depth_anything", 0, {"max_depth": 80}, 40),
        ("depth_anything", 9, {}, 0),
        ("depth_pro", -1, {}, 0),
    ],
)
def test_metres_are_within_the_range_of_a_model_and_unknown_past_it(
    tmp_path, layout, bias, options, metres
):
    depth = MetricDepth(write_model(tmp_path, layout, bias, **options))(IMAGE, lens(1.0))
    np.testing.assert_allclose(depth, np.full((48, 64), metres))


@pytest.mark.parametrize("layout", ["zoedepth", "depth_anything"])
def test_a_low_image_reaches_the_network_at_its_full_height(tmp_path, layout):
    model, heights = MetricDepth(write_model(tmp_path, layout)), []
    model.model.register_forward_pre_hook(
        lambda _, __, named: heights.append(named["pixel_values"].shape[2]), with_kwargs=True
    )
    assert model(IMAGE[:8, :32], lens(1.0)).shape == (8, 32) and heights == [32]


def test_relative_unknown_and_incomplete_models_are_refused(tmp_path):
    with pytest.raises(InputError, match="a: gives relative depth"):
        MetricDepth(write_model(tmp_path / "a", "depth_anything", depth_estimation_type="relative"))
    (tmp_path / "a/config.json").write_text('{"model_type": "dpt"}')
    with pytest.raises(InputError, match="a dpt model may not give metres"):
        MetricDepth(str(tmp_path / "a"))
    with pytest.raises(InputError, match=r"has no config\.json"):
        MetricDepth(str(tmp_path))
    file = write_model(tmp_path / "b", "depth_anything") + "/model.safetensors"
    tensors = {name: x.clone() for name, x in safetensors.torch.load_file(file).items()}
    del tensors["head.conv3.bias"]
    safetensors.torch.save_file(tensors, file, {"format": "pt"})
    with pytest.raises(InputError, match=r"1 tensors are missing \(head.conv3.bias\)"):
        MetricDepth(str(tmp_path / "b"))
