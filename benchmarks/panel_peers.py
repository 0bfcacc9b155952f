"""What a user would have written. Each is tuned on training rows alone."""

import re
import tempfile
import warnings
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.preprocessing import normalize
from sklearn.svm import SVC, LinearSVC


def _searched(model, grid, rows, labels, scoring=None):
    with warnings.catch_warnings(action="ignore"):
        return GridSearchCV(model, grid, scoring=scoring, cv=5, n_jobs=-1).fit(rows, labels)


def tf_idf_svm(train, texts, scoring=None, class_weight=None):
    """With words, or with their pairs too."""
    found = []
    for longest in (1, 2):
        words = TfidfVectorizer(sublinear_tf=True, ngram_range=(1, longest))
        machine, rows = LinearSVC(class_weight=class_weight), words.fit_transform(train[0])
        found.append((_searched(machine, {"C": [0.1, 0.3, 1, 10]}, rows, train[1], scoring), words))
    search, words = max(found, key=lambda own: own[0].best_score_)
    return search.predict(words.transform(texts))


def fasttext(train, texts):
    """Words or pairs, chosen on a fifth of the rows. Its own defaults train too briefly on small sets."""
    from fasttext import train_supervised

    def plain(text):
        return " ".join(re.findall(r"\w+", text.lower()))

    def predicted(contents, labels, pairs, wanted):
        with tempfile.TemporaryDirectory() as folder:
            lines = (f"__label__{y} {plain(x)}\n" for x, y in zip(contents, labels, strict=True))
            (path := Path(folder, "train.txt")).write_text("".join(lines), "utf-8")
            # Each thread sets a tenth of the weights, and those that are left can hold NaN.
            settings = {
                "epoch": max(25, 100_000 // len(labels)),
                "lr": 1.0,
                "dim": 50,
                "bucket": 200_000,
                "thread": 11,
            }
            model = train_supervised(str(path), wordNgrams=1 + pairs, verbose=0, **settings)
        said = model.predict([*map(plain, wanted)])[0]
        return np.array([own[0].removeprefix("__label__") for own in said])

    first, held, labels, wanted = train_test_split(*train, test_size=0.2, random_state=0)
    pairs = max((0, 1), key=lambda own: np.mean(predicted(first, labels, own, held) == wanted))
    return predicted(*train, pairs, texts)


def flaml(train, texts, seconds):
    """On tf-idf, with its default learners, but a linear SVM for its logistic regression.

    That one passes an argument that scikit-learn has dropped.
    """
    from flaml import AutoML

    words, search = TfidfVectorizer(sublinear_tf=True, min_df=2), AutoML()
    learners = ["lgbm", "rf", "xgboost", "extra_tree", "xgb_limitdepth", "sgd", "svc"]
    classes, labels = np.unique(train[1], return_inverse=True)
    with warnings.catch_warnings(action="ignore"):
        search.fit(
            words.fit_transform(train[0]),
            labels,
            metric="accuracy",
            estimator_list=learners,
            time_budget=seconds,
            verbose=0,
            seed=0,
        )
        return classes[search.predict(words.transform(texts))]


def kernel_svm(model, train, test):
    """Its test accuracy, with an RBF kernel on the roots of our model's own counts."""
    rows, others = (normalize(model.counts(own[0]).sqrt()).toarray() for own in (train, test))
    products, found = rows @ rows.T, []
    for gamma in (0.5, 1, 2):
        gram = np.exp(2 * gamma * (products - 1))
        found.append(
            (_searched(SVC(kernel="precomputed"), {"C": [1, 3, 10]}, gram, train[1]), gamma)
        )
    search, gamma = max(found, key=lambda own: own[0].best_score_)
    return search.score(np.exp(2 * gamma * (others @ rows.T - 1)), test[1])
