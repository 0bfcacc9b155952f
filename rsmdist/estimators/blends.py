"""A sweep's blend as an estimator."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline

from rsmdist.estimators.networks import Deciding


class BlendClassifier(Deciding, BaseEstimator):
    """The sum of the `members`' logits, each times its factor, and of any `offsets` by class name."""

    def __init__(
        self,
        members: Sequence[Any],
        factors: Sequence[float],
        offsets: Mapping[str, float] | None = None,
    ) -> None:
        self.members, self.factors, self.offsets = members, factors, offsets

    def fit(self, X: Any, y: Any, **more: Any) -> Self:
        self.members_ = [clone(own).fit(X, y, **more) for own in self.members]
        first = self._ends(self.members_[0])[1]
        self.classes_, self.multilabel_ = first.classes_, first.multilabel_
        return self

    def _logits(self, X: Any) -> np.ndarray:
        total: Any = np.array(
            [(self.offsets or {}).get(str(own), 0) for own in self.classes_], "f4"
        )
        for factor, (words, model) in zip(
            self.factors, map(self._ends, self.members_), strict=True
        ):
            total = total + factor * model._logits(words.transform(X) if words else X)
        return total

    @staticmethod
    def _ends(member: Any) -> tuple[Any, Any]:
        return (member[0], member[-1]) if isinstance(member, Pipeline) else (None, member)
