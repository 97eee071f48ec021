"""An edit of a dataset in a bucket may be killed between any two requests."""

from contextlib import suppress
from itertools import count

import pytest

import clipset
from clipset.store.storage import ObjectPath
from tests.clipset.edits import dataset, parts, row, videos


class Killed(BaseException):
    pass


def killed_ever_later(edit):
    """Runs it until it ends, and yields after each kill. The lock is freed, to save its wait."""
    request = ObjectPath._request
    for allowed in count(0, 2):
        changes = count()

        def until_killed(path, operation, *arguments, allowed=allowed, changes=changes):
            is_change = operation in ("put", "delete") and not path.name.endswith("lock")
            if is_change and next(changes) >= allowed:
                raise Killed
            return request(path, operation, *arguments)

        with pytest.MonkeyPatch.context() as patch, suppress(Killed):
            patch.setattr(ObjectPath, "_request", until_killed)
            edit()
            assert allowed, "it was never killed"
            return
        yield


def test_killed_edits_show_all_or_nothing_and_are_completed_by_a_rerun(bucket):
    old, new = bucket / "old", bucket / "new"
    dataset(old, list(map(row, "abc")), [row("d")], subsets={"good": (["a", "b"], ["d"])})
    reader, before = clipset.open(old), videos(old)
    after = {name: before[name] for name in "ac"}
    for _ in killed_ever_later(lambda: clipset.attach(old, {"id": ["c"], "stars": [5]})):
        assert clipset.open(old).columns.column_names == ["note"]
    for _ in killed_ever_later(lambda: clipset.remove(old, ["b", "d"])):
        assert videos(old) in (before, after)
        assert bytes(reader["c"].blob("video")).decode() == before["c"]
    for _ in killed_ever_later(lambda: clipset.merge([old], new)):
        with pytest.raises(clipset.InputError, match=r"not a dataset|merge has not ended"):
            clipset.open(new)
    for folder in old, new:
        assert videos(folder) == after and parts(folder, "good") == [["a"], []]
        assert clipset.open(folder)["c"].columns["stars"] == 5
    assert not any(b"secret b" in file.read_bytes() for file in bucket.files_below())
