"""Parts that the user names: by an entry of a table, or as MODULE:NAME for code of their own."""

import os
import sys
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from clipset.errors import InputError


def is_plugin(name: str) -> bool:
    return ":" in name


def find(name: str, table: Mapping[str, Any], kind: str, for_workers: bool = True) -> Any:
    """Imports a MODULE:NAME, so `name` must come from the user and never from a file."""
    if name in table:
        return table[name]
    if not is_plugin(name):
        choices = ", ".join([*table, "MODULE:NAME for your own"])
        raise InputError(f"no {kind} is named {name!r}; there are {choices}")
    module_name, _, attribute = name.rpartition(":")
    if module_name.endswith(".py") or os.sep in module_name:
        raise InputError(
            f"the {kind} {name} names a file; write {Path(module_name).stem}:{attribute}, "
            "and run in that file's folder or put the folder on PYTHONPATH"
        )
    if (here := os.getcwd()) not in sys.path:  # noqa: PTH109 (`c2v` lacks it, unlike `python -m`)
        sys.path.append(here)
    try:
        module = import_module(module_name)
        found = getattr(module, attribute)
    except Exception as error:  # The user's module may raise anything.
        cause = " ".join(f"{type(error).__name__}: {error}".split())
        raise InputError(f"the {kind} {name} cannot be loaded: {cause}") from None
    if for_workers and "site-packages" not in (getattr(module, "__file__", "") or "site-packages"):
        _prepare_to_send(module, found, f"the {kind} {name}")
    return found


def _prepare_to_send(module: ModuleType, found: Any, which: str) -> None:
    """The workers may lack its file, so they import it only if it holds a lock or the like."""
    from ray import cloudpickle

    for choose in (cloudpickle.register_pickle_by_value, cloudpickle.unregister_pickle_by_value):
        choose(module)
        try:
            cloudpickle.dumps(found)
            return
        except Exception as error:  # Each object refuses in its own way.
            cause = error
    raise InputError(f"{which} cannot be sent to the workers: {cause}")
