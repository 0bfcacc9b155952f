"""What can be set about training, and the two recipes that supply the defaults.

This module loads no heavy library, because planning a sweep reads it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Any, Literal, Self

from rsmdist.errors import InputError
from rsmdist.models.unit_names import hidden_name
from rsmdist.settings import Amount, Count, Limits, Positive, Settings, Share, Whole, setting

Optimizer = Literal["adam", "momentum"]
Scheme = Literal["raw", "log", "sqrt", "hellinger"]
Width = Annotated[int, Limits(ge=1, le=65_536)]
RECIPES = ("fast", "thesis")
# Hellinger rows that are longer than this and also vary more than this saturate the hidden units.
SAFE_LENGTH, MOST_DISPERSION = 500, 80
NORM_BESIDE = 10.0  # of a classifier's words at most, beside an embedding
EMBEDDED_STRIDE = 0.06  # of sigmoid outputs


class Scaling(Settings):
    section, stage = "model", "pre-training"

    units: Sequence[str] = ()  # of each wing
    scaling: Scheme = setting(
        "Of the counts: `hellinger`; `log` for units without a length; `raw` for the thesis' recipe and for perplexity."
    )
    length: Annotated[int, Limits(ge=1, le=2**24)] | None = setting(
        "Rescale each wing of each row to this many words. Under `hellinger`, the mean row.",
        default=None,
    )
    emphasis: float = 0.0  # `embedding_weight`, if a classifier has an embedding

    def stored(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value or name != "emphasis"}


class Stacking(Settings):
    section, stage = "model", "pre-training"

    hidden_units: Annotated[str, hidden_name] = setting(
        "`harmonium`: `bernoulli`, `gaussian` or `binomial`; `binomial-8` has 8 trials in place of 4.",
        default="bernoulli",
    )
    rbm_hidden: Annotated[Sequence[Width], Limits(le=16)] = setting(
        "`dbn`, `autoencoder`: the upper layers. `[512, 256]` is one stack, and only a nested list is an axis.",
        default=(),
    )
    rbm_epochs: Whole = setting("Of each upper layer.", default=0)
    rbm_learning_rate: Positive | None = setting("Of each upper layer.", default=None)


class Judging(Settings):
    """For objectives without classes. None where the objective has no use for it."""

    section, stage = "model", "model"

    binary: bool | None = setting(
        "Retrieval and auto-encoders: codes of bits, compared by Hamming distance.", default=None
    )
    centred: bool | None = None
    topics: Annotated[int, Limits(ge=1, le=1000)] | None = setting(
        "Without labels: how many [topics](topics.md) to find, by default 20, and at most as many as there are hidden units.",
        default=None,
    )
    ais_steps: Annotated[int, Limits(ge=10, le=10**9)] | None = setting(
        "Perplexity: annealing steps, by default 1,000.", default=None
    )

    def stored(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}


class Pretraining(Settings):
    """Contrastive divergence for one layer. Nothing in it depends on the total number of epochs."""

    section, stage = "model", "pre-training"

    hidden: Width = setting(
        "Hidden units or topics: a number, or `words` for as many as the dictionary has."
    )
    epochs: Whole = setting(
        "Of pre-training. A list is one run, scored at each of these milestones; 0 leaves the first layer untrained.",
        default=0,
    )
    learning_rate: Positive | None = setting(
        "Of pre-training. By default from the rows' mean length.", default=None
    )
    batch_size: Count = setting("Rows in a step.", default=128)
    cd_steps: Count = setting("The k of CD-k.", default=1)
    persistent: bool = setting(
        "Persistent contrastive divergence. On for perplexity, except in the thesis' recipe.",
        default=False,
    )
    momentum: Share = setting("Of pre-training.", default=0.9)
    momentum_epochs: Whole = setting("Epochs over which the momentum rises from 0.5.", default=0)
    weight_decay: Amount = setting("The L2 penalty: 0.0002; 0 in the thesis' recipe.", default=0.0)
    sparsity_target: Share = setting("The mean activity that the penalty aims at.", default=0.1)
    sparsity_cost: Amount = setting("The weight of the sparsity penalty.", default=0.0)
    optimizer: Optimizer
    centred: bool  # and started from the data's means, with mostly silent hidden units
    initial_scale: float
    length_in_bias_step: bool  # the thesis leaves it out, and its learning rates assume that
    units: str = "bernoulli"

    def stored(self) -> dict[str, Any]:
        """Layers of any number of epochs come from one run."""
        return {name: value for name, value in vars(self).items() if name != "epochs"}

    def rate(self, mean_length: float, visible: str) -> float:
        if self.learning_rate is not None:
            return self.learning_rate
        if self.optimizer == "momentum":  # the thesis' rates for RBMs, documents and images
            rate = 0.1 if visible == "bernoulli" else 5e-4 if mean_length < 200 else 1e-4
        else:  # a step moves a hidden unit's input by about the rate times the root of the length
            rate = 0.036 / max(mean_length, 16) ** 0.5
        unbounded = self.units != "bernoulli" or visible in ("gaussian", "poisson")
        return _round(rate * (0.1 if unbounded else 1) * (0.3 if self.persistent else 1))

    def momentum_in(self, epoch: int) -> float:
        if epoch >= self.momentum_epochs or self.momentum <= 0.5:
            return self.momentum
        return 0.5 + (self.momentum - 0.5) * epoch / self.momentum_epochs


class Finetuning(Settings):
    """The output layer's own training, then backpropagation through all layers."""

    section, stage = "finetune", "model"

    epochs: Whole = setting(
        "Of backpropagation. With one validation part, the epoch that validates best is kept."
    )
    learning_rate: Positive | None = setting(
        "Of backpropagation. By default from how much the rows vary."
    )
    output_epochs: Whole = setting("Of the output layer alone, before backpropagation.")
    output_learning_rate: Positive = setting("Of the output layer alone.")
    input_dropout: Share | None = setting(
        "The share of words dropped in each step: by default up to a third, and less for rows that are much alike.",
        default=0.0,
    )
    hidden_dropout: Share = setting("The share of hidden units dropped in each step.", default=0.0)
    label_smoothing: Share = setting("The share of each target that is spread evenly.", default=0.0)
    weight_decay: Amount = setting("The L2 penalty.", default=0.0)
    batch_size: Count = setting("Rows in a step.", default=128)
    direct: Share | None = setting(
        "The share of the output that comes straight from the counts, by a linear SVM. By default 0.8, or 0.5 from 5,000 rows; 0 for self-training, without backpropagation, and for counts that are less sparse than text's and have no embedding.",
        default=0.0,
    )
    rounds: Annotated[int, Limits(ge=0, le=100)] = setting(
        "Of self-training, which needs unlabelled rows and one class for each row: 3 if most rows are unlabelled.",
        default=0,
    )
    code_noise: Amount = setting(
        "The deviation of the noise on an auto-encoder's code layer: 2 for binary codes.",
        default=0.0,
    )
    optimizer: Optimizer
    centred: bool
    cosine_decay: bool
    stride: float = 0.0  # the learning rate times a row's distance from the mean row
    safe_noise: float = 0.0  # if set, rows that are longer and more unlike get a shorter stride
    momentum: float = 0.9
    output_momentum: float = 0.9

    @property
    def total_epochs(self) -> int:
        return self.output_epochs + self.epochs

    def given(self, shrinkage: float, embedded: bool = False) -> Self:
        """Rows that were scaled down hold less counting noise for a network to memorise.

        An encoder's rows differ by what they show, and sigmoid outputs need long steps on them.
        """
        if embedded and self.safe_noise:
            return self.but(safe_noise=0.0, stride=EMBEDDED_STRIDE)
        return self.but(safe_noise=self.safe_noise * shrinkage)

    def suited_to(self, distance: float, norm: float) -> Self:
        """For rows of this Euclidean norm, which lie at this distance from their mean.

        A step moves a hidden unit's input by about the rate times the distance. Dropout's noise
        grows with the norm, and would drown rows that are much alike: it gets half their variance.
        """
        distance, share = max(distance, 3), min(1.0, distance / max(norm, 1e-9)) ** 2
        odds, stride = share / 2, self.stride
        if self.safe_noise and distance * share > self.safe_noise:
            stride *= (self.safe_noise / (distance * share)) ** 2
        suited = self.but(learning_rate=_round(stride / distance))
        suited = suited.but(input_dropout=round(odds / (1 + odds), 2))
        return suited.but(learning_rate=self.learning_rate, input_dropout=self.input_dropout)


