"""All that can be said of a model's scores on labelled rows."""

from collections import Counter
from typing import Any

import numpy as np

from rsmdist.data.labels import IGNORE, label_matrix
from rsmdist.metrics.classification import class_average_precisions

RESAMPLES, SHOWN = 200, 20
MEASURES = "precision", "recall", "f1", "ap"


class Review:
    """`thresholds` are those of a model whose rows can have several classes."""

    def __init__(
        self,
        labels: np.ndarray,
        scores: np.ndarray,
        thresholds: np.ndarray | None,
        classes: list[str],
    ) -> None:
        """Classes beyond the columns of `scores` are those that the model never saw."""
        self.classes, self.learnt = classes, scores.shape[1]
        self.truth = label_matrix(labels, len(classes))
        self.single = thresholds is None and labels.ndim == 1
        more = (0, 0), (0, len(classes) - self.learnt)
        self.scores = np.pad(scores, more, constant_values=-np.inf)
        if thresholds is None:
            self.margins = self.scores - np.partition(scores, -2, 1)[:, -2, None]
            self.said = label_matrix(scores.argmax(1), len(classes)) == 1
        else:
            self.margins = np.pad(scores - thresholds, more, constant_values=-np.inf)
            self.said = self.margins > 0
        self.said &= self.truth != IGNORE

    def metrics(self, rows: Any = slice(None)) -> dict[str, float]:
        _, _, f1, ap, area = self._by_class(rows)
        right = (self.said[rows] == (self.truth[rows] == 1)).all(1)
        found = {"accuracy" if self.single else "exact_match": right, "macro_f1": f1, "map": ap}
        found["map_area"] = area
        return {name: _mean(own) for name, own in found.items()}

    def intervals(self) -> dict[str, list[float]]:
        rng, count = np.random.default_rng(0), len(self.truth)
        draws = [self.metrics(rng.integers(count, size=count)) for _ in range(RESAMPLES)]
        out = {}
        for name, value in self.metrics().items():  # resampling favours a rare class's AP
            found = np.array([own[name] for own in draws])
            out[name] = np.percentile(found - found.mean() + value, [2.5, 97.5]).clip(0, 1).tolist()
        return out

    def each_class(self) -> list[dict[str, Any]]:
        measures = np.transpose(self._by_class(slice(None))[: len(MEASURES)]).tolist()
        return [
            {"name": name, "rows": int((self.truth[:, i] == 1).sum()), "seen": i < self.learnt}
            | {n: None if np.isnan(v) else v for n, v in zip(MEASURES, measures[i], strict=True)}
            for i, name in enumerate(self.classes)
        ]

    def confusions(self) -> list[dict[str, Any]]:
        """Pairs of a class that was missed and one that was given in the same row."""
        missed, given = (self.truth == 1) & ~self.said, self.said & (self.truth == 0)
        pairs = Counter(
            (true, said)
            for row in np.flatnonzero(missed.any(1) & given.any(1))
            for true in self._names(missed[row])
            for said in self._names(given[row])
        )
        return [{"label": a, "predicted": b, "rows": n} for (a, b), n in pairs.most_common(SHOWN)]

    def mistakes(self, names: list[str]) -> list[dict[str, Any]]:
        """A `margin` is the lead over the next class, or the distance from a class's threshold."""
        wrong = self.said != (self.truth == 1)
        counting = wrong & (self.said if self.single else np.isfinite(self.margins))
        margins = np.where(counting, abs(self.margins), 0).max(1)
        rows = sorted(np.flatnonzero(wrong.any(1)), key=lambda row: -margins[row])[:SHOWN]
        return [
            {"path": names[row], "labels": self._names(self.truth[row] == 1)}
            | {"predicted": self._names(self.said[row]), "margin": float(margins[row])}
            for row in rows
        ]

    def _by_class(self, rows: Any) -> tuple[np.ndarray, ...]:
        truth, said = self.truth[rows], self.said[rows]
        hits, given, real = (said & (truth == 1)).sum(0), said.sum(0), (truth == 1).sum(0)
        with np.errstate(invalid="ignore"):
            return hits / given, hits / real, 2 * hits / (given + real), *self._precisions(rows)

    def _precisions(self, rows: Any) -> np.ndarray:
        truth, scores = self.truth[rows], self.scores[rows, : self.learnt]
        ap = np.where((truth == 1).any(0), np.zeros((2, 1)), np.nan)
        if (own := truth[:, : self.learnt]).max() == 1:
            ap[:, : self.learnt] = class_average_precisions(own, scores)
        return ap

    def _names(self, chosen: np.ndarray) -> list[str]:
        return [self.classes[i] for i in np.flatnonzero(chosen)]


def _mean(values: np.ndarray) -> float:
    return float(known.mean()) if len(known := values[~np.isnan(values)]) else 0.0
