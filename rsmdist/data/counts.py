"""A folder of ready counts: `train` and `test` as SciPy npz, Matrix Market or svmlight files.

`train.tags.npz` with `test.tags.npz` is a further source, named `tags`, for a second wing.
"""

import io
from typing import Any

import numpy as np
import scipy.sparse as sp

from rsmdist.data.classes import Names, from_cells
from rsmdist.data.dataset import TEST, TRAIN, UNSPLIT, Dataset, Item, Source, digest_of
from rsmdist.data.decoding import decode_text
from rsmdist.data.labels import check_label_matrix
from rsmdist.data.locations import File, Listing, file_at, list_files, naming_failure, read_bytes
from rsmdist.errors import InputError, counted

COUNT_SUFFIXES = ("npz", "mtx", "svm", "svmlight", "libsvm")
MAX_LENGTH = 2**24  # float32 counts whole numbers up to here
MAX_COLUMNS = 5_000_000


def read(source: Source, only: str = "") -> Dataset:
    """`only` is the stem of a folder's one part that is wanted."""
    lone = file_at(source.path)
    listing = Listing([lone], []) if lone else list_files(source.path)
    files = {file.name.lower(): file for file in listing.files if len(file.parts) == 1}
    stems = {TRAIN: source.train or TRAIN, TEST: source.test or TEST}
    if lone or only:
        stems = {UNSPLIT: lone.name.rsplit(".", 1)[0] if lone else only}
    found = {part: _sources(files, stem.lower()) for part, stem in stems.items()}
    for part, sources in found.items():
        if "words" not in sources:
            raise InputError(f"{source.path} has no {stems[part]}.npz, .mtx or .svmlight file.")
    if len({tuple(sources) for sources in found.values()}) > 1:
        raise InputError(f"{source.path}: the training and test sets have different sources.")
    used: list[File | None] = [file for sources in found.values() for file in sources.values()]
    loaded = {part: {n: read_matrix(f) for n, f in own.items()} for part, own in found.items()}
    labels, parts, notes = [], [], list[str]()
    for part, matrices in loaded.items():
        (words, inside), stem = matrices["words"], stems[part].lower()
        used.append(files.get(f"{stem}_labels.npy") or files.get(f"{stem}_labels.txt"))
        labels.append(_labels(used[-1], inside, words.shape[0], source.encoding))
        if {len(labels[-1])} != {matrix.shape[0] for matrix, _ in matrices.values()}:
            raise InputError(
                f"{source.path}: the {stems[part]} files differ in their number of rows."
            )
        parts += [part] * words.shape[0]
    counts = {}
    for name, (first, _) in loaded[parts[0]].items():
        own = [(found[part][name], *loaded[part][name]) for part in loaded]
        counts[name] = sp.vstack([fitted(*o, first.shape[1], notes) for o in own], format="csr")
    items = [Item(f"row {i}", digest=digest) for i, digest in enumerate(_digests(counts))]
    if all(isinstance(part, list) for part in labels):
        cells = [cell for part in labels for cell in part]
        dataset = from_cells(cells, source.label_separator).of(items, parts)
    else:
        used.append(classes := files.get("classes.txt"))
        names = [*filter(None, _lines(classes, source.encoding))] if classes else None
        dataset = _with_labels(items, labels, parts, names, source.path)
    dataset.counts, dataset.unused_files = counts, listing.unused(used)
    dataset.notes += notes
    return dataset


def read_matrix(file: File) -> tuple[sp.csr_array, list[Names] | None]:
    """The counts, and the labels if the format holds them. svmlight columns keep their numbers."""
    with naming_failure(file.location):
        stream = io.BytesIO(read_bytes(file.location))
    suffix, labels = file.location.lower()[-3:], None
    try:
        if suffix == "npz":
            matrix = sp.load_npz(stream)
        elif suffix == "mtx":
            from scipy.io import mmread

            matrix = mmread(stream, spmatrix=False)
        else:
            from sklearn.datasets import load_svmlight_file

            matrix, tuples = load_svmlight_file(stream, multilabel=True, zero_based=True)
            labels = [tuple(repr(label).removesuffix(".0") for label in row) for row in tuples]
            if any(abs(label) >= 2**53 for row in tuples for label in row):
                raise ValueError("labels of 16 digits or more cannot be told apart")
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
    if not (matrix.shape[0] and (matrix.data >= 0).all() and (matrix.sum(1) <= MAX_LENGTH).all()):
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


def fitted(
    file: File, matrix: sp.csr_array, labels: list[Names] | None, width: int, notes: list[str]
) -> sp.csr_array:
    """With the training rows' columns. svmlight, the format that has `labels`, states no width."""
    if labels is None and matrix.shape[1] != width:
        raise InputError(
            f"{file.location} has {matrix.shape[1]:,} columns, and the training rows {width:,}."
        )
    if beyond := int((matrix.indices >= width).sum()):
        notes.append(
            f"{file.location}: passing over {counted(beyond, 'count')} beyond the training rows' "
            f"{width:,} columns."
        )
    matrix.resize(matrix.shape[0], width)
    return matrix


def _lines(file: File, encoding: str | None) -> list[str]:
    text = decode_text(read_bytes(file.location), encoding, file.location)
    return [line.strip() for line in text.splitlines()]


def _labels(file: File | None, inside: list[Names] | None, rows: int, encoding: str | None) -> Any:
    """A list of cells, or an array of numbers."""
    if file is None:
        return inside or [None] * rows
    if file.name.lower().endswith(".txt"):
        lines = _lines(file, encoding)
        filled = [*filter(None, lines)]  # an empty line is a row only if the rows need it
        return lines[:rows] if len(filled) < rows and not any(lines[rows:]) else filled
    try:
        array = np.atleast_1d(np.load(io.BytesIO(read_bytes(file.location))))
    except (ValueError, OSError, EOFError) as error:
        raise InputError(f"{file.location} is not a readable array of labels.") from error
    return [(str(name),) for name in array] if array.dtype.kind == "U" else array


def _with_labels(
    items: list[Item], labels: list[Any], parts: list[str], names: list[str] | None, path: str
) -> Dataset:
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
        spans = zip(matrix.indptr, matrix.indptr[1:], strict=False)
        chunks.append([pairs[a:b].tobytes() + b"end" for a, b in spans])
    return [digest_of(*row) for row in zip(*chunks, strict=True)]
