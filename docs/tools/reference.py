"""Writes the pages of the reference that come from the code. `make reference` runs it."""

from pathlib import Path

from docs.tools.api import api_page
from docs.tools.commands import commands_page

FOLDER = Path(__file__).resolve().parents[1] / "reference"
PAGES = {FOLDER / "commands.md": commands_page, FOLDER / "api.md": api_page}

if __name__ == "__main__":
    for path, page in PAGES.items():
        path.write_text(page(), encoding="utf-8")
