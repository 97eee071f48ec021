"""The layers that an annotation run adds once its clips are stored, when the GPUs are free."""

from annotate import own_layers
from annotate.execution.layer_job import complete_layer
from annotate.progress import say
from annotate.settings import Settings
from clipset.errors import InputError
from clipset.store.collection import ClipSet
from clipset.store.folder import DatasetFolder
from clipset.store.layer_writer import LayerWriter
from clipset.store.layers import FOLDER, StoredLayer
from clipset.store.own_layers import METRES
from clipset.support.terminal import counted


class LaterLayers:
    """Refuses an unfit model when it is made, and so before any clip is annotated."""

    def __init__(self, dataset: DatasetFolder, settings: Settings) -> None:
        self._dataset, self._settings = dataset, settings
        if settings.metric_model:
            self._choose(METRES, settings.metric_model)

    def add(self, clips: ClipSet) -> None:
        for name, model in own_layers.chosen_models(self._dataset).items():
            if model and name in own_layers.LAYERS:
                layer = own_layers.own_layer(name, self._dataset)
                writer = LayerWriter(self._dataset, name, layer.version)
                if count := complete_layer(clips, layer, writer, self._settings):
                    say(f"Added {name} to {counted(count, 'clip')}, by {layer.version}.")

    def _choose(self, name: str, model: str) -> None:
        layer = own_layers.own_layer(name, self._dataset, model)
        made_by = StoredLayer(self._dataset.root / FOLDER / name).version
        if made_by not in (None, layer.version):
            raise InputError(
                f"{self._dataset.root} has its {name} from {made_by}, not {layer.version}; "
                f"to replace them, run c2v layer DATASET {name} --model MODEL --redo"
            )
        own_layers.choose_model(self._dataset, name, model)
