"""Tiny seeded checkpoints in the layouts of the metric depth models."""

import torch
import transformers

_VIT = {"hidden_size": 8, "num_hidden_layers": 4, "num_attention_heads": 1, "patch_size": 8}
_STAGES = {"out_indices": [1, 2, 3, 4], "reshape_hidden_states": False, "image_size": 32}
_NECK = {"neck_hidden_sizes": [8] * 4, "fusion_hidden_size": 8}
_SIZE = {"height": 32, "width": 32}


def _depth_pro(**options):
    vit = {"model_type": "dinov2", "image_size": 16, **_VIT}
    config = transformers.DepthProConfig(
        **{f"{part}_model_config": dict(vit) for part in ("image", "patch", "fov")},
        patch_size=16,
        fusion_hidden_size=8,
        intermediate_hook_ids=[1, 0],
        intermediate_feature_dims=[8, 8],
        scaled_images_feature_dims=[8, 8, 8],
        merge_padding_value=0,
        use_fov_model=True,
        **options,
    )
    return config, transformers.DepthProImageProcessor(size={"height": 64, "width": 64})


def _zoedepth(**options):
    beit = {"model_type": "beit", "intermediate_size": 8, "use_relative_position_bias": True}
    config = transformers.ZoeDepthConfig(
        backbone_config=beit | _VIT | _STAGES,
        bottleneck_features=8,
        num_relative_features=8,
        bin_embedding_dim=8,
        bin_configurations=[{"n_bins": 8, "min_depth": 0.001, "max_depth": 10.0}],
        **_NECK | options,
    )
    return config, transformers.ZoeDepthImageProcessor(size=_SIZE, ensure_multiple_of=16)


def _depth_anything(**options):
    config = transformers.DepthAnythingConfig(
        backbone_config={"model_type": "dinov2"} | _VIT | _STAGES,
        patch_size=8,
        reassemble_hidden_size=8,
        head_hidden_size=8,
        **_NECK | {"depth_estimation_type": "metric", "max_depth": 20} | options,
    )
    return config, transformers.DPTImageProcessor(
        size=_SIZE, keep_aspect_ratio=True, ensure_multiple_of=8
    )


LAYOUTS = {"depth_pro": _depth_pro, "zoedepth": _zoedepth, "depth_anything": _depth_anything}


def write_model(folder, layout, last_bias=None, **options):
    """With `last_bias`, the head's last convolution gives that value for every pixel."""
    config, processor = LAYOUTS[layout](**options)
    model = transformers.AutoModelForDepthEstimation.from_config(config).requires_grad_(False)
    generator = torch.Generator().manual_seed(0)
    for tensor in model.parameters():
        spread = 0.1 if tensor.ndim == 1 else tensor[0].numel() ** -0.5
        tensor.normal_(0.5 * (tensor.ndim == 1), spread, generator=generator)
    if last_bias is not None:
        *_, last = (each for each in model.head.modules() if isinstance(each, torch.nn.Conv2d))
        last.weight.zero_()
        last.bias.fill_(last_bias)
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return str(folder)
