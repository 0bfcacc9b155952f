"""From raw images or documents to a model, with what scikit-learn's own pipeline cannot pass on."""

from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline

from rsmdist.data.inputs import as_list


class WordPipeline(Pipeline):
    """`VisualWords` or `TextWords`, and then a model. Both learn from unlabelled rows too."""

    mirror: ClassVar[bool] = False

    def fit(self, X: Any, y: Any = None, unlabelled: Any = ()) -> Self:
        words, model, own, more = self[0], self[-1], as_list(X), as_list(unlabelled)
        if getattr(words, "vocabulary", None) == "infogain":
            parts = [words.fit_transform(own, y), *([words.transform(more)] if more else [])]
        else:
            counts = words.fit_transform(own + more)
            parts = [counts[: len(own)], *([counts[len(own) :]] if more else [])]
        if self.mirror:
            pairs = zip(parts, (own, more), strict=False)
            parts = [sp.vstack([p, words.transform(raw, mirror=True)], "csr") for p, raw in pairs]
            y = None if y is None else np.concatenate([y, y])
        if is_classifier(model):
            model.fit(parts[0], y, *parts[1:])
        else:
            model.fit(sp.vstack(parts, "csr"))
        return self

    def fit_transform(self, X: Any, y: Any = None, unlabelled: Any = ()) -> Any:
        return self.fit(X, y, unlabelled).transform(X)


class MirrorPipeline(WordPipeline):
    """Its model also trains on each image's mirror image."""

    mirror = True
