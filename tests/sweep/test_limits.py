"""What cannot fit or cannot work is refused before any features are made."""

import numpy as np
import pytest

import rsmdist
from rsmdist.errors import InputError
from rsmdist.plan.memory import WORKER, peak_memory
from rsmdist.plan.schedule import Schedule
from tests.samples import counts_folder, counts_sweep, picture_folder, tickets, write_table
from tests.sweep.by_hand import ByHand, plan_of

SEARCH = {"method": "random", "trials": 2}


@pytest.fixture
def texts(tmp_path):
    data = {"format": "table", "path": str(write_table(tmp_path / "tickets.csv", tickets()))}
    return {"name": "texts", "data": data, "features": {"kind": "text", "words": 1_000_000}}


@pytest.fixture
def pictures(tmp_path):
    data = {"format": "folders", "path": str(picture_folder(tmp_path / "pictures")), "folds": 1}
    return {"name": "pictures", "data": data, "features": {"kind": "sift", "words": 60_000}}


def needs(sweep, folder, **model):
    plan = plan_of(sweep | {"model": model}, folder)
    return max(peak_memory(plan.sizes, point.scores) for point in Schedule(plan).largest) - WORKER


def test_the_estimate_follows_the_number_of_weights(pictures, tmp_path):
    plain = needs(pictures, tmp_path, hidden=4000)
    assert 12 < plain / (4 * 60_000 * 4000) < 18  # copies of the weights, as measured
    for model, times in (
        ({"hidden": "words"}, 15),
        ({"hidden": 4000, "cells": "1x1+2x2"}, 5),
        ({"hidden": 4000, "kind": "up-lsi"}, 2),
        ({"hidden": 4000, "kind": "dual-rsm"}, 61 / 60),
        ({"hidden": 4000, "kind": "dbn", "rbm_hidden": [60_000]}, 2),
    ):
        assert needs(pictures, tmp_path, **model) == pytest.approx(times * plain, rel=0.01), model
    searched = pictures | {"search": SEARCH}
    assert needs(searched, tmp_path, hidden={"randint": [1, 4000]}) == plain
    assert needs(searched, tmp_path, hidden=[8, 4000, 16], kind=["svm", "rsm"]) == plain


def test_a_vocabulary_is_no_wider_than_the_texts_allow(texts, tmp_path):
    plan = plan_of(texts | {"model": [{"hidden": 1024}, {"kind": "kernel-svm"}]}, tmp_path)
    point = Schedule(plan).pending[0]
    assert peak_memory(plan.sizes, point.scores) < 1.1 * WORKER
    train = point.model.train
    counted = plan.sizes.widths(train, exact=True)
    assert plan.sizes.widths(train, exact=False) == [1_000_000]
    list((worker := ByHand(plan)).make(train.tables))
    plan.sizes.refresh()
    assert plan.sizes.widths(train, exact=False) == counted == worker.counts(train).widths


@pytest.mark.usefixtures("local_ray")
@pytest.mark.parametrize(
    "more",
    [
        {"model": {"hidden": [8, 60_000], "cells": "8x8"}},
        {"model": {"hidden": {"lograndint": [1, 60_000]}, "cells": "8x8"}, "search": SEARCH},
    ],
)
def test_a_point_that_fits_no_node_is_refused_at_once(pictures, workdir, more):
    message = (
        r"Point \w{16} \(rsm words=60000 hidden=60000 cells=8x8\) needs about [\d,.]+ GB .* largest node "
        r"offers [\d,.]+ GB.* Lower features\.words or model\.hidden or model\.cells"
    )
    with pytest.raises(InputError, match=message):
        rsmdist.run(pictures | more, workdir=workdir)
    assert {path.name for path in workdir.glob("store/*")} <= {"format.json", "claims", "probes"}


def test_the_kernels_limit_counts_the_refit_and_mirror_images(pictures, tmp_path, monkeypatch):
    monkeypatch.setattr("rsmdist.plan.grid.MAX_KERNEL_CELLS", 40**2)
    sweep = pictures | {"features": {"kind": "sift", "words": 8}, "model": {"kind": "kernel-svm"}}
    assert len(plan_of(sweep, tmp_path).corpus.parts.train) == 34
    for override, size in (("features.mirror=true", "80 by 80"), ("model.cells=2x3", "40 by 48")):
        for selection in ("validation", "test"):
            with pytest.raises(InputError, match=f"kernel-svm would hold .* {size} numbers"):
                plan_of(sweep | {"selection": selection}, tmp_path, override)


def test_rows_that_only_the_refit_has_can_break_the_kernels_limit(tmp_path):
    sweep = counts_sweep(counts_folder(tmp_path / "counts", 30_001), model={"kind": "kernel-svm"})
    with pytest.raises(InputError, match="30,001 by 30,001"):
        plan_of(sweep, tmp_path)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ({"kind": "up-lsi", "scaling": ["log", "hellinger"]}, "hellinger needs"),
        ({"finetune": {"rounds": {"randint": [0, 3]}}}, "needs unlabelled rows"),
    ],
)
def test_a_choice_that_a_search_might_make_later_is_checked_now(tmp_path, model, message):
    with pytest.raises(InputError, match=message):
        plan_of(counts_sweep(counts_folder(tmp_path / "c"), model=model, search=SEARCH), tmp_path)


def test_test_rows_without_any_class_are_refused(tmp_path):
    folder = counts_folder(tmp_path / "counts")
    np.save(folder / "train_labels.npy", np.eye(3, dtype=int)[np.arange(300) % 3])
    np.save(folder / "test_labels.npy", np.zeros((90, 3), int))
    with pytest.raises(InputError, match="No test row has any class"):
        plan_of(counts_sweep(folder), tmp_path)
