"""Unsupervised models of counts, as transformers from counts to hidden units.

Estimators are dataclasses so that subclasses inherit settings: scikit-learn reads `__init__`.
"""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from rsmdist.errors import InputError
from rsmdist.estimators.checks import check_counts, seed_from, sizes_of, split_columns
from rsmdist.features.settings import DISTANCE_BINS
from rsmdist.kernels.generators import generator_for
from rsmdist.kernels.rows import Rows, chunks, device_named, to_rows
from rsmdist.kernels.threads import own_threads
from rsmdist.models import harmonium, likelihood
from rsmdist.models.contrastive import Pretrainer
from rsmdist.models.encoding import Encoding
from rsmdist.models.kinds import HARMONIUMS
from rsmdist.models.network import Network
from rsmdist.models.settings import Pretraining, Recipe, chosen_from, recipe_named
from rsmdist.models.stacking import train


@dataclass(repr=False, eq=False)
class Pretrained(BaseEstimator):
    """The settings of the layer on the counts. None takes the recipe's default."""

    hidden: int | None = None
    _: KW_ONLY
    epochs: int | None = None
    learning_rate: float | None = None
    batch_size: int = 128
    recipe: str = "fast"
    scaling: str | None = None
    length: int | None = None
    cd_steps: int = 1
    persistent: bool = False
    momentum: float | None = None
    momentum_epochs: int = 0
    weight_decay: float | None = None
    sparsity_target: float = 0.1
    sparsity_cost: float = 0.0
    device: str = "auto"
    random_state: Any = 0

    def _first_layer(self, recipe: Recipe, units: str = "bernoulli") -> Pretraining:
        return chosen_from(recipe.first, self.get_params() | {"units": units})

    def _signed(self) -> bool:
        """Whether the data may be negative."""
        return False

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.input_tags.positive_only = True, not self._signed()
        return tags


class Coder(ClassNamePrefixFeaturesOutMixin, TransformerMixin):
    """A transformer whose codes are float32."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


class _Harmonium(Coder, Pretrained):
    kind: ClassVar[str]

    def _units(self, width: int) -> tuple[list[tuple[str, int]], str]:
        """The wings, and the hidden units."""
        return [(HARMONIUMS[self.kind].wings[0], width)], HARMONIUMS[self.kind].hidden

    def fit(self, X: Any, y: Any = None) -> Self:
        """Train on (rows, words) counts, dense or sparse."""
        counts = check_counts(self, X, fitting=True, signed=self._signed())
        recipe, (wings, units) = (
            recipe_named(self.recipe, counts.shape[0]),
            self._units(counts.shape[1]),
        )
        scaling = self.scaling or ("raw" if self._signed() else recipe.whole_scaling)
        encoding, chosen = (
            Encoding.learn(wings, scaling, self.length, counts),
            self._first_layer(recipe, units),
        )
        rows = to_rows(encoding.apply(counts), device_named(self.device))
        trainer = train(
            Pretrainer(rows, encoding.visible, chosen, seed_from(self.random_state)), chosen.epochs
        )
        self.encoding_, self.state_ = encoding, trainer.model.state()
        self.loss_curve_, self.learning_rate_ = trainer.losses, trainer.rate
        self._n_features_out = chosen.hidden
        return self

    @property
    def components_(self) -> np.ndarray:
        """(hidden, visible) weights."""
        return self.state_["weights"].T

    def transform(self, X: Any) -> np.ndarray:
        """The hidden units' means."""
        return Network([self._model().layer]).outputs(self._rows(X))

    @own_threads()
    def free_energy(self, X: Any) -> np.ndarray:
        """Each row's -log p, up to a constant that depends on its length alone."""
        rows, model = self._rows(X), self._model()
        return torch.cat([model.free_energy(batch) for batch in chunks(rows)]).cpu().numpy()

    def perplexity(self, X: Any, steps: int = 1000) -> likelihood.Perplexity:
        """The per-word perplexity of the scaled counts by AIS, and its standard error."""
        if self.scaling == "hellinger":
            raise InputError("Perplexity needs whole counts, not scaling='hellinger'.")
        return likelihood.perplexity(
            self._model(), self._rows(X), steps, seed_from(self.random_state)
        )

    @own_threads()
    def sample(
        self,
        rows: int = 1,
        length: int | Sequence[int] = 100,
        steps: int = 100,
        random_state: Any = None,
    ) -> np.ndarray:
        """New visible rows by Gibbs sampling. `length`, or one for each wing, is of scaled counts."""
        model = self._model()
        device, wings = model.visible_bias.device, model.layer.wings
        lengths = np.broadcast_to(sizes_of("length", length), len(wings))
        sizes = [
            float(n) if wing.units.has_length else 1.0
            for wing, n in zip(wings, lengths, strict=True)
        ]
        generator = generator_for(seed_from(random_state), "sampling", device)
        return (
            model.dream(torch.tensor([sizes] * rows, device=device), max(1, steps), generator)
            .cpu()
            .numpy()
        )

    def _rows(self, X: Any) -> Rows:
        counts = check_counts(self, X, fitting=False, signed=self._signed())
        return to_rows(self.encoding_.apply(counts), device_named(self.device))

    def _model(self) -> harmonium.Harmonium:
        check_is_fitted(self)
        return harmonium.Harmonium.from_state(self.state_, device_named(self.device))


