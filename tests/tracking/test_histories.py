"""Whatever a user does to a sweep, in whatever order, MLflow then equals `results`."""

import os
import random
import subprocess

import pytest

from rsmdist.driver import run_sweep
from rsmdist.results.ledger import Ledger
from rsmdist.tracking.upkeep import add_report
from tests.cluster.hosts import wait_until
from tests.samples import command, tickets, write_sweep, write_table
from tests.tracking.mirrored import (
    assert_mirrored,
    by_point,
    kill_with_its_mirror,
    started,
    swept_by_hand,
)

pytestmark = pytest.mark.slow
HISTORIES = int(os.environ.get("RSMDIST_HISTORIES", 2))


class History:
    def __init__(self, seed, folder, workdir):
        self.random, self.folder, self.workdir = random.Random(seed), folder, workdir
        self.axes = {"c": [0.001], "hidden": [1], "seed": [0]}
        self.spare = {"c": [0.1, 1, 10], "hidden": [2, 4, 8], "seed": [1, 2, 3]}
        self.classes, self.recipe = ["billing", "login", "shipping"], {}

    def sweep(self, *more):
        table = write_table(self.folder / "t.csv", tickets(60, self.classes))
        network = {"hidden": self.axes["hidden"], "epochs": 1, "finetune": {"epochs": 2}}
        return self.recipe | {
            "name": "t",
            "data": {"format": "table", "path": str(table)},
            "features": {"kind": "text"},
            "model": [{"kind": "svm", "c": self.axes["c"]}, network, *more],
            "seed": self.axes["seed"],
        }

    def run(self):
        """On Ray, the mirror also sees the sweep halfway."""
        if self.random.random() < 0.25:
            run_sweep(self.sweep(), (), self.workdir, None)
        else:
            swept_by_hand(self.sweep(), self.workdir)

    def widen(self):
        for axis in self.random.sample(sorted(self.axes), 2):
            self.axes[axis] += self.spare[axis][-1:]
            del self.spare[axis][-1:]
        self.run()

    def narrow(self):
        for values in self.axes.values():
            if len(values) > 1:
                values.remove(self.random.choice(values))
        self.run()

    def change_the_recipe(self):
        self.recipe = {} if self.recipe else {"recipe": "thesis"}
        self.run()

    def rename_a_class(self):
        self.classes[self.random.randrange(3)] += "s"
        self.run()

    def move_the_folder(self):
        self.workdir = self.workdir.rename(f"{self.workdir} moved")
        add_report(Ledger.load(self.workdir, "t"), None, "<p>page</p>")

    def kill(self):
        file = write_sweep(self.folder / "t.yaml", self.sweep({"hidden": 3, "epochs": 10**8}))
        with started("run", file, "--workdir", self.workdir, stderr=subprocess.DEVNULL) as driver:
            wait_until(self._is_running)
            kill_with_its_mirror(driver)
        assert self._is_running()
        command("results", "t", "--workdir", self.workdir)

    def _is_running(self):
        return "RUNNING" in {run.info.status for run in by_point(self.workdir, "t").values()}


@pytest.mark.parametrize("seed", range(HISTORIES))
def test_mlflow_equals_results_after_every_step(seed, tmp_path, workdir, local_ray):
    history = History(seed, tmp_path, workdir)
    steps = ["widen", "widen", "narrow", "change_the_recipe", "rename_a_class", "move_the_folder"]
    for step in ["run", *history.random.sample([*steps, "kill"], len(steps) + 1), "run"]:
        print(step)
        getattr(history, step)()
        assert_mirrored(history.workdir, "t")
