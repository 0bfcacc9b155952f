import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn import functional

from rsmdist.errors import DivergedError
from rsmdist.kernels.batch import DenseBatch
from rsmdist.kernels.gradients import Slope
from rsmdist.kernels.outer import Outer
from rsmdist.kernels.rows import DenseRows, to_rows
from rsmdist.kernels.threads import own_threads
from rsmdist.models.autoencoder import Unrolled
from rsmdist.models.backprop import backpropagate
from rsmdist.models.contrastive import Pretrainer
from rsmdist.models.finetuning import Finetuner
from rsmdist.models.layer import Layer, lay_out
from rsmdist.models.optimizer import Optimizer
from rsmdist.models.settings import recipe_named
from rsmdist.models.stacking import train
from rsmdist.models.targets import to_targets
from rsmdist.models.units import Bernoulli
from tests.samples import topic_counts

CPU, FAST, THESIS = torch.device("cpu"), recipe_named("fast", 300), recipe_named("thesis", 300)
COUNTS, LABELS = topic_counts()
ROWS, WINGS = to_rows(COUNTS, CPU), [("replicated-softmax", 60)]


def pretrainer(**settings):
    return Pretrainer(ROWS, WINGS, FAST.first.but(hidden=16, **settings), 0)


@pytest.mark.parametrize("multilabel", [False, True])
def test_backpropagation_agrees_with_autograd(multilabel):
    torch.manual_seed(0)
    shapes = [("replicated-softmax", 60, 5), ("bernoulli", 5, 4), ("bernoulli", 4, 3)]
    layers = [
        Layer(
            lay_out([(name, n)]),
            Bernoulli(),
            torch.randn(n, m) / 9,
            torch.randn(m) / 30,
            torch.rand(1, n) / n,
        )
        for name, n, m in shapes
    ]
    labels = np.random.default_rng(0).integers(-1, 2, (300, 3)) if multilabel else LABELS
    index, targets = torch.arange(40), to_targets(labels, 3, 0.0, CPU)
    batch = ROWS.take(index)
    _, found = backpropagate(layers, batch, lambda x: targets.loss(x, index), THESIS.softmax, None)

    leaves = [
        {n: p.clone().requires_grad_() for n, p in layer.parameters().items()} for layer in layers
    ]
    values, size = batch.dense(), batch.dense().sum(1, keepdim=True)
    for layer, leaf in zip(layers, leaves, strict=True):
        logits = (values - size * layer.offsets) @ leaf["weights"] + size * leaf["bias"]
        values, size = logits.sigmoid(), 1
    truth = torch.tensor(labels[:40])
    if multilabel:
        functional.binary_cross_entropy_with_logits(
            logits, truth.float(), truth >= 0, reduction="sum"
        ).backward()
    else:
        functional.cross_entropy(logits, truth, reduction="sum").backward()
    for gradients, leaf in zip(found, leaves, strict=True):
        for name, gradient in gradients.parts().items():
            gradient = gradient.dense() if isinstance(gradient, Outer) else gradient
            torch.testing.assert_close(gradient, -leaf[name].grad, atol=1e-5, rtol=1e-3)


@pytest.mark.parametrize("adam", [False, True])
def test_the_optimizers_equal_those_of_pytorch(adam):
    torch.manual_seed(0)
    ours = {"weights": torch.randn(7, 5), "bias": torch.zeros(5)}
    theirs = ours["weights"].clone().requires_grad_()
    optimizer = Optimizer(ours, replace((FAST if adam else THESIS).first, weight_decay=0.1), 1.0)
    kind, more = (torch.optim.Adam, {}) if adam else (torch.optim.SGD, {"momentum": 0.9})
    reference = kind([theirs], lr=0.01, weight_decay=0.1, **more)
    rows, unit = DenseBatch(torch.eye(7)), torch.ones(7)
    for gradient, pace in zip(torch.randn(6, 7, 5), optimizer.paces([0.01] * 6, 0.9), strict=True):
        optimizer.ascend(Slope(rows, 128 * gradient, unit, unit[:, None], None), pace)
        theirs.grad = -gradient
        reference.step()
    torch.testing.assert_close(ours["weights"], theirs.detach())


@pytest.mark.parametrize("stop", [1, 3])
@pytest.mark.parametrize(
    "make",
    [
        pretrainer,
        lambda: pretrainer(persistent=True, momentum_epochs=3),
        lambda: Unrolled([pretrainer().model], ROWS, FAST.unrolling(True), 0),
        lambda: Finetuner(
            [pretrainer().model.layer], ROWS, LABELS, 3, replace(FAST.softmax, output_epochs=2), 0,
            lambda network: float(network.outputs(ROWS).std()),
        ),
    ],
)  # fmt: skip
def test_a_restored_run_continues_as_if_it_had_not_stopped(make, stop):
    resumed = make()
    resumed.restore(copy.deepcopy(train(make(), stop).state()))
    np.testing.assert_equal(train(resumed, 5).state(), train(make(), 5).state())


def test_results_do_not_depend_on_the_number_of_threads():
    rows, states = to_rows(topic_counts(256, words=1500, length=400)[0], CPU), []
    for threads in (1, 3):
        with own_threads(threads):
            trainer = Pretrainer(
                rows, [("replicated-softmax", 1500)], FAST.first.but(hidden=600), 0
            )
            states.append(train(trainer, 2).state())
    np.testing.assert_equal(*states)


def test_early_stopping_keeps_the_best_epoch():
    scores, seen = iter([0.1, 0.7, 0.3, 0.2]), []

    def judge(network):
        seen.append(network.outputs(ROWS))
        return next(scores)

    settings = replace(FAST.softmax, output_epochs=1, epochs=3, batch_size=10)
    tuner = train(Finetuner([pretrainer().model.layer], ROWS, LABELS, 3, settings, 0, judge), 4)
    assert tuner.best_epoch == 1
    assert np.array_equal(tuner.best.outputs(ROWS), seen[1]) and not np.array_equal(
        seen[1], seen[3]
    )


@pytest.mark.parametrize(("epochs", "best"), [(9, 7), (2, 2)])
def test_early_stopping_passes_over_the_first_steps(epochs, best):
    scores = iter([0.1, 0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1])
    settings = replace(FAST.softmax, output_epochs=1, epochs=epochs)  # three steps in each
    tuner = Finetuner(
        [pretrainer().model.layer], ROWS, LABELS, 3, settings, 0, lambda _: next(scores)
    )
    assert train(tuner, 1 + epochs).best_epoch == best


def test_the_thesis_rate_leaves_an_upper_layer_alive():
    torch.manual_seed(0)
    rows = DenseRows((torch.randn(2048, 12) @ torch.randn(12, 512) / 2 - 2).sigmoid())
    trainer = train(Pretrainer(rows, [("bernoulli", 512)], THESIS.upper, 0, depth=1), 30)
    assert (trainer.model.layer.transform(rows).values.std(0) > 0.05).float().mean() > 0.5


def test_divergence_names_the_learning_rate():
    with pytest.raises(DivergedError, match="learning rate 1000"):
        train(pretrainer(learning_rate=1000.0), 5)
