"""The video models by name, and their sizes."""

from dataclasses import replace

from models.settings import (
    AutoencoderSettings,
    CameraSettings,
    ClipSettings,
    ContextSettings,
    ExplicitSettings,
    ModelSettings,
    QueryTransformerSettings,
    SamplingSettings,
    UNetSettings,
)

# The published ablations. Without either stream, the model is `cami2v`.
IMPLICIT_SWITCHES: dict[str, dict[str, bool]] = {
    "implicit": {},
    "implicit-visual-only": {"semantic": False},
    "implicit-semantic-only": {"visual": False},
    "implicit-plain": {"epipolar": False, "frame_embedding": False},
    "implicit-no-epipolar": {"epipolar": False},
    "implicit-no-frame-embedding": {"frame_embedding": False},
}
# The published ablations, and then the cache's other representations.
EXPLICIT_VARIANTS = {
    "explicit-plain": ExplicitSettings(attention_levels=(), masked_levels=0),
    "explicit-no-mask": ExplicitSettings(masked_levels=0),
    "explicit-no-attention": ExplicitSettings(attention_levels=()),
    "explicit": ExplicitSettings(),
    "explicit-points": ExplicitSettings("points"),
    "explicit-mvsplat": ExplicitSettings("mvsplat"),
    "explicit-tsdf": ExplicitSettings("tsdf"),
}


def _implicit(switches: dict[str, bool]) -> ModelSettings:
    context = ContextSettings(**switches)
    return ModelSettings(
        camera=CameraSettings("cami2v"),
        context=context,
        frame_weighting="log",
        trained_parts=("query_transformer", *(["visual_stream"] if context.visual else [])),
        sampling=SamplingSettings(guidance=3.5),
    )


def _explicit(explicit: ExplicitSettings) -> ModelSettings:
    return ModelSettings(
        camera=CameraSettings("cami2v"),
        explicit=explicit,
        frame_weighting="log",
        trained_parts=("context_encoder",),
        sampling=SamplingSettings(guidance=3.5),
    )


MODELS = {
    "dynamicrafter": ModelSettings(),
    "motionctrl": ModelSettings(camera=CameraSettings("motionctrl"), trained_parts=("camera",)),
    "cameractrl": ModelSettings(camera=CameraSettings("cameractrl"), trained_parts=("camera",)),
    "cami2v": ModelSettings(camera=CameraSettings("cami2v"), trained_parts=("camera",)),
    **{name: _implicit(switches) for name, switches in IMPLICIT_SWITCHES.items()},
    **{name: _explicit(explicit) for name, explicit in EXPLICIT_VARIANTS.items()},
}


def tiny(full: ModelSettings) -> ModelSettings:
    """A size that learns from scratch on a CPU, in the latent space of the real autoencoder."""
    parts = ["unet", "image_encoder", "query_transformer"]
    parts += ["camera"] if full.camera else []
    parts += ["visual_stream"] if full.context and full.context.visual else []
    parts += ["context_encoder", "rendering_encoder"] if full.explicit else []
    return replace(
        full,
        frame_size=64,
        unet=UNetSettings(
            widths=(32, 64),
            blocks_per_level=1,
            attention_levels=(),  # More would take most of a CPU's time.
            head_width=32,
            stem_heads=1,
            prompt_width=32,
            norm_groups=8,  # One channel to a group would cancel the noise level's embedding.
            temporal_convolutions=1,
            dropout=0.0,
        ),
        clip=None,
        query_transformer=QueryTransformerSettings(
            image_width=32, layers=1, heads=1, head_width=32, tokens_per_frame=2
        ),
        camera=full.camera and replace(full.camera, encoder_blocks_per_level=1, encoder_heads=1),
        context=full.context
        and replace(
            full.context, visual_width=32, visual_layers=2, visual_heads=1, visual_head_width=32
        ),
        explicit=full.explicit and _tiny_explicit(full.explicit),
        # At the highest noise level, an error in predicted noise is 15 times as large in the video.
        prediction="velocity",
        level_density="rising",
        trained_parts=tuple(parts),
        sampling=SamplingSettings(guidance=1.0),
    )


def _tiny_explicit(full: ExplicitSettings) -> ExplicitSettings:
    """Attention on the coarser level only, and small renderings that bypass the autoencoder."""
    return replace(full, attention_levels=(1,) if full.attention_levels else (), learned_patch=4)


def sharp(full: ModelSettings) -> ModelSettings:
    """Full-sized frames from a network that a CPU can train, since it only mends the renderings."""
    assert full.explicit is not None
    small = tiny(full)
    return replace(
        small,
        frame_count=8,
        frame_size=full.frame_size,
        unet=replace(small.unet, widths=(16, 32, 32), norm_groups=2, head_width=16),
        camera=None,  # The renderings carry the camera's path.
        explicit=replace(
            full.explicit, attention_levels=(), masked_levels=0, mends_renderings=True
        ),
        frame_weighting="uniform",
        condition_dropout=0.0,
        trained_parts=("unet", "image_encoder", "query_transformer"),
        sampling=SamplingSettings(steps=1, guidance=1.0),
    )


def miniature(full: ModelSettings) -> ModelSettings:
    """Every part of the published architecture, a few channels wide: for tests and dry runs."""
    return replace(
        full,
        frame_count=4,
        frame_size=64,
        unet=UNetSettings(
            widths=(32, 64, 64),
            blocks_per_level=1,
            attention_levels=(0, 1),
            head_width=16,
            prompt_width=32,
        ),
        autoencoder=AutoencoderSettings(widths=(32, 32, 64, 64), blocks_per_level=1),
        clip=ClipSettings(
            text_layers=3, text_heads=2, patch_size=56, image_layers=2, image_heads=2
        ),
        query_transformer=QueryTransformerSettings(image_width=48, layers=2, heads=3, head_width=8),
        context=full.context and replace(full.context, visual_width=32, visual_layers=2),
    )


PRESETS = {"thesis": lambda full: full, "tiny": tiny, "miniature": miniature, "sharp": sharp}
# The other variants differ in a context encoder, or in a cache that needs two views.
SHARP_MODELS = ("explicit", "explicit-points", "explicit-tsdf")
