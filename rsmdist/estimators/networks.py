"""Whole models of counts: classifiers, and without labels encoders and topic models."""

import warnings
from collections.abc import Sequence
from dataclasses import KW_ONLY
from functools import partial
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags, check_array, check_consistent_length, column_or_1d
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets

from rsmdist.data.labels import check_label_matrix
from rsmdist.data.splits import hold_out
from rsmdist.errors import InputError
from rsmdist.estimators.harmoniums import Coder, Pretrained
from rsmdist.estimators.parameters import check_value, seed_from, split_columns, with_settings
from rsmdist.estimators.task import FOLDS, MemoryTask, cross_validated
from rsmdist.kernels.devices import device_named
from rsmdist.kernels.matrices import Matrix
from rsmdist.metrics.calibration import fine_calibration, probabilities
from rsmdist.metrics.classification import mean_average_precision
from rsmdist.metrics.objectives import OBJECTIVES
from rsmdist.models import design
from rsmdist.models.kinds import KINDS, kind_named
from rsmdist.models.learner import Facts, Fitted, Learner
from rsmdist.models.model import Model, dense
from rsmdist.models.networks import OUTPUT_SETTINGS
from rsmdist.models.own import PARAMS
from rsmdist.models.settings import Finetuning, Judging, Stacking
from rsmdist.models.topics import strengths
from rsmdist.models.unit_names import EMBEDDED
from rsmdist.models.weighing import Weighing, balanced
from rsmdist.plugins import Trust
from rsmdist.records import section
from rsmdist.settings import Choices, Share


@with_settings(Stacking, Finetuning, without=(*OUTPUT_SETTINGS, "code_noise"))
class _Whole(Coder, Pretrained):
    """`wing_sizes` cuts the columns into wings, and `units` names each one's unit type."""

    _: KW_ONLY
    wing_sizes: Sequence[int] | None = None
    units: Sequence[str] | None = None

    def transform(self, X: Any) -> np.ndarray:
        """The top hidden layer's means; -1 and 1 for binary codes."""
        model, counts = self._fitted(X)
        return dense(model.codes(counts))

    def _task(self, parts: dict[str, Matrix], seed: int) -> MemoryTask:
        widths = split_columns(self.wing_sizes, self.n_features_in_)
        return MemoryTask(parts, widths, seed, device_named(self.device))

    def _learn(
        self, name: str, choices: Choices, facts: Facts, task: MemoryTask, centred: bool = False
    ) -> Fitted:
        kind, widths = kind_named(name), task.widths
        learner = kind.learner.chosen(choices, facts, name)
        units = self.units or kind.wings[:1] * len(widths)
        if not len(kind.wings) <= len(units) == len(widths):
            raise InputError(f"{name} needs wing_sizes for its wings, and any units one for each.")
        if EMBEDDED in units:
            if not kind.signed:
                raise InputError(f"{name} needs counts, and cannot take an embedding.")
            task.embedded = list(units).index(EMBEDDED)
            task.emphasis = design.emphasis_for(choices, facts, units)
        if learner.pretrained:
            scaling = design.scaling_for(choices, facts, units)
            task.pretrain(scaling, design.stack_for(choices, facts, kind))
        binary = choices.over(Judging()).binary and not facts.classifying
        judging = Judging(binary=binary, centred=centred)
        if facts.objective.task == "topics":
            judging = design.judging_for(choices, facts, learner)
        fitted = design.fit(learner, judging, task)
        if idle := sorted(choices.chosen.keys() - choices.params.keys()):
            warnings.warn(f"{', '.join(idle)} has no effect on {name}.", stacklevel=3)
        self.state_, self.best_epoch_ = fitted.model.state(), fitted.best_epoch
        self.loss_curve_ = fitted.curves.get("finetune_loss", [])
        self._n_features_out = fitted.model.codes(task.counts("train").matrix[:1]).shape[1]
        return fitted

    def _fitted(self, X: Any) -> tuple[Model, Matrix]:
        counts = self._counts(X, fitting=False)
        return Model.from_state(self.state_, device_named(self.device), Trust(wholly=True)), counts

    def _signed(self) -> bool:
        return bool({"gaussian", EMBEDDED} & {*(self.units or ())})


