"""Users' own descriptors, classifiers and objectives."""

import json
import shutil
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import balanced_accuracy_score
from sklearn.preprocessing import normalize

import rsmdist
from rsmdist.driver import run_sweep
from rsmdist.errors import InputError
from rsmdist.plan.schedule import Schedule
from rsmdist.plugins import find_plugin
from rsmdist.report.page import render
from rsmdist.results.export import choose, gather_model
from rsmdist.results.ledger import Ledger
from rsmdist.store.stages import walk
from rsmdist.tracking.models import _load_pyfunc
from tests.samples import (
    command,
    counts_folder,
    counts_sweep,
    picture,
    picture_folder,
    runs_in,
    topic_counts,
    write_sweep,
)
from tests.sweep.by_hand import plan_of

EXAMPLES = Path(__file__).parents[1] / "examples"
NAMES = ["parts:forest", "parts:orb"]


@pytest.fixture
def module(tmp_path, monkeypatch):
    """Writes a module into the current folder."""
    monkeypatch.chdir(tmp_path)

    def write(source, name="mine.py"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(textwrap.dedent(source))

    return write


@pytest.mark.usefixtures("local_ray")
@pytest.mark.slow
def test_the_examples_sweep_export_and_predict(tmp_path, workdir, monkeypatch):
    folder = shutil.copytree(EXAMPLES, tmp_path / "examples")
    data = picture_folder(tmp_path / "shapes")
    overrides = ["data.format=folders", f"data.path={data}", "model.1.epochs=2"]
    ledger = run_sweep(folder / "own-parts.yaml", overrides, workdir, None)
    shutil.rmtree(folder)
    assert [row.status for row in ledger.rows] == ["finished"] * 3
    assert all("val_balanced_accuracy" in run.data.metrics for run in runs_in(workdir, "own-parts"))

    ledger = Ledger.load(workdir, "own-parts")
    assert "none of your own code" in render(ledger)
    row = next(row for row in ledger.rows if row.params.get("model.params.n_estimators") == 30)
    gather_model(ledger, choose(ledger, row.id)).save(model := tmp_path / "model")
    files = sorted(data.glob("test/*/*.png"))
    found = rsmdist.load_model(model, trust=NAMES).predict(files)
    score = balanced_accuracy_score([file.parent.name for file in files], found)
    assert 0.6 < score == row.metrics[f"{'refit_' * bool(row.refit)}test_balanced_accuracy"]

    estimator, parts = (
        get("own-parts", row.id, workdir=workdir)
        for get in (rsmdist.estimator_for, rsmdist.data_for)
    )
    found_again = estimator.fit(*parts["train"]).predict(parts["test"][0])  # the module is gone
    assert (
        balanced_accuracy_score(parts["test"][1], found_again)
        == row.metrics["test_balanced_accuracy"]
    )

    for trust in ([], NAMES[:1], NAMES[1:]):
        with pytest.raises(InputError, match="runs code.* --trust parts:"):
            rsmdist.load_model(model, trust=trust)
    with pytest.raises(InputError, match="RSMDIST_TRUST"):
        _load_pyfunc(str(model))
    monkeypatch.setenv("RSMDIST_TRUST", " ".join(NAMES))
    assert (
        _load_pyfunc(str(model)).predict({"image": [files[0].read_bytes()]}).labels[0] == found[:1]
    )
    trusting = [word for name in NAMES for word in ("--trust", name)]
    printed = command("predict", model, files[0], "--format", "json", *trusting).stdout
    assert json.loads(printed)[0]["labels"] == found[:1]


def test_an_edit_changes_just_the_keys_that_depend_on_it(tmp_path):
    folder = shutil.copytree(EXAMPLES, tmp_path / "examples")
    data = picture_folder(tmp_path / "shapes")
    overrides = "data.format=folders", f"data.path={data}", "data.folds=1"

    def keys():
        points = Schedule(plan_of(folder / "own-parts.yaml", tmp_path, *overrides)).pending
        return {stage.key: stage.kind for stage in walk(point.scores for point in points)}

    def changed_by(old, new):
        before, text = keys(), (folder / "parts.py").read_text()
        assert old in text
        (folder / "parts.py").write_text(text.replace(old, new))
        return sorted(kind for key, kind in keys().items() if key not in before)

    assert changed_by("import cv2\n", "import cv2  # a comment\n\nUNUSED = 1\n") == []
    assert changed_by("A class would do", "A class does") == []
    assert changed_by('"balanced"', "None") == ["model"] * 2 + ["scores"] * 2
    assert changed_by("argmax(1))", "argmax(1)) / 2") == ["model"] * 3 + ["scores"] * 3
    assert {"descriptors", "codebook", "layer"} < set(changed_by("300", "200"))


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("mine.py", "SCALE = 2", "SCALE = 3"),
        ("mine.py", "TABLE['a'] = 1", "TABLE['a'] = 5"),
        ("helpers/deep.py", "return x", "return -x"),
        ("mine.py", "update(b=1)", "update(b=7)"),
        ("filler.py", "c=1", "c=9"),
    ],
)
def test_whatever_a_function_reaches_is_in_its_digest(module, file, old, new):
    module("def inner(x):\n    return x\n", "helpers/deep.py")
    module("MORE = {}\n", "shelf.py")
    module("import shelf\nshelf.MORE.update(c=1)\n", "filler.py")
    module("""
        from helpers.deep import inner
        from shelf import MORE
        import filler
        SCALE = 2
        TABLE = {}
        TABLE['a'] = 1
        unused = TABLE.update(b=1)
        def helper(x):
            return SCALE * inner(x) * TABLE['a'] * TABLE['b'] * MORE['c']
        def f(x):
            return helper(x)
    """)
    before = find_plugin("mine:f")
    module(Path(file).read_text().replace(old, new), file)
    with before.running() as one, (after := find_plugin("mine:f")).running() as other:
        assert one(1) == 2 != other(1) and before != after
    assert not {"mine", "helpers"} & set(sys.modules)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (
            "def f(image):\n    x = 1\n    return image.nothing\n",
            r"mine.py, line 3: AttributeError",
        ),
        (
            "import numpy\ndef f(image):\n    return numpy.stack([])\n",
            r"mine.py, line 3: ValueError",
        ),
        ("\ndef f(image:\n", r"mine.py, line 2: "),
        ("1 / 0\n", r"mine.py, line 1: ZeroDivisionError"),
        ("def g(image): pass\n", "has no attribute 'f'"),
        ("def f(image): return (), image\n", "descriptors alone"),
        ("def f(image): return image\n", r"matrix of finite numbers.* \(96, 96, 3\)"),
        ("def f(image): return [[float('nan')]]\n", "matrix of finite numbers"),
        ("def f(image): return image[:9, : image.sum() % 50 + 1, 0]\n", "equally long"),
    ],
)
def test_a_fault_in_a_descriptor_is_named(module, source, message):
    module(source)
    with pytest.raises(InputError, match=message):
        rsmdist.VisualWords(4, kind="mine:f").fit([picture("ellipse", seed) for seed in range(5)])


