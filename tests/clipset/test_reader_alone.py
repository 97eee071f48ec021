"""What `pip install ./datasets` and `./fdcomp` bring is enough. .ci/reader-job installs them."""

import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
WITHOUT_OTHER_LIBRARIES = """
import sys
from importlib.machinery import PathFinder

BROUGHT = {"av", "cv2", "jaxtyping", "numpy", "pyarrow", "clipset", "fdcomp", "_fdcomp"}
find = PathFinder.find_spec

def find_brought(name, *arguments):
    spec = find(name, *arguments)
    is_installed = spec and "site-packages" in (spec.origin or "")
    return None if is_installed and name.partition(".")[0] not in BROUGHT else spec

PathFinder.find_spec = find_brought
import clipset

(clip,) = clipset.open(".")
print(clip.frames().shape, clip.still_depth().shape, clip.columns, clip.directions[-1])
open("a.dep", "wb").write(clip.blob("depth"))
for statement in ("clipset.curate", "import clipset.samples"):
    try:
        exec(statement)
    except ImportError as error:
        print(error)
from fdcomp.__main__ import main

main(["expand", "a.dep", "pngs"])
"""


def project(folder):
    return tomllib.loads((CHECKOUT / folder / "pyproject.toml").read_text())["project"]


def test_the_parts_ask_for_what_the_whole_job_does():
    whole = project(".")
    for part in map(project, ("fdcomp", "datasets")):
        assert set(part["dependencies"]) <= set(whole["dependencies"])
        assert (
            part.get("optional-dependencies", {}).items() <= whole["optional-dependencies"].items()
        )
        assert part["requires-python"] == whole["requires-python"]


def test_reading_needs_no_other_library_and_the_rest_names_them(tmp_path):
    (tmp_path / "shards").mkdir()
    shutil.copy(CHECKOUT / "tests/clipset/golden/version_1.parquet", tmp_path / "shards")
    command = [sys.executable, "-c", WITHOUT_OTHER_LIBRARIES]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.stderr == "error: PNG files need Pillow: pip install pillow\n"
    assert result.stdout.splitlines() == [
        "(9, 16, 24, 3) (9, 16, 24) {} orbit_right",
        "clipset.curate needs more than the reader: pip install duckdb rich scipy tyro",
        "clipset.samples needs more than the reader: pip install rich scipy torch",
    ]