class Deciding(ClassifierMixin):
    """From logits to classes."""

    classes_: np.ndarray
    multilabel_: bool

    def _logits(self, X: Any) -> np.ndarray:
        raise NotImplementedError

    def decision_function(self, X: Any) -> np.ndarray:
        """(rows, classes) logits; for two exclusive classes, the second's lead."""
        logits = self._logits(X)
        two = logits.shape[1] == 2 and not self.multilabel_
        return logits[:, 1] - logits[:, 0] if two else logits

    def predict(self, X: Any) -> np.ndarray:
        logits = self._logits(X)
        return (logits > 0).astype(int) if self.multilabel_ else self.classes_[logits.argmax(1)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy, or for a label matrix the mean average precision."""
        logits = self._logits(X)
        if self.multilabel_:
            return mean_average_precision(dense(y) if sp.issparse(y) else y, logits)
        right = self.classes_[logits.argmax(1)] == np.ravel(y)
        return float(np.average(right, weights=sample_weight))


@with_settings(Finetuning, Weighing, without=("code_noise",))
class _Classifier(Deciding, _Whole):
    _: KW_ONLY
    validation: float | None = None
    stop_after: int | None = None
    class_weight: dict[Any, float] | str | None = None

    def _kind(self, choices: Choices) -> str:
        raise NotImplementedError

    def fit(self, X: Any, y: Any, unlabelled: Any = None, sample_weight: Any = None) -> Self:
        """`unlabelled` holds more rows of counts, for pre-training and `rounds` of self-training."""
        choices = self._choices()
        counts = self._counts(X, fitting=True)
        classes, labels = _read_labels(y)
        check_consistent_length(counts, labels)
        share = 0.15 * (self.recipe == "thesis") if self.validation is None else self.validation
        seed, share = seed_from(self.random_state), check_value("validation", Share, share)
        held = hold_out(labels, share, seed) if share else np.zeros(len(labels), bool)
        weights = _read_weights(sample_weight, self.class_weight, classes, labels)
        judging = held & (weights > 0)
        parts = {"train": counts[~held] if held.any() else counts}
        parts |= {"judge": counts[judging]} if judging.any() else {}
        if more := 0 if unlabelled is None else np.shape(unlabelled)[0]:
            parts["unlabelled"] = self._counts(unlabelled, fitting=False)
        task = self._task(parts, seed)
        objective = OBJECTIVES["map" if labels.ndim == 2 else "accuracy"]
        task.labels, task.classes, task.stop_after = labels[~held], len(classes), self.stop_after
        if judging.any() and objective.measure:
            task.judge = partial(objective.measure, labels[judging])
        facts = Facts(self.recipe, objective, len(task.labels), more, labels.ndim == 2)
        name, weights = self._kind(choices), weights[~held]
        weights *= balanced(task.labels, design.balance_for(choices, facts, kind_named(name)))
        if not weights.any():
            raise InputError("Every sample_weight is zero. At least one must be above it.")
        if labels.ndim == 1 and len(np.unique(task.labels[weights > 0])) == 1 < len(classes):
            raise InputError("Only one class has rows with a weight above zero.")
        task.weights = None if (weights == 1).all() else weights
        self._learn(name, choices, facts, task)
        self.classes_, self.multilabel_ = classes, labels.ndim == 2
        self._calibrate(
            kind_named(name).learner.chosen(choices, facts, name), task, labels[judging]
        )
        return self

    def _calibrate(self, learner: Learner, task: MemoryTask, held: np.ndarray) -> None:
        """`held` are the labels of the rows that judged it."""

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
        raise InputError("This classifier requires y to be passed, but the target y is None.")
    labels = y.toarray() if sp.issparse(y) else np.asarray(y)
    if labels.ndim == 2 and labels.shape[1] > 1:
        check_label_matrix(labels)
        return np.arange(labels.shape[1]), labels.astype(np.int8)
    labels = check_array(labels, ensure_2d=False, dtype=None, input_name="y")
    labels = column_or_1d(labels, warn=True)
    check_classification_targets(labels)
    return np.unique(labels, return_inverse=True)


def _read_weights(
    of_rows: Any, of_classes: Any, classes: np.ndarray, labels: np.ndarray
) -> np.ndarray:
    weights = np.ones(len(labels)) if of_rows is None else np.array(of_rows, np.float64)
    if weights.shape != labels.shape[:1]:
        raise InputError(f"sample_weight must have one number for each of {len(labels):,} rows.")
    if of_classes is not None:
        if labels.ndim == 2:
            raise InputError("class_weight needs one class for each row.")
        weights *= compute_class_weight(of_classes, classes=classes, y=classes[labels])[labels]
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError("Weights must be finite, and not negative.")
    return weights


@with_settings()
class RSMClassifier(_Classifier):
    """RSM -> RBMs -> output layer, pre-trained greedily and then fine-tuned.

    Labels are one class for each row, or a matrix of 1 (present), 0 (absent) and -1 (ignored).
    `validation` is the share held out for early stopping: by default none, and 0.15 for the
    thesis' recipe, whose fine-tuning has no decay to end it. `stop_after` names the epoch instead.
    `calibrate=False` spares the further fine-tunings that `predict_proba` learns from.
    """

    _: KW_ONLY
    calibrate: bool = True

    def _kind(self, choices: Choices) -> str:
        usual = "harmonium" if "model.hidden_units" in choices.chosen else "rsm"
        return "dbn" if choices.chosen.get("model.rbm_hidden") else usual

    def _calibrate(self, learner: Learner, task: MemoryTask, held: np.ndarray) -> None:
        self.calibration_ = np.append(1.0, np.zeros(task.classes * self.multilabel_)), 0.0
        weighed = len(task.labels) if task.weights is None else np.count_nonzero(task.weights)
        if self.calibrate and len(held):
            self.calibration_ = fine_calibration(held, self._logits(task.parts["judge"]))
        elif self.calibrate and task.classes > 1 and weighed >= 2 * FOLDS:
            self.calibration_ = fine_calibration(*cross_validated(learner, task))

    def predict_proba(self, X: Any) -> np.ndarray:
        """Calibrated on training rows, each scored by a network that did not learn its label."""
        return probabilities(self._logits(X), *self.calibration_)


@with_settings(
    Finetuning, Judging, *(kind.learner for kind in KINDS.values()), without=("ais_steps", "topics")
)
class Classifier(_Classifier):
    """Any of a sweep's kinds of model. `params` are the arguments of a `module:name`."""

    _: KW_ONLY
    kind: str = "rsm"
    params: dict[str, Any] | None = None

    def _kind(self, choices: Choices) -> str:
        choices.chosen |= {PARAMS + name: value for name, value in (self.params or {}).items()}
        return str(self.kind)


@with_settings(Finetuning, Judging, without=(*OUTPUT_SETTINGS, "ais_steps", "topics"))
class Autoencoder(_Whole):
    """RSM -> RBMs, unrolled and fine-tuned to give back word frequencies (section 2.6).

    With `binary`, the codes are bits for semantic hashing (section 2.7.6).
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        return self._encode(X, "autoencoder", False)

    def _encode(self, X: Any, kind: str, centred: bool) -> Self:
        choices = self._choices()
        counts = self._counts(X, fitting=True)
        facts = Facts(self.recipe, OBJECTIVES["retrieval_map"], counts.shape[0])
        task = self._task({"train": counts}, seed_from(self.random_state))
        self._learn(kind, choices, facts, task, centred)
        return self


@with_settings()
class Encoder(Autoencoder):
    """The codes of any of a sweep's kinds that needs no labels. `centred` ones suit a search by cosine."""

    _: KW_ONLY
    kind: str = "rsm"
    centred: bool = False

    def fit(self, X: Any, y: Any = None) -> Self:
        return self._encode(X, self.kind, self.centred)

    def _signed(self) -> bool:
        return self.kind == "embedding" or super()._signed()


@with_settings(Judging, without=("binary", "ais_steps"))
class TopicModel(_Whole):
    """`words_` has each topic's ten columns, `sizes_` its number of rows and `typical_` five of them."""

    _: KW_ONLY
    kind: str = "rsm"

    def fit(self, X: Any, y: Any = None) -> Self:
        choices, counts = self._choices(), self._counts(X, fitting=True)
        facts = Facts(self.recipe, OBJECTIVES["topic_quality"], counts.shape[0])
        task = self._task({"train": counts}, seed_from(self.random_state))
        self._found = found = section("topic", self._learn(self.kind, choices, facts, task).extras)
        self.words_, self.sizes_, self.typical_ = found["words"], found["sizes"], found["typical"]
        self._n_features_out = len(self.words_)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Each topic's strength, in standard deviations. A row has the topics that are above 1."""
        model, counts = self._fitted(X)
        return strengths(self._found, dense(model.codes(counts)), sp.csr_array(counts))