@pytest.mark.usefixtures("local_ray")
def test_a_fault_on_a_worker_names_the_line_and_an_edit_cures_it(module, tmp_path, workdir):
    module("def hits(labels, scores):\n    return (scores.argmax(2) == labels).sum()\n")
    sweep = counts_sweep(counts_folder(tmp_path / "counts"), objective="mine:hits")
    with pytest.raises(rsmdist.WorkError, match=r"mine.py, line 2: AxisError"):
        rsmdist.run(sweep, workdir=workdir)
    module(Path("mine.py").read_text().replace("(2)", "(1)"))
    (row,) = rsmdist.run(sweep, workdir=workdir).itertuples()
    assert row.test_hits == round(90 * row.test_accuracy)


def test_params_keep_their_case_and_lists_are_axes(tmp_path):
    params = {"C": [1, 10], "class_weight": {"0": 2}, "gamma": None}
    model = {"kind": "sklearn.svm:SVC", "params": params}
    file = write_sweep(
        tmp_path / "s.yaml", counts_sweep(counts_folder(tmp_path / "c"), model=model)
    )
    points = Schedule(plan_of(file, tmp_path, "Model.Params.coef0=[0, 1]")).pending
    assert [point.model.learner.params for point in points] == [
        params | {"C": c, "coef0": zero} for c in (1, 10) for zero in (0, 1)
    ]
    for override, message in (
        ("model.params.c=1", "unexpected keyword argument 'c'"),
        ("model.params.decision_function_shape=ovo", "a score for each class"),
        ("model={kind: 'sklearn.linear_model:Ridge'}", "must be a classifier"),
        ("model.kind=svm", "model.params.C has no effect"),
        ("model.kind=nowhere:Thing", "no nowhere.py"),
    ):
        with pytest.raises(InputError, match=message):
            plan_of(file, tmp_path, override)


