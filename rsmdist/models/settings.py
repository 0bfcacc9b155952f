"""What can be set about training, and the two recipes that supply the defaults.

This module loads no heavy library, because planning a sweep reads it.
"""

from dataclasses import dataclass, replace
from typing import Any, Literal, TypeVar

from rsmdist.errors import InputError

Optimizer = Literal["adam", "momentum"]
Scaling = Literal["raw", "log", "sqrt"]


@dataclass(frozen=True)
class Pretraining:
    """Contrastive divergence for one layer. Nothing in it depends on the total number of epochs."""

    hidden: int
    epochs: int
    learning_rate: float | None  # None: from the optimizer and the length of the rows
    optimizer: Optimizer
    centred: bool
    initial_scale: float
    length_in_bias_step: bool  # the thesis leaves it out, and its learning rates assume that
    batch_size: int = 128
    momentum: float = 0.9
    cd_steps: int = 1
    weight_decay: float = 0.0

    def rate(self, mean_length: float) -> float:
        if self.learning_rate is not None:
            return self.learning_rate
        if self.optimizer == "momentum":  # the thesis' rates for documents and for images
            return 5e-4 if mean_length < 200 else 1e-4
        # A step moves a hidden unit's input by about the rate times the root of the length.
        return float(f"{0.02 / max(mean_length, 16) ** 0.5:.2g}")


@dataclass(frozen=True)
class Finetuning:
    """The output layer's own training, then backpropagation through all layers."""

    epochs: int
    learning_rate: float
    output_epochs: int
    output_learning_rate: float
    optimizer: Optimizer
    centred: bool
    cosine_decay: bool
    input_dropout: float = 0.0
    hidden_dropout: float = 0.0
    label_smoothing: float = 0.0
    batch_size: int = 128
    momentum: float = 0.9


@dataclass(frozen=True)
class Recipe:
    scaling: Scaling
    first: Pretraining  # the layer on the counts
    upper: Pretraining  # Bernoulli RBMs
    softmax: Finetuning
    sigmoid: Finetuning

    def finetuning(self, multilabel: bool) -> Finetuning:
        return self.sigmoid if multilabel else self.softmax


_FAST = Pretraining(
    hidden=512,
    epochs=30,
    learning_rate=None,
    optimizer="adam",
    centred=True,
    initial_scale=0.01,
    length_in_bias_step=True,
)
_FAST_TUNING = Finetuning(
    epochs=15,
    learning_rate=1e-3,
    output_epochs=10,
    output_learning_rate=3e-3,
    optimizer="adam",
    centred=True,
    cosine_decay=True,
    input_dropout=0.5,
    hidden_dropout=0.3,
)
_THESIS = Pretraining(
    hidden=512,
    epochs=250,
    learning_rate=None,
    optimizer="momentum",
    centred=False,
    initial_scale=0.001,
    length_in_bias_step=False,
)
_THESIS_TUNING = Finetuning(
    epochs=250,
    learning_rate=0.05,
    output_epochs=20,
    output_learning_rate=0.1,
    optimizer="momentum",
    centred=False,
    cosine_decay=False,
)

RECIPES = {
    "fast": Recipe(
        scaling="log",
        first=_FAST,
        upper=replace(_FAST, epochs=10, learning_rate=3e-3),
        softmax=replace(_FAST_TUNING, label_smoothing=0.1),
        sigmoid=_FAST_TUNING,
    ),
    "thesis": Recipe(
        scaling="raw",
        first=_THESIS,
        upper=replace(_THESIS, epochs=100, learning_rate=0.1),
        softmax=_THESIS_TUNING,
        sigmoid=replace(_THESIS_TUNING, learning_rate=1e-5, output_epochs=30),
    ),
}

Settings = TypeVar("Settings", Pretraining, Finetuning)


def recipe_named(name: str) -> Recipe:
    if name not in RECIPES:
        raise InputError(f"recipe must be one of {', '.join(RECIPES)}, not {name!r}.")
    return RECIPES[name]


def override(defaults: Settings, **chosen: Any) -> Settings:
    """The defaults, with every choice that is not None."""
    return replace(defaults, **{name: v for name, v in chosen.items() if v is not None})
