"""What a user hands to a trained model: files, folders, tables or count matrices."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from rsmdist.data.dataset import UNSPLIT, Columns, Source
from rsmdist.data.grids import Table
from rsmdist.data.locations import File, absolute, file_at, list_files, read_file
from rsmdist.data.matching import Finder
from rsmdist.data.pictures import is_picture
from rsmdist.data.scanning import document
from rsmdist.data.sheets import is_table, read_table
from rsmdist.data.table import columns_of, items_in, lost_files, without_empty_rows
from rsmdist.errors import InputError, counted, some


class Expected(NamedTuple):
    """What a model knows of its training data's form."""

    medium: str
    columns: Columns
    encoding: str | None = None
    from_table: bool = False
    captioned: bool = False
    width: int = 0  # of counts
    separator: str | None = None  # of labels


@dataclass
class Inputs:
    names: list[str] = field(default_factory=list)
    contents: Any = field(default_factory=list)  # images' locations, UTF-8 documents, or counts
    captions: list[str] = field(default_factory=list)
    roots: list[str] = field(default_factory=list)  # the path that led to each
    tables: list[File] = field(default_factory=list)  # the files that hold rows
    notes: list[str] = field(default_factory=list)

    def previews(self) -> list[str]:
        """The start of each document, to know it by."""
        if not isinstance(self.contents, list):
            return [""] * len(self.names)
        starts = (c[:800] if isinstance(c, bytes) else b"" for c in self.contents)
        return [" ".join(start.decode(errors="ignore").split())[:60] for start in starts]


def as_list(things: Any) -> list[Any]:
    """Documents or images, from any sequence or from a data frame of one column."""
    if hasattr(things, "columns"):
        if len(things.columns) != 1:
            raise InputError(f"Give one column of the data frame, not {len(things.columns)}.")
        things = things[things.columns[0]]
    return list(things)


def gather(paths: Sequence[str], expected: Expected) -> Inputs:
    if expected.medium == "counts":
        return _counts(paths, expected.width)
    inputs, guessed = Inputs(), []

    def add(name: str, file: File, caption: str = "") -> None:
        content: str | bytes = file.location
        if expected.medium == "text":
            text, used = document(read_file(file.location), expected.encoding, name)
            content = text.encode(errors="replace")
            if used != expected.encoding and "utf" not in used:
                guessed.append(f"{name} as {used}")
        inputs.names.append(name)
        inputs.contents.append(content)
        inputs.captions.append(caption)

    for path in paths:
        for name, file in _files_in(path, expected.medium, inputs.notes):
            if not _holds_rows(file, expected):
                add(name, file)
                continue
            table, columns = _table(file, expected, inputs.notes)
            finder = Finder(posixpath.dirname(file.location))
            items = items_in(table, columns, finder, [UNSPLIT] * len(table.numbers), name)
            if "path" in columns and (lost := lost_files(table, items)):
                raise InputError(lost)
            inputs.tables.append(file)
            for item in items:
                if item.file:
                    add(item.file.location, item.file, item.caption)
                else:
                    inputs.names.append(item.name)
                    inputs.contents.append(item.content)
                    inputs.captions.append(item.caption)
        inputs.roots += [path] * (len(inputs.names) - len(inputs.roots))
    if not inputs.names:
        kind = "images" if expected.medium == "images" else "documents"
        raise InputError("\n".join([f"{some(paths)} holds no {kind}.", *inputs.notes]))
    if guessed:
        inputs.notes.append(f"Reading {some(guessed)}. If that is wrong, pass --encoding.")
    if expected.captioned and not any(inputs.captions):
        inputs.notes.append("This model also reads a table's caption column, and got no captions.")
    return inputs


def _file(path: str) -> File | None:
    return file_at(absolute(path, Path.cwd()))


def _files_in(path: str, medium: str, notes: list[str]) -> list[tuple[str, File]]:
    """A file, or the files in a folder, each with its name as the user would type it."""
    if file := _file(path):
        return [(path, file)]
    listing = list_files(absolute(path, Path.cwd()))
    files = [file for file in listing.files if medium != "images" or is_picture(file.name)]
    if unused := listing.unused(files):
        notes.append(f"Passing over {counted(len(unused), 'file')} in {path}: {some(unused)}.")
    return [(f"{path.rstrip('/')}/{file.name}", file) for file in files]


def _holds_rows(file: File, expected: Expected) -> bool:
    """A folder of documents may hold JSON objects."""
    documents = expected.medium == "text" and not expected.from_table
    if documents and file.name.lower().endswith(".json"):
        return read_file(file.location).lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"[")
    return is_table(file.name)


def _table(file: File, expected: Expected, notes: list[str]) -> tuple[Table, Columns]:
    """With the training table's headings, or else the usual ones. Labels and splits play no part."""
    roles = ("path",) if expected.medium == "images" else ("text", "path")
    wanted = [*(name for role in roles for name in expected.columns.get(role, ())), *roles]
    table = read_table(file.location, wanted, expected.encoding)
    if not any(map(table.find, wanted)):
        raise InputError(
            f"{file.location} needs a column {' or '.join(dict.fromkeys(wanted))}. "
            f"It has {some(list(table.columns), 20)}."
        )
    own: Columns = {"label": [], "split": []}
    for role in ("path", "text", "caption"):
        names = expected.columns.get(role, [role])
        missing = [name for name in names if not table.find(name)]
        if 0 < len(missing) < len(names):
            raise InputError(
                f"{file.location} lacks the column {some(missing)}. The model reads {some(names, 20)} "
                f"together, or one column named {role}."
            )
        if any(map(table.find, names or expected.columns.get("path", ["path"]))):
            own[role] = names
    columns = columns_of(table, Source(file.location, expected.medium, columns=own))
    if len(table.columns) > 1 or "path" in columns:  # in a lone column, an empty row is a text
        numbers, table = table.numbers, without_empty_rows(table)
        if empty := sorted(set(numbers) - set(table.numbers)):
            notes.append(f"{file.location}: passing over the empty row {some([*map(str, empty)])}.")
    notes += table.notes
    return table, columns


def _counts(paths: Sequence[str], width: int) -> Inputs:
    import scipy.sparse as sp

    from rsmdist.data.counts import fitted, read_matrix

    inputs = Inputs()
    for path in paths:
        if (file := _file(path)) is None:
            raise InputError(f"{path} is not a file. This model takes npz, mtx or svmlight counts.")
        inputs.contents.append(matrix := fitted(file, *read_matrix(file), width, inputs.notes))
        inputs.names += [f"{path}:{row}" for row in range(1, matrix.shape[0] + 1)]
        inputs.roots += [path] * matrix.shape[0]
        inputs.tables.append(file)
    inputs.contents = sp.vstack(inputs.contents, format="csr")
    return inputs
