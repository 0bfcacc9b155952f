"""Deep networks on an RSM: a classifier and an auto-encoder."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from scipy.special import expit, softmax
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags, check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from rsmdist.data.labels import check_label_matrix
from rsmdist.data.splits import hold_out
from rsmdist.errors import InputError
from rsmdist.estimators.checks import check_counts, seed_from, sizes_of, split_columns
from rsmdist.estimators.harmoniums import Coder, Pretrained
from rsmdist.kernels.matrices import Matrix
from rsmdist.kernels.rows import Rows, device_named, to_rows
from rsmdist.metrics.classification import accuracy, mean_average_precision
from rsmdist.models.autoencoder import Unrolled
from rsmdist.models.encoding import Encoding
from rsmdist.models.harmonium import Harmonium
from rsmdist.models.model import Centre, Model, dense
from rsmdist.models.network import Network
from rsmdist.models.self_training import SelfTrainer
from rsmdist.models.settings import NOTHING_TO_GUESS, Finetuning, Recipe, override, recipe_named
from rsmdist.models.stacking import next_layer, train


@dataclass(repr=False, eq=False)
class _Stacked(Coder, Pretrained):
    _: KW_ONLY
    wing_sizes: Sequence[int] | None = None
    rbm_hidden: Sequence[int] = ()
    rbm_epochs: int | None = None
    rbm_learning_rate: float | None = None
    finetune_epochs: int | None = None
    finetune_learning_rate: float | None = None
    input_dropout: float | None = None
    hidden_dropout: float | None = None

    def transform(self, X: Any) -> np.ndarray:
        """The top hidden layer's means; -1 and 1 for binary codes."""
        model, counts = self._fitted(X)
        return dense(model.codes(counts))

    def _encoding(self, recipe: Recipe, counts: Matrix) -> Encoding:
        wings = [
            ("replicated-softmax", size) for size in split_columns(self.wing_sizes, counts.shape[1])
        ]
        return Encoding.learn(wings, self.scaling or recipe.scaling, self.length, counts)

    def _pretrain(
        self, recipe: Recipe, encoding: Encoding, rows: Rows, seed: int
    ) -> list[Harmonium]:
        upper = override(recipe.upper, epochs=self.rbm_epochs, learning_rate=self.rbm_learning_rate)
        above = [override(upper, hidden=size) for size in sizes_of("rbm_hidden", self.rbm_hidden)]
        stack: list[Harmonium] = []
        for settings in (self._first_layer(recipe), *above):
            trainer = next_layer(
                [model.layer for model in stack], rows, encoding.visible, settings, seed
            )
            stack.append(train(trainer, settings.epochs).model)
        self._n_features_out = settings.hidden
        return stack

    def _finetuning(self, defaults: Finetuning, **more: Any) -> Finetuning:
        return override(
            defaults,
            epochs=self.finetune_epochs,
            learning_rate=self.finetune_learning_rate,
            input_dropout=self.input_dropout,
            hidden_dropout=self.hidden_dropout,
            **more,
        )

    def _fitted(self, X: Any) -> tuple[Model, Matrix]:
        counts = check_counts(self, X, fitting=False)
        return Model.from_state(self.state_, device_named(self.device)), counts


