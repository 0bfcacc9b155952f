"""Paths and URIs, on any file system that fsspec knows."""

import os
import re
import uuid
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import fsspec

from rsmdist.errors import InputError

MAX_DEPTH = 12  # of folders under a data path; it also ends a loop of links
_LITTER = {"__macosx", "thumbs.db", "desktop.ini", "@eadir"}


class File(NamedTuple):
    location: str
    parts: tuple[str, ...]  # below the folder that was listed
    size: int
    version: str  # changes when the content may have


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


def _file(location: str, parts: tuple[str, ...], info: dict) -> File:
    version = [info.get(name) for name in ("size", "mtime", "created", "ETag", "etag")]
    return File(location, parts, info["size"], str(version))


def file_at(location: str) -> File | None:
    system, path = file_system(location)
    try:
        info = system.info(path)
    except (OSError, ValueError):
        return None
    return _file(location, (PurePosixPath(path).name,), info) if info["type"] == "file" else None


def list_files(location: str) -> list[File]:
    """Every file below a folder, in order, without hidden ones and the litter of file managers."""
    system, root = file_system(location)
    if not system.isdir(root):
        raise InputError(
            f"{location} is not a folder." if system.exists(root) else f"{location} does not exist."
        )
    root, files = system._strip_protocol(root).rstrip("/"), []
    for path, info in system.find(root, maxdepth=MAX_DEPTH, detail=True).items():
        parts = tuple(path[len(root) + 1 :].split("/"))
        if info["type"] == "file" and not any(p[:1] == "." or p.lower() in _LITTER for p in parts):
            files.append(_file(f"{location.rstrip('/')}/{'/'.join(parts)}", parts, info))
    return sorted(files, key=lambda file: file.parts)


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
