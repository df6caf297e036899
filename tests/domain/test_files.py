import pytest

from settlewatch.domain.files import atomic_path, write_atomically


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_the_old_file_stands_until_the_new_one_is_whole(tmp_path):
    write_atomically(tmp_path / "file", b"old")
    with atomic_path(tmp_path / "file") as draft:
        draft.write_bytes(b"new")
        assert (tmp_path / "file").read_bytes() == b"old"
    assert contents(tmp_path) == {"file": b"new"}


def test_a_failed_write_leaves_the_old_file_and_no_draft(tmp_path):
    write_atomically(tmp_path / "file", b"old")
    with pytest.raises(OSError, match="full"), atomic_path(tmp_path / "file") as draft:
        draft.write_bytes(b"ne")
        raise OSError("full")
    assert contents(tmp_path) == {"file": b"old"}


def test_an_existing_file_can_be_refused(tmp_path):
    write_atomically(tmp_path / "file", b"first", overwrite=False)
    with pytest.raises(FileExistsError):
        write_atomically(tmp_path / "file", b"second", overwrite=False)
    assert contents(tmp_path) == {"file": b"first"}
