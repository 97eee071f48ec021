"""The fixtures hold what LDenninger/CamC2V eff5315 computes from the same weights and noise."""

import json
from math import prod

import pytest
import torch

from models.presets import model_settings
from models.published import PUBLISHED
from models.video_diffusion import VideoDiffusion
from models.video_diffusion.published_names import from_published
from tests.annotate.seeded import spread_sample
from tests.models import probes
from tests.models.samples import FIXTURES, published_shapes, random_batch

OUTPUTS = json.loads((FIXTURES / "published_outputs.json").read_text())


@pytest.mark.parametrize("name", PUBLISHED)
@torch.no_grad()
def test_every_module_the_loss_and_a_sampling_run_match(published, name):
    model = published(name)
    batch = random_batch(model.settings)
    outputs = probes.module_outputs(model, batch) | probes.run_outputs(model, batch)
    if name == "dynamicrafter":
        outputs |= probes.encoder_outputs(model, batch)
    assert outputs.keys() == OUTPUTS[name].keys()
    for part, expected in OUTPUTS[name].items():
        # Random weights do not remove the noise, so sampled latents are some 20 times too large.
        scale = outputs[part].std().item() if part == "sample" else 1
        values = spread_sample(outputs[part].numpy(), len(expected))
        assert values == pytest.approx(expected, abs=1e-4 * scale), part


@pytest.mark.parametrize("name", PUBLISHED)
def test_full_size_names_and_shapes_match(name):
    settings, shapes = model_settings(name), published_shapes()["thesis"][name]
    with torch.device("meta"):
        model = VideoDiffusion(settings)
        tensors = from_published({key: torch.empty(x) for key, x in shapes.items()}, settings)
    found, expected = (
        {key: x.shape for key, x in each.items()} for each in (tensors, model.state_dict())
    )
    assert found == expected
    counts = {part: sum(map(torch.numel, x.parameters())) for part, x in model.parts().items()}
    assert counts["unet"] == 1_438_854_996
    # Only unused parts of CLIP and the schedule are left out.
    unused = sum(map(prod, shapes.values())) - sum(map(prod, found.values()))
    assert unused == 66_693_346
    if name == "implicit":  # The published counts.
        assert round(counts["query_transformer"] / 1e6, 1) == 50.9
        assert round(counts["visual_stream"] / 1e6, 1) == 46.5
