"""Sweeps on a real Ray and a real MLflow."""

import shutil

import numpy as np
import pytest
import scipy.sparse as sp

import rsmdist
from rsmdist.data.partition import partition
from rsmdist.driver import run_sweep
from rsmdist.plan.grid import make_plan
from rsmdist.plan.schedule import Schedule
from rsmdist.results.ledger import Ledger
from rsmdist.spec.file import load, shipped
from tests.encoders import sentence_encoder, vision_encoder
from tests.samples import counts_folder, counts_sweep, runs_in, scores_of, tickets, write_table

pytestmark = pytest.mark.usefixtures("local_ray")


@pytest.fixture(scope="module")
def counts(tmp_path_factory):
    return counts_folder(tmp_path_factory.mktemp("counts"))


def swept(sweep, workdir, *overrides):
    return run_sweep(sweep, overrides, workdir, None)


def stored(workdir):
    paths = (workdir / "store").rglob("*.json")
    return {path: path.stat().st_mtime_ns for path in paths if path.parent.name != "claims"}


@pytest.mark.slow
def test_a_milestone_equals_a_separate_run(counts, workdir, other_workdir):
    sweep = counts_sweep(counts, model={"kind": ["rsm", "dbn"], "hidden": 8, "epochs": [2, 5, 9]})
    together = scores_of(swept(sweep, workdir).table())
    alone = scores_of(swept(sweep, other_workdir, "model.epochs=5").table())
    assert len(together) == 6 and len(alone) == 2
    for point, scores in alone.items():
        assert all(together[point][name] == scores[name] for name in scores if "refit" not in name)
    longer, exact = (
        {p.read_bytes() for p in w.glob("store/run/*/5.*.safetensors")}
        for w in (workdir, other_workdir)
    )
    assert longer & exact


@pytest.mark.slow
def test_the_test_set_changes_no_validation_score(counts, tmp_path, workdir, other_workdir):
    changed = counts_folder(tmp_path / "changed", test_seed=7)
    np.save(changed / "test_labels.npy", np.random.default_rng(0).integers(3, size=90))
    model = [{"hidden": 8, "epochs": [1, 4]}, {"kind": "svm"}]
    one = rsmdist.run(counts_sweep(counts, model=model), workdir=workdir)
    other = rsmdist.run(counts_sweep(changed, model=model), workdir=other_workdir)
    assert one.filter(regex="^(val_|model)").equals(other.filter(regex="^(val_|model)"))
    assert (one.test_accuracy > other.test_accuracy + 0.2).all()


@pytest.mark.slow
def test_self_training_never_sees_the_labels_that_are_withheld(
    counts, workdir, other_workdir, monkeypatch
):
    sweep = counts_sweep(counts, finetune={"rounds": [0, 2]})
    with pytest.raises(rsmdist.InputError, match=r"rounds needs unlabelled rows"):
        swept(sweep, workdir)
    honest = scores_of(swept(sweep, workdir, "data.labelled=5").table())
    assert len({scores["test_map"] for scores in honest.values()}) == 2

    def falsifying(dataset, *settings):
        parts = partition(dataset, *settings)
        dataset.labels[parts.unlabelled] = 0
        return parts

    monkeypatch.setattr("rsmdist.plan.corpus.partition", falsifying)
    assert scores_of(swept(sweep, other_workdir, "data.labelled=5").table()) == honest


def test_each_point_is_one_run_and_a_repeat_does_nothing(counts, workdir):
    sweep = counts_sweep(counts, model={"hidden": [4, 8], "epochs": [1, 3]})
    table, before = swept(sweep, workdir).table(), stored(workdir)
    assert [row["metrics"]["val_accuracy"] for row in table] == sorted(
        (row["metrics"]["val_accuracy"] for row in table), reverse=True
    )
    assert ["refit_test_accuracy" in row["metrics"] for row in table] == [True, False, False, False]
    assert swept(sweep, workdir).table() == table and stored(workdir) == before
    runs = {run.data.tags["rsmdist.point"]: run for run in runs_in(workdir, "tiny")}
    assert len(runs_in(workdir, "tiny")) == 4
    for row in table:
        run = runs[row["id"]]
        assert run.info.run_name.partition(" · ")[
            2
        ] == "rsm hidden={model.hidden} epochs={model.epochs}".replace("model.", "").format(
            **{n.removeprefix("model."): v for n, v in row["params"].items()}
        )
        assert row["metrics"].items() <= run.data.metrics.items()
        assert {"pretrain_loss", "finetune_loss", "test_ap/0"} <= set(run.data.metrics)
        assert run.data.tags["winner"] == str(row is table[0]).lower()

    swept(sweep, workdir, "model.hidden=8", "model.epochs=[3,6]")
    assert before.items() <= stored(workdir).items()
    superseded = [run.data.tags["superseded"] for run in runs_in(workdir, "tiny")]
    assert sorted(superseded) == ["false"] * 2 + ["true"] * 3


def test_a_diverging_trial_fails_alone(counts, workdir):
    sweep = counts_sweep(
        counts, model={"hidden": 8, "epochs": [2, 4], "learning_rate": [0.01, 1e4]}
    )
    table = rsmdist.run(sweep, workdir=workdir)
    assert list(table.status) == ["finished"] * 2 + ["failed"] * 2
    assert "learning rate 10000" in table.error[3]
    assert (
        sorted(run.info.status for run in runs_in(workdir, "tiny"))
        == ["FAILED"] * 2 + ["FINISHED"] * 2
    )


