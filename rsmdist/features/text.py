"""From documents to counts of terms."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
import regex
import scipy.sparse as sp
import Stemmer

from rsmdist.features.settings import Tokenizing, check_language

LONGEST_WORD = 40
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー"
_RUNS = regex.compile(f"[{_UNSPACED}]+")
_WORDS = {True: regex.compile(r"[\p{L}\p{M}\p{N}]{2,}"), False: regex.compile(r"[\p{L}\p{M}]{2,}")}
_HEADER = regex.compile(r"\A(?:[\w-]+:.*\n(?:[ \t]+\S.*\n)*+){2,}+\n")
_QUOTE = regex.compile(r"^(?:[ \t]*[>|].*|.*(?:writes|wrote|says|said):[ \t]*)$", regex.MULTILINE)


class Terms(NamedTuple):
    names: list[str]
    counts: sp.csr_array  # (documents, names)


def spelt_out(settings: Tokenizing) -> Tokenizing:
    """With the stop words listed, so that a saved model depends on no library's list."""
    check_language(settings)
    words = set(map(_fold, settings.stop_list))
    if settings.stop_words and settings.language in ("english", "porter"):
        from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

        words |= ENGLISH_STOP_WORDS
    return replace(settings, stop_words=False, stop_list=tuple(sorted(words)))


def _fold(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def _letter_pairs(run: regex.Match) -> str:
    """Scripts without spaces are cut into overlapping pairs of letters."""
    return f" {' '.join(map(''.join, pairwise(run[0]))) or 2 * run[0]} "


def count_terms(documents: Iterable[str], settings: Tokenizing) -> Terms:
    settings = spelt_out(settings)
    stem = Stemmer.Stemmer(settings.language, 0).stemWord if settings.stem else str
    term_of = dict.fromkeys(settings.stop_list, "")
    rows = []
    for document in documents:
        text = _fold(document.replace("\r\n", "\n").replace("\r", "\n"))
        if settings.strip_headers:
            text = _HEADER.sub("", text)
        if settings.strip_quotes:
            text = _QUOTE.sub("", text)
        words = _WORDS[settings.numbers].findall(
            text if text.isascii() else _RUNS.sub(_letter_pairs, text)
        )
        for word in set(words).difference(term_of):
            term_of[word] = stem(word) if len(word) <= LONGEST_WORD else ""
        terms = list(filter(None, map(term_of.__getitem__, words)))
        rows.append(
            Counter(chain(terms, map(" ".join, pairwise(terms))) if settings.pairs else terms)
        )
    names = sorted(set(chain.from_iterable(rows)))
    index = {name: i for i, name in enumerate(names)}
    columns = np.fromiter(map(index.__getitem__, chain.from_iterable(rows)), np.int32)
    values = np.fromiter(chain.from_iterable(row.values() for row in rows), np.float32)
    starts = np.cumsum([0, *map(len, rows)])
    return Terms(names, sp.csr_array((values, columns, starts), (len(rows), len(names))))


def in_vocabulary(terms: Terms, index: dict[str, int]) -> sp.csr_array:
    """The same counts with the columns of `index`. Other terms are dropped."""
    columns = np.array([index.get(name, -1) for name in terms.names], np.int32)[
        terms.counts.indices
    ]
    kept = columns >= 0
    starts = np.append(0, kept.cumsum())[terms.counts.indptr]
    out = sp.csr_array(
        (terms.counts.data[kept], columns[kept], starts), (terms.counts.shape[0], len(index))
    )
    out.sort_indices()
    return out


def merge(parts: Sequence[Terms]) -> Terms:
    names = sorted(set(chain.from_iterable(part.names for part in parts)))
    index = {name: i for i, name in enumerate(names)}
    return Terms(names, sp.vstack([in_vocabulary(part, index) for part in parts], format="csr"))
