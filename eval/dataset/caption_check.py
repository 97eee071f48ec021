"""How well captions single out their clips, by CLIP."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from clipset.errors import InputError
from clipset.support.weights import fetch_weights, first_line

LAION_VIT_L = "laion/CLIP-ViT-L-14-laion2B-s32B-b82K"
ARCHITECTURE, TRAINING_RUN = "ViT-L-14", "laion2b_s32b_b82k"
FORMATS = ("open_clip_*.safetensors", "open_clip_*.bin")
CANDIDATES = 20
BATCH_SIZE = 32

Embeddings = Float[np.ndarray, "clip feature"]


def similarity(
    queries: Embeddings, keys: Embeddings, logit_scale: float, candidates: int
) -> Float[np.ndarray, "clip"]:
    """For each query, the softmax weight of its own key among `candidates` - 1 random others."""
    queries, keys = (each / np.linalg.norm(each, axis=1, keepdims=True) for each in (queries, keys))
    random, weights = np.random.default_rng(0), []
    for own, query in enumerate(queries):
        others = random.choice(len(keys) - 1, min(candidates, len(keys)) - 1, replace=False)
        logits = logit_scale * keys[[own, *(others + (others >= own))]] @ query
        weights.append(np.exp(logits[0] - np.logaddexp.reduce(logits)))
    return np.array(weights)


def locate_weights(id_or_path: str) -> Path:
    """The default checkpoint as a file, or any other open_clip model as a folder."""
    path = fetch_weights(id_or_path, FORMATS, beside=["open_clip_config.json"])
    if id_or_path == LAION_VIT_L:
        return next(file for pattern in FORMATS for file in path.glob(pattern))
    return path


class Encoder:
    """An open_clip model, loaded strictly."""

    def __init__(self, weights: Path) -> None:
        import open_clip

        from clipset.support.devices import default_device

        name, settings = f"local-dir:{weights}", {}
        if weights.is_file():
            # Unlike most CLIP models, this one takes pixels from -1 to 1.
            run = open_clip.get_pretrained_cfg(ARCHITECTURE, TRAINING_RUN)
            name = ARCHITECTURE
            settings = {
                "pretrained": str(weights),
                "image_mean": run["mean"],
                "image_std": run["std"],
            }
        self._device = default_device()
        try:
            self._model, self._preprocess = open_clip.create_model_from_pretrained(
                name, device=self._device, **settings
            )
        except Exception as error:  # open_clip has no error class of its own.
            raise InputError(f"{weights}: not an open_clip model: {first_line(error)}") from error
        self._tokenize = open_clip.get_tokenizer(name)
        self._model.eval().requires_grad_(False)
        self.logit_scale = float(self._model.logit_scale.exp())

    def images(self, frames: Iterable[np.ndarray]) -> Embeddings:
        from PIL import Image

        pixels = (self._preprocess(Image.fromarray(frame)) for frame in frames)
        return self._encode(self._model.encode_image, pixels)

    def texts(self, captions: Iterable[str]) -> Embeddings:
        tokens = (self._tokenize(caption)[0] for caption in captions)
        return self._encode(self._model.encode_text, tokens)

    def _encode(self, network: Callable[..., Any], inputs: Iterator[Any]) -> Embeddings:
        import torch

        batches = iter(lambda: list(islice(inputs, BATCH_SIZE)), [])
        return np.concatenate(
            [network(torch.stack(batch).to(self._device)).cpu().numpy() for batch in batches]
        )
