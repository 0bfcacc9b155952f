"""Every kind and phase on other shapes than the thesis', and at ten times the size. One core."""

import numpy as np
import scipy.sparse as sp

from benchmarks.measure import apart, best_of, compare, limit

# rows, words, hidden units, mean tokens; the lengths are log-normal
SHAPES = [
    (4096, 500, 50, 5),
    (1024, 500, 4096, 300),
    (1024, 50_000, 256, 200),
]
KINDS = [
    "RSM",
    "DualRSM",
    "GaussianRSM",
    "ConstrainedPoisson",
    "RateAdaptingPoisson",
    "UPLSI",
    "RBM",
]


def made_up(rows, words, tokens):
    rng, chances = np.random.default_rng(0), 1 / np.arange(10, words + 10)
    lengths = np.ceil(tokens * rng.lognormal(-0.5, 1, rows)).astype(int)
    blocks = [
        sp.csr_array(
            (
                np.ones(part.sum(), np.float32),
                rng.choice(words, part.sum(), p=chances / chances.sum()),
                np.r_[0, part.cumsum()],
            ),
            (len(part), words),
        )
        for part in np.array_split(lengths, 1 + rows * tokens // 10**6)
    ]
    for block in blocks:
        block.sum_duplicates()
    return sp.vstack(blocks, format="csr")


def epoch(ours, rows, words, hidden, tokens):
    from benchmarks.training import epochs_in_turn, train_ours
    from benchmarks.yardstick import train_numpy

    trainers = {train_ours: 4} if ours else {train_numpy: 1}
    return epochs_in_turn(made_up(rows, words, tokens), (hidden, 128, 1e-7), trainers, 2)[0]


def phase(name, rows=8192, words=3000, tokens=120):
    import rsmdist
    from benchmarks.training import BARE

    counts, labels = made_up(rows, words, tokens), np.arange(rows) % 10
    once = {"epochs": 1, "finetune_epochs": 1, "rbm_epochs": 1}
    if name in KINDS:
        return best_of(2, getattr(rsmdist, name)(300, epochs=1).fit, counts)
    if name == "AIS":
        return best_of(1, rsmdist.RSM(50, epochs=1).fit(counts).perplexity, counts[:1000])
    if name == "Autoencoder":
        return best_of(2, rsmdist.Autoencoder(300, **once).fit, counts)
    network = rsmdist.RSMClassifier(
        300, rbm_hidden=(300,) * (name == "DBN"), output_epochs=1, **once | BARE
    )
    network.fit(counts[:500], labels[:500])
    return best_of(1, network.score if name == "Scoring" else network.fit, counts, labels)


def text(ours, copies):
    from sklearn.feature_extraction.text import CountVectorizer
    from Stemmer import Stemmer

    import rsmdist

    rng, letters = np.random.default_rng(0), list("abcdefghilmnoprstu")
    names = np.array(["".join(word) for word in rng.choice(letters, (50_000, 7))])
    documents = [" ".join(names[rng.zipf(1.2, 150) % len(names)]) for _ in range(10_000)] * copies
    split, stemmer = CountVectorizer(stop_words="english").build_analyzer(), Stemmer("english")
    peer = CountVectorizer(
        analyzer=lambda document: stemmer.stemWords(split(document)), max_features=5000
    )
    return best_of(1, (rsmdist.TextWords(5000) if ours else peer).fit_transform, documents)


def main(_voc):
    for shape in SHAPES:
        title = "RSM epoch: {:,} rows, {:,} words, {:,} hidden, {:,} tokens".format(*shape)
        compare(title, apart(epoch, True, *shape), {"NumPy": apart(epoch, False, *shape)}, 2)
    for name in [*KINDS, "Classifier", "DBN", "Autoencoder", "Scoring", "AIS"]:
        limit(f"{name}: one pass over 8,192 rows", apart(phase, name))
    compare(
        "Text features, 10,000 documents",
        apart(text, True, 1),
        {"scikit-learn": apart(text, False, 1)},
        2,
    )
    larger = {
        "100,000 images' counts": [
            apart(phase, "Classifier", rows, 2048, 800) for rows in (100_000, 10_000)
        ],
        "200,000 documents' counts": [
            apart(phase, "Classifier", rows, 20_000, 150) for rows in (200_000, 20_000)
        ],
        "Text features, 200,000 documents": [apart(text, True, copies) for copies in (20, 2)],
    }
    for title, (large, small) in larger.items():
        compare(title, large, {"ten times a tenth:": small._replace(seconds=10 * small.seconds)})
