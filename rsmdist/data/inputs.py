"""What a user hands to a trained model: files, folders, tables or count matrices."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from rsmdist.data import table
from rsmdist.data.dataset import Item, Source, some
from rsmdist.data.decoding import IMAGE_SUFFIXES, defect, read_file
from rsmdist.data.locations import File, absolute, file_at, list_files
from rsmdist.errors import InputError


class Inputs(NamedTuple):
    names: list[str]
    contents: Any  # the locations of images, the bytes of documents, or a matrix of counts
    captions: list[str] | None = None


def gather(paths: Sequence[str], medium: str, columns: dict[str, str]) -> Inputs:
    """`columns` are the headings of the table that the model was trained on."""
    if medium == "counts":
        return _counts(paths)
    items = [item for path in paths for item in _items(path, medium, columns)]
    if not items:
        raise InputError(
            f"{some(paths)} holds no {'images' if medium == 'images' else 'documents'}."
        )
    contents = [_content(item, medium) for item in items]
    return Inputs([item.name for item in items], contents, [item.caption for item in items])


def _file(path: str) -> File | None:
    return file_at(absolute(path, Path.cwd()))


def _items(path: str, medium: str, columns: dict[str, str]) -> list[Item]:
    if (file := _file(path)) is None:
        files = list_files(absolute(path, Path.cwd()))
        if medium == "images":
            files = [file for file in files if file.location.lower().endswith(IMAGE_SUFFIXES)]
        return [Item("/".join([path.rstrip("/"), *file.parts]), file) for file in files]
    if not path.lower().endswith(table.TABLE_SUFFIXES):
        return [Item(path, file)]
    wanted = {role: name for role, name in columns.items() if role not in ("label", "split")}
    dataset = table.read(Source(file.location, medium, columns=wanted, label_separator="none"))
    if dataset.problems:
        raise InputError("\n".join(dataset.problems))
    return dataset.items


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
