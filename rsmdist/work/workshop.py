"""What a worker has at hand for training: the store, the counts and the pre-trained layers."""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, partial

import numpy as np
import scipy.sparse as sp
import torch

from rsmdist.kernels.rows import Rows, to_rows
from rsmdist.models.contrastive import Pretrainer
from rsmdist.models.encoding import Encoding, encoding_for
from rsmdist.models.harmonium import Harmonium
from rsmdist.models.learner import Counts
from rsmdist.models.stacking import Trainer, next_layer
from rsmdist.records import Record
from rsmdist.store.checkpoints import Resumable
from rsmdist.store.graph import LayerStage, RunStage
from rsmdist.store.progress import Notes
from rsmdist.store.stages import Stage
from rsmdist.store.store import MissingError, Store
from rsmdist.work.curves import curves_of


class Workshop:
    def __init__(
        self,
        store: Store,
        counts: Callable[[Stage], Counts],
        device: torch.device,
        tick: Callable[[], None],
    ) -> None:
        self.store, self.counts, self.device, self.tick = store, counts, device, tick
        self.notes = Notes(store)
        self.rows = lru_cache(3)(self._encode)
        self.encoding = lru_cache(8)(self._encoding)
        self.labels = lru_cache(4)(self._labels)
        self._running: dict[Stage, Resumable[Pretrainer]] = {}
        self._latest: dict[Stage, Record] = {}

    def resumable[T: Trainer](self, stage: Stage, trainer: T) -> Resumable[T]:
        def tick() -> None:
            self.tick()
            self.notes.offer(stage, partial(curves_of, stage, trainer))

        return Resumable(self.store.of(stage), stage.name, trainer, tick)

    def pretrain(self, layer: LayerStage, deadline: float = math.inf) -> int:
        """Work towards a layer, and give the epochs reached. The run stays at hand for the next."""
        run, epochs = layer.run, layer.epochs
        if self._stored(layer):
            return epochs
        if run not in self._running or self._running[run].trainer.epochs_done > epochs:
            below, encoding = [model.layer for model in self.stack(run.below)], self.encoding(run)
            rows = self.rows(encoding, run.counts)
            trainer = next_layer(below, rows, encoding.visible, run.pretraining, run.seed)
            self._running[run] = self.resumable(run, trainer)
        running = self._running.pop(run)
        running.catch_up(epochs)
        if running.advance(epochs, deadline):
            running.keep()
            self.notes.withdraw()
        if not run.below:
            self._running = {run: running}
        return running.trainer.epochs_done

    def layers(self, top: LayerStage | None) -> list[tuple[LayerStage, Record]]:
        """The stack up to `top`, from the counts upwards, trained as far as it is missing."""
        if top is None:
            return []
        below = self.layers(top.run.below)
        if not self._stored(top):
            self.pretrain(top)
        return [*below, (top, self._latest.get(top) or self.store.read(top.name))]

    def stack(self, top: LayerStage | None) -> list[Harmonium]:
        return [Harmonium.from_state(state, self.device) for _, state in self.layers(top)]

    def _stored(self, layer: LayerStage) -> bool:
        if layer not in self._latest:
            with suppress(MissingError):
                stored = self.store.of(layer).read(layer.name)
                state = {name: v for name, v in stored.items() if not name.startswith("moments.")}
                self._latest = dict([*self._latest.items(), (layer, state)][-3:])
        return layer in self._latest

    def _encode(self, encoding: Encoding, *matrices: Stage) -> Rows:
        """One matrix below another."""
        parts = [encoding.apply(self.counts(matrix).matrix) for matrix in matrices]
        return to_rows(sp.vstack(parts, format="csr") if len(parts) > 1 else parts[0], self.device)

    def _labels(self, labels: Stage) -> np.ndarray:
        return self.store.read(labels.name)["labels"]

    def _encoding(self, run: RunStage) -> Encoding:
        return encoding_for(run.encoding, self.counts(run.counts))