class RSM(_Harmonium):
    """The Replicated Softmax model (section 2.7.7)."""

    kind = "rsm"


class GaussianRSM(_Harmonium):
    """An RSM with unit-variance Gaussian hidden units."""

    kind = "gaussian-rsm"


class ConstrainedPoisson(_Harmonium):
    """Poisson counts whose rates sum to the row's length (section 2.7.6)."""

    kind = "constrained-poisson"


class RateAdaptingPoisson(_Harmonium):
    """Poisson counts under binomial hidden units (section 2.7.5)."""

    kind = "rate-adapting-poisson"


class UPLSI(_Harmonium):
    """A softmax over each word's count, under Gaussian hidden units (section 2.7.4)."""

    kind = "up-lsi"


@dataclass(repr=False, eq=False)
class DualRSM(_Harmonium):
    """An RSM with a softmax for each wing (section 3.6). The wings lie side by side in one matrix.

    Without `wing_sizes`, the second wing is the 1,000 distance bins that `VisualWords` appends,
    or half of a narrower matrix.
    """

    _: KW_ONLY
    wing_sizes: Sequence[int] | None = None

    def _units(self, width: int) -> tuple[list[tuple[str, int]], str]:
        sizes = self.wing_sizes
        if sizes is None:
            second = DISTANCE_BINS if width > DISTANCE_BINS else width // 2
            sizes = [size for size in (width - second, second) if size]
        return [("replicated-softmax", size) for size in split_columns(sizes, width)], "bernoulli"


@dataclass(repr=False, eq=False)
class RBM(_Harmonium):
    """Bernoulli hidden units on values from 0 to 1, or with `visible="gaussian"` on standardised ones."""

    _: KW_ONLY
    visible: str = "bernoulli"

    def _units(self, width: int) -> tuple[list[tuple[str, int]], str]:
        return [(self.visible, width)], "bernoulli"

    def _signed(self) -> bool:
        return self.visible == "gaussian"


@dataclass(repr=False, eq=False)
class Harmonium(_Harmonium):
    """Any unit types (section 2.7.8): `wings=[("poisson", 2000), ("gaussian", 64)]`."""

    _: KW_ONLY
    wings: Sequence[tuple[str, int]] | None = None
    hidden_units: str = "bernoulli"

    def _units(self, width: int) -> tuple[list[tuple[str, int]], str]:
        wings = self.wings or [("replicated-softmax", width)]
        widths = split_columns([size for _, size in wings], width)
        return [
            (name, size) for (name, _), size in zip(wings, widths, strict=True)
        ], self.hidden_units

    def _signed(self) -> bool:
        return any(name == "gaussian" for name, _ in self.wings or ())
