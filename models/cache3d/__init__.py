"""The 3D cache: posed views in, frames and masks along a path out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from models.cache3d.representations import Representation, create_cache

if TYPE_CHECKING:
    from models.cache3d.cache import Cache, Rendering
    from models.cache3d.views import Views

__all__ = ["Cache", "Rendering", "Representation", "Views", "create_cache"]

_MODULES = {"Cache": "cache", "Rendering": "cache", "Views": "views"}


def __getattr__(name: str) -> Any:
    """Imports torch late, since a command's --help needs only the representations' names."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
