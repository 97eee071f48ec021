"""Depth as .npy, .npz or a folder of 16-bit PNGs, for the command line."""

import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fdcomp._storage import open_sink
from fdcomp.frame_order import in_frame_order

ARRAY_SUFFIXES = (".npy", ".npz")


def read_array(path: Path, key: str | None) -> NDArray:
    """A .npy file, mapped and not read, or the only or named array of a .npz file."""
    try:
        loaded = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return loaded
        with loaded:
            names = loaded.files if key is None else [key] * (key in loaded.files)
            if len(names) == 1:
                return loaded[names[0]]
    # numpy's own words would advise unpickling whatever it does not recognise.
    except (EOFError, ValueError, zipfile.BadZipFile, zlib.error):
        raise ValueError("the file is damaged, or is not numpy's file of numbers") from None
    raise ValueError(f"choose one of {loaded.files} with --key")


def read_pngs(path: Path) -> Iterator[NDArray[np.uint16]]:
    """One PNG, or a folder's in the order of the numbers in their names."""
    files = [path] if path.is_file() else in_frame_order(filter(_is_png, path.iterdir()))
    if not files:
        raise ValueError("there is no PNG file in it")
    shape = None
    for file in files:
        frame = _read_png(file)
        shape = shape or frame.shape
        if frame.shape != shape:
            raise ValueError(f"{file.name} is not the size of {files[0].name}")
        yield frame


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


def _is_png(file: Path) -> bool:
    return file.suffix.lower() == ".png" and not file.name.startswith(".")


def _read_png(file: Path) -> NDArray[np.uint16]:
    from PIL import Image

    try:
        with Image.open(file) as image:
            if image.mode != "I;16":
                raise ValueError(f"{file.name} is not 16-bit grey, but {image.mode}")
            return np.asarray(image)
    except (OSError, SyntaxError) as error:  # Pillow's two for a damaged PNG
        raise ValueError(f"{file.name} cannot be read as a PNG: {error}") from None
