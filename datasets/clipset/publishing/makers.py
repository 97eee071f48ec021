"""The models that made a dataset's annotations, and the licences of their weights."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from clipset.store.collection import ClipSet
from clipset.store.layers import FOLDER, Layers
from clipset.store.own_layers import MASKS, SENSOR

_NVILA = "**Non-commercial**: CC BY-NC 4.0 on NVILA's page, CC BY-NC-SA 4.0 in its repository"
# As their authors state them, on the model's page or in its repository.
LICENCES = {
    "HuggingFaceTB/SmolVLM2-256M-Video-Instruct": "Apache 2.0",
    "Efficient-Large-Model/NVILA-15B-hf": _NVILA,
    "Efficient-Large-Model/NVILA-8B-hf": _NVILA,
    "facebook/VGGT-1B": "**Non-commercial**",
    "facebook/VGGT-1B-Commercial": "The VGGT License: commercial use, but not military",
    "facebook/sam2.1-hiera-tiny": "Apache 2.0",
    "Intel/zoedepth-nyu-kitti": "MIT",
}
UNKNOWN, NO_WEIGHTS = "Unknown", "No weights"
DEFAULT_WEIGHTS = {"vggt": "facebook/VGGT-1B"}
_WITHOUT_WEIGHTS = {"sfm": "c2v's structure from motion", "rendered": "c2v's renderer"}


class Maker(NamedTuple):
    made: str
    name: str
    licence: str


def makers_of_row(provenance: dict[str, Any], has_caption: bool) -> Iterator[Maker]:
    backend = provenance.get("geometry")
    if backend in _WITHOUT_WEIGHTS:
        yield Maker("Geometry", _WITHOUT_WEIGHTS[backend], NO_WEIGHTS)
    else:
        weights = provenance.get("geometry_weights") or DEFAULT_WEIGHTS.get(str(backend))
        is_told = backend in DEFAULT_WEIGHTS and weights in LICENCES
        yield _model(
            "Geometry", weights if is_told else ", ".join(filter(None, [backend, weights]))
        )
    if has_caption:
        captioner = provenance.get("caption_by", provenance.get("captioner"))
        is_given = captioner in ("file", "none")
        yield _model("Captions", "given by the publisher" if is_given else captioner)


def makers_of_layers(clips: ClipSet) -> Counter[Maker]:
    """A layer's version names its model. c2v's own layers have none where they use no model."""
    layers = Layers(clips.dataset.root / FOLDER)
    return Counter(
        {
            _model(f"The layer {name}", layers[name].version): len(layers[name].positions)
            for name in layers.names()
            if layers[name].version or name not in (MASKS, SENSOR)
        }
    )


def _model(made: str, name: str | None) -> Maker:
    return Maker(made, name or "not recorded", LICENCES.get(name or "", UNKNOWN))
