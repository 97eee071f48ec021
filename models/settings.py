"""What a video diffusion model is made of. The defaults are DynamiCrafter 256's."""

from dataclasses import dataclass
from typing import Literal

from clipset.errors import InputError
from models.cache3d import Representation
from models.interface import DataNeeds, FamilySettings, check_guidance
from models.support.serialising import Serialisable

LATENT_CHANNELS = 4
LATENT_STRIDE = 8  # Pixels along the side of a latent cell.
NOISE_LEVELS = 1000


@dataclass(frozen=True)
class UNetSettings(Serialisable):
    widths: tuple[int, ...] = (320, 640, 1280, 1280)
    """Channels at each level. A level has half the resolution of the one before."""
    blocks_per_level: int = 2
    attention_levels: tuple[int, ...] = (0, 1, 2)
    """The middle block has attention in any case."""
    head_width: int = 64
    stem_heads: int = 8
    """Heads of the temporal transformer that follows the first convolution."""
    prompt_width: int = 1024
    norm_groups: int = 32
    temporal_convolutions: int = 4
    dropout: float = 0.1


@dataclass(frozen=True)
class AutoencoderSettings(Serialisable):
    widths: tuple[int, int, int, int] = (128, 256, 512, 512)
    blocks_per_level: int = 2


@dataclass(frozen=True)
class ClipSettings(Serialisable):
    """OpenCLIP ViT-H/14. The text tower is as wide as the U-Net's prompt."""

    text_layers: int = 24
    text_heads: int = 16
    image_size: int = 224
    patch_size: int = 14
    image_layers: int = 32
    image_heads: int = 16


@dataclass(frozen=True)
class QueryTransformerSettings(Serialisable):
    image_width: int = 1280
    """The width of the image encoder's tokens."""
    layers: int = 4
    heads: int = 12
    head_width: int = 64
    tokens_per_frame: int = 16


@dataclass(frozen=True)
class CameraSettings(Serialisable):
    method: Literal["motionctrl", "cameractrl", "cami2v"] = "cami2v"
    encoder_blocks_per_level: int = 2
    encoder_heads: int = 8


@dataclass(frozen=True)
class ContextSettings(Serialisable):
    """The Implicit Model. Its ablations turn the four switches off."""

    visual: bool = True
    semantic: bool = True
    epipolar: bool = True
    frame_embedding: bool = True
    visual_width: int = 512
    visual_layers: int = 12
    visual_heads: int = 8
    visual_head_width: int = 64


@dataclass(frozen=True)
class ExplicitSettings(Serialisable):
    """The Explicit Model. Its ablations vary the first three fields."""

    representation: Representation = "gaussians"
    """Of the 3D cache. MVSplat predicts its own depth; the others lift the annotated one."""
    attention_levels: tuple[int, ...] = (0, 1, 2)
    """Where the context encoder attends to the latents of the reference and the context."""
    masked_levels: int = 2
    """On so many of the finest levels, the encoder adds nothing where the cache shows nothing."""
    joins_renderings: bool = False
    """As in upstream's code, the U-Net reads them too, in place of the repeated reference."""
    learned_patch: int | None = None
    """Render only so many pixels along a latent cell, for a small learned encoder to read.
    By default, the autoencoder reads renderings of the frames' size."""
    mends_renderings: bool = False
    """The U-Net predicts a correction of the renderings' latents. There is no context encoder."""

    def __post_init__(self) -> None:
        if self.mends_renderings and (
            self.attention_levels
            or self.masked_levels
            or self.learned_patch
            or not self.lifts_depth
        ):
            raise InputError(
                "mends_renderings: needs a cache that lifts depth, "
                "and no attention_levels, masked_levels or learned_patch"
            )
        if self.learned_patch is not None and not 1 <= self.learned_patch <= LATENT_STRIDE:
            raise InputError(f"learned_patch: expected 1 to {LATENT_STRIDE}: {self.learned_patch}")

    @property
    def lifts_depth(self) -> bool:
        return self.representation != "mvsplat"


@dataclass(frozen=True)
class SamplingSettings(Serialisable):
    steps: int = 25
    guidance: float = 7.5
    """The scale of classifier-free guidance. At 1, only the conditional branch runs."""
    guidance_rescale: float = 0.7
    """How far the guided prediction is brought back to the conditional one's deviation."""
    eta: float = 1.0
    """The share of fresh noise in a step. At 0, the first noise decides the video."""
    spacing: Literal["trailing", "leading"] = "trailing"
    """Trailing steps start at the highest noise level; leading ones end at the lowest."""

    def __post_init__(self) -> None:
        if not 1 <= self.steps < NOISE_LEVELS:
            raise InputError(f"steps: expected 1 to {NOISE_LEVELS - 1}, not {self.steps}")
        check_guidance(self.guidance)
        for name, share in {"eta": self.eta, "guidance_rescale": self.guidance_rescale}.items():
            if not 0 <= share <= 1:
                raise InputError(f"{name}: expected 0 to 1, not {share}")


@dataclass(frozen=True)
class ModelSettings(FamilySettings):
    """The settings of any video diffusion model. `models.presets.model_settings` names them."""

    frame_count: int = 16
    frame_size: int = 256
    unet: UNetSettings = UNetSettings()
    autoencoder: AutoencoderSettings = AutoencoderSettings()
    clip: ClipSettings | None = ClipSettings()
    """Without CLIP, captions are ignored and a small learned encoder reads the images."""
    query_transformer: QueryTransformerSettings = QueryTransformerSettings()
    camera: CameraSettings | None = None
    context: ContextSettings | None = None
    explicit: ExplicitSettings | None = None
    prediction: Literal["noise", "velocity"] = "noise"
    frame_weighting: Literal["uniform", "log"] = "uniform"
    level_density: Literal["uniform", "rising"] = "uniform"
    """How often training draws each noise level. The high ones decide what a frame shows."""
    condition_dropout: float = 0.05
    """The chance, each, that training hides the caption alone, the images alone, and both."""
    motion_caption: bool = False
    """Whether its captions end with what the camera does, in training and in generating."""
    trained_parts: tuple[str, ...] = ("unet", "query_transformer")
    sampling: SamplingSettings = SamplingSettings()

    architecture = "video_diffusion"  # Not a field, so its JSON names none.

    def __post_init__(self) -> None:
        if self.context and self.explicit:
            raise InputError("context and explicit: a model is the Implicit or the Explicit one")
        coarsest = LATENT_STRIDE * 2 ** (len(self.unet.widths) - 1)
        if self.frame_size <= 0 or self.frame_size % coarsest:
            raise InputError(f"frame_size: expected a multiple of {coarsest}: {self.frame_size}")

    @property
    def needs(self) -> DataNeeds:
        return DataNeeds(
            cameras=self.camera is not None or self.explicit is not None,
            context=self.context is not None or self.explicit is not None,
            frames=self.clip is not None or self.explicit is not None,
            depth=self.explicit is not None and self.explicit.lifts_depth,
            motion_caption=self.motion_caption,
            movers=self.explicit is not None,
            latent_shape=(LATENT_CHANNELS, self.latent_size, self.latent_size),
        )

    @property
    def latent_size(self) -> int:
        return self.frame_size // LATENT_STRIDE
