"""Labelled data for a trained model, in any format that a sweep reads."""

import posixpath
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from rsmdist.data import counts
from rsmdist.data.classes import identity
from rsmdist.data.dataset import TEST, TRAIN, VALIDATION, Columns, Dataset, Source
from rsmdist.data.inputs import Expected
from rsmdist.data.layouts import look_at
from rsmdist.data.locations import absolute, file_at, list_files
from rsmdist.data.readers import FORMATS
from rsmdist.data.sheets import is_table
from rsmdist.errors import InputError, counted, some


def read_labelled(path: str, expected: Expected, classes: list[str]) -> Dataset:
    """The rows that have labels. Their classes are the model's, followed by those that it lacks."""
    dataset = _read(absolute(path, Path.cwd()).rstrip("/"), expected, classes)
    if dataset.problems:
        raise InputError(" ".join(dataset.problems))
    if not (usable := dataset.labelled).any():
        raise InputError(f"No row of {path} has a label. `rsmdist predict` takes such data.")
    tested = (usable & (dataset.parts == TEST)).any()  # a refit learns the validation rows too
    training = usable & np.isin(dataset.parts, [TRAIN, VALIDATION] if tested else [TRAIN])
    training &= (usable & ~training).any()  # a lone training part must be what is meant
    unused = {
        "unlabelled row": [dataset.items[row].name for row in np.flatnonzero(~usable)],
        "training row": [dataset.items[row].name for row in np.flatnonzero(training)],
        "file": dataset.unused_files,
    }
    for what, names in unused.items():
        dataset.notes += [f"Passing over {counted(len(names), what)}: {some(names)}."] * bool(names)
    dataset = dataset.take(np.flatnonzero(usable & ~training))
    _renumber(dataset, classes)
    return dataset


def _read(location: str, expected: Expected, classes: list[str]) -> Dataset:
    """By the model's classes or its table's headings, or else as `init` would."""
    source = Source(location, expected.medium, encoding=expected.encoding)
    if expected.medium != "counts" and not file_at(location):
        files = list_files(location).files
        tops = {identity(own.parts[0]) for own in files if len(own.parts) > 1}
        if tops & set(map(identity, classes)) and not any(is_table(own.name) for own in files):
            return FORMATS["folders"].read(source)
    if expected.medium == "counts" and (part := _lone_part(location)):
        return counts.read(replace(source, path=part[0]), only=part[1])
    if expected.from_table:
        with suppress(InputError):
            columns: Columns = expected.columns | {"group": []}
            source = replace(source, columns=columns, label_separator=expected.separator)
            if (found := FORMATS["table"].read(source)).classes:
                return found
    layout = look_at(location, {"encoding": expected.encoding})
    if layout.medium != expected.medium:
        raise InputError(
            f"This model takes {expected.medium}, but {location} holds {layout.medium}."
        )
    found = layout.read()
    if found.counts and (file := file_at(location)):  # a lone file with labels is svmlight
        found.counts["words"] = counts.fitted(
            file, found.counts["words"], [], expected.width, found.notes
        )
    return found


def _lone_part(location: str) -> tuple[str, str] | None:
    """The folder and the stem of a matrix with its labels beside it, if there is no other part."""
    if file_at(location):
        stem = location.rsplit(".", 1)[0]
        labelled = any(file_at(f"{stem}_labels.{end}") for end in ("npy", "txt"))
        return posixpath.split(stem) if labelled and not location.endswith(".svmlight") else None
    names = (file.name.lower().rpartition("_labels.") for file in list_files(location).files)
    stems = {stem for stem, _, end in names if stem and end in ("npy", "txt")}
    return (location, stems.pop()) if len(stems) == 1 and TRAIN not in stems else None


def _renumber(dataset: Dataset, classes: list[str]) -> None:
    numbers = {identity(name): number for number, name in enumerate(classes)}
    unseen = [name for name in dataset.classes if identity(name) not in numbers]
    numbers |= {identity(name): len(classes) + i for i, name in enumerate(unseen)}
    places = np.array([numbers[identity(name)] for name in dataset.classes])
    if dataset.labels.ndim == 1:
        dataset.labels = places[dataset.labels]
    else:
        labels = np.zeros((len(dataset.labels), len(classes) + len(unseen)), np.int8)
        labels[:, places] = dataset.labels
        dataset.labels = labels
    dataset.classes = classes + unseen
