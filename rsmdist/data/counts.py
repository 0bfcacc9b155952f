"""A folder of ready counts: `train` and `test` as SciPy npz, Matrix Market or svmlight files.

`train.tags.npz` with `test.tags.npz` is a further source, named `tags`, for a second wing.
"""

import io
from typing import Any

import numpy as np
import scipy.sparse as sp

from rsmdist.data.dataset import TEST, TRAIN, UNSPLIT, Dataset, Item, Source, digest_of, from_names
from rsmdist.data.decoding import decode_text
from rsmdist.data.labels import check_label_matrix
from rsmdist.data.locations import File, file_at, list_files, read_bytes
from rsmdist.data.table import split_labels
from rsmdist.errors import InputError

COUNT_SUFFIXES = ("npz", "mtx", "svm", "svmlight", "libsvm")
MAX_LENGTH = 2**24  # float32 counts whole numbers up to here
MAX_COLUMNS = 5_000_000


def read(source: Source) -> Dataset:
    lone = file_at(source.path)
    files = {
        f.parts[0].lower(): f
        for f in ([lone] if lone else list_files(source.path))
        if len(f.parts) == 1
    }
    stems = {TRAIN: source.train or TRAIN, TEST: source.test or TEST}
    if lone:
        stems = {UNSPLIT: lone.parts[0].rsplit(".", 1)[0]}
    found = {part: _sources(files, stem.lower()) for part, stem in stems.items()}
    for part, sources in found.items():
        if "words" not in sources:
            raise InputError(f"{source.path} has no {stems[part]}.npz, .mtx or .svmlight file.")
    if len({tuple(sources) for sources in found.values()}) > 1:
        raise InputError(f"{source.path}: the training and test sets have different sources.")
    loaded = {
        part: {n: read_matrix(f) for n, f in sources.items()} for part, sources in found.items()
    }
    labels, parts = [], []
    for part, matrices in loaded.items():
        rows = matrices["words"][0].shape[0]
        labels.append(_labels(files, stems[part].lower(), matrices["words"][1], rows))
        if {len(labels[-1])} != {matrix.shape[0] for matrix, _ in matrices.values()}:
            raise InputError(
                f"{source.path}: the {stems[part]} files differ in their number of rows."
            )
        parts += [part] * rows
    counts = {
        name: _stack([loaded[part][name] for part in loaded], source.path)
        for name in found[parts[0]]
    }
    items = [Item(f"row {i}", digest=digest) for i, digest in enumerate(_digests(counts))]
    names = _lines(files["classes.txt"]) if "classes.txt" in files else None
    dataset = _with_labels(items, labels, parts, names, source.path)
    dataset.counts = counts
    return dataset


def read_matrix(file: File) -> tuple[sp.csr_array, list[list[str]] | None]:
    """The counts, and the labels if the format holds them. svmlight columns keep their numbers."""
    stream, suffix, labels = io.BytesIO(read_bytes(file.location)), file.location.lower()[-3:], None
    try:
        if suffix == "npz":
            matrix = sp.load_npz(stream)
        elif suffix == "mtx":
            from scipy.io import mmread

            matrix = mmread(stream, spmatrix=False)
        else:
            from sklearn.datasets import load_svmlight_file

            matrix, tuples = load_svmlight_file(stream, multilabel=True, zero_based=True)
            labels = [[f"{label:g}" for label in row] for row in tuples]
        if max(matrix.shape) > 100 * MAX_COLUMNS or matrix.shape[1] > MAX_COLUMNS:
            raise ValueError(
                f"its shape {matrix.shape} is over the limit of {MAX_COLUMNS:,} columns"
            )
        matrix = sp.csr_array(matrix, dtype=np.float32)
        matrix.check_format()
    except Exception as error:  # each parser has kinds of its own
        raise InputError(f"{file.location} is not a readable count matrix: {error}.") from error
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    if (
        not matrix.shape[0]
        or not (matrix.data >= 0).all()
        or not (matrix.sum(1) <= MAX_LENGTH).all()
    ):
        raise InputError(
            f"{file.location} must hold rows of counts that are not negative, {MAX_LENGTH:,} at most in each."
        )
    return matrix, labels


def _sources(files: dict[str, File], stem: str) -> dict[str, File]:
    found = {}
    for name, file in sorted(files.items()):
        rest, _, suffix = name.rpartition(".")
        if suffix in COUNT_SUFFIXES and (rest == stem or rest.startswith(f"{stem}.")):
            found[rest[len(stem) + 1 :] or "words"] = file
    return found


def _stack(loaded: list[tuple[sp.csr_array, Any]], path: str) -> sp.csr_array:
    width = loaded[0][0].shape[1]
    for matrix, labels in loaded:
        if labels is not None:  # svmlight states no width; the training file's decides
            matrix.resize(matrix.shape[0], width)
        elif matrix.shape[1] != width:
            raise InputError(
                f"{path}: training rows have {width} columns, and test rows {matrix.shape[1]}."
            )
    return sp.vstack([matrix for matrix, _ in loaded], format="csr")


def _lines(file: File) -> list[str]:
    return [
        line.strip() for line in decode_text(read_bytes(file.location)).splitlines() if line.strip()
    ]


def _labels(files: dict[str, File], stem: str, inside: list[list[str]] | None, rows: int) -> Any:
    if file := files.get(f"{stem}_labels.npy"):
        try:
            array = np.load(io.BytesIO(read_bytes(file.location)))
        except (ValueError, OSError, EOFError) as error:
            raise InputError(f"{file.location} is not a readable array of labels.") from error
        return [[str(name)] for name in array] if array.dtype.kind == "U" else np.atleast_1d(array)
    if file := files.get(f"{stem}_labels.txt"):
        return split_labels(_lines(file), None)
    return inside or [[]] * rows


def _with_labels(
    items: list[Item], labels: list[Any], parts: list[str], names: list[str] | None, path: str
) -> Dataset:
    if all(isinstance(part, list) for part in labels):
        return from_names(items, [row for part in labels for row in part], parts)
    if any(isinstance(part, list) or part.shape[1:] != labels[0].shape[1:] for part in labels):
        raise InputError(f"{path}: training and test labels must both exist, in the same form.")
    array = np.concatenate(labels)
    if array.ndim == 2:
        check_label_matrix(array)
    elif array.ndim > 2 or not np.isin(array, np.arange(-1, len(names or array))).all():
        raise InputError(
            f"{path}: a label must be a line of classes.txt counted from 0, or -1 for none."
        )
    width = array.shape[1] if array.ndim == 2 else int(array.max()) + 1
    if names and array.ndim == 2 and len(names) != width:
        raise InputError(f"{path}: classes.txt has {len(names)} names for {width} label columns.")
    array = array.astype(np.int8 if array.ndim == 2 else np.int64)
    return Dataset(items, array, names or [str(i) for i in range(width)], np.array(parts, "U10"))


def _digests(counts: dict[str, sp.csr_array]) -> list[str]:
    chunks = []
    for matrix in counts.values():
        pairs = np.column_stack([matrix.indices.astype(np.int32), matrix.data.view(np.int32)])
        chunks.append(
            [
                pairs[a:b].tobytes() + b"end"
                for a, b in zip(matrix.indptr, matrix.indptr[1:], strict=False)
            ]
        )
    return [digest_of(*row) for row in zip(*chunks, strict=True)]
