"""The geometry back ends by name. A new one is a module with a `Backend`, and a line here."""

from pkgutil import resolve_name

from annotate import plugins
from annotate.geometry.interface import Backend
from clipset.errors import InputError

BACKENDS = {
    "vggt": "annotate.geometry.vggt:BACKEND",
    "sfm": "annotate.geometry.sfm:BACKEND",
}
# What `auto` chooses between.
WITH_GPU, WITHOUT_GPU = "vggt", "sfm"


def find_backend(name: str, has_weights: bool = False, for_workers: bool = True) -> Backend:
    """Imports a MODULE:NAME, so `name` must come from the user and never from a dataset."""
    found = plugins.find(name, BACKENDS, "geometry back end", for_workers)
    backend = resolve_name(found) if name in BACKENDS else found
    if callable(backend):
        backend = Backend(load=backend)
    if not isinstance(backend, Backend):
        raise InputError(f"{name} is no function that returns a network, and no annotate.Backend")
    if has_weights and not backend.load:
        raise InputError(f"--geometry {name} has no weights; leave out --geometry-weights")
    return backend
