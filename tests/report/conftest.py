import copy

import pytest

from tests.report.made_up import swept
from tests.samples import counts_folder, counts_sweep


@pytest.fixture(scope="session")
def seeded_once(tmp_path_factory):
    folder = tmp_path_factory.mktemp("seeded")
    model = {"hidden": [2, 12], "epochs": [0, 2]}
    tuning = {"epochs": 1, "output_epochs": 10, "output_learning_rate": 0.2, "batch_size": 16}
    more = {"model": model, "seed": [0, 1, 2], "finetune": tuning}
    return swept(counts_sweep(counts_folder(folder / "counts", length=20), **more), folder / "work")


@pytest.fixture
def seeded(seeded_once):
    """Four points with three seeds each, whose rows a test may change."""
    ledger = copy.copy(seeded_once)
    ledger.rows = [copy.copy(row) for row in ledger.rows]
    for row in ledger.rows:
        row.outcome = copy.deepcopy(row.outcome)
    return ledger
