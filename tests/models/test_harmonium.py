import numpy as np
import pytest
import torch

from rsmdist.kernels.batch import DenseBatch
from rsmdist.kernels.gradients import Contrast
from rsmdist.kernels.outer import Outer
from rsmdist.kernels.rows import DenseRows
from rsmdist.models.contrastive import Pretrainer, cd_gradients
from rsmdist.models.settings import recipe_named
from rsmdist.models.stacking import train
from tests.models.enumeration import COUNTED, HIDDEN, LENGTH, MODELS, enumerate_model, random_model

EVERY_KIND = pytest.mark.parametrize("kind", MODELS)
EITHER_CENTRING = pytest.mark.parametrize("centred", [False, True])
FAST, THESIS = recipe_named("fast", 1000).first, recipe_named("thesis", 1000).first


def close(found, wanted, tolerance=1e-4):
    found = found.dense() if isinstance(found, Outer) else found
    torch.testing.assert_close(found.double(), wanted.detach().double(), atol=tolerance, rtol=0)


def seeded():
    return torch.Generator().manual_seed(0)


def drawn(table, count, chances=None):
    chances = table.log_marginal.exp() if chances is None else chances
    return torch.multinomial(chances.detach(), count, True, generator=seeded())


@EVERY_KIND
@EITHER_CENTRING
def test_conditionals_and_free_energy_agree_with_enumeration(kind, centred):
    model = random_model(kind, centred)
    table, layer = enumerate_model(kind, model), model.layer
    likely = drawn(table, 50)
    batch = DenseBatch(table.visible[likely])
    close(layer.forward(batch), table.weights[likely].softmax(1) @ table.hidden.double())
    gap = -model.free_energy(batch) - table.log_marginal[likely]
    close(gap, gap[0].expand(50))
    usual = table.hidden.abs().amax(1) <= 2
    inputs, wanted = model.visible_inputs(table.hidden[usual]), table.weights.T[usual].softmax(1)
    for (units, columns), size in zip(layer.wings, layer.sizes(batch)[0], strict=True):
        means = units.mean(inputs[:, columns], size.expand(len(inputs)))
        close(means, wanted @ table.visible[:, columns].double(), 1e-3)


@EVERY_KIND
def test_samples_follow_the_conditionals(kind):
    model, count = random_model(kind, True), 60_000
    table = enumerate_model(kind, model)
    state = int((table.hidden - 1).abs().sum(1).argmin())
    batch = DenseBatch(table.visible[drawn(table, 1)].expand(count, -1))
    sizes, chances = model.layer.sizes(batch), table.weights[:, state].softmax(0)
    visible = model.sample_visible(table.hidden[state].repeat(count, 1), sizes, seeded())
    if kind == "constrained-poisson":  # its law is stated given the length
        close(visible.sum(1).var(), torch.tensor(LENGTH), 0.1)
        visible = visible[visible.sum(1) == LENGTH]
    close(visible.mean(0), chances @ table.visible.double(), 0.03)
    close(
        visible.T @ visible / len(visible),
        (chances * table.visible.T) @ table.visible.double(),
        0.1,
    )
    inputs = model.layer.inputs(batch, model.layer.baseline(sizes))
    chances = table.weights[drawn(table, 1)[0]].softmax(0)
    close(
        model.layer.units.sample(inputs, sizes[:, 0], seeded()).square().mean(0),
        chances @ table.hidden.double() ** 2,
        0.05,
    )


@EVERY_KIND
@EITHER_CENTRING
def test_gradients_agree_with_autograd(kind, centred):
    model = random_model(kind, centred)
    table, layer = enumerate_model(kind, model), model.layer
    real, dreamt = drawn(table, 20).chunk(2)
    (table.log_marginal[real] - table.log_marginal[dreamt]).sum().backward()
    data, fantasy = DenseBatch(table.visible[real]), DenseBatch(table.visible[dreamt])
    given = layer.slope(data, layer.baseline(layer.sizes(data)), layer.forward(data))
    found = Contrast(given, fantasy, layer.forward(fantasy), model.hidden_offset).parts()
    for name, parameter in table.parameters.items():
        close(found[name], parameter.grad)


@pytest.mark.parametrize("kind", [kind for kind in MODELS if kind != "constrained-poisson"])
def test_a_long_chain_estimates_the_likelihood_gradient(kind):
    model, count = random_model(kind, True), 40_000
    table = enumerate_model(kind, model)
    row = drawn(table, 1)
    table.log_marginal[row].backward()
    data = DenseBatch(table.visible[row].repeat(count, 1))
    found = cd_gradients(model, data, FAST.but(cd_steps=15), seeded()).parts()
    for name, parameter in table.parameters.items():
        close(found[name], count * parameter.grad, 0.05 * count)


def test_the_thesis_leaves_the_length_out_of_the_hidden_bias_step():
    model = random_model("rsm", False)
    table = enumerate_model("rsm", model)
    data = DenseBatch(table.visible[drawn(table, 40)])
    whole, thesis = (cd_gradients(model, data, own, seeded()).parts() for own in (FAST, THESIS))
    assert whole["bias"].abs().min() > 1e-3
    close(whole["bias"], LENGTH * thesis["bias"])
    close(whole["weights"], thesis["weights"].dense())


@EVERY_KIND
@pytest.mark.parametrize("recipe", [FAST, THESIS, FAST.but(persistent=True)])
def test_training_raises_the_exact_likelihood(kind, recipe):
    (wings, units), truth = MODELS[kind], enumerate_model(kind, random_model(kind, False))
    rows = drawn(truth, 4000)
    values = truth.visible[rows]
    sides = (values - values.mean(0)) @ torch.tensor([1.0, -1, -1, 1, -1])[: values.shape[1]]
    rows = rows[sides.abs().argsort()[2500:]]  # two clusters, which biases alone cannot fit
    settings = recipe.but(hidden=HIDDEN, units=units, learning_rate=0.01, initial_scale=0.05)
    trainer = Pretrainer(DenseRows(truth.visible[rows]), wings, settings, 0)
    before = enumerate_model(kind, trainer.model).log_marginal[rows].mean()
    after = enumerate_model(kind, train(trainer, 25).model).log_marginal[rows].mean()
    assert after > before + 0.003


def test_the_sparsity_penalty_pulls_activity_towards_its_target():
    rows = DenseRows(
        torch.tensor(np.random.default_rng(0).poisson(1, (600, 20)), dtype=torch.float32)
    )
    activities = []
    for cost in (0.0, 5.0):
        settings = FAST.but(hidden=8, sparsity_target=0.4, sparsity_cost=cost)
        layer = train(Pretrainer(rows, [(COUNTED[0], 20)], settings, 0), 20).model.layer
        activities.append(float(layer.transform(rows).values.mean()))
    assert abs(activities[1] - 0.4) < 0.05 < abs(activities[0] - 0.4)
