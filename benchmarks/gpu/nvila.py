"""NVILA as annotation runs it: beside a CPU in miniature, then at the published sizes."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import torch
from tokenizers.pre_tokenizers import ByteLevel
from transformers import Qwen2Tokenizer, SiglipImageProcessorPil

from annotate import captions
from annotate.captions.interface import FRAMES_PER_CLIP, MAX_BATCH_CLIPS, MAX_NEW_TOKENS
from annotate.captions.nvila import Nvila, NvilaCaptioner
from annotate.geometry.interface import Frames
from benchmarks.gpu.checks import Check, Options, within
from benchmarks.gpu.probing import relative_error, seed, timed
from benchmarks.measuring import DEVICE
from clipset.room import render_tour
from clipset.support.devices import fastest_dtype, release_memory

_LAYOUT = "hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads"
_VISION, _TEXT = (*_LAYOUT, "image_size"), (*_LAYOUT, "num_key_value_heads", "vocab_size")
_SIGLIP = 1152, 4304, 27, 16, 448
SIZES = {
    "miniature": ((32, 64, 2, 2, 56), (64, 128, 2, 4, 2, 4096)),
    captions.NVILA_8B: (_SIGLIP, (3584, 18944, 28, 28, 4, 152064)),
    captions.NVILA_15B: (_SIGLIP, (5120, 13824, 48, 40, 8, 152064)),
}
HALF_TOLERANCE = 0.05


def checks(options: Options) -> Iterator[Check]:
    size = (36, 64) if options.is_miniature else (360, 640)
    clip = render_tour(0, FRAMES_PER_CLIP, *size, fps=1).frames
    small = _seeded("miniature", DEVICE, fastest_dtype(DEVICE))
    exact = _seeded("miniature", torch.device("cpu"), torch.float32)
    exact.network.load_state_dict(small.network.state_dict())
    error = relative_error(_logits(small, clip), _logits(exact, clip))
    yield within("A miniature against float32 on the CPU", error, HALF_TOLERANCE)
    if options.is_miniature:
        yield from _batches(
            "miniature", small, clip, (2,), captions.gpu_bytes_needed(captions.SMOLVLM)
        )
        return
    for name in (captions.NVILA_8B, captions.NVILA_15B):
        release_memory()
        if (estimate := captions.gpu_bytes_needed(name)) <= torch.cuda.mem_get_info()[1]:
            captioner = _seeded(name, DEVICE, fastest_dtype(DEVICE))
            yield from _batches(name, captioner, clip, (MAX_BATCH_CLIPS, 1), estimate)
            del captioner


def _batches(
    name: str, captioner: NvilaCaptioner, clip: Frames, sizes: tuple[int, ...], estimate: int
) -> Iterator[Check]:
    """Seeded weights end no sentence, so each caption takes the most tokens allowed."""
    is_finite = bool(_logits(captioner, clip).isfinite().all())
    for size in sizes:
        # Not the call that halves a batch, which would hide a lack of memory.
        _, seconds, peak = timed(lambda size=size: captioner.caption_batch([clip] * size))
        finding = f"{size / seconds:.3g} clips/s; {estimate / 2**30:.1f} GiB planned"
        check = f"{name.rpartition('/')[2]}, a batch of {size}, {MAX_NEW_TOKENS} tokens"
        yield Check(check, is_finite and peak <= estimate, finding, seconds, peak)


@torch.inference_mode()
def _logits(captioner: NvilaCaptioner, clip: Frames) -> torch.Tensor:
    return captioner.model(**captioner.model_inputs([clip]), logits_to_keep=1).logits


def _seeded(name: str, device: torch.device, dtype: torch.dtype) -> NvilaCaptioner:
    """Through the real loader, but for 30 GB of tensors that would take minutes to write."""
    vision, text = SIZES[name]
    config = {
        "vision_config": dict(zip(_VISION, vision, strict=True), patch_size=14),
        "text_config": dict(zip(_TEXT, text, strict=True), rope_theta=1e6),
    }
    pieces = [*sorted(ByteLevel.alphabet()), "<|endoftext|>", "<|im_end|>"]
    vocabulary = {piece: number for number, piece in enumerate(pieces)}
    with (
        tempfile.TemporaryDirectory() as folder,
        patch.object(Nvila, "load", lambda network, _: seed(network.state_dict())),
    ):
        Path(folder, "config.json").write_text(json.dumps(config))
        Qwen2Tokenizer(vocab=vocabulary, merges=[]).save_pretrained(folder)
        side = vision[-1]
        SiglipImageProcessorPil(size={"height": side, "width": side}).save_pretrained(folder)
        captioner = NvilaCaptioner(Path(folder), device, dtype)
    captioner.model.generation_config.min_new_tokens = MAX_NEW_TOKENS
    return captioner
