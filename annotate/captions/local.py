"""Greedy captioning in batches, with a model in this process."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import torch
from transformers import PreTrainedTokenizerBase, StoppingCriteria

from annotate.captions.interface import MAX_BATCH_CLIPS, MAX_NEW_TOKENS, CaptionError
from annotate.captions.sentence import has_whole_sentence, to_caption
from annotate.geometry.interface import Frames
from clipset.support.devices import release_memory
from clipset.support.weights import first_line


class LocalCaptioner(ABC):
    """A subclass lays out the prompt; this class generates and contains failures."""

    model: Any
    """Has transformers' `generate`."""
    tokenizer: PreTrainedTokenizerBase

    @abstractmethod
    def model_inputs(self, clips: Sequence[Frames]) -> dict[str, torch.Tensor]:
        """Arguments of `generate` for clips of one length, on the model's device."""

    def __call__(self, clips: Sequence[Frames]) -> list[str | CaptionError]:
        captions: dict[int, str | CaptionError] = {}
        for length in {len(clip) for clip in clips}:
            alike = [index for index, clip in enumerate(clips) if len(clip) == length]
            for start in range(0, len(alike), MAX_BATCH_CLIPS):
                batch = alike[start : start + MAX_BATCH_CLIPS]
                results = self._caption_or_halve([clips[index] for index in batch])
                captions.update(zip(batch, results, strict=True))
        return [captions[index] for index in range(len(clips))]

    def _caption_or_halve(self, clips: Sequence[Frames]) -> list[str | CaptionError]:
        """Halving gets past a lack of memory, and singles out a clip that is at fault."""
        try:
            return self.caption_batch(clips)
        except Exception as error:
            cause = first_line(error)
        release_memory()
        if len(clips) == 1:
            return [CaptionError(f"the captioner failed: {cause}")]
        half = len(clips) // 2
        return self._caption_or_halve(clips[:half]) + self._caption_or_halve(clips[half:])

    @torch.inference_mode()
    def caption_batch(self, clips: Sequence[Frames]) -> list[str | CaptionError]:
        """Clips of one length, all at once. Raises what the model does."""
        inputs = self.model_inputs(clips)
        # The output repeats a prompt of token ids, but not one of embeddings or an encoder's.
        is_repeated = "input_ids" in inputs and not self.model.config.is_encoder_decoder
        prompt_length = inputs["input_ids"].shape[1] if is_repeated else 0
        tokens = self.model.generate(
            **inputs,
            do_sample=False,
            num_beams=1,
            max_new_tokens=MAX_NEW_TOKENS,
            use_cache=True,  # SmolVLM2's configuration turns it off.
            pad_token_id=self.tokenizer.pad_token_id,
            stopping_criteria=[_AfterOneSentence(self.tokenizer, prompt_length)],
        )
        special = set(self.tokenizer.all_special_ids)
        return [
            to_caption(
                _text(self.tokenizer, answer),
                cut_off=len(answer) >= MAX_NEW_TOKENS and answer[-1] not in special,
            )
            for answer in tokens[:, prompt_length:].tolist()
        ]


class _AfterOneSentence(StoppingCriteria):
    """Small models run on for a paragraph, of which only the first sentence is kept."""

    def __init__(self, tokenizer: PreTrainedTokenizerBase, prompt_length: int) -> None:
        self.tokenizer = tokenizer
        self.prompt_length = prompt_length

    def __call__(self, input_ids: torch.Tensor, scores: Any, **kwargs: Any) -> Any:
        answers = input_ids[:, self.prompt_length :].tolist()
        done = [has_whole_sentence(_text(self.tokenizer, answer)) for answer in answers]
        return torch.tensor(done, device=input_ids.device)


def _text(tokenizer: PreTrainedTokenizerBase, token_ids: list[int]) -> str:
    return str(tokenizer.decode(token_ids, skip_special_tokens=True))
