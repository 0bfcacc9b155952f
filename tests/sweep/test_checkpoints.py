import numpy as np

from rsmdist.models.stacking import train
from rsmdist.store import checkpoints
from rsmdist.store.store import Store
from tests.models.test_training import pretrainer


def test_a_killed_run_repeats_only_what_followed_its_last_checkpoint(tmp_path, monkeypatch):
    store, clock = Store(str(tmp_path)), []  # each epoch takes 8 s
    monkeypatch.setattr(
        checkpoints, "time", type("Clock", (), {"monotonic": lambda: 8 * len(clock)})
    )

    def resumable():
        return checkpoints.Resumable(store, "run/key", pretrainer(), lambda: clock.append(None))

    assert not resumable().advance(20, deadline=80)
    done = len(clock)
    assert len(store.children("run/key")) == 1
    finished = resumable().finish(20)
    assert done == 11 and 8 * (len(clock) - 20) <= checkpoints.INTERVAL
    np.testing.assert_equal(finished.state(), train(pretrainer(), 20).state())
