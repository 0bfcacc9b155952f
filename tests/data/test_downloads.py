import hashlib
import io
import tarfile

import pytest

from rsmdist.data import downloads
from rsmdist.errors import InputError, WorkError


@pytest.fixture
def given(tmp_path, monkeypatch):
    """Puts the archive of the data set `set` where a user would. Nothing serves its address."""

    def put(name="set/a.txt", **fields):
        member = tarfile.TarInfo(name)
        for field, value in ({"size": 4} | fields).items():
            setattr(member, field, value)
        with tarfile.open(path := tmp_path / "set.tar", "w") as archive:
            archive.addfile(member, io.BytesIO(b"text"))
        checksum = f"md5:{hashlib.md5(path.read_bytes()).hexdigest()}"
        download = downloads.Download("set", ".", {"set.tar": ("none://set.tar", checksum)})
        monkeypatch.setitem(downloads.DATASETS, "set", download)
        return path

    return put


def test_the_users_archive_is_used_and_kept(given, tmp_path):
    archive = given(mode=0o4777)
    file = downloads.fetch("set", tmp_path) / "a.txt"
    assert file.read_text() == "text" and not file.stat().st_mode & 0o4111
    assert sorted(tmp_path.iterdir()) == [file.parent, archive]


def test_another_file_of_that_name_is_not_replaced(given, tmp_path):
    (archive := given()).write_text("mine")
    with pytest.raises(InputError, match="does not match the published checksum"):
        downloads.fetch("set", tmp_path)
    assert archive.read_text() == "mine" and list(tmp_path.iterdir()) == [archive]


@pytest.mark.parametrize("kind", [tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.FIFOTYPE, None])
def test_only_files_inside_the_folder_are_unpacked(given, kind, tmp_path):
    archive = given(type=kind, size=0, linkname="../..") if kind else given(f"{tmp_path}/outside")
    with pytest.raises(WorkError, match="safely"):
        downloads.fetch("set", tmp_path)
    assert list(tmp_path.iterdir()) == [archive]


def test_a_folder_that_cannot_be_written_is_refused(given):
    with pytest.raises(InputError, match="Choose another folder with --to"):
        downloads.fetch("set", given() / "below-a-file")
