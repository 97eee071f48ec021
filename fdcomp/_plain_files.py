"""Depth as .npy, .npz or a folder of 16-bit PNGs, for the command line."""

import re
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fdcomp._storage import open_sink

ARRAY_SUFFIXES = (".npy", ".npz")


def read_array(path: Path, key: str | None) -> NDArray:
    """A .npy file, mapped and not read, or the only or named array of a .npz file."""
    try:
        loaded = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return loaded
        with loaded:
            names = loaded.files if key is None else [key] * (key in loaded.files)
            if len(names) != 1:
                raise ValueError(f"choose one of {loaded.files} with --key")
            return loaded[names[0]]
    except (EOFError, zipfile.BadZipFile) as error:
        raise ValueError(f"the file is damaged: {error}") from None


def read_pngs(path: Path) -> Iterator[NDArray[np.uint16]]:
    """One PNG, or a folder's in the order of the numbers in their names."""
    from PIL import Image

    files = [path] if path.is_file() else [f for f in path.iterdir() if f.suffix.lower() == ".png"]
    if not files:
        raise ValueError("there is no PNG file in it")
    for file in sorted(files, key=_natural_order):
        with Image.open(file) as image:
            if image.mode != "I;16":
                raise ValueError(f"{file.name} is not 16-bit grey, but {image.mode}")
            yield np.asarray(image)


def write_array(depth: NDArray, path: Path) -> None:
    with open_sink(path) as file:
        if path.suffix == ".npy":
            np.save(file, depth)
        else:
            np.savez_compressed(file, depth=depth)


def write_pngs(depth: NDArray, folder: Path) -> None:
    """The folder appears whole or not at all."""
    from PIL import Image

    if depth.dtype != np.uint16:
        raise ValueError(f"PNG holds uint16, not {depth.dtype}: expand to .npy or .npz")
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".") as temporary:
        partial = Path(temporary, folder.name)
        partial.mkdir()
        for number, frame in enumerate(depth.reshape(-1, *depth.shape[-2:])):
            Image.fromarray(frame).save(partial / f"{number:06}.png")
        partial.rename(folder)


def _natural_order(path: Path) -> list[str | float]:
    parts = re.split(r"(\d+(?:\.\d+)?)", path.stem)
    return [float(part) if index % 2 else part for index, part in enumerate(parts)]
