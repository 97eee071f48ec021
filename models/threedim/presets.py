"""3DiM and its ablations by name, each in three sizes."""

from typing import Any

from models.threedim.settings import PairUNetSettings, ThreeDimSampling, ThreeDimSettings

# The changes that each name makes to a preset's network.
MODELS: dict[str, dict[str, Any]] = {
    "3dim": {},
    "3dim-plain": {"ray_attention": False},  # At the paper's size, this is 3dim.
    "3dim-concat": {"joining": "concatenation", "ray_attention": False},
}

TINY = ThreeDimSettings(
    frame_size=32,
    training_frames=4,  # One read of a clip then gives four pairs, near and far.
    network=PairUNetSettings(
        widths=(32, 64),
        blocks_per_level=0,
        attention_levels=(0, 1),
        heads=1,
        embedding_width=32,
        norm_groups=1,
        dropout=0.0,
        origin_octaves=1,
        direction_octaves=3,
        patch_size=2,
        ray_attention=True,
    ),
    # Whatever of the noise so small a network fails to predict would stay in its samples.
    prediction="image",
    condition_dropout=0.05,
    log_snr_shift=-1.0,
    sampling=ThreeDimSampling(guidance=1.0),
)
MINIATURE = ThreeDimSettings(
    frame_count=4,
    frame_size=16,
    network=PairUNetSettings(
        widths=(8, 16),
        blocks_per_level=1,
        attention_levels=(1,),
        heads=2,
        embedding_width=8,
        norm_groups=2,
    ),
)
PRESETS = {"thesis": ThreeDimSettings(), "tiny": TINY, "miniature": MINIATURE}
