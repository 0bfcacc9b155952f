"""Fine-tuning that also learns from its own guesses at the labels of unlabelled rows."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import torch

from rsmdist.kernels.rows import Rows, Subset, chunks
from rsmdist.models.finetuning import Finetuner
from rsmdist.models.layer import Layer
from rsmdist.models.network import Network
from rsmdist.models.settings import Finetuning
from rsmdist.models.weighing import extended
from rsmdist.records import Record

UNUSED = -1  # the label of a row that a round leaves out


def surest(logits: np.ndarray, share: float, most: np.ndarray) -> np.ndarray:
    """Each row's class, if it is among the `share` of that class's rows with the widest lead.

    A class counts as having `most` rows at most.
    """
    guesses, top = logits.argmax(1), np.sort(logits, 1)[:, -2:]
    order = np.lexsort((top[:, 0] - top[:, -1], guesses))
    sizes = np.bincount(guesses, minlength=len(most))
    ranks = np.arange(len(order)) - np.repeat(sizes.cumsum() - sizes, sizes)
    guesses[order[ranks >= np.repeat(share * np.minimum(sizes, most), sizes)]] = UNUSED
    return guesses


class SelfTrainer:
    """`labels` are those of the first rows, and the rest of `rows` have none.

    The first round learns from the labels alone. Each of `settings.rounds` more starts again from
    the pre-trained layers, with a larger share of the guesses of the round before. Only the last is
    judged.

    No class gets more guesses than the first round gave it, or a favoured one would take over.
    Evening out the classes instead loses much where one of them is most of the rows.
    """

    def __init__(
        self,
        pretrained: Sequence[Layer],
        rows: Rows,
        labels: np.ndarray,
        classes: int,
        settings: Finetuning,
        seed: int,
        judge: Callable[[Network], float] | None = None,
        row_weights: np.ndarray | None = None,
    ) -> None:
        self.pretrained, self.rows, self.labels, self.classes = pretrained, rows, labels, classes
        self.seed, self.judge, self.row_weights = seed, judge, row_weights
        fewer = min(1.0, max(200, len(labels)) / rows.shape[0]) ** 0.5  # passes, over more rows
        whole, alone = (math.ceil(fewer * n) for n in (settings.epochs, settings.output_epochs))
        later = settings.but(epochs=whole, output_epochs=alone)
        self.plan = [settings] + [later] * (settings.rounds if settings.total_epochs else 0)
        self.most = np.zeros(classes, np.int64)
        self._begin(0, np.empty(0, np.int64))

    def _begin(self, number: int, guesses: np.ndarray) -> None:
        self.round, self.guesses = number, guesses
        used = np.flatnonzero(guesses != UNUSED)
        rows = Subset(self.rows, np.append(np.arange(len(self.labels)), len(self.labels) + used))
        labels = np.append(self.labels, guesses[used]) if number else self.labels
        judge = self.judge if number + 1 == len(self.plan) else None
        own = rows, labels, self.classes, self.plan[number]
        if (weights := self.row_weights) is not None and number:
            weights = extended(weights, self.labels, guesses[used])
        self.tuner = Finetuner(self.pretrained, *own, self.seed, judge, weights)

    def epochs(self, stop_after: int | None = None) -> int:
        """Of all rounds, if the last one's backpropagation ends after `stop_after` at the latest."""
        spared = 0 if stop_after is None else max(0, self.plan[-1].epochs - stop_after)
        return sum(settings.total_epochs for settings in self.plan) - spared

    @property
    def epochs_done(self) -> int:
        earlier = sum(settings.total_epochs for settings in self.plan[: self.round])
        return earlier + self.tuner.epochs_done

    def epoch(self) -> None:
        self.tuner.epoch()
        following = self.round + 1
        finished = self.tuner.epochs_done == self.plan[self.round].total_epochs
        if finished and following < len(self.plan):
            self._begin(following, self._guess((following + 1) / len(self.plan)))

    @cached_property
    def _guessable(self) -> np.ndarray:
        """The unlabelled rows, but for empty ones, which have nothing to go by."""
        usable = torch.cat([batch.squared_norms() for batch in chunks(self.rows)]).cpu().numpy() > 0
        usable[: len(self.labels)] = False
        return usable

    def _guess(self, share: float) -> np.ndarray:
        guesses = np.full(self.rows.shape[0], UNUSED)
        logits = self.tuner.network.outputs(self.rows)[self._guessable]
        if not self.round:
            self.most = np.bincount(logits.argmax(1), minlength=self.classes)
        guesses[self._guessable] = surest(logits, share, self.most)
        return guesses[len(self.labels) :]

    def state(self) -> Record:
        own = {"round": self.round, "guesses": self.guesses, "most": self.most}
        return self.tuner.state() | own

    def restore(self, state: Record) -> None:
        self._begin(state["round"], state["guesses"])
        self.most = state["most"]
        self.tuner.restore(state)
