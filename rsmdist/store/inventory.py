"""The files in a store's folders, and which of them the store can prove that it wrote."""

import re
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from fsspec.implementations.local import LocalFileSystem

from rsmdist.store.store import EPOCHS, KEY, TAG, Store

FEATURES = (
    "descriptors", "projection", "samples", "codebook", "words", "distances", "tokens",
    "vocabulary", "terms",
)  # fmt: skip
TRAINING = ("labels", "run", "model", "scores", "search", "progress")
_FILE = re.compile(
    rf"(?P<record>(?P<stage>\w+/{KEY})(/({KEY}|{EPOCHS}|suggestion-[0-9]+|verdict-{KEY}-[0-9]+))?)"
    rf"(\.json|(?P<loose>\.{TAG}\.safetensors|(\.json|\.{TAG}\.safetensors)\.{TAG}\.partial))"
)


class Owned(NamedTuple):
    file: str
    size: int
    stage: str | None  # None for what an interrupted or repeated write left behind

    @property
    def kind(self) -> str:
        return self.file.partition("/")[0]


def inventory(store: Store) -> tuple[list[Owned], list[str]]:
    """The store's own files, and the others. A name alone proves nothing."""
    sizes = dict(found for kind in FEATURES + TRAINING for found in _listing(store, kind))
    shaped = {file: match for file in sizes if sizes[file] and (match := _FILE.fullmatch(file))}
    manifests = store.each(store.manifest, {match["record"] for match in shaped.values()})
    owned = {}
    for file, match in shaped.items():
        manifest = manifests[match["record"]]
        if manifest and file in (f"{match['record']}.json", manifest.get("file")):
            owned[file] = Owned(file, sizes[file], match["stage"])
        elif match["loose"] and store.is_marked(file):
            owned[file] = Owned(file, sizes[file], None)
    return list(owned.values()), sorted(sizes.keys() - owned.keys())


def _listing(store: Store, name: str) -> Iterator[tuple[str, int]]:
    """Each file at or below a name, with its size. A link is not followed, and has none."""
    if not isinstance(store.system, LocalFileSystem):
        for path, info in store.system.find(f"{store.root}/{name}", detail=True).items():
            yield path[len(store.root) + 1 :], info["size"] * (info["type"] == "file")
        return
    with suppress(FileNotFoundError, PermissionError):
        status = (place := Path(store.root, name)).lstat()
        if stat.S_ISDIR(status.st_mode):
            for child in place.iterdir():
                yield from _listing(store, f"{name}/{child.name}")
        else:
            yield name, status.st_size * stat.S_ISREG(status.st_mode)