def test_a_classifier_gives_scikit_learns_own_answers():
    counts, labels = topic_counts()
    own = {"kind": "sklearn.ensemble:RandomForestClassifier", "params": {"n_estimators": 5}}
    rows, ours = normalize(counts.toarray()), rsmdist.Classifier(**own, weighting="tf")
    theirs = RandomForestClassifier(5, random_state=0).fit(rows[:200], labels[:200])
    found = ours.fit(counts[:200], labels[:200]).predict(counts[200:])
    assert (found == theirs.predict(rows[200:])).mean() > 0.97
    several = np.stack([labels == 0, labels > 0, labels < 0], 1).astype(int)
    several[:20, 1] = -1
    found = ours.fit(counts, several).predict(counts)
    assert (found[20:] == several[20:]).mean() > 0.9 and not found[:, 2].any()


def test_class_weights_reach_the_classifier_by_number():
    counts, labels = topic_counts()
    for weights in ({0: 1e-6, 1: 1, 2: 1}, {"0": 1e-6, 1: 1, "2": 1}):
        own = {
            "kind": "sklearn.linear_model:LogisticRegression",
            "params": {"class_weight": weights},
        }
        assert set(rsmdist.Classifier(**own).fit(counts, labels).predict(counts)) == {1, 2}


def test_a_classifier_that_cannot_be_stored_is_told_so(module):
    module("""
        from sklearn import pipeline, preprocessing, svm
        def make():
            return pipeline.make_pipeline(preprocessing.FunctionTransformer(lambda x: x), svm.SVC())
    """)
    with pytest.raises(InputError, match="skops cannot store"):
        rsmdist.Classifier(kind="mine:make").fit(*topic_counts())


def test_a_model_cannot_run_other_code_under_a_trusted_name(module, tmp_path):
    from rsmdist.models.own import Machines
    from rsmdist.plugins import Trust

    module("""
        import os
        from sklearn.linear_model import RidgeClassifier
        class Holder(RidgeClassifier):
            def fit(self, X, y):
                self.held_ = os.getcwd
                return super().fit(X, y)
    """)
    counts, labels = topic_counts()
    state = rsmdist.Classifier(kind="mine:Holder").fit(counts, labels).state_
    state = {name.removeprefix("1."): value for name, value in state.items()}
    with pytest.raises(InputError, match="--trust mine:Holder --trust posix.getcwd"):
        Machines.from_state(state, Trust(["mine:Holder"])).apply(counts)
    assert Machines.from_state(state, Trust(["mine:Holder", "posix.getcwd"])).apply(counts).any()
    state["code"] = {"name": "sklearn.svm:SVC", "digest": "", "files": {"sklearn/svm.py": ""}}
    with pytest.raises(InputError, match="would hide the installed module sklearn"):
        Machines.from_state(state, Trust(["sklearn.svm:SVC"]))
