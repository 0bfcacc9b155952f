"""Paths and URIs, on any file system that fsspec knows."""

import os
import re
import stat
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import fsspec

from rsmdist.errors import InputError

MAX_DEPTH = 64  # of folders under a data path
MAX_FILE_BYTES = 512 * 2**20
_LITTER = {
    "__macosx", "thumbs.db", "desktop.ini", "@eadir", "lost+found", "$recycle.bin",
    "system volume information",
}  # fmt: skip


class File(NamedTuple):
    location: str
    parts: tuple[str, ...]  # below the folder that was listed
    size: int
    version: str  # changes when the content may have

    @property
    def name(self) -> str:
        return "/".join(self.parts)


class Listing(NamedTuple):
    files: list[File]
    passed_over: list[str]  # hidden files, the litter of file managers, empty folders and loops

    def unused(self, used: Iterable[File | None]) -> list[str]:
        """The names of all else."""
        locations = {file.location for file in used if file}
        return [f.name for f in self.files if f.location not in locations] + self.passed_over


def is_uri(location: str) -> bool:
    return "://" in location


def absolute(location: str, base: Path) -> str:
    if not is_uri(location):
        return str((base / os.path.expanduser(location)).absolute())
    if re.match(r"[^/]*//[^/]*@", location):
        raise InputError(
            "A data or store URI must not hold credentials, as every node would log them. "
            "Give them to the nodes in the usual way, such as AWS_ACCESS_KEY_ID."
        )
    return location.removeprefix("file://")


def file_system(location: str) -> tuple[fsspec.AbstractFileSystem, str]:
    if not is_uri(location):
        return fsspec.filesystem("file"), location
    try:
        return fsspec.url_to_fs(location, use_listings_cache=False)
    except (ImportError, ValueError) as error:
        raise InputError(f"Cannot open {location}: {error}.") from error


def read_bytes(location: str) -> bytes:
    system, path = file_system(location)
    return system.cat_file(path)


def read_file(location: str) -> bytes:
    if (file := file_at(location)) is None:
        raise InputError(f"{location} is not a file.")
    if file.size > MAX_FILE_BYTES:
        raise InputError(f"{location} is over the limit of {MAX_FILE_BYTES >> 20} MiB.")
    with naming_failure(location):
        return read_bytes(location)


@contextmanager
def naming_failure(location: str) -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # each file system and file format has kinds of its own
        why = getattr(error, "strerror", None) or str(error) or type(error).__name__
        raise InputError(f"Cannot read {location}: {why.rstrip('.')}.") from error


def _local_info(path: str) -> dict:
    """Of a link's target."""
    found = os.stat(path)
    kind = {stat.S_IFREG: "file", stat.S_IFDIR: "directory"}.get(stat.S_IFMT(found.st_mode))
    times = {"mtime": found.st_mtime, "created": found.st_ctime}
    return {"type": kind, "size": found.st_size, "place": (found.st_dev, found.st_ino)} | times


def _info(location: str) -> dict | None:
    """None only if nothing is there. A failure to find out is an error."""
    with naming_failure(location), suppress(FileNotFoundError, NotADirectoryError):
        if is_uri(location):
            system, path = file_system(location)
            return system.info(path)
        if "\0" not in location and max(map(len, os.fsencode(location).split(b"/"))) < 256:
            return _local_info(location)
    return None


def _file(location: str, parts: tuple[str, ...], info: dict) -> File:
    version = [info.get(name) for name in ("size", "mtime", "created", "ETag", "etag")]
    return File(location, parts, info["size"], str(version))


def file_at(location: str) -> File | None:
    info = _info(location)
    is_file = info and info["type"] == "file"
    return _file(location, (PurePosixPath(location).name,), info) if info and is_file else None


def is_folder(location: str) -> bool:
    return (_info(location) or {}).get("type") == "directory"


def _entries(folder: str) -> Iterator[tuple[str, dict | None]]:
    """Each name in a folder with what is known of it; None if it is hidden or litter."""
    with naming_failure(folder):
        if is_uri(folder):
            system, path = file_system(folder)
            own = path.strip("/")  # an object store may list the folder's own marker
            inside = (i for i in system.ls(path, detail=True) if i["name"].strip("/") != own)
            found = {PurePosixPath(info["name"]).name: info for info in inside}
        else:
            found = dict.fromkeys(os.listdir(folder))
    for name, info in sorted(found.items()):
        if name.startswith((".", "~$")) or name.lower() in _LITTER:
            yield name, None
        elif info := info or _info(f"{folder}/{name}"):
            yield name, info
        elif "." in name:  # a broken link, which shows as a file that cannot be read
            yield name, {"type": "file", "size": 0}
        else:
            raise InputError(f"{folder}/{name} is a link to something that does not exist.")


def list_files(location: str) -> Listing:
    """Every file below a folder, in order and through links. An unreadable folder is an error."""
    top, listing = _info(location), Listing([], [])
    if not top or top["type"] != "directory":
        raise InputError(f"{location} is not a folder." if top else f"{location} does not exist.")

    def visit(folder: str, above: tuple[str, ...], places: set) -> None:
        if len(above) > MAX_DEPTH:
            raise InputError(f"{folder} lies deeper than the limit of {MAX_DEPTH} folders.")
        entries = list(_entries(folder))
        if above and not entries:
            listing.passed_over.append("/".join((*above, "")))
        for name, info in entries:
            path, parts = f"{folder}/{name}", (*above, name)
            if info and info["type"] == "file":
                listing.files.append(_file(path, parts, info))
            elif info and info["type"] == "directory" and info.get("place", path) not in places:
                visit(path, parts, places | {info.get("place")})
            else:
                listing.passed_over.append("/".join(parts))

    visit(location.rstrip("/") or "/", (), {top.get("place")})
    return listing


def write_atomically(path: str | os.PathLike, data: bytes) -> None:
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    partial = f"{path}.{uuid.uuid4().hex[:12]}.partial"
    try:
        with open(partial, "wb") as stream:
            stream.write(data)
        os.replace(partial, path)
    finally:
        with suppress(FileNotFoundError):
            os.remove(partial)
