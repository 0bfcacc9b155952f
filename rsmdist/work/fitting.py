"""The model stage of each kind: from pre-trained layers or counts to a whole model."""

from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np

from rsmdist.errors import DivergedError
from rsmdist.features.scaling import Weighting
from rsmdist.kernels.matrices import Matrix
from rsmdist.metrics.classification import accuracy, mean_average_precision
from rsmdist.models.autoencoder import Unrolled
from rsmdist.models.model import Centre, Linear, Model, Step, dense, run_steps
from rsmdist.models.network import Network
from rsmdist.models.self_training import SelfTrainer
from rsmdist.models.settings import Finetuning
from rsmdist.plan.points import CLASSIFYING
from rsmdist.records import prefixed
from rsmdist.store.checkpoints import Resumable
from rsmdist.store.stages import Stage
from rsmdist.work.workshop import Workshop


@dataclass
class Fitted:
    model: Model
    best_epoch: int = 0
    curves: dict[str, list[float]] = field(default_factory=dict)
    derived: dict[str, float] = field(default_factory=dict)
    extras: dict[str, Any] = field(default_factory=dict)
    resumable: Resumable | None = None


class Fitter:
    """scikit-learn loads only for the kinds that use it."""

    def __init__(self, shop: Workshop, stage: Stage) -> None:
        self.shop, self.stage, self.settings, self.inputs = (
            shop,
            stage,
            stage.settings,
            stage.inputs,
        )
        self.seed, self.classifying = (
            self.settings["seed"],
            self.settings["objective"] in CLASSIFYING,
        )
        if "labels" in self.inputs:
            self.labels, self.classes = (
                shop.labels(self.inputs["labels"]),
                self.inputs["labels"].settings["classes"],
            )

    def fit(self) -> Fitted:
        special = {"autoencoder": self._autoencoder, "lda": self._lda, "mlp": self._mlp}
        fitted = special.get(
            self.settings["kind"], self._network if "layer" in self.inputs else self._machine
        )()
        encoder = list(fitted.model.encoder)
        if self.settings.get("binary") or self.settings.get("centred"):
            encoder.append(
                Centre.learn(
                    dense(run_steps(encoder, self._matrix("train"))), self.settings["binary"]
                )
            )
        head = fitted.model.head or (self._on_codes(encoder) if self.classifying else ())
        fitted.model = Model(encoder, head)
        if isinstance(codes := fitted.model.codes(self._some_training_rows()), np.ndarray):
            fitted.extras["middle"] = codes.mean(0)  # where a search centres the codes
        return fitted

    def _matrix(self, role: str) -> Matrix:
        return self.shop.counts(self.inputs[role]).matrix

    def _some_training_rows(self) -> Matrix:
        matrix = self._matrix("train")
        return matrix[:: 1 + matrix.shape[0] // 256]

    def _score(self, scores: np.ndarray) -> float:
        objective = accuracy if self.settings["objective"] == "accuracy" else mean_average_precision
        return objective(self.shop.labels(self.inputs["judge_labels"]), scores)

    def _network(self) -> Fitted:
        layers = [model.layer for model in self.shop.stack(self.inputs["layer"])]
        encoding = self.shop.encoding(self.inputs["layer"].inputs["run"])
        if not self.classifying:
            return Fitted(Model([encoding, Network(layers)]))

        def judge(network: Network) -> float:
            return self._score(network.outputs(self.shop.rows(encoding, self.inputs["judge"])))

        matrices = [self.inputs[role] for role in ("train", "unlabelled") if role in self.inputs]
        trainer = SelfTrainer(
            layers,
            self.shop.rows(encoding, *matrices),
            self.labels,
            self.classes,
            Finetuning(**self.settings["finetuning"]).given(encoding.shrinkage),
            self.seed,
            judge if "judge" in self.inputs else None,
        )
        resumable = self.shop.resumable(self.stage, trainer)
        resumable.finish(trainer.epochs(self.settings["stop_after"]))
        tuner = trainer.tuner
        curves = {"finetune_loss": tuner.whole.losses, "finetune_score": tuner.scores}
        derived = prefixed("finetune", tuner.whole.derived)
        return Fitted(
            Model.from_network(encoding, tuner.best),
            tuner.best_epoch,
            curves,
            derived,
            resumable=resumable,
        )

    def _autoencoder(self) -> Fitted:
        encoding, settings = (
            self.shop.encoding(self.inputs["layer"].inputs["run"]),
            Finetuning(**self.settings["finetuning"]),
        )
        unrolled = Unrolled(
            self.shop.stack(self.inputs["layer"]),
            self.shop.rows(encoding, self.inputs["seen"]),
            settings,
            self.seed,
        )
        (resumable := self.shop.resumable(self.stage, unrolled)).finish(settings.epochs)
        curves, derived = (
            {"finetune_loss": unrolled.losses},
            prefixed("finetune", unrolled.derived),
        )
        return Fitted(
            Model([encoding, unrolled.encoder]),
            settings.epochs,
            curves,
            derived,
            resumable=resumable,
        )

    def _lda(self) -> Fitted:
        from rsmdist.models import baselines

        topics, words = baselines.lda(
            self._matrix("seen"), self.settings["hidden"], self.settings["epochs"], self.seed
        )
        return Fitted(Model([topics]), extras={"topics": words, "prior": topics.prior})

    def _on_codes(self, encoder: list[Step]) -> list[Step]:
        """A linear SVM, on codes that are centred and of unit length on average."""
        from rsmdist.models import baselines

        codes = dense(run_steps(encoder, self._matrix("train")))
        middle, scale = codes.mean(0), max(float(np.sqrt(codes.var(0).sum())), 1e-6)
        machine = baselines.svm(
            (codes - middle) / scale, self.labels, self.classes, self.settings["c"], self.seed
        )
        return [Linear(machine.weights / scale, machine.bias - middle @ machine.weights / scale)]

    def _weighted(self) -> tuple[Weighting, Matrix]:
        counts, widths = self.shop.counts(self.inputs["train"])
        weighting = Weighting.learn(counts, self.settings["weighting"], widths)
        return weighting, weighting.apply(counts)

    def _machine(self) -> Fitted:
        from rsmdist.models import baselines

        (weighting, rows), kind = self._weighted(), self.settings["kind"]
        task = rows, self.labels, self.classes, self.settings["c"]
        if kind == "kernel-svm":
            return Fitted(Model([weighting], baselines.kernel_svm(*task, self.settings["gamma"])))
        return Fitted(
            Model(
                [weighting],
                [baselines.svm(*task, self.seed) if kind == "svm" else baselines.logistic(*task)],
            )
        )

    def _mlp(self) -> Fitted:
        from rsmdist.models import baselines

        (weighting, rows), settings = self._weighted(), self.settings
        epochs = baselines.mlp(
            rows,
            self.labels,
            self.classes,
            settings["hidden"],
            settings["learning_rate"],
            settings["weight_decay"],
            self.seed,
        )
        scores: list[float] = []
        try:
            for epoch, (hidden, output) in enumerate(
                islice(epochs, settings["stop_after"] or max(1, settings["epochs"])), 1
            ):
                model = Model([weighting, hidden], [output])
                scores.append(
                    self._score(model.scores(self._matrix("judge")))
                    if "judge" in self.inputs
                    else 0.0
                )
                if scores[-1] >= max(scores):
                    best = Fitted(model, epoch, {"finetune_score": scores})
        except ValueError as error:  # how scikit-learn reports weights that are not finite
            raise DivergedError.at(
                "The network", len(scores) + 1, settings["learning_rate"]
            ) from error
        return best
