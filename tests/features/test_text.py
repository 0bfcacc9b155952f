import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_selection import mutual_info_classif

import rsmdist
from rsmdist.features.scaling import scale_counts
from rsmdist.features.settings import Tokenizing
from rsmdist.features.text import count_terms
from rsmdist.features.vocabulary import information_gain
from tests.samples import topic_counts

MAIL = "From: ann\r\nSubject: rockets\r\n\r\nBob writes:\r\n> quoted\r\nThe engines"


@pytest.mark.parametrize(
    ("text", "settings", "terms"),
    [
        ("The Running runners RUN", {}, {"run": 2, "runner": 1}),
        ("", {}, {}),
        ("Привет мир नमस्ते cafe\u0301 CAFÉ", {}, {"привет": 1, "мир": 1, "नमस्ते": 1, "café": 2}),
        ("東京都", {}, {"東京": 1, "京都": 1}),
        ("red cars", {"stop_list": ("RED",)}, {"car": 1}),
        ("red cars", {"pairs": True, "stem": False}, {"red": 1, "cars": 1, "red cars": 1}),
        (MAIL, {"strip_headers": True, "strip_quotes": True}, {"engin": 1}),
    ],
)
def test_terms(text, settings, terms):
    names, counts = count_terms([text], Tokenizing(**settings))
    assert dict(zip(names, counts.toarray()[0], strict=True)) == terms


@pytest.mark.parametrize(
    ("text", "settings", "terms"),
    [
        ("this movie is not good", {}, ["good", "movie", "not"]),
        ("no, never", {}, ["never", "no"]),
        ("it isn’t good, and I can't, won't", {}, ["good", "not"]),
        ("this movie is not good", {"negations": False}, ["good", "movie"]),
        ("not good", {"stop_list": ["not"]}, ["good"]),
        ("İSTANBUL İstanbul istanbul", {}, ["istanbul"]),
        ("ILIK ılık İYİ iyi", {"language": "turkish"}, ["iyi", "ılık"]),
        ("да".encode("koi8-r"), {"encoding": "koi8-r"}, ["да"]),
    ],
)
def test_default_words(text, settings, terms):
    assert sorted(rsmdist.TextWords(stem=False, **settings).fit([text]).vocabulary_) == terms


def test_information_gain_equals_scikit_learn():
    counts, labels = topic_counts()
    wanted = mutual_info_classif(counts.toarray() > 0, labels, discrete_features=True)
    np.testing.assert_allclose(information_gain(counts, labels), wanted, atol=1e-9)


def test_the_vocabulary_comes_from_the_training_documents():
    documents, labels = ["cat filler filler", "dog filler filler"] * 3, ["c", "d"] * 3
    assert rsmdist.TextWords(1).fit(documents).vocabulary_ == ["filler"]
    words = rsmdist.TextWords(2, vocabulary="infogain").fit(documents, labels)
    assert words.transform(["dogs and a dog, no bird"]).toarray().tolist() == [[0, 2]]


@given(st.lists(st.integers(0, 900), min_size=1, max_size=60), st.integers(1, 500))
def test_rescaling_gives_whole_counts_of_the_length(row, length):
    scaled = scale_counts(sp.csr_array(np.array([row], np.float32)), "sqrt", length).toarray()[0]
    wanted = np.sqrt(row) * length / max(np.sqrt(row).sum(), 1)
    assert scaled.sum() == length * any(row) and np.abs(scaled - wanted).max() <= 1.001
