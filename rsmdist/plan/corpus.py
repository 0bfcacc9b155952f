"""A sweep's data: read, checked, split, and named by its contents."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from rsmdist.data.copies import SIDE, Prints
from rsmdist.data.dataset import Dataset, Item, Source, as_columns, digest_of
from rsmdist.data.partition import Partition, partition, review
from rsmdist.data.readers import FORMATS
from rsmdist.data.scanning import HERE, Scanner, scan
from rsmdist.errors import InputError, counted, printable, some
from rsmdist.features.encoders import Found
from rsmdist.metrics.objectives import OBJECTIVES, Objective, name_for, objective_named
from rsmdist.plugins import Plugin, is_plugin
from rsmdist.progress import bar
from rsmdist.results.ledger import Ledger
from rsmdist.spec.schema import Sweep
from rsmdist.store.graph import GivenStage, LabelsStage, MatrixStage, RowsStage
from rsmdist.store.stages import Stage, fingerprint


@dataclass
class Corpus:
    dataset: Dataset
    parts: Partition
    objective: str  # its name among the metrics
    measure: Plugin | None  # if it is the user's own
    chosen: dict[Stage, np.ndarray] = field(default_factory=dict)  # the rows behind each stage
    encoders: dict[str, Found] = field(default_factory=dict)  # that stages name, by digest
    _known: dict[tuple, tuple[RowsStage, LabelsStage]] = field(default_factory=dict, init=False)

    @property
    def goal(self) -> Objective:
        return objective_named(self.objective, self.measure)

    @property
    def folds(self) -> dict[str, np.ndarray]:
        """The training rows as further parts, which take turns with `validation`."""
        return {f"fold{number}": rows for number, rows in enumerate(self.dataset.folds, 1)}

    def select(self, parts: tuple[str, ...], mirror: bool = False) -> tuple[RowsStage, LabelsStage]:
        """The stages of some parts' rows and of their labels. A mirror image follows the originals."""
        if (parts, mirror) not in self._known:
            named = self.parts._asdict() | self.folds
            rows = np.sort(np.concatenate([named[part] for part in parts]))
            digest = digest_of("".join(self.dataset.items[row].digest for row in rows).encode())
            contents = RowsStage(digest=digest, count=len(rows), mirror=mirror)
            values = np.concatenate([self.dataset.labels[rows]] * (1 + mirror))
            digest, classes = digest_of(values.tobytes()), len(self.dataset.classes)
            labels = LabelsStage(digest=digest, shape=values.shape, classes=classes)
            self.chosen |= {contents: rows, labels: np.tile(rows, 1 + mirror)}
            self._known[parts, mirror] = contents, labels
        return self._known[parts, mirror]

    def captions(self, rows: RowsStage) -> RowsStage:
        """The captions of these rows, as rows of their own."""
        digest = fingerprint([self.dataset.items[row].caption for row in self.chosen[rows]])
        captions = RowsStage(digest=digest, count=rows.count, mirror=rows.mirror, captions=True)
        self.chosen[captions] = self.chosen[rows]
        return captions

    def items(self, rows: RowsStage) -> list[Item]:
        items = [self.dataset.items[row] for row in self.chosen[rows]]
        if rows.captions:
            return [item.caption_item() for item in items] * (1 + rows.mirror)
        return items + [item.mirror() for item in items if rows.mirror]

    def given(self, matrix: MatrixStage, rows: np.ndarray | None = None) -> list[Any]:
        """The counts of a matrix's tables, if they came as counts: for its own rows, or for these."""
        rows = self.chosen[matrix.rows] if rows is None else rows
        tables = [table for table in matrix.tables if isinstance(table, GivenStage)]
        return [self.dataset.counts[table.source][rows] for table in tables]

    @property
    def fingerprint(self) -> str:
        return fingerprint([[s.key for s in self.select((part,))] for part in Partition._fields])

    def summary(self) -> str:
        sizes = [f"{len(own):,} {name}" for name, own in self.parts._asdict().items() if len(own)]
        folds = f"; ranked on all rows but the test rows, in {1 + len(self.folds)} folds" * bool(
            self.folds
        )
        return f"{', '.join(sizes)} rows; {counted(len(self.dataset.classes), 'class')}" + folds


