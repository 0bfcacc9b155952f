"""The public data sets of the thesis."""

import os
import shutil
import tarfile
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from rsmdist.errors import InputError, WorkError

DOWNLOADS = ".rsmdist-downloads"
_VOC = "https://thor.robots.ox.ac.uk/pascal/VOC/voc2007"


class Download(NamedTuple):
    folder: str  # what the sweep file's data.path names
    unpack_in: str
    archives: dict[str, tuple[str, str]]  # each one's address and checksum


DATASETS = {
    "voc2007": Download(
        "VOCdevkit/VOC2007",
        ".",
        {
            "VOCtrainval_06-Nov-2007.tar": (
                f"{_VOC}/VOCtrainval_06-Nov-2007.tar",
                "md5:c52e279531787c972589f7e41ab4ae64",
            ),
            "VOCtest_06-Nov-2007.tar": (
                f"{_VOC}/VOCtest_06-Nov-2007.tar",
                "md5:b6e924de25625d8de591ea690078ad9f",
            ),
        },
    ),
    "20newsgroups": Download(
        "20news-bydate",
        "20news-bydate",
        {
            "20news-bydate.tar.gz": (
                "https://ndownloader.figshare.com/files/5975967",
                "sha256:8f1b2514ca22a5ade8fbb9cfa5727df95fa587f4c87b786e15c759fa66d95610",
            )
        },
    ),
}


def fetch(name: str, root: Path, mirror: str | None = None) -> Path:
    """The data set's folder, which appears only once it is whole.

    Archives that the user put in `root` are used and left alone. Downloads lie in a folder of their
    own, where they wait for the next attempt if this one fails.
    """
    if (download := DATASETS.get(name.lower())) is None:
        raise InputError(f"{name!r} is not a known data set. Choose from {', '.join(DATASETS)}.")
    if (target := root / download.folder).exists():
        return target
    try:
        root.mkdir(parents=True, exist_ok=True)
        unpacking = tempfile.TemporaryDirectory(dir=root, prefix=".unpacking-")
    except OSError as error:
        raise InputError(
            f"Cannot write to {root}: {error.strerror}. Choose another folder with --to."
        ) from error
    with unpacking as scratch:
        archives = [
            _retrieve(f"{mirror.rstrip('/')}/{file}" if mirror else url, checksum, root / file)
            for file, (url, checksum) in download.archives.items()
        ]
        for archive in archives:
            try:
                unpack(archive, Path(scratch, download.unpack_in))
            except tarfile.TarError as error:
                raise WorkError(f"{archive} cannot be unpacked safely: {error}") from error
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(Path(scratch, download.folder), target)
    for file in download.archives:
        (root / DOWNLOADS / file).unlink(missing_ok=True)
    with suppress(OSError):  # there is none, or it holds another data set's
        (root / DOWNLOADS).rmdir()
    return target


def _retrieve(url: str, checksum: str, given: Path) -> Path:
    import pooch

    if given.exists():
        algorithm, _, digest = checksum.rpartition(":")
        if pooch.file_hash(str(given), algorithm or "sha256") != digest:
            raise InputError(
                f"{given} does not match the published checksum. Replace it, or move it away to download it."
            )
        return given
    pooch.get_logger().setLevel("WARNING")
    try:
        folder = given.parent / DOWNLOADS
        return Path(pooch.retrieve(url, checksum, given.name, folder, progressbar=True))
    except (OSError, ValueError) as error:
        raise WorkError(
            f"Cannot download {url}: {str(error)[:300]}\nTry --mirror, or put {given.name} in {given.parent}."
        ) from error


def unpack(archive: Path, folder: Path) -> None:
    """Only files and folders, without their owners and modes."""
    folder = folder.resolve()
    with tarfile.open(archive) as stream:
        for member in stream:
            path = Path(os.path.normpath(folder / member.name))  # no link can lead it elsewhere
            if not (path.is_relative_to(folder) and (member.isfile() or member.isdir())):
                raise tarfile.TarError(f"{member.name!r} is not a file or a folder inside it.")
            (path if member.isdir() else path.parent).mkdir(parents=True, exist_ok=True)
            if content := stream.extractfile(member):
                with open(path, "wb") as file:
                    shutil.copyfileobj(content, file)
