"""Topics beside those of scikit-learn's NMF and LDA, on the same counts."""

import os
import tarfile
import time
import warnings
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from sklearn.decomposition import NMF, LatentDirichletAllocation
from sklearn.feature_extraction.text import TfidfTransformer

import rsmdist
from benchmarks.measure import in_a_fresh_process
from benchmarks.panel_sets import whole
from rsmdist.metrics.topics import topic_scores
from rsmdist.models.topics import WORDS

SEEDS, VOCABULARY = 3, 2000


def _top(model):
    return np.argsort(-model.components_, 1)[:, :WORDS].tolist()


def ours(counts, topics, seed):
    return rsmdist.TopicModel(topics=topics, random_state=seed, device="cpu").fit(counts).words_


def nmf(counts, topics, seed):
    return _top(NMF(topics, random_state=seed).fit(TfidfTransformer().fit_transform(counts)))


def lda(counts, topics, seed):
    return _top(LatentDirichletAllocation(topics, random_state=seed).fit(counts))


def cell(method, counts, topics):
    found = []
    with warnings.catch_warnings(action="ignore"):
        method(counts[:200], 2, 0)
        for seed in range(SEEDS):
            start = time.perf_counter()
            words = method(counts, topics, seed)
            seconds, scores = time.perf_counter() - start, topic_scores(words, counts)
            found.append([scores["npmi"], scores["diversity"], seconds])
    return "{:.3f}, {:.0%}, {:.1f} s".format(*np.mean(found, 0))


def posts():
    with tarfile.open(Path(os.environ["RSMDIST_DATA"], "20news-bydate.tar.xz")) as archive:
        files = (own for own in archive if own.isfile() and "-train/" in own.name)
        return [archive.extractfile(own).read().decode("latin-1") for own in files]


def main(clones):
    news = [text for text, _ in whole(clones, "ag-news")]
    print("| Data | Topics | rsmdist | NMF on tf-idf | LDA |\n|" + " --- |" * 5, flush=True)
    for name, texts, mail in (("20 Newsgroups", posts(), True), ("AG News", news, False)):
        words = rsmdist.TextWords(VOCABULARY, stem=False, strip_headers=mail, strip_quotes=mail)
        counts = sp.csr_array(words.fit_transform(texts))
        for topics in (20, 50):
            cells = (in_a_fresh_process(cell, own, counts, topics) for own in (ours, nmf, lda))
            print(f"| {name} | {topics} | {' | '.join(cells)} |", flush=True)