@pytest.mark.slow
def test_seeds_are_ranked_by_their_mean(counts, workdir):
    table = rsmdist.run(
        counts_sweep(counts, model={"hidden": [1, 8], "epochs": 2}, seed=[0, 1, 2]), workdir=workdir
    )
    assert table["model.hidden"][:3].nunique() == 1 and table.refit_test_accuracy.count() == 3
    assert table.val_accuracy_mean[0] == pytest.approx(table.val_accuracy[:3].mean())
    assert table.val_accuracy_std[5] == pytest.approx(table.val_accuracy[3:].std())


def test_a_pruned_search_is_replayed_and_stops_a_diverged_trial(counts, workdir):
    blocks = [
        {
            "hidden": {"randint": [1, 12]},
            "epochs": [1, 3, 9],
            "learning_rate": {"loguniform": [1e-4, 0.03]},
        },
        {"hidden": [7, 8, 9], "epochs": [1, 3, 9], "learning_rate": 1e36},
    ]
    sweep = counts_sweep(
        counts, model=blocks, search={"method": "tpe", "trials": 12, "prune": "asha"}
    )
    table, before = swept(sweep, workdir).table(), stored(workdir)
    assert len(table) == 36 and {row["status"] for row in table} == {"finished", "pruned", "failed"}
    diverged = [row for row in table if row["params"]["model.learning_rate"] == 1e36]
    assert diverged and all("epoch 1 " in row["error"] for row in diverged)
    assert swept(sweep, workdir).table() == table and stored(workdir) == before
    assert len(runs_in(workdir, "tiny")) == 36


@pytest.mark.slow
def test_every_kind_learns(counts, tmp_path, workdir):
    folder = shutil.copytree(counts, tmp_path / "wings")
    for part in ("train", "test"):
        sp.save_npz(folder / f"{part}.tags.npz", sp.load_npz(folder / f"{part}.npz")[:, :20])
    kinds = (
        "rsm dual-rsm dbn gaussian-rsm constrained-poisson rate-adapting-poisson up-lsi autoencoder"
    )
    blocks = [
        {"kind": [*kinds.split(), "logistic", "mlp", "svm", "kernel-svm", "lda"], "hidden": 16},
        {
            "kind": "harmonium",
            "hidden": 16,
            "wings": [{"units": "poisson"}, {"source": "tags", "units": "bernoulli"}],
        },
    ]
    table = rsmdist.run(counts_sweep(folder, model=blocks), workdir=workdir)
    assert len(table) == 14 and (table.test_accuracy > 0.7).all(), table[
        ["model.kind", "test_accuracy", "error"]
    ]


def test_rows_of_a_class_without_training_rows_are_errors(tmp_path, workdir):
    rows = tickets(150) + [[f"invoice refund payment {n}", "aardvark", "test"] for n in ("a", "b")]
    data = {"format": "table", "path": str(write_table(tmp_path / "t.csv", rows))}
    model = {"kind": ["rsm", "svm", "logistic", "mlp", "kernel-svm"], "hidden": 16}
    ledger = swept(
        {"name": "t", "data": data, "features": {"kind": "text"}, "model": model}, workdir
    )
    for row in ledger.rows:
        confusion = ledger.store.read(row.scores.name)["confusion"]
        assert confusion[0].sum() == 2 and not confusion[:, 0].any()
        assert 0.5 < row.metrics["test_accuracy"] == np.trace(confusion) / 32


@pytest.mark.slow
def test_retrieval_and_perplexity_as_objectives(counts, workdir):
    model = {"hidden": 8, "epochs": [0, 60], "binary": [False, True]}
    table = rsmdist.run(
        counts_sweep(counts, model=model, objective="retrieval_map"), workdir=workdir
    )
    assert list(table["model.epochs"]) == [60, 60, 0, 0]
    model = {"kind": ["rsm", "lda"], "hidden": 4, "epochs": 60, "ais_steps": 100}
    table = rsmdist.run(counts_sweep(counts, model=model, objective="perplexity"), workdir=workdir)
    assert table.val_perplexity.is_monotonic_increasing
    assert (table.test_perplexity < table.test_unigram_perplexity).all()


@pytest.mark.slow
@pytest.mark.parametrize("name", shipped())
def test_each_shipped_file_plans_and_runs_in_miniature(name, voc, news, miniatures, tmp_path):
    sweep = load(name)
    paths = {"voc": [f"data.path={voc}"], "folders": [f"data.path={news}"], "demo": []}
    settings = paths[sweep.data.format]
    if sweep.features.encoder:
        tiny = sentence_encoder if sweep.medium == "text" else vision_encoder
        settings = [*settings, f"features.encoder={tiny(tmp_path)}"]
        settings += ["features.side=64"] * (sweep.medium == "images")
    sweep = load(name, settings)
    assert Schedule(make_plan(sweep, miniatures)).rows
    table = rsmdist.run(shrunk(sweep.model_dump(exclude_unset=True)), workdir=miniatures)
    assert set(table.status) == {"finished"}
    assert Ledger.load(miniatures, sweep.name).winners()


def shrunk(sweep):
    """The same kinds and protocol, with one small value on each axis."""

    def small(section):
        sizes = {
            "words": 32,
            "hidden": 8,
            "epochs": 1,
            "rbm_epochs": 1,
            "rbm_hidden": [4],
            "output_epochs": 1,
        }
        return {
            name: small(value)
            if isinstance(value, dict)
            else value
            if name == "kind"
            else sizes.get(name, value[:1])
            for name, value in section.items()
        }

    features = small(sweep["features"]) | {"words": 32}
    if features["kind"] != ["text"]:
        features |= {"max_side": 96, "iterations": 20}
    finetune = small(sweep.get("finetune", {})) | ({} if "objective" in sweep else {"epochs": 1})
    return sweep | {
        "features": features,
        "model": list(map(small, sweep["model"])),
        "finetune": finetune,
        "seed": 0,
    }
