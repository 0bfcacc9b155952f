"""A table, or a folder with one for each part. Its columns are `path` or `text`, `label` and `split`."""

import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain

import numpy as np

from rsmdist.data import classes, groups
from rsmdist.data.classes import Cell, Labels, from_cells, from_names, identity
from rsmdist.data.dataset import (
    PART_NAMES,
    TEST,
    TRAIN,
    UNLABELLED,
    UNSPLIT,
    Columns,
    Dataset,
    Item,
    Source,
    part_in,
    words_in,
)
from rsmdist.data.grids import Table
from rsmdist.data.locations import File, Listing, file_at, is_folder, list_files
from rsmdist.data.matching import Finder
from rsmdist.data.sheets import SUFFIX, is_table, read_table
from rsmdist.errors import InputError, counted, some

USUAL = {role: [role] for role in ("path", "text", "split", "caption")}
USUAL["label"] = ["label", "labels"]
USUAL["group"] = []  # a column of that name may as well hold classes
NO_LABEL = UNLABELLED[0]


def read(source: Source) -> Dataset:
    listing = list_files(source.path) if is_folder(source.path) else None
    if not listing and (source.train or source.test):
        raise InputError("data.train and data.test name tables in a folder. Give it as data.path.")
    chosen = tables_in(listing, source) if listing else {source.path: UNSPLIT}
    finder = Finder(source.path if listing else posixpath.dirname(source.path), listing)
    wanted = [n for role in ("path", "text", "label") for n in source.columns.get(role, [role])]
    rows = _Rows(source, finder)
    for location, part in chosen.items():
        rows.add(read_table(location, wanted, source.encoding), part)
    dataset = rows.dataset()
    if finder.listing:
        used = [*(item.file for item in dataset.items), *map(file_at, chosen)]
        dataset.unused_files = finder.listing.unused(used)
    if not listing and (sibling := _test_table_beside(source.path)):
        dataset.notes.append(f"{sibling} is not used. To test on it, give the folder as data.path.")
    return dataset


def tables_in(listing: Listing, source: Source) -> dict[str, str]:
    """The location and the part of each table that is meant. A table's name or folder tells."""
    by_part = defaultdict(list)
    for file in listing.files:
        if is_table(file.name) and len(file.parts) <= 2 and "submission" not in file.name.lower():
            unlabelled = set(UNLABELLED) & set(words_in(file.name))
            by_part[NO_LABEL if unlabelled else part_in(file.parts)].append(file)
    for part, name in ((TRAIN, source.train), (TEST, source.test)):
        if name is not None:
            named = [f for f in listing.files if name.lower() in (f.name.lower(), _stem(f.name))]
            if not named:
                raise InputError(f"data.{part}: {source.path} has no table {name}.")
            for files in by_part.values():
                files[:] = [file for file in files if file not in named]
            by_part[part] = named
    loose = by_part.pop(UNSPLIT, [])
    by_part[TRAIN] = by_part[TRAIN] or loose
    if not by_part[TRAIN]:
        raise InputError(f"{source.path} has no table of training rows. Name it in data.train.")
    order = sorted(by_part, key=lambda part: part != TRAIN)
    sets = {part: _one_set(by_part[part], part, source.path) for part in order}
    chosen = {file.location: part for part, files in sets.items() for file in files}
    return chosen if len(set(chosen.values())) > 1 else dict.fromkeys(chosen, UNSPLIT)


def _stem(name: str) -> str:
    return SUFFIX.sub("", name).lower()


def _one_set(files: list[File], part: str, folder: str) -> list[File]:
    """One table, or its numbered shards. `train.csv` goes before `train_small.csv`."""
    for fits in (
        lambda file: _stem(file.parts[-1]) in PART_NAMES,
        lambda file: ".json" not in file.name.lower() or ".jsonl" in file.name.lower(),
        lambda file: {"label", "labels", "annotations"} & set(words_in(file.name)),
    ):
        files = [*filter(fits, files)] or files
    if len({re.sub(r"\d+", "", file.name) for file in files}) > 1:
        raise InputError(
            f"{folder} has several tables that could be the {part} rows: {some([f.name for f in files])}. "
            f"Name one in data.{TEST if part == TEST else TRAIN}, or remove the others."
        )
    return files


def _test_table_beside(location: str) -> str | None:
    folder, name = posixpath.split(location)
    sibling = f"{folder}/{re.sub('(?i)train', 'test', name)}"
    return sibling if sibling != location and file_at(sibling) else None


