"""What every kind of model is given, and what it gives back. Loads no heavy library."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Self

import numpy as np

from rsmdist.data.labels import IGNORE
from rsmdist.metrics.objectives import Objective
from rsmdist.models.settings import Recipe, recipe_named
from rsmdist.settings import Choices, Settings

if TYPE_CHECKING:
    from rsmdist.kernels.rows import Rows
    from rsmdist.models.encoding import Encoding
    from rsmdist.models.harmonium import Harmonium
    from rsmdist.models.model import Model
    from rsmdist.models.stacking import Trainer

Part = Literal["train", "unlabelled", "seen", "judge"]  # `seen` is the first two together


class Facts(NamedTuple):
    """What the defaults follow from."""

    recipe_name: str
    objective: Objective
    labelled: int  # training rows
    unlabelled: int = 0
    multilabel: bool = False
    images: bool = False

    @property
    def recipe(self) -> Recipe:
        return recipe_named(self.recipe_name, self.labelled + self.unlabelled, self.labelled)

    @property
    def classifying(self) -> bool:
        return self.objective.task == "classes"


class Counts(NamedTuple):
    matrix: Any  # sparse, or dense if an estimator was given that
    widths: list[int]  # of the wings
    embedded: int | None = None  # the wing that is an encoder's vector


class Shape(NamedTuple):
    widths: list[int]  # of the wings
    labelled: int  # rows
    rows: int  # with the unlabelled ones
    classes: int


class Truth(NamedTuple):
    """Of the training rows."""

    labels: np.ndarray
    classes: int
    weights: np.ndarray | None

    def counting(self, labels: np.ndarray) -> np.ndarray:
        """The rows that have one of these labels, and a weight."""
        return np.flatnonzero((labels != IGNORE) & (self.weights is None or self.weights > 0))

    def weights_of(self, rows: np.ndarray) -> np.ndarray | None:
        return None if self.weights is None else self.weights[rows]


class Task(ABC):
    """One model's data. A sweep takes it from the store, and an estimator from its arguments."""

    seed: int
    labels: np.ndarray  # of the training rows
    weights: np.ndarray | None = None  # of the training rows, unless all count alike
    emphasis: float = 0.0  # `embedding_weight`, if there is an embedding beside words
    classes: int = 0  # 0 if the model is not to classify
    judge: Callable[[np.ndarray], float] | None = None  # of the scores of the rows that judge
    stop_after: int | None = None  # epochs, in place of a judge
    encoding: "Encoding"  # these two only for kinds that are pre-trained
    stack: list["Harmonium"]

    @property
    def truth(self) -> Truth:
        return Truth(self.labels, self.classes, self.weights)

    @abstractmethod
    def counts(self, part: Part) -> Counts: ...

    @abstractmethod
    def rows(self, *parts: Part) -> "Rows":
        """The encoded counts, one part below another."""

    @abstractmethod
    def finish(self, trainer: "Trainer", epochs: int) -> None: ...


@dataclass
class Fitted:
    model: "Model"
    best_epoch: int = 0
    curves: dict[str, list[float]] = field(default_factory=dict)
    derived: dict[str, float] = field(default_factory=dict)  # settings that followed from the data
    extras: dict[str, Any] = field(default_factory=dict)


class Learner(Settings):
    """A family of kinds. Planning reads it, so `fit` imports PyTorch and scikit-learn."""

    section, stage = "model", "model"
    pretrained: ClassVar[bool] = False  # whether it starts from a stack of harmoniums
    uses_gpu: ClassVar[bool] = False  # whether `fit` gains from one

    kind: str = ""

    @classmethod
    def chosen(cls, choices: Choices, facts: Facts, kind: str) -> Self:
        raise NotImplementedError

    def fit(self, task: Task) -> Fitted:
        raise NotImplementedError

    def memory(self, shape: Shape) -> float:
        """In bytes, beyond the counts and the stack. `benchmarks.memory` measures the factors."""
        return 0

    @property
    def needs(self) -> tuple[Part, ...]:
        """The parts that it reads, besides `train` and `judge`."""
        return ()
