"""The files that a table's cells name."""

import posixpath
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from rsmdist.data.dataset import TEST, part_in
from rsmdist.data.decoding import fold
from rsmdist.data.locations import File, Listing, absolute, file_at, is_uri, list_files
from rsmdist.data.pictures import is_picture
from rsmdist.data.sheets import is_table
from rsmdist.errors import InputError, some

PROBES = 32  # cells that tell whether a column holds paths


class Finder:
    """Paths are relative to their table. Where they lead nowhere, names are sought below `folder`."""

    def __init__(self, folder: str, listing: Listing | None = None) -> None:
        self.folder, self.listing = folder, listing

    def files(self, table: str, names: Sequence[str], parts: Sequence[str]) -> list[File | None]:
        names = [name.strip().replace("\\", "/") for name in names]
        probes = names[:: 1 + len(names) // PROBES]
        if any(is_uri(name) or (name and file_at(_beside(table, name))) for name in probes):
            return [file_at(_beside(table, name)) if name else None for name in names]
        return [self._sought(table, name, part) for name, part in zip(names, parts, strict=True)]

    @cached_property
    def _index(self) -> dict[str, list[File]]:
        """By each tail of a path, with and without its suffix and its leading zeros."""
        self.listing = self.listing or list_files(self.folder)
        index = defaultdict(list)
        for file in self.listing.files:
            if not is_table(file.name):
                *folders, name = fold(file.name).split("/")
                stem = posixpath.splitext(name)[0]
                for form in {name, stem, f"\0{stem.lstrip('0')}"}:
                    for start in range(len(folders) + 1):
                        index["/".join([*folders[start:], form])].append(file)
        return index

    def _sought(self, table: str, name: str, part: str) -> File | None:
        pieces = fold(name).split("/")
        tails = ["/".join(pieces[start:]) for start in range(len(pieces))]
        tails += [f"\0{name.lstrip('0')}"] * name.isdigit()
        found = next(filter(None, map(self._index.get, tails)), [])
        for fits in (
            lambda file: is_picture(file.name),  # not the annotation beside it
            lambda file: part_in(file.parts[:-1]) == part,
            lambda file: (part_in(file.parts[:-1]) == TEST) == (part == TEST),
        ):
            found = [*filter(fits, found)] or found if len(found) > 1 else found
        if len(found) > 1:
            raise InputError(
                f"{table} names {name}, which could be {some([file.name for file in found])}. "
                "Write each file's path in the column that data.columns.path names."
            )
        return found[0] if found else None


def _beside(table: str, name: str) -> str:
    if is_uri(table) and not is_uri(name):
        return posixpath.join(posixpath.dirname(table), name)
    return absolute(name, Path(table).parent)
