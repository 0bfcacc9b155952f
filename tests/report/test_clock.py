import pytest

from rsmdist.driver import run_sweep
from rsmdist.results.ledger import Ledger
from tests.samples import counts_folder, counts_sweep


@pytest.mark.slow
def test_the_clock_adds_up_the_runs_that_had_work(local_ray, tmp_path, workdir):
    sweep = counts_sweep(counts_folder(tmp_path / "counts"), model={"kind": "svm"})

    def after(*overrides):
        run_sweep(sweep, overrides, workdir, None)
        return Ledger.load(workdir, "tiny")

    assert (ledger := after()).seconds > 0
    ledger.seconds = 1e6
    ledger.save()
    assert after().seconds == 1e6
    assert 1e6 < after("model.c=[1, 3]").seconds < 2e6
