"""On made-up sweeps whose true effects are known, the report ranks them correctly."""

import math

import numpy as np
import pytest

from rsmdist.report.comparison import coordinates
from rsmdist.report.effects import compared, effects
from rsmdist.report.points import scored_points
from tests.report.made_up import METRIC, grid, row_of

KIND = {"rsm": 0.0, "dbn": 0.015, "svm": -0.015}
TRUE_SIZES = {"hidden": 0.12, "epochs": 0.08, "c": 0.05, "kind": 0.03}


def truth(params):
    """Each term is centred on the grid's values. Momentum does nothing."""
    score = 0.6 + KIND[params["model.kind"]] + 0.01 * params.get("seed", 0)
    if "model.c" in params:
        return score + 0.025 * math.log10(params["model.c"])
    score += 0.03 * math.log2(params["model.hidden"] / 256)
    return score + {0: -0.05, 5: 0.02, 20: 0.03}[params["model.epochs"]]


def mixed(seeds=(0, 1, 2)):
    axes = {"hidden": [64, 256, 1024], "epochs": [0, 5, 20], "momentum": [0.5, 0.9], "seed": seeds}
    everything = grid(kind=["rsm", "dbn"], **axes) + grid(kind=["svm"], c=[0.1, 1, 10], seed=seeds)
    for params in everything:
        if params["model.kind"] == "dbn":  # its default follows the first layer
            params["model.rbm_hidden"] = [min(512, params["model.hidden"])]
    return everything


def found_in(rows):
    found = effects(scored_points(rows, METRIC), METRIC)
    return {effect.name.removeprefix("model."): effect for effect in found}


def test_a_whole_grid_gives_the_true_sizes():
    found = found_in([row_of(params, truth(params)) for params in mixed()])
    assert list(found) == [*TRUE_SIZES, "momentum"]
    sizes = {name: effect.size for name, effect in found.items()}
    assert sizes == pytest.approx(TRUE_SIZES | {"momentum": 0}, abs=1e-9)
    assert [effect.clear for effect in found.values()] == [True] * 4 + [False]
    assert [found[name].points for name in ("kind", "hidden", "c")] == [39, 36, 3]
    assert (found["kind"].lowest, found["kind"].highest) == ("svm", "dbn")


@pytest.mark.parametrize("seed", range(10))
def test_with_noise_and_pruned_and_missing_points(seed):
    rng, rows = np.random.default_rng(seed), []
    for params in mixed(seeds=[0]):
        weak = params.get("model.hidden") == 64 and params["model.epochs"] > 0
        # What survives at more epochs has momentum 0.9, which plain averages would reward.
        unlucky = params.get("model.momentum") == 0.5 and params["model.epochs"] == 20
        missing = "model.c" not in params and rng.random() < 0.15
        score = None if weak or unlucky or missing else truth(params) + rng.normal(0, 0.002)
        rows.append(row_of(params, score))
    found = found_in(rows)
    assert list(found)[:2] == ["hidden", "epochs"] and list(found)[-1] == "momentum"
    for name, size in (TRUE_SIZES | {"momentum": 0}).items():
        assert name == "kind" or found[name].size == pytest.approx(size, abs=0.01)


@pytest.mark.parametrize("seed", range(10))
def test_a_search_that_closes_in_on_the_best(seed):
    """Late draws have the best rate, many hidden units and, for no reason, one momentum."""
    rng, rows = np.random.default_rng(seed), []
    for trial in range(40):
        late = trial >= 12
        rate = 10 ** (rng.normal(-2.5, 0.2) if late else rng.uniform(-4, -1))
        hidden = int(2 ** rng.uniform(8 if late else 5, 10))
        momentum = rng.uniform(0.85 if late else 0.1, 0.95)
        score = 0.8 - 0.1 * (math.log10(rate) + 2.5) ** 2 + 0.015 * math.log2(hidden)
        own = grid(kind=["rsm"], hidden=[hidden], learning_rate=[rate], momentum=[momentum])[0]
        rows.append(row_of(own, score + rng.normal(0, 0.003)))
    found = found_in(rows)
    assert list(found) == ["learning_rate", "hidden", "momentum"]
    assert found["momentum"].size < found["hidden"].size / 2
    assert 1e-3 < found["learning_rate"].highest < 1e-2


