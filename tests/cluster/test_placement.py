"""Where trials go, on nodes that are only described."""

import pytest

from rsmdist.cluster.capacity import Capacity
from rsmdist.cluster.memory import Reservations
from rsmdist.cluster.placement import SETTLING, Placement
from rsmdist.cluster.pool import Pool
from rsmdist.cluster.resources import Node
from rsmdist.plan.schedule import Schedule
from tests.samples import counts_folder, counts_sweep
from tests.sweep.by_hand import plan_of

MIXED = [{"hidden": [1, 2, 3, 4, 5, 6, 7, 8], "epochs": 2}, {"kind": "svm", "c": [1, 3]}]
MEMORY = 1e12


@pytest.fixture
def placing(tmp_path):
    def make(nodes, model=MIXED, wanted=None, **more):
        plan = plan_of(counts_sweep(counts_folder(tmp_path), model=model, **more), tmp_path)
        capacity = Capacity(wanted, True, lambda: nodes)
        return Placement(Schedule(plan), capacity, Reservations(plan, [], nodes))

    return make


def hidden(ticket):
    return ticket.trial.epoch_cost or "svm"


def started(placement):
    return [(hidden(ticket), ticket.share) for ticket in iter(placement.next, None)]


def end(placement, *sizes):
    for ticket in [own for own in placement.running if hidden(own) in sizes]:
        placement.release(ticket, again=False)


def test_gpus_take_the_longest_networks_and_cores_the_baselines_and_the_shortest(placing):
    placement = placing([Node(8, 1, MEMORY)])
    on_gpu = [(size, 0.25) for size in (8, 7, 6, 5)]
    assert started(placement) == [*on_gpu, ("svm", 0), ("svm", 0), (1, 0), (2, 0)]
    end(placement, 8, "svm")
    assert started(placement) == [(4, 0.25), (3, 0)]


def test_a_gpu_that_joins_is_asked_for_and_used(placing):
    placement = placing(nodes := [Node(2, 0, MEMORY)])
    assert started(placement) == [("svm", 0), ("svm", 0)]
    assert placement.wishes() == {0: 8, 0.25: 8}
    nodes.append(Node(2, 1, MEMORY))
    placement.capacity.refresh()
    assert started(placement) == [(8, 0.5), (7, 0.5)]


def test_a_share_in_the_sweep_file_keeps_networks_off_cores_or_off_gpus(placing):
    nodes = [Node(8, 1, MEMORY)]
    insisting, refusing = placing(nodes, wanted=0.5), placing(nodes, wanted=0)
    assert started(insisting) == [(8, 0.5), (7, 0.5), ("svm", 0), ("svm", 0)]
    assert insisting.wishes() == {0: 0, 0.5: 6}
    assert [share for _, share in started(refusing)] == [0] * 8 and refusing.wishes() == {0: 2}


def test_a_large_trial_gets_more_of_a_gpu(placing):
    model = {"hidden": [60_000, 59_999, 3, 2, 1], "epochs": 2}
    placement = placing([Node(4, 1, MEMORY)], model)
    placement.capacity.hear({"gpu_memory": 2.9 * placement.networks[0].need})
    assert started(placement)[:2] == [(60_000, 0.5), (59_999, 0.5)]


def test_the_longest_network_on_a_core_moves_once_a_gpu_has_nothing_else(placing):
    placement = placing([Node(8, 1, MEMORY)], MIXED[:1])
    started(placement)
    end(placement, 8)
    assert placement.straggler(placement.running) is None  # each may be nearly done
    for ticket in placement.running:
        ticket.placed -= SETTLING
    placement.release(placement.straggler(placement.running), again=True)
    assert started(placement) == [(4, 0.25)]
    assert placement.straggler(placement.running) is None


@pytest.mark.parametrize(("method", "asked"), [("random", 39), ("tpe", 9)])
def test_tpe_asks_only_for_what_leaves_it_room_to_learn(placing, method, asked):
    search = {"method": method, "trials": 40}
    placement = placing([Node(1, 0, MEMORY)], {"hidden": {"randint": [1, 999]}}, search=search)
    assert len(started(placement)) == 1
    assert placement.wishes() == {0: asked, 0.25: asked + 1}


@pytest.mark.parametrize(
    ("nodes", "wanted", "wishes"),
    [
        ([], None, {1: 3, 0: 3}),
        ([Node(2, 1, MEMORY)], None, {1: 3, 0: 0}),
        ([], 1, {1: 3, 0: 0}),
        ([Node(2, 1, MEMORY)], 0, {0: 3}),
    ],
)
def test_refits_ask_for_cores_if_they_would_run_on_them(nodes, wanted, wishes):
    pool = Pool(capacity := Capacity(wanted, True, lambda: nodes), short=False)
    pool.waiting.extend(range(3))
    assert pool.wishes(capacity.share(1)) == wishes
