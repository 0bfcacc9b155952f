"""One look at each file: its digest, whether it can be used, and what its copies share with it."""

import json
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from rsmdist.data.copies import picture_print, text_print
from rsmdist.data.dataset import Item, Source, digest_of
from rsmdist.data.decoding import decode
from rsmdist.data.locations import read_file, write_atomically
from rsmdist.errors import InputError

BLOCK = 64  # files that one thread takes at a time


class Look(NamedTuple):
    digest: str
    likeness: str = ""  # see `copies`
    defect: str = ""
    encoding: str = ""


def document(data: bytes, encoding: str | None, name: str) -> tuple[str, str]:
    """A file's text and encoding."""
    text, used = decode(data, encoding, name)
    if "\0" in text[:1024].rstrip("\0"):
        raise InputError(f"{name} is not a plain text file.")
    return text, used


def look(item: Item, source: Source) -> Look:
    if item.file is None:
        if source.medium == "counts":
            return Look(item.digest)
        if source.medium == "images":
            return Look(digest_of(item.content), picture_print(item.content, item.name))
        return Look(digest_of(item.content), text_print(item.content.decode()))
    try:
        data, name = read_file(item.file.location), item.file.location
        if source.medium == "images":
            return Look(digest_of(data), picture_print(data, name))
        text, encoding = document(data, source.encoding, name)
    except InputError as error:
        return Look("", defect=str(error))
    return Look(digest_of(data), text_print(text), encoding=encoding)


def scan(
    items: list[Item], source: Source, memory: Path, advance: Callable[[int], None]
) -> list[Look]:
    """`memory` spares unchanged files. It is written only inside a work folder that exists."""
    if not any(item.file for item in items):
        return [look(item, source) for item in items]
    known: dict[str, list] = {}  # by location: the file's version, then its look
    with suppress(OSError, ValueError):
        known = json.loads(memory.read_bytes())

    def recall(item: Item) -> Look:
        version, *found = known.get(item.file.location, [None]) if item.file else [None]
        return Look(*found) if item.file and version == item.file.version else look(item, source)

    looks: list[Look] = []
    pool = ThreadPoolExecutor(min(32, 2 * (os.cpu_count() or 1)))
    try:
        tops = range(0, len(items), BLOCK)
        for block in pool.map(lambda top: [*map(recall, items[top : top + BLOCK])], tops):
            looks += block
            advance(len(block))
    finally:
        pool.shutdown(cancel_futures=True)
    whole = ((i.file, own) for i, own in zip(items, looks, strict=True) if not own.defect)
    now = {file.location: [file.version, *own] for file, own in whole if file}
    if now != known and memory.parents[1].is_dir():
        with suppress(OSError):
            write_atomically(memory, json.dumps(now).encode())
    return looks