@pytest.mark.parametrize("seed", range(10))
def test_a_short_pruned_search(seed):
    """Ten runs, of which the better ones reach the later milestones."""
    rng, rows = np.random.default_rng(seed), []
    for place in rng.permutation(np.linspace(0, 1, 10)).tolist():
        own = {"learning_rate": [10 ** (2 * place - 4)], "momentum": [rng.uniform(0.1, 0.9)]}
        luck = rng.normal(0, 0.003)
        for params in grid(kind=["rsm"], epochs=[1, 3, 9], **own):
            rung = math.log(params["model.epochs"], 3)
            score = 0.5 + 0.2 * place + 0.04 * rung + luck + rng.normal(0, 0.003)
            rows.append(row_of(params, score if place >= rung / 3 else None))
    sizes = {name: effect.size for name, effect in found_in(rows).items()}
    assert list(sizes) == ["learning_rate", "epochs", "momentum"]
    assert [*sizes.values()] == pytest.approx([0.2, 0.08, 0], abs=0.02)


def test_a_setting_without_effect_is_seldom_called_clear():
    rng = np.random.default_rng(0)
    sweeps = (
        [row_of(own, truth(own) + rng.normal(0, 0.01)) for own in mixed([0])] for _ in range(100)
    )
    assert sum(found_in(rows)["momentum"].clear for rows in sweeps) <= 10


def test_a_value_that_belongs_to_a_kind_is_the_kinds_effect():
    svms = grid(kind=["svm"], c=[0.1, 1]) + grid(kind=["kernel-svm"], c=[10])
    found = found_in([row_of(*pair) for pair in zip(svms, [0.70, 0.72, 0.91], strict=True)])
    assert [found["kind"].size, found["c"].size] == pytest.approx([0.2, 0.02])


def test_a_setting_of_one_descriptor_is_not_credited_with_the_descriptor():
    sift = grid(kind=["svm"], **{"features.kind": ["sift"], "features.edge": [5, 10]})
    dense = grid(kind=["svm"], **{"features.kind": ["dense-sift"]})
    found = found_in([row_of(*pair) for pair in zip(sift + dense, [0.5, 0.5, 0.7], strict=True)])
    sizes = {name: effect.size for name, effect in found.items()}
    assert sizes == pytest.approx({"features.kind": 0.2, "features.edge": 0})


def test_upper_layers_count_once_they_are_swept():
    both = grid(kind=["dbn"], hidden=[64, 128], rbm_hidden=[[32], [128]])
    found = found_in([row_of(params, params["model.rbm_hidden"][0] / 1000) for params in both])
    assert list(found) == ["rbm_hidden", "hidden"]
    assert found["rbm_hidden"].size == pytest.approx(0.096)


@pytest.mark.parametrize(("gap", "clear"), [(0.2, True), (0.005, False)])
def test_two_points_are_judged_by_their_seeds(gap, clear):
    both = grid(kind=["svm"], c=[0, 1], seed=[0, 1, 2])
    rows = [row_of(own, 0.5 + gap * own["model.c"] + 0.01 * own["seed"]) for own in both]
    assert {name: effect.clear for name, effect in found_in(rows).items()} == {"c": clear}


def test_seeds_alone_or_equal_scores_give_no_effects():
    assert not found_in([row_of(own, own["seed"] / 9) for own in grid(kind=["svm"], seed=[0, 1])])
    assert not found_in([row_of(own, 1.0) for own in mixed()])


def test_axes_are_in_numeric_order():
    stacks = [[1024], [64], [128, 32], [128]]
    everything = grid(kind=["dbn"], hidden=[100, 20, 3], rbm_hidden=stacks) + grid(kind=["svm"])
    points = scored_points([row_of(params, 0.5) for params in everything], METRIC)
    axes = coordinates(points, compared(points))
    assert axes["hidden"][0] == ["-", "3", "20", "100"]
    assert axes["rbm_hidden"][0] == ["-", "64", "128", "128-32", "1024"]
    ticks, places = axes["hidden"]
    assert [ticks[i] for i in places] == [str(p.settings.get("model.hidden", "-")) for p in points]
