"""Topics from codes, and their measures."""

from itertools import combinations
from math import log

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import rsmdist
from rsmdist.metrics.topics import topic_scores
from rsmdist.models.topics import find_topics, strengths

COUNTS = arrays(np.float32, st.tuples(st.integers(1, 12), st.just(5)), elements=st.integers(0, 2))


def planted(rows=900, themes=8, length=12):
    """Each theme has ten words of its own, and all share forty common ones."""
    rng, theme = np.random.default_rng(0), np.arange(rows) % themes
    shares = np.hstack([np.eye(themes).repeat(10, 1) / 20, np.full((themes, 40), 1 / 80)])
    return sp.csr_array(rng.multinomial(length, shares[theme]).astype(np.float32)), theme


@given(COUNTS)
def test_the_measures_agree_with_counting_by_hand(counts):
    def pair(one, other):
        both = np.mean((counts[:, one] > 0) & (counts[:, other] > 0))
        chance = np.mean(counts[:, one] > 0) * np.mean(counts[:, other] > 0)
        return -1 if both == 0 else 0 if both == 1 else log(both / chance) / -log(both)

    topics = [[0, 1, 2], [4, 2, 3]]
    wanted = np.mean([pair(*own) for words in topics for own in combinations(words, 2)])
    found = topic_scores(topics, sp.csr_array(counts))
    assert found["npmi"] == pytest.approx(wanted) and found["diversity"] == 5 / 6
    assert found["topic_quality"] == pytest.approx(min(wanted * 5 / 6, wanted * 7 / 6))


@pytest.mark.parametrize("kind", ["rsm", "lda"])
def test_planted_themes_are_found_with_their_rows(kind):
    counts, theme = planted()
    model = rsmdist.TopicModel(kind=kind, topics=6).fit(counts)
    found = [words[0] // 10 for words in model.words_]
    assert len(set(found)) == 6 and model.sizes_ == sorted(model.sizes_, reverse=True)
    assert model.sizes_ == (model.transform(counts) > 1).sum(0).tolist()
    if kind == "rsm":
        assert np.mean(np.array(model.words_) // 10 == np.array(found)[:, None]) > 0.9
        assert [set(theme[rows]) for rows in model.typical_] == [{own} for own in found]


def test_there_are_no_more_topics_than_units():
    assert len(rsmdist.TopicModel(3).fit(planted()[0]).words_) == 3
    with pytest.raises(rsmdist.InputError, match="4 topics need"):
        rsmdist.TopicModel(3, topics=4).fit(planted()[0])


@given(COUNTS, st.integers(1, 9))
def test_any_counts_give_finite_topics(counts, count):
    codes, counts = counts[:, :3] / 2, sp.csr_array(counts)
    found = find_topics(codes, counts, count, 0)
    own = strengths(found, codes, counts)
    assert 1 <= own.shape[1] <= min(count, 3) and np.isfinite(own).all()
    assert not own[counts.sum(1) == 0].any()
    assert all(counts[:, words].sum(0).all() for words in found["words"])
    assert -2 <= topic_scores(found["words"], counts)["topic_quality"] <= 1 + 1e-9
