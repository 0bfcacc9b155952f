"""Unsupervised models of counts, as transformers from counts to hidden units."""

from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp
import torch
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data

from rsmdist.errors import InputError
from rsmdist.estimators.parameters import (
    Estimator,
    check_value,
    seed_from,
    split_columns,
    with_settings,
)
from rsmdist.features.settings import DISTANCE_BINS
from rsmdist.kernels.devices import device_named
from rsmdist.kernels.generators import generator_for
from rsmdist.kernels.matrices import Matrix
from rsmdist.kernels.rows import Rows, chunks, to_rows
from rsmdist.kernels.threads import own_threads
from rsmdist.metrics.objectives import OBJECTIVES
from rsmdist.models import harmonium, likelihood
from rsmdist.models.contrastive import Pretrainer
from rsmdist.models.design import stack_for
from rsmdist.models.encoding import encoding_for
from rsmdist.models.kinds import KINDS
from rsmdist.models.learner import Counts, Facts
from rsmdist.models.network import Network
from rsmdist.models.settings import Pretraining, Scaling, Stacking
from rsmdist.models.stacking import train
from rsmdist.settings import Count


@with_settings(Pretraining, Scaling)
class Pretrained(Estimator):
    """With the settings of the layer on the counts."""

    hidden: int | None = None

    def _counts(self, X: Any, fitting: bool) -> Matrix:
        if not fitting:
            check_is_fitted(self)
        counts = validate_data(self, X, accept_sparse="csr", dtype=np.float32, reset=fitting)
        if not self._signed():
            check_non_negative(counts, type(self).__name__)
        return sp.csr_array(counts) if sp.issparse(counts) else counts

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

    def _wings(self, width: int) -> Sequence[tuple[str, int]]:
        return [(KINDS[self.kind].wings[0], width)]

    def fit(self, X: Any, y: Any = None) -> Self:
        """Train on (rows, words) counts, dense or sparse."""
        choices = self._choices()
        counts = self._counts(X, fitting=True)
        facts = Facts(self.recipe, OBJECTIVES["retrieval_map"], counts.shape[0])
        units, sizes = zip(*self._wings(counts.shape[1]), strict=True)
        scheme = "raw" if self._signed() else facts.recipe.whole_scaling
        scaling = choices.fill(Scaling(units=units, scaling=scheme))
        encoding = encoding_for(scaling, Counts(counts, split_columns(sizes, counts.shape[1])))
        (chosen,) = stack_for(choices, facts, KINDS[self.kind])
        rows = to_rows(encoding.apply(counts), device_named(self.device))
        trainer = Pretrainer(rows, encoding.visible, chosen, seed_from(self.random_state))
        train(trainer, chosen.epochs)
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
        if self._choices().chosen.get("model.scaling") == "hellinger":
            raise InputError("Perplexity needs whole counts, not scaling='hellinger'.")
        seed = seed_from(self.random_state)
        return likelihood.perplexity(self._model(), self._rows(X), steps, seed)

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
        lengths = np.broadcast_to(check_value("length", Sequence[Count], length), len(wings))
        sizes = [float(lengths[i] if wing.units.has_length else 1) for i, wing in enumerate(wings)]
        generator = generator_for(seed_from(random_state), "sampling", device)
        found = model.dream(torch.tensor([sizes] * rows, device=device), max(1, steps), generator)
        return found.cpu().numpy()

    def _rows(self, X: Any) -> Rows:
        counts = self._counts(X, fitting=False)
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


@with_settings()
class DualRSM(_Harmonium):
    """An RSM with a softmax for each wing (section 3.6). The wings lie side by side in one matrix.

    Without `wing_sizes`, the second wing is the 1,000 distance bins that `VisualWords` appends,
    or half of a narrower matrix.
    """

    kind = "dual-rsm"
    _: KW_ONLY
    wing_sizes: Sequence[int] | None = None

    def _wings(self, width: int) -> Sequence[tuple[str, int]]:
        second = DISTANCE_BINS if width > DISTANCE_BINS else width // 2
        usual = [size for size in (width - second, second) if size]
        sizes = split_columns(usual if self.wing_sizes is None else self.wing_sizes, width)
        return [("replicated-softmax", size) for size in sizes]


@with_settings()
class RBM(_Harmonium):
    """Bernoulli hidden units on values from 0 to 1, or with `visible="gaussian"` on standardised ones."""

    kind = "rsm"
    _: KW_ONLY
    visible: str = "bernoulli"

    def _wings(self, width: int) -> Sequence[tuple[str, int]]:
        return [(self.visible, width)]

    def _signed(self) -> bool:
        return self.visible == "gaussian"


@with_settings(Stacking, without=("rbm_hidden", "rbm_epochs", "rbm_learning_rate"))
class Harmonium(_Harmonium):
    """Any unit types (section 2.7.8): `wings=[("poisson", 2000), ("gaussian", 64)]`."""

    kind = "harmonium"
    _: KW_ONLY
    wings: Sequence[tuple[str, int]] | None = None

    def _wings(self, width: int) -> Sequence[tuple[str, int]]:
        return self.wings or super()._wings(width)

    def _signed(self) -> bool:
        return any(name == "gaussian" for name, _ in self.wings or ())
