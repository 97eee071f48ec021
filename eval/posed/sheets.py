"""A video's renders as one picture: to look at, and to resume from."""

from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image, PngImagePlugin

from clipset.errors import InputError
from clipset.store.storage.files import writing_whole
from eval.field.views import Frames

KEY = "c2v-consistency"


def write_sheet(path: Path, views: Frames, renders: Frames, key: str) -> None:
    """The views in a row, above their renders. `key` stands for all that decided the renders."""
    notes = PngImagePlugin.PngInfo()
    notes.add_text(KEY, key)
    sheet = np.vstack([np.hstack(list(row)) for row in (views, renders)])
    with writing_whole(path) as partial:
        Image.fromarray(sheet).save(partial, "PNG", pnginfo=notes)


def read_renders(path: Path, count: int, key: str) -> Frames | None:
    """None if the sheet is missing, damaged or of another key. Any other picture is refused."""
    with suppress(OSError, SyntaxError), Image.open(path) as sheet:
        if KEY not in sheet.info:
            raise InputError(f"{path}: a picture that --renders would replace; name another folder")
        if sheet.info[KEY] == key:
            return np.stack(np.hsplit(np.vsplit(np.asarray(sheet), 2)[1], count))
    return None