@dataclass(repr=False, eq=False)
class RSMClassifier(ClassifierMixin, _Stacked):
    """RSM -> RBMs -> output layer, pre-trained greedily and then fine-tuned.

    Labels are one class for each row, or a matrix of 1 (present), 0 (absent) and -1 (ignored).
    `validation` is the share held out for early stopping: by default none, and 0.15 for the
    thesis' recipe, whose fine-tuning has no decay to end it.
    """

    _: KW_ONLY
    output_epochs: int | None = None
    validation: float | None = None
    rounds: int | None = None

    def fit(self, X: Any, y: Any, unlabelled: Any = None) -> Self:
        """`unlabelled` holds more rows of counts, for pre-training and `rounds` of self-training."""
        counts = check_counts(self, X, fitting=True)
        classes, labels = _read_labels(y)
        check_consistent_length(counts, labels)
        seed, device = seed_from(self.random_state), device_named(self.device)
        share = 0.15 * (self.recipe == "thesis") if self.validation is None else self.validation
        held = hold_out(labels, share, seed) if share else np.zeros(len(labels), bool)
        own = seen = counts[~held] if held.any() else counts
        if unlabelled is not None and np.shape(unlabelled)[:1] != (0,):
            more = check_counts(self, unlabelled, fitting=False)
            seen = sp.vstack([sp.csr_array(own), sp.csr_array(more)], format="csr")
        recipe = recipe_named(self.recipe, seen.shape[0], own.shape[0])
        encoding = self._encoding(recipe, seen)
        rows = to_rows(encoding.apply(seen), device)
        if self.rounds and (seen is own or labels.ndim == 2):
            raise InputError(NOTHING_TO_GUESS)
        stack = self._pretrain(recipe, encoding, rows, seed)
        judged = to_rows(encoding.apply(counts[held]), device) if held.any() else rows

        def judge(network: Network) -> float:
            objective = accuracy if labels.ndim == 1 else mean_average_precision
            return objective(labels[held], network.outputs(judged))

        settings = self._finetuning(
            recipe.finetuning(labels.ndim == 2).given(encoding.shrinkage),
            output_epochs=self.output_epochs,
            rounds=self.rounds,
        )
        layers = [model.layer for model in stack]
        trainer = SelfTrainer(
            layers, rows, labels[~held], len(classes), settings, seed, judge if held.any() else None
        )
        tuner = train(trainer, trainer.epochs()).tuner
        self.classes_, self.multilabel_ = classes, labels.ndim == 2
        self.state_ = Model.from_network(encoding, tuner.best).state()
        self.smoothing_ = settings.label_smoothing
        self.loss_curve_, self.best_epoch_ = tuner.whole.losses, tuner.best_epoch
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """(rows, classes) logits; for two exclusive classes, the second's lead."""
        logits = self._logits(X)
        return (
            logits[:, 1] - logits[:, 0] if logits.shape[1] == 2 and not self.multilabel_ else logits
        )

    def predict_proba(self, X: Any) -> np.ndarray:
        """The output units, with the pull of label smoothing towards even odds taken out again."""
        logits = self._logits(X).astype(np.float64)
        outputs = expit(logits) if self.multilabel_ else softmax(logits, 1)
        even, smoothing = 1 / (2 if self.multilabel_ else logits.shape[1]), self.smoothing_
        chances = ((outputs - smoothing * even) / (1 - smoothing)).clip(0, 1)
        chances = 0.99 * chances + 0.01 * outputs  # so that nothing ties, or is ruled out
        return chances if self.multilabel_ else chances / chances.sum(1, keepdims=True)

    def predict(self, X: Any) -> np.ndarray:
        logits = self._logits(X)
        return (logits > 0).astype(int) if self.multilabel_ else self.classes_[logits.argmax(1)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy, or for a label matrix the mean average precision."""
        logits = self._logits(X)
        if self.multilabel_:
            return mean_average_precision(dense(y) if sp.issparse(y) else y, logits)
        return float(
            np.average(self.classes_[logits.argmax(1)] == np.ravel(y), weights=sample_weight)
        )

    def _logits(self, X: Any) -> np.ndarray:
        model, counts = self._fitted(X)
        return model.scores(counts)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        tags.classifier_tags.poor_score = True  # scikit-learn's checks use measurements, not counts
        return tags


def _read_labels(y: Any) -> tuple[np.ndarray, np.ndarray]:
    """The classes, and the labels as class indices or a matrix."""
    if y is None:
        raise InputError("RSMClassifier requires y to be passed, but the target y is None.")
    labels = y.toarray() if sp.issparse(y) else np.asarray(y)
    if labels.ndim == 2 and labels.shape[1] > 1:
        check_label_matrix(labels)
        return np.arange(labels.shape[1]), labels.astype(np.int8)
    labels = column_or_1d(
        check_array(labels, ensure_2d=False, dtype=None, input_name="y"), warn=True
    )
    check_classification_targets(labels)
    return np.unique(labels, return_inverse=True)


@dataclass(repr=False, eq=False)
class Autoencoder(_Stacked):
    """RSM -> RBMs, unrolled and fine-tuned to give back word frequencies (section 2.6).

    With `binary`, the codes are bits for semantic hashing (section 2.7.6).
    """

    _: KW_ONLY
    rbm_hidden: Sequence[int] = (128,)
    binary: bool = False
    code_noise: float | None = None

    def fit(self, X: Any, y: Any = None) -> Self:
        counts = check_counts(self, X, fitting=True)
        recipe, seed = recipe_named(self.recipe, counts.shape[0]), seed_from(self.random_state)
        encoding = self._encoding(recipe, counts)
        rows = to_rows(encoding.apply(counts), device_named(self.device))
        settings = self._finetuning(recipe.unrolling(self.binary), code_noise=self.code_noise)
        unrolled = train(
            Unrolled(self._pretrain(recipe, encoding, rows, seed), rows, settings, seed),
            settings.epochs,
        )
        signs = [Centre.learn(unrolled.encoder.outputs(rows), binary=True)] if self.binary else []
        self.state_ = Model([encoding, unrolled.encoder, *signs]).state()
        self.loss_curve_ = unrolled.losses
        return self
