"""Telling paths from URLs. Nothing here makes a request."""

import pickle
import signal
from pathlib import Path

import pytest

from clipset import InputError
from clipset.store.storage import ObjectPath, is_within, locate
from jobs.cli import main


@pytest.mark.parametrize(
    "given", ["s3://clips/a b/é", "S3://clips/a b/é/", Path("s3://clips/a b/é")]
)
def test_a_url_survives_path_and_pickle(given):
    place = pickle.loads(pickle.dumps(locate(given)))
    assert (str(place), place.name, place.parent) == (
        "s3://clips/a b/é",
        "é",
        ObjectPath("s3", "clips", "a b"),
    )


@pytest.mark.parametrize("given", ["s3", "/data/s3://a", "./s3://a", "run 12:30/a", "take:/a"])
def test_other_names_are_local(given):
    assert locate(given) == Path(given)


@pytest.mark.parametrize(
    "given", ["s3://key:hush@clips/a", "s3://key:hush/x@clips", "https://hush@a/b", "s3://"]
)
def test_other_urls_are_refused_without_being_repeated(given):
    with pytest.raises(InputError, match="s3://BUCKET/FOLDER") as raised:
        locate(given)
    assert "hush" not in str(raised.value)


def test_being_within_goes_by_whole_names():
    folder = locate("s3://clips/shards")
    assert is_within(folder / "a/b", folder)
    assert not is_within(locate("s3://clips/shards2"), folder)
    assert not is_within(Path("/clips/shards/a"), folder)


def test_a_command_refuses_a_url_where_it_needs_a_local_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    with pytest.raises(SystemExit, match=r"^error: folder must be a local path"):
        main(["export", "output", "s3://clips/export", "--format", "tum"])
    assert not list(tmp_path.iterdir())
