"""Tiny harmoniums written out as a table of energies, with no help from the unit classes."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import torch
from scipy import stats
from scipy.special import comb, factorial

from rsmdist.models.harmonium import Harmonium
from rsmdist.models.layer import Layer, lay_out
from rsmdist.models.units import hidden_units_named

LENGTH, HIDDEN = 3, 2
COUNTED = ("replicated-softmax", "constrained-poisson")
MODELS = {
    "rsm": ([("replicated-softmax", 3)], "bernoulli"),
    "dual-rsm": ([("replicated-softmax", 3), ("replicated-softmax", 2)], "bernoulli"),
    "gaussian-rsm": ([("replicated-softmax", 3)], "gaussian"),
    "constrained-poisson": ([("constrained-poisson", 3)], "bernoulli"),
    "rate-adapting-poisson": ([("poisson", 2)], "binomial-2"),
    "up-lsi": ([("categorical-2", 4)], "gaussian"),
    "rbm": ([("bernoulli", 3)], "bernoulli"),
    "gaussian-rbm": ([("gaussian", 2)], "bernoulli"),
    "dual-wing": ([("poisson", 1), ("binomial-2", 2)], "bernoulli"),
}


def states(name, width):
    """Every state and its log base measure: words as sequences, and Gaussians on a fine grid."""
    if name in COUNTED:
        rows = np.eye(width)[list(product(range(width), repeat=LENGTH))].sum(1)
        return rows, np.zeros(len(rows))
    if name == "categorical-2":
        rows = np.array(
            [sum(row, ()) for row in product([(0, 0), (1, 0), (0, 1)], repeat=width // 2)]
        )
        return rows, np.zeros(len(rows))
    values, measure = {
        "bernoulli": ([0, 1], np.ones_like),
        "binomial-2": ([0, 1, 2], lambda x: comb(2, x)),
        "poisson": (range(25), lambda x: 1 / factorial(x)),
        "gaussian": (np.arange(-9, 9, 0.5), lambda x: 0.5 * stats.norm.pdf(x)),
    }[name]
    rows = np.array(list(product(values, repeat=width)), float)
    return rows, np.log(measure(rows)).sum(1)


def random_model(kind, centred):
    (wings, units), generator = MODELS[kind], torch.Generator().manual_seed(3)
    layout, width = lay_out(wings), sum(size for _, size in wings)
    weights, bias, visible_bias, offsets = (
        0.3 * torch.randn(shape, generator=generator)
        for shape in ((width, HIDDEN), (HIDDEN,), (width,), (len(wings), width))
    )
    layer = Layer(layout, hidden_units_named(units), weights, bias, offsets if centred else None)
    return Harmonium(layer, visible_bias, 0.25 * centred)


@dataclass
class Table:
    visible: torch.Tensor  # (states, visible)
    hidden: torch.Tensor  # (states, hidden)
    weights: torch.Tensor  # log, unnormalised: (visible states, hidden states)
    parameters: dict

    @property
    def log_marginal(self):
        return self.weights.logsumexp(1).log_softmax(0)


def enumerate_model(kind, model):
    wings, units = MODELS[kind]
    combinations = list(product(*(zip(*states(*wing), strict=True) for wing in wings)))
    visible = torch.tensor(np.array([np.concatenate([row for row, _ in c]) for c in combinations]))
    base = torch.tensor([sum(log for _, log in c) for c in combinations])
    hidden, hidden_base = map(torch.tensor, states(units, HIDDEN))
    p = {name: value.double().requires_grad_() for name, value in model.parameters().items()}
    centred = visible.double()
    if model.layer.offsets is not None:
        for (name, _), offsets in zip(wings, model.layer.offsets, strict=True):
            centred = centred - (LENGTH if name in COUNTED else 1) * offsets
    inputs = centred @ p["weights"] + (LENGTH if wings[0][0] == COUNTED[0] else 1) * p["bias"]
    alone = visible.double() @ p["visible_bias"] + base
    weights = inputs @ (hidden - model.hidden_offset).T + alone[:, None] + hidden_base
    return Table(visible.float(), hidden.float(), weights, p)
