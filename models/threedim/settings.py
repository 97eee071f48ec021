"""What a 3DiM is made of and how it is sampled. The defaults are the paper's."""

from dataclasses import dataclass
from typing import Literal

from clipset.errors import InputError
from models.interface import DataNeeds, FamilySettings, check_guidance
from models.support.serialising import Serialisable


@dataclass(frozen=True)
class ThreeDimSampling(Serialisable):
    steps: int = 256
    guidance: float = 3.0
    """The scale of classifier-free guidance. At 1, only the conditional branch runs."""
    conditioning: Literal["stochastic", "fixed"] = "stochastic"
    """Each step reads a view drawn from those given and generated, or always the reference."""
    last_views: int | None = None
    """Draw among so many of the latest views only."""

    def __post_init__(self) -> None:
        check_guidance(self.guidance)
        for name, count in {"steps": self.steps, "last_views": self.last_views}.items():
            if count is not None and count < 1:
                raise InputError(f"{name}: expected at least 1, not {count}")
        if self.last_views and self.conditioning == "fixed":
            raise InputError("last_views: fixed conditioning reads the reference alone")


@dataclass(frozen=True)
class PairUNetSettings(Serialisable):
    joining: Literal["cross-attention", "concatenation"] = "cross-attention"
    """How the two frames meet: the X-UNet's way, or the Concat-UNet's."""
    widths: tuple[int, ...] = (256, 512, 512, 1024)
    """Channels at each level. A level has half the resolution of the one before."""
    blocks_per_level: int = 3
    """On the way down. The way up has one more."""
    attention_levels: tuple[int, ...] = (2, 3)
    heads: int = 4
    embedding_width: int = 1024
    norm_groups: int = 32
    dropout: float = 0.1
    origin_octaves: int = 15
    direction_octaves: int = 8
    patch_size: int = 1
    """Pixels along the side of a cell at the first level."""
    ray_attention: bool = False
    """Let cross-attention start from rays that point the same way. The paper has no such thing."""

    def __post_init__(self) -> None:
        sizes = *self.widths, self.embedding_width, self.heads, self.norm_groups, self.patch_size
        counts = self.blocks_per_level, self.origin_octaves, self.direction_octaves
        if not self.widths or min(sizes) < 1 or min(counts) < 0:
            raise InputError("expected sizes of at least 1, and counts of at least 0")
        if self.embedding_width % 2:
            raise InputError(f"embedding_width: expected an even number: {self.embedding_width}")
        if any(width % self.heads or width % self.norm_groups for width in self.widths):
            raise InputError(f"widths: expected multiples of heads and norm_groups: {self.widths}")


@dataclass(frozen=True)
class ThreeDimSettings(FamilySettings):
    architecture: Literal["3dim"] = "3dim"
    frame_count: int = 16
    """The length of a generated video. Training does not depend on it."""
    frame_size: int = 128
    training_frames: int = 2
    """A training sample has so many frames of a clip, and each is the target of one pair."""
    network: PairUNetSettings = PairUNetSettings()
    prediction: Literal["noise", "image"] = "noise"
    """What the network gives, and the loss compares."""
    log_snr_shift: float = 0.0
    """Added to the cosine schedule. Below 0, more of training and sampling is at high noise."""
    condition_dropout: float = 0.1
    """The chance that training hides the conditioning view and the cameras."""
    trained_parts: tuple[str, ...] = ("unet",)
    sampling: ThreeDimSampling = ThreeDimSampling()

    @property
    def needs(self) -> DataNeeds:
        # It draws among all its views alike, so those far from the path crowd out the near ones.
        return DataNeeds(context=True, default_context=(0, 0), training_frames=self.training_frames)

    def __post_init__(self) -> None:
        coarsest = self.network.patch_size * 2 ** (len(self.network.widths) - 1)
        if self.frame_size <= 0 or self.frame_size % coarsest:
            raise InputError(f"frame_size: expected a multiple of {coarsest}: {self.frame_size}")
        if min(self.frame_count, self.training_frames) < 2:
            raise InputError("frame_count and training_frames: expected at least 2")
