"""The outputs of each module, and of whole runs, that are compared with the published code's."""

from dataclasses import replace

import torch

from models.networks.condition import Condition, Prompt
from tests.models.samples import noise, seeded

STEPS = 4
LOSS_DROPOUT = 1 / 3  # Every video has something hidden.


def encoder_outputs(model, batch):
    latents = model.autoencoder.encode(batch.video.frames[:, :1])
    image = model.image_encoder(model.image_encoder.images_of(batch.video.first())[:, 0])
    return {
        "autoencoder_mean": latents,
        "autoencoder_image": model.autoencoder.network.decode(latents[:, 0]).sample,
        "text_encoder": model.text_encoder(batch.captions),
        "image_encoder": image,
    }


def module_outputs(model, batch):
    settings, cameras = model.settings, batch.video.cameras
    videos, frames, size = len(batch), settings.frame_count, settings.latent_size
    width, image_width = settings.unet.prompt_width, settings.query_transformer.image_width
    noisy, joined = noise("latents", 2, videos, frames, 4, size, size)
    prompt = Prompt(noise("text", videos, 1, 77, width), noise("image", videos, frames, 16, width))
    camera = model.camera(cameras) if model.camera else {}
    condition = Condition((prompt,), joined, batch.frame_stride, camera)
    outputs = {
        "query_transformer": model.query_transformer(noise("tokens", videos, 17, image_width)),
        "unet": model.unet(noisy, 999 - 900 * torch.arange(videos), condition),
    }
    if hasattr(model.camera, "encoder"):
        outputs["camera_encoder"] = torch.cat([x.flatten() for x in model.camera.encoder(cameras)])
    if model.visual_stream:
        views = cameras.first().followed_by(batch.context.cameras)
        latents = noise("views", *views.shape, 4, size, size)
        outputs["visual_stream"] = model.visual_stream(cameras, views, latents)
    return outputs


def run_outputs(model, batch, steps=STEPS):
    settings = model.settings
    latents = model.sample_latents(batch, seeded(), replace(settings.sampling, steps=steps))
    model.settings = replace(settings, condition_dropout=LOSS_DROPOUT)
    loss = model.loss(batch, seeded())
    model.settings = settings
    return {"sample": latents, "loss": loss}
