"""The layers that an annotation run adds once its clips are stored, when the GPUs are free."""

from annotate.execution import choice
from annotate.execution.layer_job import complete_layer
from annotate.execution.placement import GIB, Need
from annotate.own_layers import LAYERS, choose_model, chosen_models, own_layer, segments
from annotate.progress import say
from annotate.settings import Settings
from clipset.errors import InputError
from clipset.store.collection import ClipSet
from clipset.store.folder import DatasetFolder
from clipset.store.layer_writer import LayerWriter
from clipset.store.layers import FOLDER, StoredLayer
from clipset.store.own_layers import MASKS, METRES, SEGMENTS, refuse_foreign
from clipset.support.terminal import counted, printable


class LaterLayers:
    """Refuses an unfit model when it is made, and so before any clip is annotated."""

    def __init__(self, dataset: DatasetFolder, settings: Settings) -> None:
        self._dataset, self._settings = dataset, settings
        refuse_foreign(dataset, MASKS)
        if settings.metric_model:
            self._choose(METRES, settings.metric_model)
        if settings.mask_model not in ("auto", "none"):
            self._choose(SEGMENTS, settings.mask_model)
        elif settings.mask_model == "none":
            choose_model(dataset, SEGMENTS, None)

    def resolve(self) -> None:
        """Settle what `auto` means, unless the dataset has. Ray must be running."""
        if SEGMENTS in chosen_models(self._dataset) or self._settings.depth == "none":
            return
        need = Need(segments.SAM, int(segments.MODEL_GIB * GIB))
        if choice.find_slots(self._settings, [need], 1)[0][0].gpu_share:
            choose_model(self._dataset, SEGMENTS, segments.SAM)
            say(f"Masks of moving things will be completed by {segments.SAM}.")

    def add(self, clips: ClipSet) -> float:
        """Returns the hours that they take for each clip of a long run."""
        models, hours_per_clip = chosen_models(self._dataset), 0.0
        for name in filter(models.get, LAYERS):
            try:
                layer = own_layer(name, self._dataset)
                writer = LayerWriter(self._dataset, name, layer.version)
                count, hours = complete_layer(clips, layer, writer, self._settings)
            except InputError as error:
                if name != SEGMENTS or self._settings.mask_model != "auto":
                    raise
                # Nobody asked for it, and the clips have the geometry's masks.
                say(printable(f"Masks are not completed: {error}. A rerun tries again."))
            else:
                if count:
                    say(f"Added {name} to {counted(count, 'clip')}, by {layer.version}.")
                    hours_per_clip += hours / count
        return hours_per_clip

    def _choose(self, name: str, model: str) -> None:
        layer = own_layer(name, self._dataset, model)
        made_by = StoredLayer(self._dataset.root / FOLDER / name).version
        if made_by not in (None, layer.version):
            raise InputError(
                f"{self._dataset.root} has its {name} from {made_by}, not {layer.version}; "
                f"to replace them, run c2v layer DATASET {name} --model MODEL --redo"
            )
        choose_model(self._dataset, name, model)
