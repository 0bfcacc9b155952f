"""What a user hands to a trained model: files, folders, tables or count matrices."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from rsmdist.data import table
from rsmdist.data.dataset import Item, Source, some
from rsmdist.data.decoding import IMAGE_SUFFIXES, decode_text, defect, read_file
from rsmdist.data.locations import File, absolute, file_at, list_files
from rsmdist.errors import InputError


class Inputs(NamedTuple):
    names: list[str]
    contents: Any  # the locations of images, the bytes of documents, or a matrix of counts
    captions: list[str] | None = None

    def previews(self) -> list[str]:
        """The start of each document, to know it by."""
        texts = (
            [decode_text(c) if isinstance(c, bytes) else "" for c in self.contents]
            if isinstance(self.contents, list)
            else [""] * len(self.names)
        )
        return [" ".join(text[:200].split())[:60] for text in texts]


def as_list(things: Any) -> list[Any]:
    """Documents or images, from any sequence or from a data frame of one column."""
    if hasattr(things, "columns"):
        if len(things.columns) != 1:
            raise InputError(f"Give one column of the data frame, not {len(things.columns)}.")
        things = things[things.columns[0]]
    return list(things)


def gather(paths: Sequence[str], medium: str, columns: dict[str, str]) -> Inputs:
    """`columns` are the headings of the table that the model was trained on."""
    if medium == "counts":
        return _counts(paths)
    files = [named for path in paths for named in _files_in(path, medium)]
    items = [item for name, file in files for item in _items(name, file, medium, columns)]
    if not items:
        raise InputError(
            f"{some(paths)} holds no {'images' if medium == 'images' else 'documents'}."
        )
    contents = [_content(item, medium) for item in items]
    return Inputs([item.name for item in items], contents, [item.caption for item in items])


def _file(path: str) -> File | None:
    return file_at(absolute(path, Path.cwd()))


def _files_in(path: str, medium: str) -> list[tuple[str, File]]:
    """A file, or the files in a folder, each with its name as the user would type it."""
    if file := _file(path):
        return [(path, file)]
    files = list_files(absolute(path, Path.cwd()))
    if medium == "images":
        files = [file for file in files if file.location.lower().endswith(IMAGE_SUFFIXES)]
    return [("/".join([path.rstrip("/"), *file.parts]), file) for file in files]


def _items(path: str, file: File, medium: str, columns: dict[str, str]) -> list[Item]:
    if not path.lower().endswith(table.TABLE_SUFFIXES):
        return [Item(path, file)]
    headings = {heading for _, row in table.read_rows(file.location) for heading in row}
    wanted = {
        role: columns[role]
        for role in ("path", "text", "caption")
        if columns.get(role, "").strip().casefold() in headings - {""}
    }
    if not wanted.keys() & {"path", "text"} and not headings & {"path", "text"}:
        raise InputError(
            f"{path} needs a column {' or '.join(filter(None, (columns.get('text'), columns.get('path'), 'text', 'path')))}."
        )
    dataset = table.read(Source(file.location, medium, columns=wanted, label_separator="none"))
    if dataset.problems:
        raise InputError("\n".join(dataset.problems))
    return [
        replace(
            item, name=item.file.location if item.file else f"{path}:{item.name.rpartition(':')[2]}"
        )
        for item in dataset.items
    ]


def _content(item: Item, medium: str) -> str | bytes:
    if item.file is None:
        return item.content
    if medium == "images":
        return item.file.location
    if why := defect(data := read_file(item.file.location), medium):
        raise InputError(f"{item.name} {why}, and this model takes documents.")
    return data


def _counts(paths: Sequence[str]) -> Inputs:
    import scipy.sparse as sp

    from rsmdist.data.counts import read_matrix

    names, matrices = [], []
    for path in paths:
        if (file := _file(path)) is None:
            raise InputError(f"{path} is not a file. This model takes npz, mtx or svmlight counts.")
        matrices.append(read_matrix(file)[0])
        names += [f"{path}:{row}" for row in range(1, matrices[-1].shape[0] + 1)]
    if len({matrix.shape[1] for matrix in matrices}) > 1:
        raise InputError(f"{some(paths)} differ in their number of columns.")
    return Inputs(names, sp.vstack(matrices, format="csr"))
