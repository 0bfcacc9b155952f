"""A sweep's data: read, checked, split, and named by its contents."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from rsmdist.data.dataset import Dataset, Item, Source, digest_of, some
from rsmdist.data.partition import Partition, partition, review
from rsmdist.data.readers import READERS
from rsmdist.data.scanning import scan
from rsmdist.errors import InputError
from rsmdist.sweep.progress import bar
from rsmdist.sweep.schema import Sweep
from rsmdist.sweep.stages import Stage, fingerprint, stage


@dataclass
class Corpus:
    dataset: Dataset
    parts: Partition
    objective: str
    notes: list[str]
    chosen: dict[Stage, np.ndarray] = field(default_factory=dict)  # the rows behind each stage
    _known: dict[tuple, tuple[Stage, Stage]] = field(default_factory=dict)

    def select(self, parts: tuple[str, ...], mirror: bool = False) -> tuple[Stage, Stage]:
        """The stages of some parts' rows and of their labels. A mirror image follows the originals."""
        if (parts, mirror) not in self._known:
            rows = np.sort(np.concatenate([getattr(self.parts, part) for part in parts]))
            digests = [self.dataset.items[row].digest for row in rows]
            contents = stage(
                "rows",
                {
                    "digest": digest_of("".join(digests).encode()),
                    "count": len(rows),
                    "mirror": mirror,
                },
            )
            values = np.concatenate([self.dataset.labels[rows]] * (1 + mirror))
            labels = stage(
                "labels",
                {
                    "digest": digest_of(values.tobytes()),
                    "shape": values.shape,
                    "classes": len(self.dataset.classes),
                },
            )
            self.chosen |= {contents: rows, labels: np.tile(rows, 1 + mirror)}
            self._known[parts, mirror] = contents, labels
        return self._known[parts, mirror]

    def captions(self, rows: Stage) -> Stage:
        """The captions of these rows, as rows of their own."""
        digests = [self.dataset.items[row].caption for row in self.chosen[rows]]
        captions = stage("rows", rows.settings | {"digest": fingerprint(digests), "captions": True})
        self.chosen[captions] = self.chosen[rows]
        return captions

    def items(self, rows: Stage) -> list[Item]:
        items = [self.dataset.items[row] for row in self.chosen[rows]]
        if rows.settings.get("captions"):
            return [item.caption_item() for item in items] * (1 + rows.settings["mirror"])
        return items + [item.mirror() for item in items if rows.settings["mirror"]]

    @property
    def fingerprint(self) -> str:
        return fingerprint([[s.key for s in self.select((part,))] for part in Partition._fields])

    def summary(self) -> str:
        sizes = [
            f"{len(rows):,} {name}" for name, rows in self.parts._asdict().items() if len(rows)
        ]
        return f"{', '.join(sizes)} rows; {len(self.dataset.classes)} classes"


def load_corpus(sweep: Sweep, workdir: Path, check: bool) -> Corpus:
    """With `check`, each new file is decoded once, so that a bad one shows before any long work."""
    data = sweep.data
    source = Source(
        data.path,
        sweep.medium,
        data.train,
        data.test,
        {str(role): name for role, name in data.columns.items()},
        data.label_separator,
    )
    dataset = READERS[data.format](source)
    memory = workdir / "scans" / f"{fingerprint([data.path, sweep.medium])}.json"
    with bar("Checking files", len(dataset.items)) as advance:
        dataset.items, defects = scan(
            dataset.items, sweep.medium, memory, check or data.unreadable == "skip", advance
        )
    if bad := [
        f"{item.file.location if item.file else item.name} {why}"
        for item, why in zip(dataset.items, defects, strict=True)
        if why
    ]:
        dataset = dataset.take(np.flatnonzero(np.array(defects) == ""))
        if data.unreadable == "skip":
            dataset.notes.append(f"Skipping {len(bad):,} unreadable files: {some(bad, 3)}.")
        else:
            them = "them" if len(bad) > 1 else "it"
            dataset.problems.append(
                f"{some(bad)}. Fix or remove {them}, or set data.unreadable: skip."
            )
    objective = sweep.objective or ("accuracy" if dataset.labels.ndim == 1 else "map")
    if objective == "accuracy" and dataset.labels.ndim == 2:
        dataset.problems.append("objective: accuracy needs one label for each row. Use map.")
    supervised = objective != "perplexity"
    parts = partition(dataset, data.validation, data.split_seed, data.labelled, supervised)
    problems, notes = review(dataset, parts, supervised)
    if problems := dataset.problems + problems:
        raise InputError("\n".join(problems + dataset.notes + notes))
    return Corpus(dataset, parts, objective, dataset.notes + notes)
