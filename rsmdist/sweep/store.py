"""The content-addressed store, on a folder or an object store.

A record's arrays go into a file of a unique name, and then a manifest names that file with its
checksum. Without its manifest a record does not exist, so writes are atomic everywhere and a
duplicate writer is harmless.
"""

import json
import posixpath
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import safetensors.numpy

from rsmdist.data.locations import file_system, is_uri, write_atomically
from rsmdist.errors import InputError, WorkError
from rsmdist.records import Record, split

FORMAT = 1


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

    def __getstate__(self) -> dict[str, str]:
        return {"location": self.location}  # each process connects with its own credentials

    @cached_property
    def system(self) -> Any:
        return file_system(self.location)[0]

    @cached_property
    def root(self) -> str:
        return file_system(self.location)[1].rstrip("/")

    def open(self, create: bool) -> None:
        """Check that the store can be reached and that this release can read it."""
        try:
            found = self.meta("format")
            if found is None and create:
                self.write("format", {"format": FORMAT})
        except Exception as error:  # each file system has kinds of its own
            raise InputError(f"Cannot use the store {self.location}: {error}") from error
        if found and found["format"] > FORMAT:
            raise InputError(f"{self.location} was written by a newer rsmdist. Upgrade to use it.")

    def write(self, name: str, record: Record) -> None:
        arrays, meta = split(record)
        manifest: dict[str, Any] = {"meta": meta}
        if arrays:
            data, file = (
                safetensors.numpy.save(arrays),
                f"{name}.{uuid.uuid4().hex[:12]}.safetensors",
            )
            self._put(file, data)
            manifest |= {"file": file, "size": len(data), "crc32": zlib.crc32(data)}
        body = json.dumps(manifest)
        self._put(
            f"{name}.json", f'{{"crc32": {zlib.crc32(body.encode())}, "body": {body}}}'.encode()
        )

    def meta(self, name: str) -> Record | None:
        """The record without its arrays; None if it is absent or visibly damaged."""
        manifest = self.manifest(name)
        if manifest and "file" in manifest:
            try:
                if self.system.size(f"{self.root}/{manifest['file']}") != manifest["size"]:
                    return None
            except FileNotFoundError:
                return None
        return manifest and manifest["meta"]

    def has(self, name: str) -> bool:
        return self.meta(name) is not None

    def read(self, name: str) -> Record:
        if (manifest := self.manifest(name)) is None:
            raise MissingError(name)
        if "file" not in manifest:
            return manifest["meta"]
        data = self._get(manifest["file"])
        if len(data) != manifest["size"] or zlib.crc32(data) != manifest["crc32"]:
            self.remove(name)
            raise MissingError(name)
        return manifest["meta"] | safetensors.numpy.load(data)

    def children(self, folder: str) -> list[str]:
        """The names of the records directly inside a folder."""
        try:
            paths = self.system.ls(f"{self.root}/{folder}", detail=False)
        except FileNotFoundError:
            return []
        return sorted(
            f"{folder}/{posixpath.basename(path)[:-5]}" for path in paths if path.endswith(".json")
        )

    def remove(self, name: str) -> None:
        manifest = self.manifest(name) or {}
        for file in filter(None, (f"{name}.json", manifest.get("file"))):
            with suppress(FileNotFoundError):
                self.system.rm_file(f"{self.root}/{file}")

    def manifest(self, name: str) -> dict[str, Any] | None:
        data = self._get(f"{name}.json")
        with suppress(ValueError, KeyError, TypeError):
            wrapper = json.loads(data)
            if zlib.crc32(data.partition(b'"body": ')[2][:-1]) == wrapper["crc32"]:
                return wrapper["body"]
        return None

    def _get(self, file: str) -> bytes:
        try:
            return self.system.cat_file(f"{self.root}/{file}")
        except FileNotFoundError:
            return b""

    def _put(self, file: str, data: bytes) -> None:
        path = f"{self.root}/{file}"
        if is_uri(self.location):
            self.system.pipe_file(path, data)
        else:
            write_atomically(path, data)
