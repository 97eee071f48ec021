import json
import shutil
from dataclasses import asdict
from pathlib import Path

import pytest

import clipset
from annotate.planning.holdings import Holdings, Origin
from annotate.planning.ledger import Ledger
from annotate.saved_settings import read_settings
from annotate.settings import Settings
from clipset import InputError
from clipset.store.collection import ClipSet
from clipset.store.folder import DatasetFolder, read_records
from clipset.store.index import INDEX

ORIGIN = Origin("a", 1, "location", "stamp", "digest")


@pytest.fixture
def output(tmp_path):
    (tmp_path / "meta").mkdir()
    return DatasetFolder(tmp_path)


def next_run(output, stamps=None, folder="/home/me/my clips"):
    holdings = Holdings(ClipSet(output, INDEX.empty_table()))
    return Ledger(holdings, Path(folder), {"a": "stamp"} if stamps is None else stamps)


@pytest.mark.parametrize(
    ("kind", "runs"), [("bad video", 1), ("crash", 2), ("hang", 2), ("unreadable", 5)]
)
def test_a_rejection_stands_only_once_no_machine_can_be_to_blame(output, kind, runs):
    tried = 0
    for _ in range(5):
        if not (ledger := next_run(output)).is_rejected("a", ORIGIN):
            ledger.reject("a", kind, "why", ORIGIN)
            tried += 1
        next_run(output, stamps={})  # A run on other inputs leaves it as it is.
    assert (tried, len(read_records(output.rejections))) == (runs, 1)


def test_reasons_lose_the_users_folders_also_in_an_older_log(output):
    reason = "/home/me/my clips/a.txt: could belong to '/home/me/my clips/b/home/me/my clips/a.mp4'"
    older = {"id": "a", "kind": "bad input", "reason": reason, "origin": asdict(ORIGIN)}
    output.rejections.write_text(json.dumps(older) + "\n")
    next_run(output).reject("b", "bad video", "/home/me/my clips: has no frames", ORIGIN)
    assert [each["reason"] for each in read_records(output.rejections)] == [
        "a.txt: could belong to 'b/home/me/my clips/a.mp4'",
        ".: has no frames",
    ]


@pytest.mark.parametrize("text", ["[]", "{}", '{"geometry": null}', "{"])
def test_settings_that_are_not_ours_are_named(output, text):
    shutil.copytree(Path(__file__).parents[1] / "clipset/golden", output.shards)
    output.settings.write_text(text)
    with pytest.raises(InputError, match=r"settings\.json: not "):
        read_settings(clipset.open(output.root), Settings())


def test_an_input_in_the_root_loses_only_its_slash(output):
    next_run(output, folder="/").reject("a", "unreadable", "no '/a.mp4'", ORIGIN)
    assert read_records(output.rejections)[0]["reason"] == "no 'a.mp4'"
