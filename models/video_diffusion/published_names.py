"""From the tensors of the published checkpoints to those of our modules."""

import re
from collections.abc import Callable, Mapping, Sequence

from torch import Tensor

from models.settings import ModelSettings

Rules = Sequence[tuple[str, str | Callable[[re.Match[str]], str]]]
"""Substitutions, all applied in turn."""

# Tensors that the published code stores and never reads, or that follow from the noise schedule.
UNUSED = (
    r"betas|(sqrt_|log_)?(one_minus_|recip_|recipm1_)?alphas_cumprod(_prev)?|posterior_\w+|logvar",
    r"cond_stage_model\.model\.(text_projection|logit_scale|attn_mask)",
    r"embedder\.model\.(positional_embedding|text_projection|logit_scale|attn_mask)",
    r"embedder\.model\.(token_embedding|ln_final|visual\.ln_post)\.(weight|bias)",
    r"embedder\.model\.visual\.proj",
)
# Convolutions whose kernels have axes of length 1 that our layers lack, with the axes that stay.
FEWER_AXES = (
    (r"unet\..*\.temporal\.\d+\.convolution\.weight", 4),
    (r"unet\..*\.(enter|leave|shortcut)\.weight", 2),
    (r"camera\.encoder\.levels\..*\.(enter|mix)\.weight", 2),
    (r"autoencoder\..*\.attentions\.0\.to_.*\.weight", 2),
)

