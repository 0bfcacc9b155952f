"""From documents to counts of terms."""

import unicodedata
from collections.abc import Iterable, Sequence
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
import regex
import scipy.sparse as sp
import Stemmer

from rsmdist.data.decoding import decode_text, fold
from rsmdist.features.settings import Tokenizing

LONGEST_WORD = 40
NEGATIONS = {
    "no", "not", "never", "nor", "neither", "none", "nothing", "nobody", "noone", "nowhere",
    "cannot", "cant", "couldnt", "hasnt", "without",
}  # fmt: skip
_ENGLISH = ("english", "porter")
_CONTRACTIONS = {"can't": "can not", "won't": "will not", "n't": " not"}
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー"
_RUNS = regex.compile(f"[{_UNSPACED}]+")
_WORDS = {True: regex.compile(r"[\p{L}\p{M}\p{N}]+"), False: regex.compile(r"[\p{L}\p{M}]+")}
_ASCII = {
    numbers: {c: " " for c in range(128) if not word.match(chr(c))}
    for numbers, word in _WORDS.items()
}
_HEADER = regex.compile(r"\A(?:[\w-]+:.*\n(?:[ \t]+\S.*\n)*+){2,}+\n")
_QUOTE = regex.compile(r"^(?:[ \t]*[>|].*|.*(?:writes|wrote|says|said):[ \t]*)$", regex.MULTILINE)


class Terms(NamedTuple):
    names: list[str]
    counts: sp.csr_array  # (documents, names)


def spelt_out(settings: Tokenizing) -> Tokenizing:
    """With the stop words listed, so that a saved model depends on no library's list."""
    words = {_fold(word, settings) for word in settings.stop_list}
    if settings.stop_words and settings.language in _ENGLISH:
        from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

        words |= ENGLISH_STOP_WORDS - NEGATIONS if settings.negations else ENGLISH_STOP_WORDS
    return settings.but(stop_words=False, stop_list=tuple(sorted(words)))


def _fold(text: str, settings: Tokenizing) -> str:
    if settings.dotted_i:
        return unicodedata.normalize("NFKC", text).casefold()
    if settings.language == "turkish":
        text = unicodedata.normalize("NFKC", text).replace("I", "ı")
    return fold(text)


def _letter_pairs(run: regex.Match) -> str:
    """Scripts without spaces are cut into overlapping pairs of letters."""
    return f" {' '.join(map(''.join, pairwise(run[0]))) or 2 * run[0]} "


def plain(document: str | bytes, settings: Tokenizing, folded: bool = False) -> str:
    """Without what is to be stripped."""
    text = document if isinstance(document, str) else decode_text(document, settings.encoding)
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    text = _fold(text, settings) if folded else text
    if settings.strip_headers:
        text = _HEADER.sub("", text)
    return _QUOTE.sub("", text) if settings.strip_quotes else text


def _words(document: str | bytes, settings: Tokenizing) -> list[str]:
    text = plain(document, settings, folded=True)
    if settings.negations and settings.language in _ENGLISH:
        text = text.replace("’", "'")
        for short, long in _CONTRACTIONS.items() if "n't" in text else ():
            text = text.replace(short, long)
    if text.isascii():  # the same words, several times as fast
        return text.translate(_ASCII[settings.numbers]).split()
    return _WORDS[settings.numbers].findall(_RUNS.sub(_letter_pairs, text))


class _Numbering(dict[str, int]):
    """From each word to the number of its term, or to -1 if it is dropped."""

    def __init__(self, settings: Tokenizing) -> None:
        super().__init__(dict.fromkeys(spelt_out(settings).stop_list, -1))
        self.stem = Stemmer.Stemmer(settings.language, 0).stemWord if settings.stem else str
        self.terms: dict[str, int] = {}

    def __missing__(self, word: str) -> int:
        term = self.stem(word) if 1 < len(word) <= LONGEST_WORD else ""
        self[word] = self.terms.setdefault(term, len(self.terms)) if term else -1
        return self[word]


def count_terms(documents: Iterable[str | bytes], settings: Tokenizing) -> Terms:
    numbering = _Numbering(settings)
    words = (_words(text, settings) for text in documents)
    found = [np.fromiter(map(numbering.__getitem__, own), np.int32) for own in words]
    columns, names = np.concatenate(found), list(numbering.terms)
    rows = np.repeat(np.arange(len(found), dtype=np.int32), [*map(len, found)])[columns >= 0]
    columns = columns[columns >= 0]
    if settings.pairs:
        joined, size = rows[:-1] == rows[1:], len(names)
        neighbours = (columns[:-1] * np.int64(size) + columns[1:])[joined]
        pairs, numbers = np.unique(neighbours, return_inverse=True)
        names += [f"{names[pair // size]} {names[pair % size]}" for pair in pairs.tolist()]
        rows, columns = np.append(rows, rows[1:][joined]), np.append(columns, size + numbers)
    ones = np.ones(len(rows), np.float32)
    terms = Terms(names, sp.csr_array((ones, (rows, columns)), (len(found), len(names))))
    return _with_runs(terms, settings.letters) if settings.letters else terms


def _with_runs(terms: Terms, length: int) -> Terms:
    """`<` and `>` mark a word's ends, and count as letters. A pair of words stays whole."""
    index: dict[str, int] = {}
    columns, starts = [], [0]
    for name in terms.names:
        word = f"<{name}>"
        places = range(0 if " " in name else len(word) - length + 1)
        runs = dict.fromkeys([word, *(word[at : at + length] for at in places)])
        columns += [index.setdefault(run, len(index)) for run in runs]
        starts.append(len(columns))
    ones, shape = np.ones(len(columns), np.float32), (len(terms.names), len(index))
    counts = terms.counts @ sp.csr_array(
        (ones, np.array(columns, "i"), np.array(starts, "i")), shape
    )
    counts.sort_indices()
    return Terms(list(index), counts)


def in_vocabulary(terms: Terms, index: dict[str, int]) -> sp.csr_array:
    """The same counts with the columns of `index`. Other terms are dropped."""
    renumbered = np.array([index.get(name, -1) for name in terms.names], np.int32)
    columns = renumbered[terms.counts.indices]
    kept = columns >= 0
    starts = np.append(0, kept.cumsum())[terms.counts.indptr]
    shape = terms.counts.shape[0], len(index)
    out = sp.csr_array((terms.counts.data[kept], columns[kept], starts), shape)
    out.sort_indices()
    return out


def merge(parts: Sequence[Terms]) -> Terms:
    names = sorted(set(chain.from_iterable(part.names for part in parts)))
    index = {name: i for i, name in enumerate(names)}
    return Terms(names, sp.vstack([in_vocabulary(part, index) for part in parts], format="csr"))
