"""Where an index's entries came from, and which of them are gone."""

import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache
from typing import Self

from rsmdist.data.inputs import Inputs
from rsmdist.data.locations import file_at, is_uri


@dataclass
class Origins:
    """Only local files are looked at between one indexing of their path and the next."""

    roots: dict[str, str] = field(default_factory=dict)  # by entry, the path that was indexed
    tables: dict[str, str] = field(default_factory=dict)  # by location, the version that was read

    @classmethod
    def of_names(cls, names: Iterable[str]) -> Self:
        """For an index that does not state them."""
        return cls({name: _file_of(name) for name in names})

    def update(self, inputs: Inputs) -> set[str]:
        """Take note of the inputs, and give the entries that are gone."""
        again, gone = tuple({f"{root}/" for root in inputs.roots}), self.checker()
        now = dict(zip(inputs.names, inputs.roots, strict=True))
        tables = {file.location: file.version for file in inputs.tables}
        absent = ((name, f"{root}/") for name, root in self.roots.items() if name not in now)
        stale = {n for n, at in absent if at.startswith(again) or _file_of(n) in tables or gone(n)}
        self.roots = {name: root for name, root in self.roots.items() if name not in stale} | now
        self.tables |= tables
        return stale

    def checker(self) -> Callable[[str], bool]:
        """Tells whether an entry's file was deleted.

        Without the folder around the indexed path, the index has moved or a disk is away.
        """
        missing = cache(lambda path: not is_uri(path) and not os.path.exists(path))

        def gone(name: str) -> bool:
            root = self.roots.get(name)
            if root is None or missing(os.path.dirname(root)):
                return False
            return missing(root) or (missing(_file_of(name)) and missing(name))

        return gone

    def changed(self) -> list[str]:
        files = (file_at(location) for location in self.tables if not is_uri(location))
        return [f.location for f in files if f and f.version != self.tables[f.location]]


def _file_of(name: str) -> str:
    return re.sub(r":\d+$", "", name)
