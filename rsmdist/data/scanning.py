"""One look at each file: its digest, whether it can be used, and what its copies share with it."""

import json
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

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


NEW = Look("")  # of a file that is yet to be read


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


def look_at_all(items: list[Item], source: Source) -> list[Look]:
    return [look(item, source) for item in items]


class Scanner:
    """Where the costly parts of reading are done: here, in this process."""

    def look(self, items: list[Item], source: Source) -> Iterator[tuple[int, list[Look]]]:
        """Each block's first position and its looks, in any order."""
        pool = ThreadPoolExecutor(min(32, 2 * (os.cpu_count() or 1)))
        try:
            tops = range(0, len(items), BLOCK)
            yield from pool.map(lambda t: (t, look_at_all(items[t : t + BLOCK], source)), tops)
        finally:
            pool.shutdown(cancel_futures=True)

    def compute(self, function: Callable[..., Any], *args: Any) -> Any:
        return function(*args)


HERE = Scanner()


def scan(
    items: list[Item],
    source: Source,
    memory: Path,
    advance: Callable[[int], None],
    scanner: Scanner,
) -> list[Look]:
    """`memory` spares unchanged files. It is written only inside a work folder that exists."""
    if source.medium != "images" and not any(item.file for item in items):
        return look_at_all(items, source)
    known: dict[str, list] = {}  # by location: the file's version, then its look
    with suppress(OSError, ValueError):
        known = json.loads(memory.read_bytes())

    def recall(item: Item) -> Look:
        found = known.get(item.file.location) if item.file else None
        return Look(*found[1:]) if item.file and found and found[0] == item.file.version else NEW

    looks = [*map(recall, items)]
    new = [row for row, own in enumerate(looks) if own is NEW]
    advance(len(items) - len(new))
    for top, block in scanner.look([items[row] for row in new], source):
        for row, own in zip(new[top : top + len(block)], block, strict=True):
            looks[row] = own
        advance(len(block))
    whole = ((i.file, own) for i, own in zip(items, looks, strict=True) if not own.defect)
    now = {file.location: [file.version, *own] for file, own in whole if file}
    if now != known and memory.parents[1].is_dir():
        with suppress(OSError):
            write_atomically(memory, json.dumps(now).encode())
    return looks
