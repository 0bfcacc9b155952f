"""What can be set about training, and the two recipes that supply the defaults.

This module loads no heavy library, because planning a sweep reads it.
"""

from dataclasses import dataclass, replace
from typing import Any, Literal, TypeVar

from rsmdist.errors import InputError

Optimizer = Literal["adam", "momentum"]
RECIPES = ("fast", "thesis")
SCALINGS = ("raw", "log", "sqrt", "hellinger")
# Hellinger rows that are longer than this and also vary more than this saturate the hidden units.
SAFE_LENGTH, MOST_DISPERSION = 500, 80
NOTHING_TO_GUESS = "rounds needs unlabelled rows, and one class for each labelled row."


@dataclass(frozen=True)
class Pretraining:
    """Contrastive divergence for one layer. Nothing in it depends on the total number of epochs."""

    hidden: int
    epochs: int
    learning_rate: float | None  # None: from the optimizer and the length of the rows
    optimizer: Optimizer
    centred: bool  # and started from the data's means, with mostly silent hidden units
    initial_scale: float
    length_in_bias_step: bool  # the thesis leaves it out, and its learning rates assume that
    units: str = "bernoulli"
    batch_size: int = 128
    momentum: float = 0.9
    momentum_epochs: int = 0  # over which it rises from 0.5 (section 2.7.9)
    cd_steps: int = 1
    persistent: bool = False
    weight_decay: float = 0.0
    sparsity_target: float = 0.1
    sparsity_cost: float = 0.0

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


@dataclass(frozen=True)
class Finetuning:
    """The output layer's own training, then backpropagation through all layers."""

    epochs: int
    learning_rate: float | None  # None: from the rows, by `suited_to`
    output_epochs: int
    output_learning_rate: float
    optimizer: Optimizer
    centred: bool
    cosine_decay: bool
    stride: float = 0.0  # the learning rate times a row's distance from the mean row
    safe_noise: float = 0.0  # if set, rows that are longer and more unlike get a shorter stride
    input_dropout: float | None = 0.0  # None: from the rows
    hidden_dropout: float = 0.0
    label_smoothing: float = 0.0
    code_noise: float = 0.0  # auto-encoders only
    weight_decay: float = 0.0
    batch_size: int = 128
    momentum: float = 0.9
    output_momentum: float = 0.9
    rounds: int = 0  # of self-training on unlabelled rows

    @property
    def total_epochs(self) -> int:
        return self.output_epochs + self.epochs

    def given(self, shrinkage: float) -> "Finetuning":
        """Rows that were scaled down hold less counting noise for a network to memorise."""
        return replace(self, safe_noise=self.safe_noise * shrinkage)

    def suited_to(self, distance: float, norm: float) -> "Finetuning":
        """For rows of this Euclidean norm, which lie at this distance from their mean.

        A step moves a hidden unit's input by about the rate times the distance. Dropout's noise
        grows with the norm, and would drown rows that are much alike: it gets half their variance.
        """
        distance, share = max(distance, 3), min(1.0, distance / max(norm, 1e-9)) ** 2
        odds, stride = share / 2, self.stride
        if self.safe_noise and distance * share > self.safe_noise:
            stride *= (self.safe_noise / (distance * share)) ** 2
        suited = replace(
            self,
            learning_rate=_round(stride / distance),
            input_dropout=round(odds / (1 + odds), 2),
        )
        return override(suited, learning_rate=self.learning_rate, input_dropout=self.input_dropout)


@dataclass(frozen=True)
class Recipe:
    scaling: str  # for codes and classes
    whole_scaling: str  # where counts must stay whole: for samples, and for units without a length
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
        return replace(self.unrolled, code_noise=2.0, stride=larger) if binary else self.unrolled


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
        learning_rate=None,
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
    )
    return Recipe(
        scaling="hellinger",
        whole_scaling="log",
        first=first,
        upper=replace(first, epochs=epochs(16, rows, 0.5), learning_rate=8e-3, initial_scale=0.01),
        softmax=replace(
            shared,
            epochs=epochs(16, labelled, 0.4),
            label_smoothing=0.6,
            rounds=3 if rows >= 2 * labelled else 0,
        ),
        sigmoid=replace(shared, epochs=epochs(12, labelled, 0.4), hidden_dropout=0.3, safe_noise=6),
        unrolled=replace(shared, epochs=epochs(15, rows, 0.6), hidden_dropout=0, stride=0.007),
    )


def _thesis() -> Recipe:
    """The thesis names a momentum for the RSM alone. With one, an RBM dies and sigmoids overfit."""
    first = Pretraining(
        hidden=512,
        epochs=250,
        learning_rate=None,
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
        upper=replace(first, epochs=100, learning_rate=0.1, momentum=0.0),
        softmax=softmax,
        sigmoid=replace(softmax, learning_rate=1e-5, output_epochs=30, output_momentum=0.0),
        unrolled=replace(softmax, epochs=50, learning_rate=1e-4),
    )


Settings = TypeVar("Settings")


def override(defaults: Settings, **chosen: Any) -> Settings:
    """The defaults, with every choice that is not None."""
    return replace(defaults, **{n: v for n, v in chosen.items() if v is not None})  # type: ignore[type-var]


def chosen_from(defaults: Settings, choices: dict[str, Any]) -> Settings:
    """As `override`, with those of `choices` that the defaults have a field for."""
    return override(defaults, **{n: v for n, v in choices.items() if hasattr(defaults, n)})


def _round(rate: float) -> float:
    return float(f"{rate:.2g}")
