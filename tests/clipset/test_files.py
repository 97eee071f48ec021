"""A file appears whole or not at all."""

import pytest

from clipset.store.storage.files import writing_whole


def test_a_file_changes_only_when_its_block_ends_well(tmp_path):
    path = tmp_path / "new" / "file"
    with writing_whole(path) as partial:
        partial.write_text("first")
        assert not path.exists()
    with pytest.raises(KeyboardInterrupt), writing_whole(path) as partial:
        partial.write_text("second")
        raise KeyboardInterrupt
    assert list(path.parent.iterdir()) == [path] and path.read_text() == "first"