ATTENTION: Rules = (
    (r"\.to_q\.", ".query."),
    (r"\.to_k\.", ".key."),
    (r"\.to_v\.", ".value."),
    (r"\.to_out(\.0)?\.", ".out."),
    (r"\.register_tokens", ".registers"),
    (r"\.ff\.net\.0\.proj\.", ".feed_forward.widen."),
    (r"\.ff\.net\.2\.", ".feed_forward.narrow."),
    (r"\.proj_in\.", ".enter."),
    (r"\.proj_out\.", ".leave."),
)
UNET: Rules = (
    (r"\.time_embed\.", ".level_embedding."),
    (r"\.(fps_embedding|framestride_embed)\.", ".stride_embedding."),
    (r"\.input_blocks\.", ".encoder."),
    (r"\.middle_block\.", ".middle."),
    (r"\.output_blocks\.", ".decoder."),
    (r"\.transformer_blocks\.0\.", "."),
    # The camera's adapters are stored inside the U-Net.
    (r"\.(cc|pluker)_projection\.", ".adapter.projection."),
    (r"\.epipolar\.epipolar_attn\.", ".adapter.epipolar."),
    (r"^unet\.init_attn\.0\.adapter", "camera.adapters.stem"),
    (r"^unet\.middle\.2\.adapter", "camera.adapters.middle"),
    (r"^unet\.(\w+)\.(\d+)\.2\.adapter", r"camera.adapters.\1_\2"),
    # Convolutions.
    (r"^unet\.out\.0\.", "unet.head.norm."),
    (r"^unet\.out\.2\.", "unet.head.convolution."),
    (r"^unet\.encoder\.0\.0\.", "unet.encoder.0.0.convolution."),
    (r"\.(op|conv)\.", ".convolution."),
    (r"\.in_layers\.", ".first."),
    (r"\.out_layers\.", ".second."),
    (r"\.temopral_conv\.conv(\d)\.", lambda match: f".temporal.{int(match[1]) - 1}."),
    (r"\.(first|second|temporal\.\d)\.0\.", r".\1.norm."),
    (r"\.(first|second|temporal\.\d)\.[23]\.", r".\1.convolution."),
    (r"\.emb_layers\.1\.", ".shift."),
    (r"\.skip_connection\.", ".shortcut."),
    # Transformers. The spatial one is a stage's second layer.
    (r"\.1\.attn2\.to_([kv])_ip\.", r".1.prompt_attention.image.to_\1."),
    (r"\.1\.attn2\.to_([kv])\.", r".1.prompt_attention.text.to_\1."),
    (r"\.1\.attn2\.", ".1.prompt_attention."),
    (r"\.alpha$", ".image_gain"),
    (r"\.attn1\.", ".first_attention."),
    (r"\.attn2\.", ".second_attention."),
    (r"\.norm1\.", ".first_norm."),
    (r"\.norm2\.", ".second_norm."),
    (r"\.norm3\.", ".feed_forward.norm."),
    (r"\.init_attn\.0\.", ".encoder.0.1."),
    *ATTENTION,
)
CAMERA_ENCODER: Rules = (
    (r"\.encoder_conv_in\.", ".enter."),
    (r"\.encoder_down_(conv|attention)_blocks\.", ".levels."),
    (r"\.in_conv\.", ".enter."),
    (r"\.block1\.", ".convolution."),
    (r"\.block2\.", ".mix."),
    (r"\.attention_blocks\.0\.pos_encoder\.pe", ".positions"),
    (r"\.attention_blocks\.0\.", ".attention."),
    (r"\.norms\.0\.", ".norm."),
    (r"\.ff_norm\.", ".feed_forward.norm."),
    *ATTENTION,
)
LEARNED_QUERIES: Rules = (
    (r"\.latents$", ".queries"),
    (r"\.timestep_embedding_func\.", ".frame_embedding."),
    (r"\.norm_out\.", ".norm."),
    (r"(\.layers\.\d+)\.1\.", r"\1.feed_forward."),
    *ATTENTION,
)
QUERY_TRANSFORMER: Rules = (
    *LEARNED_QUERIES,
    (r"(\.layers\.\d+)\.0\.", r"\1."),
    (r"\.norm1\.", ".image_norm."),
    (r"\.norm2\.", ".query_norm."),
    (r"\.to_kv\.", ".key_and_value."),
)
VISUAL_STREAM: Rules = (*LEARNED_QUERIES, (r"(\.layers\.\d+)\.0\.", r"\1.attention."))
# Older files of diffusers spell the attention's layers out; those of Stable Diffusion do not.
AUTOENCODER_ATTENTION: Rules = (
    (r"\.(q|k|v)(uery|ey|alue)?\.", r".to_\1."),
    (r"\.proj_(out|attn)\.", ".to_out.0."),
)
AUTOENCODER: Rules = (
    (r"\.down\.", ".down_blocks."),
    (r"\.up\.(\d)\.", lambda match: f".up_blocks.{3 - int(match[1])}."),
    (r"\.block\.", ".resnets."),
    (r"\.(down|up)sample\.", r".\1samplers.0."),
    (r"\.nin_shortcut\.", ".conv_shortcut."),
    (r"\.norm_out\.", ".conv_norm_out."),
    (r"\.mid\.block_(\d)\.", lambda match: f".mid_block.resnets.{int(match[1]) - 1}."),
    (r"\.mid\.attn_1\.norm\.", ".mid.attn_1.group_norm."),
    (r"\.mid\.attn_1\.", ".mid_block.attentions.0."),
    *AUTOENCODER_ATTENTION,
)
PARTS: dict[str, tuple[str, Rules]] = {
    "model.diffusion_model.": ("unet.", UNET),
    "first_stage_model.": ("autoencoder.network.", AUTOENCODER),
    "cond_stage_model.model.": ("text_encoder.", ()),
    "embedder.model.visual.": ("image_encoder.", ()),
    "image_proj_model.": ("query_transformer.", QUERY_TRANSFORMER),
    "pose_encoder.": ("camera.encoder.", CAMERA_ENCODER),
    "multi_cond_latent_adaptor.": ("visual_stream.", VISUAL_STREAM),
    "multi_cond_in_projection.": ("visual_stream.gate.", ()),
}


def from_published(tensors: Mapping[str, Tensor], settings: ModelSettings) -> dict[str, Tensor]:
    """The tensors under our names. An unknown one keeps its own, for the loader to refuse."""
    unused = list(UNUSED)
    if settings.clip:
        last = settings.clip.text_layers - 1
        unused.append(rf"cond_stage_model\.model\.transformer\.resblocks\.{last}\..*")
    is_unused = re.compile("|".join(unused)).fullmatch
    renamed = {_our_name(name): tensor for name, tensor in tensors.items() if not is_unused(name)}
    return {name: _drop_axes(name, tensor) for name, tensor in renamed.items()}


def rename(name: str, rules: Rules) -> str:
    for pattern, replacement in rules:
        name = re.sub(pattern, replacement, name)
    return name


def _our_name(name: str) -> str:
    for theirs, (ours, rules) in PARTS.items():
        if name.startswith(theirs):
            return rename(ours + name.removeprefix(theirs), rules)
    return name


def _drop_axes(name: str, tensor: Tensor) -> Tensor:
    for pattern, axes in FEWER_AXES:
        if re.fullmatch(pattern, name):
            return tensor.squeeze(tuple(range(axes, tensor.ndim)))
    return tensor
