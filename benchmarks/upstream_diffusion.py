"""The official code (LDenninger/CamC2V), built from a checkout at the size of our settings."""

import json
import sys
import tempfile
import warnings
from importlib import import_module
from pathlib import Path
from typing import Any

import torch

from clipset.cameras import in_pixels
from clipset.errors import InputError
from models.batch import Batch
from models.networks.autoencoder import signed_images
from models.settings import ModelSettings, SamplingSettings

# Each model's configuration file and class.
UPSTREAM_MODELS = {
    "dynamicrafter": ("baseline/dynamicrafter_256.yaml", "model.base.CameraControlLVDM"),
    "motionctrl": ("baseline/motionctrl_256.yaml", "baseline.motionctrl.motionctrl.MotionCtrl"),
    "cameractrl": ("baseline/cameractrl_256.yaml", "baseline.cameractrl.cameractrl.CameraCtrl"),
    "cami2v": ("baseline/cami2v_256.yaml", "baseline.cami2v.cami2v.CamI2V"),
    "implicit": ("models/camcontexti2v_256.yaml", "model.camcontexti2v.CamContextI2V"),
}


def import_from(checkout: Path, packages: Path | None = None) -> None:
    """`packages` holds what it needs and we lack: it depends on open_clip 2.22."""
    source = checkout / "CamContextI2V"
    if not (source / "lvdm").is_dir():
        raise InputError(f"{checkout}: not a checkout of https://github.com/LDenninger/CamC2V")
    warnings.simplefilter("ignore")  # It uses much that torch has since deprecated.
    sys.path[:0] = [str(path) for path in (source, packages) if path]


def upstream_config(checkout: Path, name: str, settings: ModelSettings, device: str) -> Any:
    from omegaconf import OmegaConf

    file, target = UPSTREAM_MODELS[name]
    config = OmegaConf.load(checkout / "configs" / file).model
    config.target = target
    config.params.camera_embedding = "plucker"  # As the published checkpoints were trained.
    resize(config.params, settings, device)
    return config


def build(config: Any, device: str) -> Any:
    if device == "cpu":  # Its sampler would move the schedule to a GPU.
        sampler = import_module("lvdm.models.samplers.ddim").DDIMSampler
        sampler.register_buffer = object.__setattr__
    return import_module("utils.utils").instantiate_from_config(config).to(device).eval()


def resize(params: Any, settings: ModelSettings, device: str) -> None:
    unet, queries, frames = settings.unet, settings.query_transformer, settings.frame_count
    params.image_size = [settings.latent_size] * 2
    params.unet_config.params.update(
        model_channels=unet.widths[0],
        channel_mult=[width // unet.widths[0] for width in unet.widths],
        num_res_blocks=unet.blocks_per_level,
        attention_resolutions=[2**level for level in unet.attention_levels],
        num_head_channels=unet.head_width,
        context_dim=unet.prompt_width,
        temporal_length=frames,
    )
    widths = settings.autoencoder.widths
    params.first_stage_config.params.ddconfig.update(
        ch=widths[0],
        ch_mult=[width // widths[0] for width in widths],
        num_res_blocks=settings.autoencoder.blocks_per_level,
    )
    for tower in (params.cond_stage_config, params.img_cond_stage_config):
        tower.params.update(arch=_register_clip(settings), version=None, device=device)
    params.image_proj_stage_config.params.update(
        dim=unet.prompt_width,
        output_dim=unet.prompt_width,
        depth=queries.layers,
        heads=queries.heads,
        dim_head=queries.head_width,
        embedding_dim=queries.image_width,
        video_length=frames,
    )
    if "pose_encoder_config" in params:
        params.pose_encoder_config.params.update(
            channels=list(unet.widths), temporal_position_encoding_max_len=frames
        )
    if "epipolar_config" in params:
        params.epipolar_config.update(
            origin_h=settings.frame_size,
            origin_w=settings.frame_size,
            attention_resolution=[2**level for level in range(len(unet.widths))],
        )
    if settings.context:
        params.multi_latent_adaptor.params.update(
            query_dim=settings.context.visual_width,
            depth=settings.context.visual_layers,
            num_queries=settings.latent_size**2,
            video_length=frames,
        )


def upstream_batch(batch: Batch, device: str) -> dict[str, Any]:
    video, context = batch.video, batch.context
    assert video.frames is not None and context is not None and context.frames is not None
    tensors = {
        "video": signed_images(video.frames).transpose(1, 2),
        "RT": video.cameras.camera_from_world,
        "camera_intrinsics": in_pixels(video.cameras.intrinsics, *video.frames.shape[2:4]),
        "cond_frames": signed_images(context.frames),
        "RT_cond": context.cameras.camera_from_world,
        "frame_stride": batch.frame_stride,
    }
    return {
        **{key: torch.as_tensor(value).to(device) for key, value in tensors.items()},
        "caption": list(batch.captions or [""] * len(batch)),
        "video_path": [""] * len(batch),
    }


def generate(model: Any, batch: dict[str, Any], sampling: SamplingSettings) -> torch.Tensor:
    """The call that its own generation script makes for each batch."""
    return model.log_images(
        batch,
        sampled_img_num=len(batch["caption"]),
        ddim_steps=sampling.steps,
        ddim_eta=sampling.eta,
        unconditional_guidance_scale=sampling.guidance,
        guidance_rescale=sampling.guidance_rescale,
        timestep_spacing="uniform_trailing" if sampling.spacing == "trailing" else "uniform",
        enable_camera_condition=type(model).__name__ != "CameraControlLVDM",
    )["samples"]


def _register_clip(settings: ModelSettings) -> str:
    import open_clip

    clip, width = settings.clip, settings.query_transformer.image_width
    assert clip is not None
    architecture = {
        "embed_dim": settings.unet.prompt_width,
        "vision_cfg": {
            "image_size": clip.image_size,
            "patch_size": clip.patch_size,
            "layers": clip.image_layers,
            "width": width,
            "head_width": width // clip.image_heads,
        },
        "text_cfg": {
            "width": settings.unet.prompt_width,
            "heads": clip.text_heads,
            "layers": clip.text_layers,
        },
    }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "resized.json")
        path.write_text(json.dumps(architecture))
        open_clip.add_model_config(path)
    return path.stem