def load_corpus(sweep: Sweep, workdir: Path, scanner: Scanner = HERE) -> Corpus:
    corpus = examine(sweep, workdir, scanner)
    if problems := corpus.dataset.problems:
        notes = [f"Note: {note}" for note in corpus.dataset.notes]
        raise InputError(
            "\n".join(map(printable, [*notes, *(f"Cannot run: {p}" for p in problems)]))
        )
    return corpus


def examine(sweep: Sweep, workdir: Path, scanner: Scanner = HERE) -> Corpus:
    """The data set's `problems` say whether a sweep can run on it."""
    data = sweep.data
    dataset, prints = _read(sweep, workdir, scanner)
    name = sweep.objective or ("accuracy" if dataset.labels.ndim == 1 else "map")
    measure = sweep.plugin(name) if is_plugin(name) else None
    objective = objective_named(name := name_for(measure) if measure else name)
    if objective.one_label and dataset.labels.ndim == 2:
        dataset.problems.append(f"objective: {name} needs one label for each row. Use map.")
    supervised = objective.labelled
    if (data.folds or 1) > 1 and objective.task != "classes":
        dataset.problems.append(f"data.folds ranks classifiers, and not by {name}. Remove it.")
    drawing = data.validation, data.split_seed, data.labelled
    usual = objective.task == "classes" and (sweep.recipe, sweep.selection) == (
        "fast",
        "validation",
    )
    folds = data.folds or (None if usual and "validation" not in data.model_fields_set else 1)
    parts = partition(dataset, prints, *drawing, supervised, folds)
    problems, notes = review(dataset, parts, supervised)
    dataset.problems += problems
    dataset.notes += notes
    return Corpus(dataset, parts, name, measure)


def sweep_of(ledger: Ledger, recipe: str = "fast") -> Sweep:
    """As much of it as says how to read the data."""
    features = {"images": {"kind": "sift"}, "text": {"kind": "text"}, "counts": {}}[ledger.medium]
    objective = ledger.objective if ledger.objective in OBJECTIVES else None
    data = {"folds": 1} | ledger.data  # an earlier release had none
    sweep = {"name": ledger.name, "data": data, "features": features, "objective": objective}
    return Sweep.model_validate(sweep | {"recipe": recipe, "store": ledger.store_location})


def corpus_of(ledger: Ledger) -> Corpus | None:
    """A sweep's data, if it is still there and unchanged."""
    try:
        corpus = load_corpus(sweep_of(ledger), ledger.workdir)
    except InputError, OSError:
        return None
    return corpus if corpus.fingerprint == ledger.data_fingerprint else None


def _read(sweep: Sweep, workdir: Path, scanner: Scanner) -> tuple[Dataset, Prints]:
    """Each new file is decoded once, so that a bad one shows before any long work."""
    data, medium = sweep.data, sweep.medium
    columns = as_columns(data.columns)
    reading = columns, data.label_separator, data.encoding
    source = Source(data.path, medium, data.train, data.test, *reading)
    dataset = FORMATS[data.format].read(source)
    if columns and data.format != "table":
        dataset.notes.append("data.columns has no effect, as data.format is not table.")
    memory = workdir / "scans" / f"{fingerprint([data.path, medium, data.encoding, SIDE])}.json"
    with bar("Checking files", len(dataset.items)) as advance:
        looks = scan(dataset.items, source, memory, advance, scanner)
    pairs = zip(dataset.items, looks, strict=True)
    dataset.items = [Item(*item[:4], look.digest) for item, look in pairs]
    if bad := [look.defect for look in looks if look.defect]:
        dataset = dataset.take(np.flatnonzero([not look.defect for look in looks]))
        looks = [look for look in looks if not look.defect]
        named = " ".join(bad[:5]) + f" {len(bad) - 5:,} more cannot be read." * (len(bad) > 5)
        if data.unreadable == "skip":
            dataset.notes.append(f"Skipping {counted(len(bad), 'unreadable file')}. {named}")
        else:
            them = "them" if len(bad) > 1 else "it"
            dataset.problems.append(f"{named} Fix or remove {them}, or set data.unreadable: skip.")
    used = Counter(look.encoding for look in looks if look.encoding and "utf" not in look.encoding)
    if used and not data.encoding:
        guesses = [f"{counted(count, 'file')} as {name}" for name, count in used.most_common()]
        dataset.notes.append(f"Reading {some(guesses)}. If that is wrong, set data.encoding.")
    digests, likenesses = [look.digest for look in looks], [look.likeness for look in looks]
    return dataset, Prints(digests, likenesses, medium == "images", scanner.compute)
