"""The public data sets of the thesis."""

import shutil
import tarfile
import tempfile
from pathlib import Path
from typing import NamedTuple

from rsmdist.errors import InputError, WorkError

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
    """The data set's folder, which appears only once it is whole. Checked archives are reused."""
    if (download := DATASETS.get(name.lower())) is None:
        raise InputError(f"{name!r} is not a known data set. Choose from {', '.join(DATASETS)}.")
    if (target := root / download.folder).exists():
        return target
    archives = [
        _retrieve(f"{mirror.rstrip('/')}/{file}" if mirror else url, checksum, root / file)
        for file, (url, checksum) in download.archives.items()
    ]
    with tempfile.TemporaryDirectory(dir=root, prefix=".unpacking-") as scratch:
        for archive in archives:
            try:
                with tarfile.open(archive) as stream:
                    stream.extractall(Path(scratch, download.unpack_in), filter="data")
            except tarfile.TarError as error:
                raise WorkError(f"{archive} cannot be unpacked safely: {error}") from error
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(Path(scratch, download.folder), target)
    for archive in archives:
        archive.unlink()
    return target


def _retrieve(url: str, checksum: str, path: Path) -> Path:
    import pooch

    pooch.get_logger().setLevel("WARNING")
    try:
        return Path(pooch.retrieve(url, checksum, path.name, path.parent, progressbar=True))
    except (OSError, ValueError) as error:
        raise WorkError(
            f"Cannot download {url}: {str(error)[:300]}\nTry --mirror, or put {path.name} in {path.parent}."
        ) from error