def columns_of(table: Table, source: Source, optional: Sequence[str] = ()) -> Columns:
    """The headings of each role that the table has."""
    found: Columns = {}
    for role, usual in USUAL.items():
        named = source.columns.get(role)
        headings = [*filter(None, map(table.find, usual if named is None else named))]
        if named and len(headings) < len(named) and (headings or role not in optional):
            raise InputError(
                f"data.columns.{role}: {table.location} has no column "
                f"{next(name for name in named if not table.find(name))!r}. "
                f"It has {some(list(table.columns), 20)}."
            )
        if headings:
            found[role] = list(dict.fromkeys(headings)) if named else headings[:1]
    for role in ("path", "text", "caption", "group"):  # none may give the labels away
        if both := set(found.get(role, ())) & set(found.get("label", ())):
            raise InputError(
                f"{table.location}: the column {min(both)!r} cannot be both {role} and label."
            )
    if "path" not in found and (source.medium == "images" or "text" not in found):
        role = "path" if source.medium == "images" else "text"
        raise InputError(
            f"{table.location} has no column {role}. It has {some(list(table.columns), 20)}. "
            f"Name yours in data.columns, such as {{{role}: Message, label: Topic}}."
        )
    if "text" in found and source.medium == "images":
        found.setdefault("caption", found.pop("text"))
    if "text" in found:
        found.pop("path", None)
    return found


def texts_in(table: Table, headings: Sequence[str]) -> list[str]:
    """Each row's cells under these headings, joined, in one form whichever program saved them."""
    columns = [[*map(_plain, table.columns[heading])] for heading in headings]
    if len(columns) == 1:
        return columns[0]
    rows = zip(*columns, strict=True) if columns else [()] * len(table.numbers)
    return ["\n".join(filter(None, cells)) for cells in rows]


def _plain(cell: Cell) -> str:
    text = cell if isinstance(cell, str) else " ".join(cell)
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).replace("\xa0", " ")
    return text.replace("\0", " ").strip()


def items_in(
    table: Table, columns: Columns, finder: Finder, parts: Sequence[str], prefix: str
) -> list[Item]:
    """One for each row. A text is named `PREFIX:ROW`, and a file that is not there has no `file`."""
    captions = texts_in(table, columns.get("caption", ()))
    if "text" in columns:
        rows = zip(table.numbers, texts_in(table, columns["text"]), captions, strict=True)
        return [Item(f"{prefix}:{n}", None, t.encode(errors="replace"), c) for n, t, c in rows]
    names = [" ".join(c) if isinstance(c, tuple) else c for c in table.columns[columns["path"][0]]]
    files = finder.files(table.location, names, parts)
    entries = zip(names, files, captions, strict=True)
    return [Item(name.strip(), file, caption=caption) for name, file, caption in entries]


def without_empty_rows(table: Table) -> Table:
    columns = list(table.columns.values())
    empty = set(range(len(table.numbers)))
    for column in columns:
        empty = {i for i in empty if isinstance(cell := column[i], str) and not cell.strip()}
    if not empty:
        return table
    if not (kept := [i for i in range(len(table.numbers)) if i not in empty]):
        raise InputError(f"{table.location} has no rows below its header.")
    cells = {heading: [column[i] for i in kept] for heading, column in table.columns.items()}
    return Table(table.location, cells, [table.numbers[i] for i in kept], table.notes)


def lost_files(table: Table, items: list[Item]) -> str:
    rows = zip(items, table.numbers, strict=True)
    lost = [f"{item.name or 'an empty path'} (row {n})" for item, n in rows if not item.file]
    return f"{table.location} names files that do not exist: {some(lost)}." if lost else ""


