"""A seeded NVILA checkpoint in the official `-hf` layout, small enough for any test."""

import json
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from tokenizers.pre_tokenizers import ByteLevel

from tests.annotate.seeded import seeded_tensor

_SPACE = "\N{LATIN CAPITAL LETTER G WITH DOT ABOVE}"  # As byte-level vocabularies spell it.
_WORDS = "kitchen garden stairs window table sofa hall porch lamp door bright wooden small open"
_SPECIAL_TOKENS = ["<|endoftext|>", "<|im_start|>", "<|im_end|>", "<image>", "<vila/video>"]
WORDS = _WORDS.split()
_PIECES = [*sorted(ByteLevel.alphabet()), *(_SPACE + word for word in WORDS)]
TOKEN_IDS = {token: index for index, token in enumerate(_PIECES + _SPECIAL_TOKENS)}
WORD_IDS = [TOKEN_IDS[_SPACE + word] for word in WORDS]

_VISION, _TEXT, _HIDDEN, _LAYERS, _PATCH = 16, 32, 48, 2, 14
_IMAGE_SIDE = 5 * _PATCH  # An odd grid, which the projector has to pad.
CONFIG = {
    "architectures": ["NVILAForConditionalGeneration"],
    "auto_map": {"AutoConfig": "configuration_nvila.NVILAConfig"},
    "model_type": "nvila",
    "image_token_id": TOKEN_IDS["<image>"],
    "video_token_id": TOKEN_IDS["<vila/video>"],
    "vision_config": {
        "model_type": "siglip_vision_model",
        "hidden_size": _VISION,
        "intermediate_size": _HIDDEN,
        "num_hidden_layers": _LAYERS,
        "num_attention_heads": 2,
        "image_size": _IMAGE_SIDE,
        "patch_size": _PATCH,
        "vision_use_head": False,
    },
    "text_config": {
        "model_type": "qwen2",
        "vocab_size": len(TOKEN_IDS),
        "hidden_size": _TEXT,
        "intermediate_size": _HIDDEN,
        "num_hidden_layers": _LAYERS,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "rope_theta": 1e6,
        "torch_dtype": "bfloat16",
    },
}


def write_tiny_checkpoint(folder):
    """Write it and return the folder. Its captions are a few of `WORDS`, chosen by the frames."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    tensors = {name: seeded_tensor(name, shape) for name, shape in _shapes().items()}
    head = tensors["llm.lm_head.weight"]
    head[~np.isin(np.arange(len(head)), WORD_IDS)] = 0
    _make_it_stop(tensors)
    names = sorted(tensors)
    shards = {f"model-0000{part + 1}-of-00002.safetensors": names[part::2] for part in range(2)}
    for shard, held in shards.items():
        rounded = {name: torch.tensor(tensors[name], dtype=torch.bfloat16) for name in held}
        safetensors.torch.save_file(rounded, folder / shard)
    documents = {
        "config.json": CONFIG,
        "model.safetensors.index.json": {
            "weight_map": {name: shard for shard, held in shards.items() for name in held}
        },
        "preprocessor_config.json": {
            "image_processor_type": "SiglipImageProcessor",
            "processor_class": "NVILAProcessor",
            "auto_map": {"AutoProcessor": "processing_nvila.NVILAProcessor"},
            "size": {"height": _IMAGE_SIDE, "width": _IMAGE_SIDE},
        },
        "vocab.json": {piece: TOKEN_IDS[piece] for piece in _PIECES},
        "tokenizer_config.json": {
            "tokenizer_class": "Qwen2Tokenizer",
            "auto_map": {"AutoProcessor": "processing_nvila.NVILAProcessor"},
            "eos_token": "<|im_end|>",
            "extra_special_tokens": {"image_token": "<image>", "video_token": "<vila/video>"},
            "added_tokens_decoder": {
                TOKEN_IDS[token]: {"content": token, "special": True} for token in _SPECIAL_TOKENS
            },
        },
    }
    for name, document in documents.items():
        (folder / name).write_text(json.dumps(document))
    (folder / "merges.txt").write_text("#version: 0.2\n")
    for module in ("configuration_nvila", "processing_nvila"):
        (folder / f"{module}.py").write_text("raise SystemExit('code of the checkpoint ran')\n")
    return folder


def _make_it_stop(tensors):
    """Let one channel count the words, and vote for the end once there are a few.

    A random model would run into the token limit, which is a failed caption.
    """
    embedding = tensors["llm.model.embed_tokens.weight"]
    embedding[:, 0] = 0
    embedding[WORD_IDS, 0] = 1
    first = "llm.model.layers.0.self_attn"
    tensors[f"{first}.q_proj.weight"][:] = tensors[f"{first}.q_proj.bias"][:] = 0  # Attends evenly.
    tensors[f"{first}.v_proj.weight"][0] = np.eye(_TEXT)[0]
    tensors[f"{first}.v_proj.bias"][0] = 0
    tensors["mm_projector.layers.4.weight"][0] = tensors["mm_projector.layers.4.bias"][0] = 0
    tensors[f"{first}.o_proj.weight"][1] = 40 * np.eye(_TEXT)[0]
    tensors["llm.lm_head.weight"][:, 1] = 0
    tensors["llm.lm_head.weight"][TOKEN_IDS["<|im_end|>"]] = 0.5 * np.eye(_TEXT)[1]


def _shapes():
    """Spelled out, so that the loader is tested against the layout and not against itself."""
    vision = "vision_tower.vision_model"
    unbiased = {
        f"{vision}.embeddings.position_embedding": ((_IMAGE_SIDE // _PATCH) ** 2, _VISION),
        "llm.model.embed_tokens": (len(TOKEN_IDS), _TEXT),
        "llm.model.norm": (_TEXT,),
        "llm.lm_head": (len(TOKEN_IDS), _TEXT),
    }
    biased = {
        f"{vision}.embeddings.patch_embedding": (_VISION, 3, _PATCH, _PATCH),
        f"{vision}.post_layernorm": (_VISION,),
        "mm_projector.layers.1": (12 * _VISION,),
        "mm_projector.layers.2": (_TEXT, 12 * _VISION),
        "mm_projector.layers.4": (_TEXT, _TEXT),
    }
    for layer in range(_LAYERS):
        siglip, qwen = f"{vision}.encoder.layers.{layer}", f"llm.model.layers.{layer}"
        biased |= {
            **{f"{siglip}.layer_norm{number}": (_VISION,) for number in (1, 2)},
            **{f"{siglip}.self_attn.{part}_proj": (_VISION, _VISION) for part in (*"qkv", "out")},
            f"{siglip}.mlp.fc1": (_HIDDEN, _VISION),
            f"{siglip}.mlp.fc2": (_VISION, _HIDDEN),
            f"{qwen}.self_attn.q_proj": (_TEXT, _TEXT),
            **{f"{qwen}.self_attn.{part}_proj": (_TEXT // 2, _TEXT) for part in "kv"},
        }
        unbiased |= {
            **{f"{qwen}.{part}_layernorm": (_TEXT,) for part in ("input", "post_attention")},
            f"{qwen}.self_attn.o_proj": (_TEXT, _TEXT),
            **{f"{qwen}.mlp.{part}_proj": (_HIDDEN, _TEXT) for part in ("gate", "up")},
            f"{qwen}.mlp.down_proj": (_TEXT, _HIDDEN),
        }
    return {
        **{f"{name}.weight": shape for name, shape in (unbiased | biased).items()},
        **{f"{name}.bias": shape[:1] for name, shape in biased.items()},
    }
