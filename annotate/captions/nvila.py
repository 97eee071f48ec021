"""NVILA (Liu et al., 2024) from its `-hf` checkpoints, built of transformers' SigLIP and Qwen2."""

import json
import math
from collections.abc import Sequence
from pathlib import Path

import torch
from jaxtyping import Float
from PIL import Image
from safetensors import safe_open
from torch import Tensor, nn
from torch.nn import functional
from transformers import (
    AutoModelForCausalLM,
    Qwen2Config,
    Qwen2Tokenizer,
    SiglipImageProcessorPil,
    SiglipVisionConfig,
    SiglipVisionModel,
)
from transformers.initialization import no_init_weights

from annotate.captions.interface import PROMPT
from annotate.captions.local import LocalCaptioner
from annotate.geometry.interface import Frames
from clipset.errors import InputError
from clipset.support.weights import check_tensors, read_shapes, shapes_of

# The conversation that NVILA was trained on. Its system line has no full stop.
_TURN_END = "<|im_end|>"
_BEFORE_VIDEO = f"<|im_start|>system\nYou are a helpful assistant{_TURN_END}\n<|im_start|>user\n"
_AFTER_FRAME = "\n"
_AFTER_VIDEO = f"{PROMPT}{_TURN_END}\n<|im_start|>assistant\n"
_SCALES = 3  # A still image is seen at three scales; a video frame's one scale stands for all.


class NvilaCaptioner(LocalCaptioner):
    def __init__(self, folder: Path, device: torch.device, dtype: torch.dtype) -> None:
        self.tokenizer = Qwen2Tokenizer.from_pretrained(folder)
        # Without its files, a tokenizer loads all the same and drops every word.
        if self.tokenizer.decode(self.tokenizer.encode(_AFTER_VIDEO)) != _AFTER_VIDEO:
            raise InputError(f"{folder}: the tokenizer's files are missing or incomplete")
        self.tokenizer.pad_token = _TURN_END
        self.image_processor = SiglipImageProcessorPil.from_pretrained(folder)
        with device, no_init_weights():
            self.network = Nvila(json.loads((folder / "config.json").read_bytes()), dtype).eval()
        self.network.load(folder)
        self.model = self.network.llm
        self.model.generation_config.eos_token_id = list(
            {self.tokenizer.convert_tokens_to_ids(_TURN_END), self.tokenizer.eos_token_id}
        )

    def model_inputs(self, clips: Sequence[Frames]) -> dict[str, Tensor]:
        prompts = torch.stack([self._embed_prompt(clip) for clip in clips])
        mask = torch.ones(prompts.shape[:2], dtype=torch.long, device=prompts.device)
        return {"inputs_embeds": prompts, "attention_mask": mask}

    def _embed_prompt(self, frames: Frames) -> Float[Tensor, "token width"]:
        images = [Image.fromarray(frame) for frame in frames]
        pixels = self.image_processor(images, return_tensors="pt")["pixel_values"]
        tokens = self.network.embed_frames(pixels.to(self.model.device, self.model.dtype))
        line_ends = self._embed_text(_AFTER_FRAME).expand(len(frames), -1, -1)
        video = torch.cat([tokens, line_ends], dim=1).flatten(0, 1)
        return torch.cat([self._embed_text(_BEFORE_VIDEO), video, self._embed_text(_AFTER_VIDEO)])

    def _embed_text(self, text: str) -> Float[Tensor, "token width"]:
        token_ids = self.tokenizer.encode(text, add_special_tokens=False)
        return self.model.get_input_embeddings()(torch.tensor(token_ids, device=self.model.device))


class Nvila(nn.Module):
    """Attributes are named as the official checkpoints name their tensors."""

    def __init__(self, config: dict, dtype: torch.dtype) -> None:
        super().__init__()
        vision = SiglipVisionConfig(**config["vision_config"])
        text = Qwen2Config(**config["text_config"])
        # NVILA reads the second-last layer, so what follows that is neither built nor loaded.
        vision.num_hidden_layers -= 1
        vision.vision_use_head = False
        self._unused = tuple(
            f"vision_tower.{part}."
            for part in (f"encoder.layers.{vision.num_hidden_layers}", "post_layernorm", "head")
        )
        self.vision_tower = SiglipVisionModel(vision).to(dtype)
        self.vision_tower.post_layernorm = nn.Identity()
        merged_width = 2 * 2 * _SCALES * vision.hidden_size
        layers = nn.Sequential(
            MergePatches(),
            nn.LayerNorm(merged_width),
            nn.Linear(merged_width, text.hidden_size),
            nn.GELU(),
            nn.Linear(text.hidden_size, text.hidden_size),
        )
        self.mm_projector = nn.ModuleDict({"layers": layers}).to(dtype)
        self.llm = AutoModelForCausalLM.from_config(text, dtype=dtype)

    def load(self, folder: Path) -> None:
        """Fill every tensor, one at a time, so that the host never holds the model."""
        found = {_own_name(name): shape for name, shape in read_shapes(folder).items()}
        used = {name: shape for name, shape in found.items() if not name.startswith(self._unused)}
        slots = self.state_dict()
        check_tensors(used, shapes_of(slots), folder)
        for path in folder.glob("*.safetensors"):
            with safe_open(path, "pt") as file:
                for name in file.offset_keys():
                    if _own_name(name) in used:
                        slots[_own_name(name)].copy_(file.get_tensor(name))

    def embed_frames(
        self, pixels: Float[Tensor, "frame 3 height width"]
    ) -> Float[Tensor, "frame token width"]:
        patches = self.vision_tower(pixels).last_hidden_state
        return self.mm_projector["layers"](patches.repeat(1, 1, _SCALES))


class MergePatches(nn.Module):
    """Each 2x2 square of patches becomes one token. An odd grid is padded with zeros."""

    def forward(self, patches: Float[Tensor, "frame patch width"]) -> Tensor:
        side = math.isqrt(patches.shape[1])
        grid = functional.pad(patches.unflatten(1, (side, side)), (0, 0, 0, side % 2, 0, side % 2))
        squares = grid.unflatten(2, (-1, 2)).unflatten(1, (-1, 2)).transpose(2, 3)
        return squares.flatten(3).flatten(1, 2)


def _own_name(name: str) -> str:
    """The checkpoints date from transformers 4, whose SigLIP had one more level."""
    return name.replace("vision_tower.vision_model.", "vision_tower.")