class _Rows:
    """The rows of one table after another. The first table says which columns there are."""

    def __init__(self, source: Source, finder: Finder) -> None:
        self.source, self.finder = source, finder
        self.items: list[Item] = []
        self.parts: list[str] = []
        self.cells: dict[str, list[Cell | None]] = {}  # by label column
        self.groups: list[np.ndarray] = []
        self.likely_group: str | None = None
        self.tables: list[tuple[str, Sequence[int]]] = []
        self.columns: Columns = {}
        self.unused: dict[str, None] = {}
        self.notes: list[str] = []
        self.problems: list[str] = []

    def add(self, table: Table, part: str) -> None:
        table = without_empty_rows(table)
        optional = ("label", "split", "group") if part in (TEST, NO_LABEL) else ()
        columns = columns_of(table, self.source, optional)
        if not self.tables:
            self.columns = columns
            names = self.source.columns.get("label", columns.get("label", ()))
            self.cells = {name: [] for name in names}
        elif part != TEST and part != NO_LABEL and self.cells and "label" not in columns:
            raise InputError(f"{table.location} has no column {some(list(self.cells))}.")
        parts = _parts(table, columns, part)
        name = posixpath.basename(table.location)
        items = items_in(table, columns, self.finder, parts, name)
        if "path" in columns:
            self.problems += filter(None, [lost_files(table, items)])
        elif not (filled := sum(bool(item.content) for item in items)):
            raise InputError(
                f"{table.location}: the column {some(columns['text'])} is empty in every row. "
                "Fill it, or name another in data.columns.text."
            )
        elif filled < len(items):
            self.notes.append(f"{table.location} has {counted(len(items) - filled, 'empty text')}.")
        own = [table.columns[heading] for heading in columns.get("label", ())]
        tests = [i for i, where in enumerate(parts) if where == TEST]
        told = any(c[i] not in ("", (), "-1") for c in own for i in tests)  # -1: withheld
        blind = {NO_LABEL} if told else {NO_LABEL, TEST}
        for i, cells in enumerate(self.cells.values()):
            column: Sequence[Cell | None] = own[i] if own else [None] * len(parts)
            cells += [None if p in blind else cell for cell, p in zip(column, parts, strict=True)]
        self.items += items
        self.parts += parts
        self.tables.append((table.location, table.numbers))
        self.notes += table.notes
        used = set(chain.from_iterable(columns.values()))
        self.unused |= {heading: None for heading in table.columns if heading not in used}
        self._add_groups(table, columns.get("group", []))

    def _add_groups(self, table: Table, headings: list[str]) -> None:
        if named := self.source.columns.get("group"):
            if not headings:
                self.notes.append(f"{table.location} has no column {some(named)} for the groups.")
            cells = [texts_in(table, [own] if own else []) for own in map(table.find, named)]
            self.groups.append(groups.names_of(cells))
        elif named is None and len(self.tables) == 1:
            likely = (h for h in self.unused if groups.looks_like_one(h, table.columns[h]))
            self.likely_group = next(likely, None)

    def dataset(self) -> Dataset:
        parts = self.parts
        if "path" in self.columns and set(parts) == {UNSPLIT}:
            parts = _by_folder(self.items, self.finder.folder)
        rest = TRAIN if set(parts) - {UNSPLIT, NO_LABEL} else UNSPLIT
        settled = [rest if part in (UNSPLIT, NO_LABEL) else part for part in parts]
        dataset = self._labels().of(self.items, settled)
        dataset.notes, dataset.problems = self.notes + dataset.notes, self.problems
        dataset.columns, dataset.unused_columns = self.columns, list(self.unused)
        dataset.groups = np.concatenate(self.groups) if self.groups else None
        dataset.likely_group = self.likely_group
        if "path" not in self.columns:
            return dataset
        return _one_row_each(dataset.take(np.flatnonzero([bool(i.file) for i in self.items])))

    def _labels(self) -> Labels:
        columns, separator = list(self.cells.values()), self.source.label_separator
        if len(columns) < 2:
            return from_cells(columns[0] if columns else [None] * len(self.items), separator)
        if any(classes.are_flags(column) and any(column) for column in columns):
            return classes.from_flags(self.cells, self._place)
        rows = zip(*columns, strict=True)  # each column holds a name
        names = [None if None in row else tuple(_plain(c or "") for c in row) for row in rows]
        return from_cells(names, separator)

    def _place(self, row: int) -> str:
        places = [f"{location}, row {n}" for location, numbers in self.tables for n in numbers]
        return places[row]


def _parts(table: Table, columns: Columns, part: str) -> list[str]:
    if part or "split" not in columns:
        columns.pop("split", None)
        return [part] * len(table.numbers)
    cells = texts_in(table, columns["split"])
    names = PART_NAMES | dict.fromkeys(UNLABELLED, NO_LABEL) | {"": UNSPLIT}
    found = {cell: names.get(identity(cell)) for cell in dict.fromkeys(cells)}
    if wrong := [cell for cell, name in found.items() if name is None]:
        raise InputError(
            f"{table.location}, row {table.numbers[cells.index(wrong[0])]}: split must be train, "
            f"validation, test or unlabelled, not {wrong[0]!r}. "
            "To pass over the column, set data.columns.split to []."
        )
    return [found[cell] or UNSPLIT for cell in cells]


def _by_folder(items: list[Item], folder: str) -> list[str]:
    """Without a split column, files in folders such as `train` and `test` keep that split."""
    below = (i.file.location.removeprefix(f"{folder}/") if i.file else "train/" for i in items)
    tops = [path.split("/")[:-1][:2] for path in below]
    known = {key: part_in(key[::-1]) for key in set(map(tuple, tops))}
    parts = [known[tuple(top)] for top in tops]
    return parts if {TRAIN, TEST} <= set(parts) and all(parts) else [UNSPLIT] * len(items)


def _one_row_each(dataset: Dataset) -> Dataset:
    """A file that stands in several rows with different labels has all of them."""
    rows = defaultdict(list)
    for row, item in enumerate(dataset.items):
        rows[item.file and item.file.location, dataset.parts[row]].append(row)
    if dataset.labels.ndim == 2 or len(rows) == len(dataset.items):
        return dataset
    labels = (sorted(set(dataset.labels[own])) for own in rows.values())
    names = [tuple(dataset.classes[i] for i in own if i >= 0) or None for own in labels]
    if not (several := sum(len(found or ()) > 1 for found in names)):
        return dataset
    dataset = dataset.take(np.array([own[0] for own in rows.values()]))
    dataset.labels = from_names(names).values
    files = counted(several, "file")
    dataset.notes.append(f"Joining the rows of each file, which gives several labels to {files}.")
    return dataset
