"""The Explicit Model: CamI2V, guided by a 3D cache of the context rendered along the path."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from einops import rearrange
from jaxtyping import Bool, Float
from torch import Tensor, nn

from models.batch import Batch, Latents
from models.cache3d import create_cache
from models.cache3d.mvsplat import MVSplat
from models.explicit.encoder import COPIED, ContextEncoder, RenderedCondition
from models.explicit.rendering import render_paths
from models.explicit.sources import cache_sources, with_unit_as_depth
from models.networks.condition import Condition, Prompt
from models.networks.layers import dtype_of, per_frame
from models.networks.noise import Timesteps
from models.settings import LATENT_CHANNELS, LATENT_STRIDE, ModelSettings
from models.video_diffusion import VideoDiffusion


class RenderingEncoder(nn.Sequential):
    """Learns what the autoencoder would do, which costs a tiny model far more than its own step."""

    def __init__(self, patch: int, width: int) -> None:
        super().__init__(
            nn.Conv2d(3, width, patch, stride=patch),
            nn.SiLU(),
            nn.Conv2d(width, LATENT_CHANNELS, 3, padding=1),
        )


class ExplicitDiffusion(VideoDiffusion):
    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(settings)
        assert settings.explicit is not None
        self.explicit = settings.explicit
        patch, width = self.explicit.learned_patch, settings.unet.widths[0]
        self.context_encoder = ContextEncoder(self.unet, settings.unet, self.explicit)
        self.rendering_encoder = RenderingEncoder(patch, width) if patch else None
        self.mvsplat = None if self.explicit.lifts_depth else MVSplat()

    def inherited(self, base: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Copies, since the context encoder learns while the U-Net stays as it is."""
        originals = tuple(f"unet.{name}." for name in COPIED)
        return {
            name.replace("unet", "context_encoder", 1): tensor.clone()
            for name, tensor in base.items()
            if name.startswith(originals)
        }

    def views_read(self, batch: Batch, sampling: object = None) -> Bool[np.ndarray, "batch view"]:
        return cache_sources(batch).is_used

    def condition(self, batch: Batch, prompts: Sequence[Prompt]) -> RenderedCondition:
        base, sources = super().condition(batch, prompts), cache_sources(batch)
        cell = self.explicit.learned_patch or LATENT_STRIDE
        size = cell * self.settings.latent_size
        if not self.explicit.lifts_depth:
            sources = with_unit_as_depth(sources, batch.median_depth)
        cache = create_cache(
            self.explicit.representation,
            None if self.mvsplat is None else self.mvsplat.eval(),
            max_views=sources.is_used.shape[1],
            fill_unseen=False,  # Black lets the levels without a mask tell unseen pixels too.
        )
        frames, masks = render_paths(cache, sources, batch.video.cameras, size)
        rendered, joined = self._encode_renderings(frames), base.latents
        if self.explicit.joins_renderings:
            joined = torch.cat([joined[:, :1], rendered[:, 1:]], dim=1)

        assert sources.views.latents is not None
        is_used = torch.from_numpy(sources.is_used).to(rendered.device)
        is_used = is_used.repeat_interleave(self.settings.latent_size**2, dim=1)[:, None]
        return RenderedCondition(
            base.prompts,
            joined,
            base.frame_stride,
            base.camera,
            rendered=rendered,
            seen=per_frame(nn.AvgPool2d(cell), masks[..., None].float()),
            views=rearrange(sources.views.latents, "batch view c h w -> batch (view h w) c"),
            is_used=None if sources.is_used.all() else is_used,
        )

    def denoise(self, noisy: Latents, levels: Timesteps, condition: Condition) -> Latents:
        assert isinstance(condition, RenderedCondition)
        return self.unet(noisy, levels, condition, self.context_encoder(noisy, levels, condition))

    def _encode_renderings(self, frames: Float[Tensor, "batch frame size size 3"]) -> Latents:
        if self.rendering_encoder is None:
            return self.autoencoder.encode((frames * 255).round().to(torch.uint8))
        signed = (2 * frames - 1).to(dtype_of(self.rendering_encoder))
        return per_frame(self.rendering_encoder, signed).movedim(-1, 2).float()
