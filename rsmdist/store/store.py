"""The content-addressed store, on a folder or an object store.

A record's arrays go into a file of a unique name, and then a manifest names that file with its
checksum. Without its manifest a record does not exist, so writes are atomic everywhere and a
duplicate writer is harmless.

A learnt record that is made again may come out differently, as on other hardware. So a manifest also
has its basis: the checksums of the learnt records below it. On another basis it does not exist either.
"""

import json
import os
import posixpath
import re
import uuid
import zlib
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, Self

import safetensors.numpy

from rsmdist.data.locations import file_system, is_uri, write_atomically
from rsmdist.errors import InputError, WorkError
from rsmdist.records import Record, split
from rsmdist.store.graph import learnt_below
from rsmdist.store.stages import Stage, fingerprint

FORMAT = 1
KEY, EPOCHS, TAG = "[0-9a-f]{24}", "[0-9]+(?:-partial)?", "[0-9a-f]{12}"  # the shapes of names
_MANIFEST_START = b'{"crc32": 0, "body": {"meta": '
_ARRAYS_START = b'{"__metadata__":{"writer":"rsmdist store"}'  # after the header's 8-byte length
_START = 64  # bytes, which hold either


class MissingError(LookupError):
    """A record is absent, or was damaged and has been dropped. Running its stage again cures it."""


@contextmanager
def needing_whole_records() -> Iterator[None]:
    """For commands that only read, and so cannot compute a record again."""
    try:
        yield
    except MissingError as error:
        raise WorkError(
            f"The store's copy of {error} is damaged or lost. Run the sweep again to recompute it."
        ) from error


