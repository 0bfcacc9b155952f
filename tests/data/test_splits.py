import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from rsmdist.data.copies import Prints
from rsmdist.data.dataset import Dataset, Item
from rsmdist.data.partition import partition


def dataset(digests, labels):
    items = [Item(str(i), digest=str(digest)) for i, digest in enumerate(digests)]
    prints = Prints([item.digest for item in items], [""] * len(items), False)
    return Dataset(items, np.array(labels), ["a", "b", "c"], np.full(len(items), "", "U10")), prints


@given(
    st.lists(st.integers(0, 30), min_size=1, max_size=80),
    st.integers(0, 9),
    st.sampled_from([None, 3]),
)
def test_copies_are_never_separated(digests, seed, labelled):
    parts = partition(*dataset(digests, [d % 3 for d in digests]), 0.15, seed, labelled, True)
    train, validation, test, unlabelled = ({digests[row] for row in rows} for rows in parts)
    assert not (train | unlabelled) & (validation | test) and not validation & test


def test_splits_are_stratified():
    labels = np.repeat([0, 1, 2], [500, 100, 25])
    parts = partition(*dataset(range(625), labels), 0.15, 0, None, True)
    assert np.bincount(labels[parts.test]).tolist() == [100, 20, 5]
    assert np.bincount(labels[parts.validation]).tolist() == [60, 12, 3]


def test_a_label_limit_covers_validation_too():
    labels = np.arange(600) % 3
    parts = partition(*dataset(range(600), labels), 0.15, 0, 10, True)
    assert np.bincount(labels[np.r_[parts.train, parts.validation]]).tolist() == [10, 10, 10]
    assert len(parts.unlabelled) == 450
