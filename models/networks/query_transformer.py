"""Turns an image's tokens into prompt tokens for each frame."""

import torch
from jaxtyping import Float
from torch import Tensor, nn

from models.networks.attention import Tokens, attend
from models.networks.encoders import ImageTokens
from models.networks.layers import FeedForward, SinusoidEmbedding
from models.settings import ModelSettings


class QueryLayer(nn.Module):
    """The queries attend to the image and to each other at once."""

    def __init__(self, width: int, heads: int, head_width: int) -> None:
        super().__init__()
        self.head_width = head_width
        self.image_norm = nn.LayerNorm(width)
        self.query_norm = nn.LayerNorm(width)
        self.query = nn.Linear(width, heads * head_width, bias=False)
        self.key_and_value = nn.Linear(width, 2 * heads * head_width, bias=False)
        self.out = nn.Linear(heads * head_width, width, bias=False)
        self.feed_forward = FeedForward(width)

    def forward(self, queries: Tokens, image: Tokens) -> Tokens:
        normed = self.query_norm(queries)
        source = torch.cat([self.image_norm(image), normed], dim=1)
        key, value = self.key_and_value(source).chunk(2, dim=-1)
        mixed = attend(self.query(normed), key, value, self.head_width)
        return self.feed_forward(queries + self.out(mixed))


class QueryTransformer(nn.Module):
    def __init__(self, model: ModelSettings) -> None:
        super().__init__()
        settings, width = model.query_transformer, model.unet.prompt_width
        self.frame_count = model.frame_count
        count = model.frame_count * settings.tokens_per_frame
        self.queries = nn.Parameter(torch.randn(1, count, width) / width**0.5)
        self.enter = nn.Linear(settings.image_width, width)
        self.layers = nn.ModuleList(
            QueryLayer(width, settings.heads, settings.head_width) for _ in range(settings.layers)
        )
        self.frame_embedding = (
            SinusoidEmbedding(width, width, start_at_zero=True)
            if model.context and model.context.frame_embedding
            else None
        )
        self.leave = nn.Linear(width, width)
        self.norm = nn.LayerNorm(width)

    def forward(self, image: ImageTokens) -> Float[Tensor, "image frame token channel"]:
        image = self.enter(image)
        queries = self.queries.expand(len(image), -1, -1)
        for layer in self.layers:
            queries = layer(queries, image)
        queries = queries.unflatten(1, (self.frame_count, -1))
        if self.frame_embedding is not None:
            frames = torch.arange(self.frame_count, device=image.device)
            queries = queries + self.frame_embedding(frames)[:, None]
        return self.norm(self.leave(queries))
