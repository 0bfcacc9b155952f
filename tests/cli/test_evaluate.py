"""`evaluate`, against scikit-learn's measures."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from rsmdist.errors import InputError
from rsmdist.metrics.review import Review
from tests.cli.test_predict import invoke, printed
from tests.samples import word_model, write_table

ROWS = [
    ["parcel", "Shipping"],
    ["password", "login"],
    ["parcel parcel parcel", "billing"],
    ["tax", "billing"],
    ["tax tax", "legal"],
]


@pytest.fixture
def model(tmp_path):
    columns = {"text": "Message", "label": "Topic"}
    word_model(from_table=True, columns=columns).save(tmp_path / "model")
    return tmp_path / "model"


def as_folders(folder, rows):
    for number, (text, label) in enumerate(rows):
        (folder / label).mkdir(parents=True, exist_ok=True)
        (folder / label / f"{number}.txt").write_text(text)
    return folder


@pytest.mark.parametrize("form", ["its headings", "other headings", "folders"])
def test_each_form_of_the_data_gives_the_same_scores(model, tmp_path, form):
    header = ("Message", "Topic") if form == "its headings" else ("text", "label")
    data = write_table(tmp_path / "new.csv", ROWS, header)
    found = printed(
        "evaluate", model, as_folders(tmp_path / "new", ROWS) if form == "folders" else data
    )
    assert (found["rows"], found["metrics"]["accuracy"], found["unseen"]) == (5, 0.6, ["legal"])
    worst = [(own["labels"], own["predicted"], own["margin"]) for own in found["mistakes"]]
    assert worst == [(["billing"], ["shipping"], 3), (["legal"], ["billing"], 2)]
    assert {"label": "billing", "predicted": "shipping", "rows": 1} in found["confusions"]
    low, high = found["intervals"]["accuracy"]
    assert low < 0.6 < high


def test_one_class_alone_can_be_scored(model, tmp_path):
    found = printed("evaluate", model, as_folders(tmp_path / "new", ROWS[2:4]))
    assert found["metrics"]["accuracy"] == 0.5


def test_svmlight_counts_may_end_in_empty_columns(tmp_path):
    classes = {"1": "a", "2": "b", "3": "c"}
    word_model(classes, medium="counts", width=3, sources=["words"]).save(tmp_path / "model")
    (data := tmp_path / "new.svm").write_text("1 0:2\n2 1:1\n3 1:4\n2.0 1:1\n")
    assert printed("evaluate", tmp_path / "model", data)["metrics"]["accuracy"] == 0.75


@pytest.mark.parametrize("name", ["new", "new/test.npz"])
def test_counts_need_only_one_part(tmp_path, name):
    word_model({"0": "a", "1": "b"}, medium="counts", width=2, sources=["words"]).save(
        tmp_path / "m"
    )
    (folder := tmp_path / "new").mkdir()
    sp.save_npz(folder / "test.npz", sp.csr_array([[1, 0], [0, 1], [0, 2], [3, 0]]))
    np.save(folder / "test_labels.npy", [0, 1, 1, 1])
    assert printed("evaluate", tmp_path / "m", tmp_path / name)["metrics"]["accuracy"] == 0.75


def test_rows_for_training_or_without_a_label_are_named_and_not_scored(model, tmp_path):
    rows = [["tax", "billing", "train"], ["tax", "", "test"], ["tax", "login", "test"]]
    rows += [["tax tax", "billing", "validation"]]
    shown = invoke("evaluate", model, write_table(tmp_path / "new.csv", rows))
    assert "1 unlabelled row" in shown.stderr and "2 training rows" in shown.stderr
    assert shown.stdout.startswith("1 row.") and "taken for" in shown.stdout


@pytest.mark.parametrize(("label", "message"), [("", "has a label"), ("7", "the classes 7")])
def test_data_without_the_models_classes_is_refused(model, tmp_path, label, message):
    with pytest.raises(InputError, match=message):
        invoke(
            "evaluate",
            model,
            write_table(tmp_path / "new.csv", [["tax", label]], ("text", "label")),
        )


@given(st.integers(0, 999), st.booleans())
def test_the_measures_equal_scikit_learns(seed, several):
    rng = np.random.default_rng(seed)
    scores = rng.normal(size=(60, 4))
    labels = rng.integers(2, size=(60, 4)) if several else rng.integers(4, size=60)
    said = scores > 0.2 if several else scores.argmax(1)
    review = Review(labels, scores, np.full(4, 0.2) if several else None, list("abcd"))
    found = review.metrics()
    assert found["exact_match" if several else "accuracy"] == metrics.accuracy_score(labels, said)
    assert found["macro_f1"] == pytest.approx(metrics.f1_score(labels, said, average="macro"))
    wanted = np.transpose(metrics.precision_recall_fscore_support(labels, said, average=None))
    own = [
        [row[name] for name in ("precision", "recall", "f1", "rows")] for row in review.each_class()
    ]
    np.testing.assert_allclose(own, wanted)
