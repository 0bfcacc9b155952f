"""Whatever a finished sweep loses, the next run makes again, and mixes no old with new."""

import sys
from pathlib import Path

import numpy as np
import pytest

from rsmdist.data.downloads import unpack
from rsmdist.driver import run_sweep
from rsmdist.errors import InputError
from rsmdist.plan.corpus import corpus_of
from rsmdist.results.export import choose, final_scores, gather_model
from rsmdist.results.ledger import Ledger
from rsmdist.store.stages import walk
from tests.samples import picture_folder, runs_in, scores_of, tickets, write_table
from tests.sweep.test_cleaning import clean


def texts(folder):
    data = {"format": "table", "path": str(write_table(folder / "tickets.csv", tickets()))}
    model = {"kind": ["dbn", "svm"], "hidden": 8, "epochs": 2}
    return {"name": "s", "data": data, "features": {"kind": "text", "words": 30}, "model": model}


def pictures(folder):
    data = {"format": "folders", "path": str(picture_folder(folder / "pictures", 10, 3))}
    features = {"kind": "pca-sift", "words": 16}
    return {"name": "s", "data": data, "features": features, "model": {"hidden": 8, "epochs": 2}}


def stages(ledger, *kinds):
    roots = [root for row in ledger.rows for root in (row.scores, row.refit) if root]
    return [stage for stage in walk(roots) if stage.kind in kinds]


def arrays(ledger, *kinds):
    return {
        path for kind in kinds for path in ledger.workdir.glob(f"store/{kind}/**/*.safetensors")
    }


def flip_a_bit(ledger, stage):
    manifest = ledger.store.manifest(stage.name)
    path = ledger.workdir / "store" / manifest.get("file", f"{stage.name}.json")
    data = path.read_bytes()
    path.write_bytes(data[:-1] + bytes([data[-1] ^ 1]))


def assert_exports_agree(workdir):
    ledger = Ledger.load(workdir, "s")
    corpus = corpus_of(ledger)
    files = [corpus.dataset.items[row].read() for row in corpus.parts.test]
    for row in [choose(ledger, None), *ledger.rows]:
        stored = ledger.store.read(final_scores(row).name)["scores"]
        found = gather_model(ledger, row).decision_function(files)
        np.testing.assert_allclose(found, stored, atol=1e-4)


@pytest.mark.usefixtures("local_ray")
@pytest.mark.slow
def test_each_kind_of_record_comes_back(tmp_path, workdir, monkeypatch):
    first = run_sweep(sweep := texts(tmp_path), (), workdir, None)
    for kinds in (["vocabulary", "layer"], ["model"], ["scores"]):
        trained = arrays(first, "model")
        for stage in stages(first, *kinds):
            first.store.remove(stage.name) if stage.kind == "layer" else flip_a_bit(first, stage)
        again = run_sweep(sweep, (), workdir, None)
        assert all(again.store.read(stage.name) for stage in stages(first, *kinds))
        assert scores_of(again.table()) == scores_of(first.table())
        assert (arrays(first, "model") == trained) == (kinds != ["model"])
        assert_exports_agree(workdir)

    for stage in stages(first, "labels"):
        flip_a_bit(first, stage)
    monkeypatch.setitem(sys.modules, "rsmdist.cluster.session", None)  # so that Ray cannot start
    run_sweep(sweep, (), workdir, None)
    assert all(first.store.read(stage.name) for stage in stages(first, "labels"))

    best = first.winners()[0]
    for stage in (best.refit, best.scores):
        first.store.remove(stage.name)
        with pytest.raises(InputError, match="no winner"):
            choose(Ledger.load(workdir, "s"), None)


@pytest.mark.usefixtures("local_ray")
@pytest.mark.slow
def test_what_comes_back_different_outdates_all_above_it(tmp_path, workdir):
    ledger = run_sweep(sweep := pictures(tmp_path), (), workdir, None)
    projection, book = stages(ledger, "projection", "codebook")

    def learn_otherwise(learnt, name):
        """As other hardware would."""
        ledger.store.of(learnt).write(
            learnt.name, {name: ledger.store.read(learnt.name)[name][::-1]}
        )
        assert Ledger.load(workdir, "s").rows[0].status == "pending"

    def assert_run_replaces(*kinds):
        old = arrays(ledger, "words", "run", "model", "scores", *kinds)
        (row,) = run_sweep(sweep, (), workdir, None).rows
        assert_exports_agree(workdir)
        (run,) = runs_in(workdir, "s")
        assert row.metrics.items() <= run.data.metrics.items()
        clean(workdir)  # the refit may have stopped at another epoch
        assert not any(path.exists() for path in old)

    learn_otherwise(book, "centres")
    assert_run_replaces()
    learn_otherwise(projection, "projection")
    assert_run_replaces("descriptors", "samples", "codebook")
    ledger.store.remove(projection.name)
    assert_run_replaces("descriptors", "samples", "codebook")


def test_an_earlier_releases_results_do_not_outlive_their_codebook(tmp_path):
    unpack(Path(__file__).parents[1] / "released" / "0.1.0.tar.xz", tmp_path)
    ledger = Ledger.load(tmp_path / "work", "shapes")
    (book,) = stages(ledger, "codebook")
    ledger.store.write(book.name, {"centres": ledger.store.read(book.name)["centres"][::-1]})
    assert {row.status for row in Ledger.load(tmp_path / "work", "shapes").rows} == {"pending"}


@pytest.mark.usefixtures("local_ray")
def test_a_mistake_leaves_the_claim_as_it_was(tmp_path, workdir):
    sweep = pictures(tmp_path) | {
        "features": {"kind": "sift", "words": 16},
        "model": {"kind": "svm"},
    }
    store = run_sweep(sweep, [f"store={tmp_path}/store"], workdir, None).store
    (claim,) = map(store.meta, names := store.children("claims"))
    with pytest.raises(InputError, match="fewer words"):
        run_sweep(sweep, [f"store={tmp_path}/store", "features.words=50000"], workdir, None)
    assert claim["complete"] and list(map(store.meta, names)) == [claim]
