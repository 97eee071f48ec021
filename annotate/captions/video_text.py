"""Captions from any video-text model that transformers has built in."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import AutoModelForImageTextToText, AutoProcessor
from transformers.video_utils import VideoMetadata

from annotate.captions.interface import PROMPT
from annotate.captions.local import LocalCaptioner
from annotate.geometry.interface import Frames
from clipset.errors import InputError


class VideoTextCaptioner(LocalCaptioner):
    def __init__(self, folder: Path, device: torch.device, dtype: torch.dtype) -> None:
        self.processor = AutoProcessor.from_pretrained(folder, trust_remote_code=False)
        if getattr(self.processor, "video_processor", None) is None:
            raise InputError(f"{folder}: this model does not take videos")
        loaded: Any = AutoModelForImageTextToText.from_pretrained(
            folder, dtype=dtype, trust_remote_code=False, output_loading_info=True
        )
        model, report = loaded
        # transformers would go on, with random values in their place.
        if missing := sorted(report["missing_keys"]):
            raise InputError(f"{folder}: {len(missing)} tensors are missing ({missing[0]})")
        self.model = model.to(device)
        self.tokenizer = self.processor.tokenizer
        self.tokenizer.padding_side = "left"
        content = [{"type": "video"}, {"type": "text", "text": PROMPT}]
        self.prompt = self.processor.apply_chat_template(
            [{"role": "user", "content": content}], add_generation_prompt=True
        )

    def model_inputs(self, clips: Sequence[Frames]) -> dict[str, torch.Tensor]:
        start = self.tokenizer.bos_token
        inputs = self.processor(
            text=[self.prompt] * len(clips),
            videos=[[np.array(clip)] for clip in clips],  # Torch wants writable arrays.
            video_metadata=[_one_frame_a_second(len(clip)) for clip in clips],
            do_sample_frames=False,
            add_special_tokens=not (start and self.prompt.startswith(start)),
            padding=True,
            return_tensors="pt",
        )
        return dict(inputs.to(self.model.device, dtype=self.model.dtype))


def _one_frame_a_second(frame_count: int) -> VideoMetadata:
    """Some prompts state each frame's time. This is the rate that SmolVLM2 was trained at."""
    return VideoMetadata(
        frame_count, fps=1, duration=frame_count, frames_indices=list(range(frame_count))
    )
