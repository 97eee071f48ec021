"""The Explicit Context Encoder: a ControlNet over the cache's renderings."""

from copy import deepcopy
from dataclasses import dataclass, replace

import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn

from models.batch import Latents
from models.networks.attention import Attention
from models.networks.condition import Condition
from models.networks.layers import Features, GradientCheckpointing, dtype_of, per_frame, zeroed
from models.networks.noise import Timesteps
from models.networks.transformers import TemporalTransformer, Transformer
from models.networks.unet import ResidualBlock, UNet
from models.settings import LATENT_CHANNELS, ExplicitSettings, UNetSettings

# Under the same names as in the U-Net, so that its tensors fit without a table of names.
COPIED = ("level_embedding", "stride_embedding", "encoder")


@dataclass(frozen=True, kw_only=True)
class RenderedCondition(Condition):
    rendered: Latents
    """The cache as each frame's camera sees it."""
    seen: Float[Tensor, "batch frame height width 1"]
    """The share of each latent cell that the cache covers."""
    views: Float[Tensor, "batch token channel"]
    """The latent cells of the reference and the context."""
    is_used: Bool[Tensor, "batch 1 token"] | None
    """False for the cells of dropped views. None where no view is dropped."""


class ContextTransformer(Transformer):
    """Shaped like the spatial transformer, but both its attentions read the views' latents."""

    def __init__(self, width: int, settings: UNetSettings) -> None:
        super().__init__(width, width, settings, source_width=LATENT_CHANNELS)
        heads = width // settings.head_width
        self.second_attention = Attention(width, heads, settings.head_width, LATENT_CHANNELS)

    def forward(
        self, features: Features, _embedding: Tensor, condition: RenderedCondition
    ) -> Features:
        views = condition.for_each_branch(condition.views).to(features.dtype)
        is_used = condition.is_used
        visible = None if is_used is None else condition.for_each_branch(is_used)
        x = self.enter(per_frame(self.norm, features)).flatten(1, 3)
        x = x + self.first_attention(self.first_norm(x), views, visible)
        x = x + self.second_attention(self.second_norm(x), views, visible)
        return features + self.leave(self.feed_forward(x)).view(features.shape)


class ContextEncoder(GradientCheckpointing):
    def __init__(self, unet: UNet, sizes: UNetSettings, settings: ExplicitSettings) -> None:
        super().__init__()
        self.masked_levels = settings.masked_levels
        self.level_embedding = deepcopy(unet.level_embedding)
        self.stride_embedding = deepcopy(unet.stride_embedding)
        self.encoder = deepcopy(unet.encoder)
        # After the stem, each level has its residual stages and then one that halves the size.
        self.levels = [index // (sizes.blocks_per_level + 1) for index in range(len(self.encoder))]
        self.context_attention = nn.ModuleDict(
            {
                str(index): ContextTransformer(unet.skip_widths[index], sizes)
                for index, level in enumerate(self.levels)
                if level in settings.attention_levels
                and isinstance(next(self.encoder[index].children()), ResidualBlock)
            }
        )
        # On features with their channels last, a 1x1 convolution is a linear layer.
        self.enter = zeroed(nn.Linear(2 * LATENT_CHANNELS, 2 * LATENT_CHANNELS))
        self.leave = nn.ModuleList(zeroed(nn.Linear(width, width)) for width in unet.skip_widths)

    def forward(
        self, noisy: Latents, levels: Timesteps, condition: RenderedCondition
    ) -> list[Features]:
        """What to add to each of the U-Net's skip connections."""
        condition = replace(condition, camera={})  # The renderings carry the camera's path.
        embedding = self.level_embedding(levels) + self.stride_embedding(condition.frame_stride)
        embedding = condition.for_each_branch(embedding)
        native, rendered = (
            torch.cat([noisy, latents], dim=2).to(dtype_of(self)).permute(0, 1, 3, 4, 2)
            for latents in (condition.latents, condition.rendered)
        )
        features = condition.for_each_branch(native + self.enter(rendered))

        residuals = []
        for index, level in enumerate(self.levels):
            for layer in self._layers(index):
                features = self.run(layer, features, embedding, condition)
            residual = self.leave[index](features)
            if level < self.masked_levels:
                seen = per_frame(nn.AvgPool2d(2**level), condition.seen)
                residual = residual * condition.for_each_branch(seen).to(residual.dtype)
            residuals.append(residual)
        return residuals

    def _layers(self, index: int) -> list[nn.Module]:
        """A stage's, with the added attention between the spatial and the temporal."""
        layers = list(self.encoder[index].children())
        if str(index) in self.context_attention:
            place = len(layers) - isinstance(layers[-1], TemporalTransformer)
            layers.insert(place, self.context_attention[str(index)])
        return layers
