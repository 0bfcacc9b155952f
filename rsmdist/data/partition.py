"""A data set's rows, divided for training, validation and testing, and what is wrong with that."""

from typing import NamedTuple

import numpy as np

from rsmdist.data.copies import Prints
from rsmdist.data.dataset import TEST, TRAIN, UNSPLIT, VALIDATION, Dataset
from rsmdist.data.groups import joined
from rsmdist.data.splits import hold_out, hold_out_groups, limit_labels
from rsmdist.errors import counted, some

TEST_SHARE = 0.2  # where the data has no test rows of its own
FOLDS, MANY_ROWS = 5, 10_000  # from which one validation part tells points apart
UNEVEN = 3  # times the smallest fold's rows


class Partition(NamedTuple):
    """Row numbers. Unlabelled rows teach features, pre-training and self-training."""

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray
    unlabelled: np.ndarray


def partition(
    dataset: Dataset,
    prints: Prints,
    validation: float,
    seed: int,
    labelled: int | None,
    supervised: bool,
    folds: int | None = 1,
) -> Partition:
    """Copies and groups stay in one part. Each row that is not used as given gets a note.

    The validation part is the first of the `folds`, and the data set gains the others. None
    leaves their number to the data.
    """
    parts, notes = dataset.parts.copy(), dataset.notes
    usable = dataset.labelled if supervised else np.ones(len(parts), bool)
    given = parts == TEST  # these rows must not decide how the others are divided
    copies = np.zeros(len(parts), "S24")
    copies[~given] = _copies(dataset, prints, np.flatnonzero(~given))
    groups, draw = copies.copy(), hold_out if dataset.groups is None else hold_out_groups
    if dataset.groups is not None and not given.all():
        groups[~given] = joined(copies[~given], dataset.groups[~given])

    def drawn(rows: np.ndarray, share: float, seed: int) -> np.ndarray:
        return rows[draw(dataset.labels[rows], share, seed, groups[rows]) if len(rows) else []]

    def note(rows: np.ndarray, text: str) -> None:
        if names := [dataset.items[row].name for row in np.flatnonzero(rows)]:
            notes.append(f"{text.format(counted(len(names), 'row'))}: {some(names, 3)}.")

    if supervised and dataset.labels.ndim == 1:
        rows = np.flatnonzero(usable & ~given)
        _, first, own = np.unique(np.array(prints.digests, "S")[rows], True, True)
        differ = np.zeros(len(parts), bool)
        differ[rows] = dataset.labels[rows] != dataset.labels[rows[first[own]]]
        cure = "If a row can have several, put them in one cell."
        note(differ, f"Equal rows have different labels. {cure} See {{}}")
    note(given & ~usable, "Not using {} of the test set, for lack of a label")
    note(~given & ~usable, "Learning without a label from {}")
    if not (given & usable).any():
        if (parts != UNSPLIT).any():
            notes.append(f"There is no test set, so {TEST_SHARE:.0%} of the rows become one.")
        parts[parts == UNSPLIT] = TRAIN
        parts[drawn(np.flatnonzero(usable & (parts == TRAIN)), TEST_SHARE, seed + 1)] = TEST
    unlabelled = ~usable & ~given
    if labelled is not None and supervised:
        rows = np.flatnonzero(usable & (parts != TEST))
        unlabelled[rows[~limit_labels(dataset.labels[rows], labelled, seed, copies[rows])]] = True
    parts[unlabelled | ~usable] = UNSPLIT
    folds = folds or _usual_folds(parts, groups, dataset)
    if not (parts == VALIDATION).any():
        share = validation if folds == 1 else 1 / folds
        parts[drawn(np.flatnonzero(parts == TRAIN), share, seed)] = VALIDATION
    rest, dataset.folds = np.flatnonzero(parts == TRAIN), []
    for left in range(folds - 1, 0, -1):
        dataset.folds.append(drawn(rest, 1 / left, seed) if left > 1 else rest)
        rest = np.setdiff1d(rest, dataset.folds[-1])
    if unlabelled.any():
        held_out = np.isin(groups, groups[(parts == VALIDATION) | ((parts == TEST) & ~given)])
        why = "being copies of" if dataset.groups is None else "being in a group with"
        note(unlabelled & held_out, f"Not using {{}} without a label, {why} held-out ones")
        unlabelled &= ~held_out
    if (dataset.parts != UNSPLIT).any():
        copies = prints.groups(np.arange(len(parts))) if given.any() else copies
        seen = (parts == TRAIN) | unlabelled
        for part, before in ((VALIDATION, seen), (TEST, seen | (parts == VALIDATION))):
            text = f"Training has copies of {{}} of the {part} set, which flatters its scores"
            note((parts == part) & np.isin(copies, copies[before]), text)
            for names in () if dataset.groups is None else dataset.groups.T:
                shared = (parts == part) & (names != b"") & np.isin(names, names[before])
                note(shared, text.replace("copies of", "the groups of"))
    if heading := dataset.likely_group:
        notes.append(
            f"Many rows share their {heading}, which can flatter the scores. To keep such rows in "
            f"one part, set data.columns.group to {heading}."
        )
    masks = parts == TRAIN, parts == VALIDATION, parts == TEST, unlabelled
    return Partition(*map(np.flatnonzero, masks))


