"""3DiM: a denoiser of one view given another, and stochastic conditioning to make videos of it."""

from functools import partial

import numpy as np
import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn

from clipset.coverage import TYPICAL_MEDIAN_DEPTH
from clipset.errors import InputError
from models.batch import Batch, Cameras, Frames
from models.batch_checks import check_batch
from models.interface import GenerativeModel
from models.networks.layers import device_of
from models.networks.noise import Generators, draw_noise
from models.threedim.diffusion import (
    MAX_LOG_SNR,
    Images,
    LogSnr,
    cosine_log_snr,
    sample_ancestrally,
    scales,
)
from models.threedim.embedding import Rays, pair_rays
from models.threedim.settings import ThreeDimSampling, ThreeDimSettings
from models.threedim.unet import Block, PairUNet

ViewImages = Float[Tensor, "batch view height width 3"]


class ThreeDim(GenerativeModel):
    settings: ThreeDimSettings
    copied_frames = 1

    def __init__(self, settings: ThreeDimSettings) -> None:
        super().__init__()
        self.settings = settings
        self.unet = PairUNet(settings.network, settings.frame_size)

    def loss(self, batch: Batch, generator: torch.Generator) -> Float[Tensor, ""]:
        """Each frame of a video is the target of one pair, with another drawn as its condition."""
        check_batch(batch, self.settings, reference_only=False)
        (videos, views), device = batch.video.cameras.shape, device_of(self)
        if views < 2:
            raise InputError("video: a pair needs two frames, and it has one")
        video, target = torch.cartesian_prod(torch.arange(videos), torch.arange(views)).T
        source = (target + torch.randint(1, views, target.shape, generator=generator)) % views
        images = self._images(batch.video.frames)
        rays = self._rays(batch, batch.video.cameras, video, source, target)

        # Times that are spread evenly over the batch make the gradient less noisy.
        places = torch.randperm(len(target), generator=generator)
        times = (places + torch.rand(len(target), generator=generator)) / len(target)
        log_snr = cosine_log_snr(times, self.settings.log_snr_shift).to(device)
        hidden = torch.rand(len(target), generator=generator) < self.settings.condition_dropout
        clean, (signal_scale, noise_scale) = images[video, target], scales(log_snr)
        noise, mask = (draw_noise(clean.shape, generator, device) for _ in range(2))
        hidden = hidden.to(device)
        condition = torch.where(hidden.view(-1, 1, 1, 1), mask, images[video, source])

        noisy = signal_scale * clean + noise_scale * noise
        predicted = self.predict(noisy, log_snr, condition, rays, hidden)
        wanted = noise if self.settings.prediction == "noise" else clean
        return (predicted - wanted).square().mean()

    def predict(
        self,
        noisy: Images,
        log_snr: LogSnr,
        condition: Images,
        rays: Rays,
        hidden: Bool[Tensor, " batch"],
    ) -> Images:
        """The noise or the clean image. Where `hidden`, the condition must be pure noise."""
        levels = torch.stack([torch.where(hidden, -MAX_LOG_SNR, MAX_LOG_SNR), log_snr], dim=1)
        return self.unet(torch.stack([condition, noisy], dim=1), levels, rays, hidden)

    @torch.no_grad()
    def sample(
        self, batch: Batch, generator: Generators, sampling: ThreeDimSampling | None = None
    ) -> Frames:
        """The reference as it is, and then a view for each further camera, in their order."""
        sampling = sampling or self.settings.sampling
        check_batch(batch, self.settings, reference_only=True)
        device, cameras = device_of(self), batch.video.cameras
        # The context comes first, so that the latest views are always the video's.
        known = self._images(batch.given_views().frames).roll(-1, dims=1)
        reference = known.shape[1] - 1
        cameras = batch.context.cameras.followed_by(cameras) if batch.context else cameras
        times = torch.arange(sampling.steps, 0, -1) / sampling.steps
        schedule = cosine_log_snr(times, self.settings.log_snr_shift)
        video = torch.arange(len(batch))

        def denoise(known: ViewImages, noisy: Images, log_snr: LogSnr) -> Images:
            target = torch.full_like(video, known.shape[1])
            source = _draw(_candidates(sampling, reference, known.shape[1]), len(video), generator)
            rays = self._rays(batch, cameras, video, source, target)
            return self._estimate(noisy, log_snr, known[video, source], rays, sampling, generator)

        with self.evaluating():
            while known.shape[1] < cameras.shape[1]:
                shape = known[:, 0].shape
                view = sample_ancestrally(
                    partial(denoise, known), shape, schedule, generator, device
                )
                known = torch.cat([known, view[:, None]], dim=1)
        return ((known[:, reference:] + 1) * 127.5).round().to(torch.uint8)

    def views_read(
        self, batch: Batch, sampling: ThreeDimSampling | None = None
    ) -> Bool[np.ndarray, "batch view"]:
        """The first view to be generated draws among more of them than any later one."""
        videos, given = batch.given_views().cameras.shape
        candidates = _candidates(sampling or self.settings.sampling, given - 1, given)
        return np.tile(np.roll(np.isin(np.arange(given), candidates), 1), (videos, 1))

    def blocks(self) -> list[nn.Module]:
        stages = (each for each in self.modules() if isinstance(each, Block))
        return [layer for stage in stages for layer in stage.layers]

    def _estimate(
        self,
        noisy: Images,
        log_snr: LogSnr,
        condition: Images,
        rays: Rays,
        sampling: ThreeDimSampling,
        generator: Generators,
    ) -> Images:
        """The clean images, under classifier-free guidance."""
        shown = torch.zeros_like(log_snr, dtype=torch.bool)
        branches = [(noisy, log_snr, condition, rays, shown)]
        if sampling.guidance != 1:
            mask = draw_noise(noisy.shape, generator, noisy.device)
            branches.append((noisy, log_snr, mask, rays, ~shown))
        inputs = map(torch.cat, zip(*branches, strict=True))
        predictions = self.predict(*inputs).chunk(len(branches))
        predicted = predictions[-1].lerp(predictions[0], sampling.guidance)
        if self.settings.prediction == "noise":
            signal_scale, noise_scale = scales(log_snr)
            predicted = (noisy - noise_scale * predicted) / signal_scale
        return predicted.clamp(-1, 1)

    def _images(self, frames: Frames | None) -> ViewImages:
        assert frames is not None
        return frames.to(device_of(self)) / 127.5 - 1

    def _rays(
        self,
        batch: Batch,
        cameras: Cameras,
        video: Int[Tensor, " pair"],
        source: Int[Tensor, " pair"],
        target: Int[Tensor, " pair"],
    ) -> Rays:
        chosen = video.numpy()[:, None], np.column_stack([source.numpy(), target.numpy()])
        pairs = Cameras(cameras.camera_from_world[chosen], cameras.intrinsics[chosen])
        depth = batch.median_depth
        depth = torch.full((len(batch),), TYPICAL_MEDIAN_DEPTH) if depth is None else depth
        size = self.settings.frame_size // self.settings.network.patch_size
        return pair_rays(pairs, depth[video].float().to(device_of(self)), size)


def _candidates(sampling: ThreeDimSampling, reference: int, known: int) -> range:
    """The views that a step may be conditioned on."""
    if sampling.conditioning == "fixed":
        return range(reference, reference + 1)
    return range(known)[-(sampling.last_views or known) :]


def _draw(views: range, count: int, generator: Generators) -> Int[Tensor, " count"]:
    generators = [generator] * count if isinstance(generator, torch.Generator) else generator
    return views.start + torch.cat(
        [torch.randint(len(views), (1,), generator=g) for g in generators]
    )