@dataclass(frozen=True)
class Recipe:
    scaling: Scheme  # for codes and classes
    whole_scaling: Scheme  # where counts must stay whole: to sample, or for units without a length
    first: Pretraining  # the layer on the counts
    upper: Pretraining  # Bernoulli RBMs
    softmax: Finetuning
    sigmoid: Finetuning
    unrolled: Finetuning

    def finetuning(self, multilabel: bool) -> Finetuning:
        return self.sigmoid if multilabel else self.softmax

    def unrolling(self, binary: bool) -> Finetuning:
        """Codes need larger steps to grow past the noise that makes them binary."""
        larger = 3.5 * self.unrolled.stride
        return self.unrolled.but(code_noise=2.0, stride=larger) if binary else self.unrolled


@lru_cache
def recipe_named(name: str, rows: int, labelled: int | None = None) -> Recipe:
    """The defaults for `rows` training rows, of which `labelled` have labels."""
    if name not in RECIPES:
        raise InputError(f"recipe must be one of {', '.join(RECIPES)}, not {name!r}.")
    return _thesis() if name == "thesis" else _fast(rows, labelled or rows)


def _fast(rows: int, labelled: int) -> Recipe:
    def epochs(at_5000_rows: int, rows: int, power: float) -> int:
        """A small set needs more passes for its steps, and a large one fewer."""
        return max(2, round(at_5000_rows * (5000 / max(rows, 200)) ** power))

    first = Pretraining(
        hidden=1024 if rows >= 1000 else 256,
        epochs=epochs(14, rows, 0.5),
        optimizer="adam",
        centred=True,
        initial_scale=0.003,
        length_in_bias_step=True,
        weight_decay=2e-4,
    )
    shared = Finetuning(
        epochs=epochs(9, labelled, 0.4),
        learning_rate=None,
        output_epochs=epochs(9, labelled, 0.6),
        output_learning_rate=1e-2,
        optimizer="adam",
        centred=True,
        cosine_decay=True,
        stride=0.025,
        input_dropout=None,
        hidden_dropout=0.15,
        label_smoothing=0.1,
        direct=None,
    )
    return Recipe(
        scaling="hellinger",
        whole_scaling="log",
        first=first,
        upper=first.but(epochs=epochs(16, rows, 0.5), learning_rate=8e-3, initial_scale=0.01),
        softmax=shared.but(
            epochs=epochs(16, labelled, 0.4),
            label_smoothing=0.6,
            rounds=3 if rows >= 2 * labelled else 0,
        ),
        sigmoid=shared.but(epochs=epochs(12, labelled, 0.4), hidden_dropout=0.3, safe_noise=6),
        unrolled=shared.but(epochs=epochs(15, rows, 0.6), hidden_dropout=0, stride=0.007),
    )


def _thesis() -> Recipe:
    """The thesis names a momentum for the RSM alone. With one, an RBM dies and sigmoids overfit."""
    first = Pretraining(
        hidden=512,
        epochs=250,
        optimizer="momentum",
        centred=False,
        initial_scale=0.001,
        length_in_bias_step=False,
    )
    softmax = Finetuning(
        epochs=250,
        learning_rate=0.05,
        output_epochs=20,
        output_learning_rate=0.1,
        optimizer="momentum",
        centred=False,
        cosine_decay=False,
    )
    return Recipe(
        scaling="raw",
        whole_scaling="raw",
        first=first,
        upper=first.but(epochs=100, learning_rate=0.1, momentum=0.0),
        softmax=softmax,
        sigmoid=softmax.but(learning_rate=1e-5, output_epochs=30, output_momentum=0.0),
        unrolled=softmax.but(epochs=50, learning_rate=1e-4),
    )


def _round(rate: float) -> float:
    return float(f"{rate:.2g}")