def _usual_folds(parts: np.ndarray, groups: np.ndarray, dataset: Dataset) -> int:
    """A validation part of the data's own is kept to. Folds need enough groups to go round."""
    rows = np.flatnonzero(parts == TRAIN)
    if (parts == VALIDATION).any() or len(rows) >= MANY_ROWS:
        return 1
    distinct = rows[np.unique(groups[rows], return_index=True)[1]]
    return FOLDS if dataset.class_sizes(distinct).max(initial=0) >= 2 * FOLDS else 1


def _copies(dataset: Dataset, prints: Prints, rows: np.ndarray) -> np.ndarray:
    """Where a good share of a class looks the same, as from a fixed camera, likeness proves nothing."""
    groups = prints.groups(rows)
    if prints.pictures and len(rows):
        digests = np.array(prints.digests, "S")[rows]
        firsts = np.unique(digests, return_index=True)[1]
        names, sizes = np.unique(groups[firsts], return_counts=True)
        most = max(8, len(rows) / max(1, len(dataset.classes)) / 4)
        if (crowd := np.isin(groups, names[sizes > most])).any():
            groups[crowd] = digests[crowd]
            dataset.notes.append(
                f"{crowd.sum():,} pictures look nearly the same, and are too many to keep in one "
                "part. If they are copies, give the data a split of your own."
            )
    return groups


def review(dataset: Dataset, rows: Partition, supervised: bool) -> tuple[list[str], list[str]]:
    """The problems that stop the work, and the notes that do not."""
    problems, notes = [], []
    if not dataset.items:
        return ["The data path holds no usable files."], []
    if supervised and not dataset.classes:
        return ["No row has a label. Add labels, or set objective: topic_quality."], []
    if not len(rows.train):
        return ["There are no training rows."], []
    if not (len(rows.validation) and len(rows.test)):
        few = "different rows" if dataset.groups is None else "groups"
        problems.append(f"Each class has too few {few} to hold any out for testing.")
    elif not all(map(len, dataset.folds)):
        problems.append(
            f"There are too few rows for {1 + len(dataset.folds)} folds. Lower data.folds."
        )
    elif len(rows.validation) < 30 and not dataset.folds:
        few = counted(len(rows.validation), "validation row")
        notes.append(f"With only {few}, the ranking is largely chance.")
    folds = [rows.validation, *dataset.folds]
    if dataset.folds and max(sizes := [*map(len, folds)]) > UNEVEN * min(sizes) > 0:
        notes.append(
            f"The folds have {some([f'{n:,}' for n in sizes], len(sizes))} rows, so their models differ much. "
            "Large groups, rare classes or a validation part of the data's own make them uneven."
        )
    if supervised:
        names = np.array(dataset.classes, object)
        trained, validated, tested = map(dataset.class_sizes, rows[:3])
        if dataset.labels.ndim == 1 and np.count_nonzero(trained) == 1:
            only = some(names[trained > 0])
            problems.append(f"Every training row has the class {only}; at least two are needed.")
        if (untrained := (trained == 0) & (held_out := tested + validated).astype(bool)).any():
            notes.append(
                f"No training row has the class {some(names[untrained])}, so the "
                f"{counted(held_out[untrained].sum(), 'held-out row')} of it will count as errors of the model."
            )
        lone = np.count_nonzero([*map(dataset.class_sizes, folds)], axis=0) < 2
        if (rare := (trained > 0) & (lone if dataset.folds else validated == 0)).any():
            notes.append(f"These classes have too few rows to validate: {some(names[rare])}.")
    return problems, notes
