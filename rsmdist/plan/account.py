"""What was understood of the data, for people and for programs."""

import posixpath
from collections import Counter
from typing import Any

import numpy as np

from rsmdist.errors import counted, printable, some
from rsmdist.plan.corpus import Corpus

CLASSES_SHOWN, FILES_SHOWN = 100, 20


def account(corpus: Corpus) -> dict[str, Any]:
    """The `train` rows include the `unlabelled` ones."""
    dataset, rows = corpus.dataset, corpus.parts
    sizes = dataset.class_sizes(np.arange(len(dataset.items))).tolist()
    return {
        "data": {
            "rows": {
                "train": len(rows.train) + len(rows.unlabelled),
                "validation": len(rows.validation),
                "test": len(rows.test),
            },
            "unlabelled": len(rows.unlabelled),
            "classes": dataset.classes,
            "multilabel": dataset.labels.ndim == 2,
        },
        "objective": corpus.objective,
        "class_sizes": dict(zip(dataset.classes, sizes, strict=True)),
        "columns": dataset.columns,
        "passed_over": {"columns": dataset.unused_columns, "files": dataset.unused_files},
        "notes": dataset.notes,
    }


def in_words(name: str, corpus: Corpus) -> str:
    found, dataset = account(corpus), corpus.dataset
    lines = [f"{name}: {corpus.summary()}"]
    if sizes := [f"{label} ({size:,})" for label, size in found["class_sizes"].items()]:
        how_many = "any number" if found["data"]["multilabel"] else "one"
        lines.append(f"Classes, {how_many} to a row: {some(sizes, CLASSES_SHOWN)}")
    if used := [f"{role} from {some(own, CLASSES_SHOWN)}" for role, own in dataset.columns.items()]:
        lines.append(f"Columns: {'; '.join(used)}")
    if columns := dataset.unused_columns:
        names = some(columns, len(columns))
        lines.append(f"Passing over {counted(len(columns), 'column')}: {names}")
    if files := dataset.unused_files:
        kinds = Counter(map(_kind, files))  # a lone labels.csv must not hide among many others
        files = sorted(files, key=lambda file: kinds[_kind(file)])
        more = " (plan --format json lists them all)" * (len(files) > FILES_SHOWN)
        names = some(files, FILES_SHOWN)
        lines.append(f"Passing over {counted(len(files), 'file')}: {names}{more}")
    return "\n".join([*lines, *(f"Note: {printable(note)}" for note in dataset.notes)])


def _kind(file: str) -> tuple[str, int]:
    return posixpath.splitext(file)[1].lower(), file.count("/")
