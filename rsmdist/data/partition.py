"""A data set's rows, divided for training, validation and testing, and what is wrong with that."""

from typing import NamedTuple

import numpy as np

from rsmdist.data.dataset import TEST, TRAIN, UNSPLIT, VALIDATION, Dataset, some
from rsmdist.data.labels import label_matrix
from rsmdist.data.splits import hold_out, limit_labels

TEST_SHARE = 0.2  # where the data has no split of its own


class Partition(NamedTuple):
    """Row numbers. Unlabelled rows teach features, pre-training and self-training."""

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray
    unlabelled: np.ndarray


def partition(
    dataset: Dataset, validation: float, seed: int, labelled: int | None, supervised: bool
) -> Partition:
    parts, digests = dataset.parts.copy(), np.array([item.digest for item in dataset.items])
    usable = dataset.labelled if supervised else np.ones(len(parts), bool)

    def drawn(rows: np.ndarray, share: float, seed: int) -> np.ndarray:
        return (
            rows[hold_out(dataset.labels[rows], share, seed, list(digests[rows]))]
            if len(rows)
            else rows
        )

    if (parts == UNSPLIT).all():
        parts[:] = TRAIN
        parts[drawn(np.flatnonzero(usable), TEST_SHARE, seed + 1)] = TEST
    unlabelled = ~usable & (parts != TEST)
    if labelled is not None and supervised:
        rows = np.flatnonzero(usable & (parts != TEST))
        unlabelled[
            rows[~limit_labels(dataset.labels[rows], labelled, seed, list(digests[rows]))]
        ] = True
    parts[unlabelled | ~usable] = UNSPLIT
    if not (parts == VALIDATION).any():
        parts[drawn(np.flatnonzero(parts == TRAIN), validation, seed)] = VALIDATION
    if unlabelled.any():  # a copy of a held-out row must not come back without its label
        own = (parts == VALIDATION) | ((parts == TEST) & (dataset.parts == UNSPLIT))
        unlabelled &= ~np.isin(digests, digests[own])
    return Partition(
        *map(np.flatnonzero, (parts == TRAIN, parts == VALIDATION, parts == TEST, unlabelled))
    )


def review(dataset: Dataset, rows: Partition, supervised: bool) -> tuple[list[str], list[str]]:
    """The problems that stop the work, and the notes that do not."""
    problems, notes = [], []
    if not dataset.items:
        return ["The data path holds no usable files."], []
    if supervised and not dataset.classes:
        return ["No row has a label. Add labels, or set objective: perplexity."], []
    if not len(rows.train):
        problems.append("There are no training rows.")
    elif not len(rows.validation):
        problems.append("There are too few training rows to hold any out for validation.")
    elif len(rows.validation) < 30:
        notes.append(
            f"With only {len(rows.validation)} validation rows, the ranking is largely chance."
        )
    if not len(rows.test):
        problems.append(
            "There is no test split. Add test rows, name their folder or list in data.test, "
            "or give the data without any split to have one made."
        )
    learnt = {dataset.items[row].digest for row in np.concatenate([rows.train, rows.validation])}
    if copies := [
        dataset.items[row].name for row in rows.test if dataset.items[row].digest in learnt
    ]:
        notes.append(
            f"{len(copies):,} test rows also occur in training, which flatters test scores: {some(copies, 3)}."
        )
    if supervised:
        present, names = (
            label_matrix(dataset.labels, len(dataset.classes)) == 1,
            np.array(dataset.classes),
        )
        trained, validated, tested = (present[part].any(0) for part in rows[:3])
        if dataset.labels.ndim == 1 and trained.sum() == 1:
            problems.append(
                f"Every training row has the class {names[trained][0]}; at least two are needed."
            )
        if (untrained := ~trained & (tested | validated)).any() and len(rows.train):
            message = f"These classes have no training rows: {some(list(names[untrained]))}."
            (problems if dataset.labels.ndim == 1 else notes).append(message)
        if (rare := trained & ~validated).any():
            notes.append(f"These classes have too few rows to validate: {some(list(names[rare]))}.")
    return problems, notes
