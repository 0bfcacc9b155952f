"""Fingerprints of the files' contents, and a check that each can be read."""

import json
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from rsmdist.data.dataset import Item, digest_of
from rsmdist.data.decoding import MAX_FILE_BYTES, defect

BLOCK = 64  # files that one thread takes at a time


def scan(
    items: list[Item],
    medium: str,
    memory: Path | None,
    check: bool,
    advance: Callable[[int], None] = lambda _: None,
) -> tuple[list[Item], list[str]]:
    """The items with their digests, and each one's defect. `memory` spares unchanged files."""
    known: dict[str, list] = {}  # location: version, digest, defect or None if not checked
    if memory:
        with suppress(OSError, ValueError):
            known = json.loads(memory.read_text())

    def look(item: Item) -> list:
        if item.file is None:
            return ["", item.digest or digest_of(item.content), ""]
        entry = known.get(item.file.location)
        if entry and entry[0] == item.file.version and (entry[2] is not None or not check):
            return entry
        if item.file.size > MAX_FILE_BYTES:
            return ["", "", f"is over the limit of {MAX_FILE_BYTES >> 20} MiB"]
        try:
            data = item.read()
        except OSError as error:
            return ["", "", f"cannot be read ({error.strerror or error})"]
        return [item.file.version, digest_of(data), defect(data, medium) if check else None]

    entries: list[list] = []
    pool = ThreadPoolExecutor(min(32, 2 * (os.cpu_count() or 1)))
    try:
        for block in pool.map(
            lambda top: [*map(look, items[top : top + BLOCK])], range(0, len(items), BLOCK)
        ):
            entries += block
            advance(len(block))
    finally:
        pool.shutdown(cancel_futures=True)
    now = {
        item.file.location: entry for item, entry in zip(items, entries, strict=True) if item.file
    }
    if memory and now != known and memory.parents[1].is_dir():
        with suppress(OSError):
            memory.parent.mkdir(exist_ok=True)
            memory.write_text(json.dumps(now))
    items = [replace(item, digest=entry[1]) for item, entry in zip(items, entries, strict=True)]
    return items, [entry[2] or "" for entry in entries]
