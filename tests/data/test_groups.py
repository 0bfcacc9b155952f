"""`data.columns.group`."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rsmdist.data.groups import names_of
from rsmdist.data.partition import partition
from rsmdist.errors import InputError
from tests.data.test_splits import dataset
from tests.samples import understood, write_table
from tests.sweep.by_hand import ByHand, plan_of

GROUP = "data.columns.group=Patient ID"
HEADER = "text", "label", "Patient ID"


def visits(patients=200, each=5):
    """A label belongs to a patient, whose texts share a word that says nothing else."""
    labels = np.random.default_rng(0).choice(["ill", "well"], patients)
    return [
        [f"visit {visit}x of patient{who}x", label, str(who)]
        for who, label in enumerate(labels)
        for visit in range(each)
    ]


@given(
    st.lists(st.tuples(st.integers(0, 90), st.integers(0, 25), st.integers(0, 2)), min_size=1),
    st.integers(0, 9),
    st.sampled_from([None, 3]),
)
def test_neither_groups_nor_copies_are_separated(rows, seed, labelled):
    digests, groups, labels = np.transpose(rows)
    data, prints = dataset(digests, labels)
    data.groups = names_of([[str(group or "") for group in groups]])
    train, *held_out, unlabelled = partition(data, prints, 0.15, seed, labelled, True)
    for names in (digests + 1, groups):
        seen, validation, test = (
            set(names[r]) - {0} for r in (np.r_[train, unlabelled], *held_out)
        )
        assert not seen & (validation | test) and not validation & test


def test_shares_count_rows_however_large_and_mixed_the_groups():
    sizes = [1500, *np.random.default_rng(0).integers(1, 60, 50)]
    groups = np.repeat(np.arange(len(sizes)), sizes)
    for seed in range(10):
        data, prints = dataset(range(len(groups)), np.arange(len(groups)) % 3)
        data.groups = names_of([[*map(str, groups)]])
        parts = partition(data, prints, 0.15, seed, None, True)
        assert len(parts.test) / len(groups) == pytest.approx(0.2, abs=0.02)


def test_labels_that_depend_on_the_group_alone_score_at_chance(tmp_path):
    def accuracy(*overrides):
        plan = plan_of(sweep, tmp_path, *overrides)
        (point,) = plan.points(plan.spaces[0])
        list(ByHand(plan).make([point.scores]))
        return plan.store.read(point.scores.name)["metrics"]["test_accuracy"]

    data = {"format": "table", "path": str(write_table(tmp_path / "a.csv", visits(), HEADER))}
    sweep = {"name": "a", "data": data, "features": {"kind": "text"}, "model": {"kind": "svm"}}
    assert accuracy() > 0.95 and accuracy(GROUP) < 0.65


def test_init_suggests_a_likely_column_and_leaves_the_choice(tmp_path):
    corpus = understood(write_table(tmp_path / "a.csv", visits(), HEADER))
    assert corpus.dataset.groups is None
    assert "set data.columns.group to Patient ID" in corpus.dataset.notes[-1]
    assert '# columns: {"group": "Patient ID"}' in (tmp_path / "a.csv.yaml").read_text()
    assert not understood(
        write_table(tmp_path / "b.csv", visits(each=1), HEADER)
    ).dataset.likely_group
    assert not understood(tmp_path / "a.csv", GROUP).dataset.notes


def test_spellings_of_a_name_are_one_group():
    names = names_of([["7", "7.0", "Ann", "ann", "007", ""]])[:, 0].tolist()
    assert [names.index(name) for name in names] == [0, 0, 2, 2, 4, 5] and not names[-1]


def test_a_split_of_the_users_own_that_cuts_a_group_is_named(tmp_path):
    rows = [[*row, "train" if number else "test"] for number, row in enumerate(visits())]
    notes = understood(
        write_table(tmp_path / "a.csv", rows, (*HEADER, "split")), GROUP
    ).dataset.notes
    assert any("the groups of 1 row of the test set" in note for note in notes)


@pytest.mark.parametrize(
    ("rows", "setting", "message"),
    [
        (visits(), "data.columns.group=Doctor", "no column 'Doctor'"),
        (visits(), "data.columns={group: label, label: label}", "both group and label"),
        ([[*row[:2], "1"] for row in visits()], GROUP, "too few groups"),
    ],
)
def test_groups_that_cannot_work_are_refused(tmp_path, rows, setting, message):
    with pytest.raises(InputError, match=message):
        understood(write_table(tmp_path / "a.csv", rows, HEADER), setting)
