"""What a worker has at hand for training: the store, the counts and the pre-trained layers."""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache

import numpy as np
import scipy.sparse as sp
import torch

from rsmdist.kernels.rows import Rows, to_rows
from rsmdist.models.contrastive import Pretrainer
from rsmdist.models.encoding import Encoding
from rsmdist.models.harmonium import Harmonium
from rsmdist.models.settings import Pretraining
from rsmdist.models.stacking import T, next_layer
from rsmdist.records import Record
from rsmdist.store.checkpoints import Resumable
from rsmdist.store.stages import Stage
from rsmdist.store.store import MissingError, Store
from rsmdist.work.extraction import Counts


class Workshop:
    def __init__(
        self,
        store: Store,
        counts: Callable[[Stage], Counts],
        device: torch.device,
        tick: Callable[[], None],
    ) -> None:
        self.store, self.counts, self.device, self.tick = store, counts, device, tick
        self.rows = lru_cache(3)(self._encode)
        self.encoding = lru_cache(8)(self._encoding)
        self.labels = lru_cache(4)(self._labels)
        self._running: dict[Stage, Resumable[Pretrainer]] = {}
        self._latest: dict[Stage, Record] = {}

    def resumable(self, stage: Stage, trainer: T) -> Resumable[T]:
        return Resumable(self.store.of(stage), stage.name, trainer, self.tick)

    def pretrain(self, layer: Stage, deadline: float = math.inf) -> int:
        """Work towards a layer, and give the epochs reached. The run stays at hand for the next."""
        run, epochs = layer.inputs["run"], layer.settings["epochs"]
        if self._stored(layer):
            return epochs
        if run not in self._running or self._running[run].trainer.epochs_done > epochs:
            below = [model.layer for model in self.stack(run.inputs.get("below"))]
            encoding, settings = (
                self.encoding(run),
                Pretraining(**run.settings["pretraining"], epochs=epochs),
            )
            trainer = next_layer(
                below,
                self.rows(encoding, run.inputs["counts"]),
                encoding.visible,
                settings,
                run.settings["seed"],
            )
            self._running[run] = self.resumable(run, trainer)
        running = self._running.pop(run)
        running.catch_up(epochs)
        if running.advance(epochs, deadline):
            running.keep()
        if "below" not in run.inputs:
            self._running = {run: running}
        return running.trainer.epochs_done

    def layers(self, top: Stage | None) -> list[tuple[Stage, Record]]:
        """The stack up to `top`, from the counts upwards, trained as far as it is missing."""
        if top is None:
            return []
        below = self.layers(top.inputs["run"].inputs.get("below"))
        if not self._stored(top):
            self.pretrain(top)
        return [*below, (top, self._latest.get(top) or self.store.read(top.name))]

    def stack(self, top: Stage | None) -> list[Harmonium]:
        return [Harmonium.from_state(state, self.device) for _, state in self.layers(top)]

    def _stored(self, layer: Stage) -> bool:
        if layer not in self._latest:
            with suppress(MissingError):
                state = {
                    name: v
                    for name, v in self.store.of(layer).read(layer.name).items()
                    if not name.startswith("moments.")
                }
                self._latest = dict([*self._latest.items(), (layer, state)][-3:])
        return layer in self._latest

    def _encode(self, encoding: Encoding, *matrices: Stage) -> Rows:
        """One matrix below another."""
        parts = [encoding.apply(self.counts(matrix).matrix) for matrix in matrices]
        return to_rows(sp.vstack(parts, format="csr") if len(parts) > 1 else parts[0], self.device)

    def _labels(self, labels: Stage) -> np.ndarray:
        return self.store.read(labels.name)["labels"]

    def _encoding(self, run: Stage) -> Encoding:
        settings, (matrix, widths) = run.settings["encoding"], self.counts(run.inputs["counts"])
        wings = list(zip(settings["units"], widths, strict=True))
        return Encoding.learn(wings, settings["scaling"], settings["length"], matrix)