@dataclass
class Store:
    location: str
    stage: Stage | None = None  # whose basis is written and checked
    checksums: dict[str, str] = field(default_factory=dict)  # workers inherit the driver's

    def __reduce__(self) -> tuple:
        """Each process connects with its own credentials."""
        return Store, (self.location, self.stage, self.checksums)

    def of(self, stage: Stage) -> Self:
        """The store, for the records of one stage."""
        return replace(self, stage=stage)

    def checksum(self, learnt: Stage) -> str | None:
        """None if it is lost, and empty if it is from a release that recorded no basis."""
        if learnt.name not in self.checksums and (found := self.manifest(learnt.name)):
            content = found.get("crc32", found["meta"])  # beside arrays, meta only names the worker
            self.checksums[learnt.name] = fingerprint(content) if "basis" in found else ""
        return self.checksums.get(learnt.name)

    def basis(self) -> dict[str, str | None]:
        below = learnt_below(self.stage) if self.stage else ()
        return {learnt.name: self.checksum(learnt) for learnt in below}

    @property
    def system(self) -> Any:
        return _connection(self.location, os.getpid())[0]

    @property
    def root(self) -> str:
        return _connection(self.location, os.getpid())[1].rstrip("/")

    def open(self, create: bool) -> None:
        """Check that the store can be reached and that this release can read it."""
        try:
            found = self.meta("format")
            if found is None and create:
                if self.is_foreign("format"):
                    raise FileExistsError(
                        "its format.json is not rsmdist's. Move that file, or choose another store."
                    )
                self.write("format", {"format": FORMAT})
        except Exception as error:  # each file system has kinds of its own
            raise InputError(f"Cannot use the store {self.location}: {error}") from error
        if found and found["format"] > FORMAT:
            raise InputError(f"{self.location} was written by a newer rsmdist. Upgrade to use it.")

    def write(self, name: str, record: Record) -> None:
        arrays, meta = split(record)
        manifest: dict[str, Any] = {"meta": meta, "basis": self.basis()}
        if manifest["basis"] and (old := self.manifest(name)) and not self._fits(old):
            self.remove(name)
        if arrays:
            data = safetensors.numpy.save(arrays, {"writer": "rsmdist store"})
            file = f"{name}.{uuid.uuid4().hex[:12]}.safetensors"
            self._put(file, data)
            manifest |= {"file": file, "size": len(data), "crc32": zlib.crc32(data)}
        body = json.dumps(manifest)
        wrapped = f'{{"crc32": {zlib.crc32(body.encode())}, "body": {body}}}'
        self._put(f"{name}.json", wrapped.encode())

    def meta(self, name: str) -> Record | None:
        """The record without its arrays; None if it is absent, visibly damaged or on another basis."""
        if not (manifest := self.manifest(name)) or not self._fits(manifest):
            return None
        if "file" in manifest:
            try:
                if self.system.size(f"{self.root}/{manifest['file']}") != manifest["size"]:
                    return None
            except FileNotFoundError:
                return None
        return manifest["meta"]

    def has(self, name: str) -> bool:
        return self.meta(name) is not None

    def read(self, name: str) -> Record:
        if not (manifest := self.manifest(name)) or not self._fits(manifest):
            raise MissingError(name)
        if "file" not in manifest:
            return manifest["meta"]
        data = self._get(manifest["file"])
        if len(data) != manifest["size"] or zlib.crc32(data) != manifest["crc32"]:
            self.remove(name)
            raise MissingError(name)
        return manifest["meta"] | safetensors.numpy.load(data)

    def children(self, folder: str, shape: str = f"{KEY}|{EPOCHS}") -> list[str]:
        """The names of this shape directly inside a folder."""
        try:
            paths = self.system.ls(f"{self.root}/{folder}", detail=False)
        except FileNotFoundError, NotADirectoryError:
            return []
        found = (re.fullmatch(rf"({shape})\.json", posixpath.basename(path)) for path in paths)
        return sorted(f"{folder}/{match[1]}" for match in found if match)

    def remove(self, name: str) -> None:
        manifest = self.manifest(name) or {}
        for file in filter(None, (f"{name}.json", manifest.get("file"))):
            with suppress(FileNotFoundError):
                self.system.rm_file(f"{self.root}/{file}")

    def manifest(self, name: str) -> dict[str, Any] | None:
        data = self._get(f"{name}.json")
        if not _without_numbers(data).startswith(_MANIFEST_START):
            return None
        with suppress(ValueError):
            wrapper = json.loads(data)
            if zlib.crc32(data.partition(b'"body": ')[2][:-1]) == wrapper["crc32"]:
                return wrapper["body"]
        return None

    def each[T](self, function: Callable[[str], T], names: Iterable[str]) -> dict[str, T]:
        """Many reads, side by side where each has to cross a network."""
        with ThreadPoolExecutor(16 if is_uri(self.location) else 1) as pool:
            return dict(pool.map(lambda name: (name, function(name)), names))

    def is_marked(self, file: str) -> bool:
        """Whether a file begins as only the store's own do."""
        start = self._get(file, _START)
        arrays = start.startswith(_ARRAYS_START, 8)
        return arrays or _without_numbers(start).startswith(_MANIFEST_START)

    def is_foreign(self, name: str) -> bool:
        """Whether a manifest's place is taken by something that is not even the stump of one."""
        start = _without_numbers(self._get(f"{name}.json"))
        return not _MANIFEST_START.startswith(start[: len(_MANIFEST_START)])

    def _fits(self, manifest: dict[str, Any]) -> bool:
        """While a learnt record is lost, nothing contradicts what was made from it."""
        then = manifest.get("basis", {})
        return all(now in (None, then.get(name, "")) for name, now in self.basis().items())

    def _get(self, file: str, end: int | None = None) -> bytes:
        try:
            return self.system.cat_file(f"{self.root}/{file}", end=end)
        except FileNotFoundError, IsADirectoryError:
            return b""

    def _put(self, file: str, data: bytes) -> None:
        path = f"{self.root}/{file}"
        if is_uri(self.location):
            self.system.pipe_file(path, data)
        else:
            write_atomically(path, data)


@lru_cache
def _connection(location: str, process: int) -> tuple[Any, str]:
    return file_system(location)  # a forked process needs its own


def _without_numbers(data: bytes) -> bytes:
    return re.sub(rb" [0-9]+", b" 0", data[:_START])
