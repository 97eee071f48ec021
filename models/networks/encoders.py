"""Captions and images as tokens: OpenCLIP's two towers, or a small learned image encoder."""

from collections.abc import Sequence

import torch
from jaxtyping import Float
from torch import Tensor, nn

from models.batch import Views
from models.networks.autoencoder import signed_images
from models.networks.layers import FeedForward, device_of, dtype_of
from models.settings import LATENT_CHANNELS, ClipSettings

Images = Float[Tensor, "image channel height width"]
ImageTokens = Float[Tensor, "image token channel"]

VOCABULARY_SIZE = 49_408
CAPTION_TOKENS = 77


def _clip_transformer(width: int, layers: int, heads: int) -> nn.Module:
    from open_clip.transformer import Transformer  # It takes seconds to import.

    return Transformer(width, layers, heads)


class ClipTextEncoder(nn.Module):
    """The text tower without its last layer, which Stable Diffusion 2 does not use."""

    def __init__(self, width: int, settings: ClipSettings) -> None:
        super().__init__()
        self.token_embedding = nn.Embedding(VOCABULARY_SIZE, width)
        self.positional_embedding = nn.Parameter(torch.zeros(CAPTION_TOKENS, width))
        self.transformer = _clip_transformer(width, settings.text_layers - 1, settings.text_heads)
        self.ln_final = nn.LayerNorm(width)

    def forward(self, captions: Sequence[str]) -> Float[Tensor, "batch token channel"]:
        from open_clip import tokenize

        words = tokenize(list(captions), CAPTION_TOKENS).to(device_of(self))
        tokens = self.token_embedding(words) + self.positional_embedding
        causal = tokens.new_full((CAPTION_TOKENS, CAPTION_TOKENS), -torch.inf).triu(1)
        return self.ln_final(self.transformer(tokens, attn_mask=causal))


class ClipImageEncoder(nn.Module):
    """The image tower's last tokens, before its final norm."""

    def __init__(self, width: int, settings: ClipSettings) -> None:
        super().__init__()
        self.image_size, patch = settings.image_size, settings.patch_size
        self.conv1 = nn.Conv2d(3, width, patch, stride=patch, bias=False)
        self.class_embedding = nn.Parameter(torch.zeros(width))
        tokens = 1 + (self.image_size // patch) ** 2
        self.positional_embedding = nn.Parameter(torch.zeros(tokens, width))
        self.ln_pre = nn.LayerNorm(width)
        self.transformer = _clip_transformer(width, settings.image_layers, settings.image_heads)

    @staticmethod
    def images_of(views: Views) -> Float[Tensor, "batch view channel height width"]:
        assert views.frames is not None
        return signed_images(views.frames)

    def forward(self, images: Images) -> ImageTokens:
        from open_clip import OPENAI_DATASET_MEAN, OPENAI_DATASET_STD

        # Upstream blurs first, but from 256 pixels by a deviation of 0.07, which changes nothing.
        images = nn.functional.interpolate(
            images, self.image_size, mode="bicubic", align_corners=True
        )
        mean, deviation = images.new_tensor([OPENAI_DATASET_MEAN, OPENAI_DATASET_STD])
        images = ((images + 1) / 2 - mean[:, None, None]) / deviation[:, None, None]
        patches = self.conv1(images.to(dtype_of(self))).flatten(2).mT
        tokens = torch.cat([self.class_embedding.expand(len(patches), 1, -1), patches], dim=1)
        return self.transformer(self.ln_pre(tokens + self.positional_embedding))


class LatentImageEncoder(nn.Module):
    """Reads latents, so that training from cached ones needs no frames."""

    PATCH = 2

    def __init__(self, width: int, latent_size: int) -> None:
        super().__init__()
        self.patches = nn.Conv2d(LATENT_CHANNELS, width, self.PATCH, stride=self.PATCH)
        tokens = (latent_size // self.PATCH) ** 2
        self.positions = nn.Parameter(torch.randn(tokens, width) / width**0.5)
        self.feed_forward = FeedForward(width)

    @staticmethod
    def images_of(views: Views) -> Float[Tensor, "batch view channel height width"]:
        assert views.latents is not None
        return views.latents

    def forward(self, images: Images) -> ImageTokens:
        patches = self.patches(images.to(dtype_of(self))).flatten(2).mT
        return self.feed_forward(patches + self.positions)
