"""The kinds that start from a stack of harmoniums: with an output layer, or unrolled."""

from typing import Any, Self

from rsmdist.errors import InputError
from rsmdist.models.learner import Facts, Fitted, Learner, Part, Task
from rsmdist.models.rivals import OnCodes
from rsmdist.models.settings import Finetuning, Judging
from rsmdist.records import prefixed
from rsmdist.settings import Choices

OUTPUT_SETTINGS = ("output_epochs", "output_learning_rate", "label_smoothing", "rounds", "direct")
SPARSE, MANY_ROWS = 0.1, 5000  # the share of cells that text fills at most; where networks catch up


class Tuned(Learner):
    """An output layer and backpropagation (section 3.2). Without classes, the stack as it is."""

    pretrained = True
    uses_gpu = True

    finetuning: Finetuning | None = None

    @classmethod
    def chosen(cls, choices: Choices, facts: Facts, kind: str) -> Self:
        if not facts.classifying:
            return cls(kind=kind)
        guessable = facts.unlabelled and not facts.multilabel
        unused = () if guessable or "finetune.rounds" in choices.chosen else ("rounds",)
        tuning = choices.fill(facts.recipe.finetuning(facts.multilabel), "code_noise", *unused)
        if tuning.rounds and not guessable:
            raise InputError("rounds needs unlabelled rows, and one class for each labelled row.")
        return cls(kind=kind, finetuning=tuning)

    def stored(self) -> dict[str, Any]:
        return super().stored() if self.finetuning else {"kind": self.kind}

    @property
    def needs(self) -> tuple[Part, ...]:
        return ("unlabelled",) if self.finetuning and self.finetuning.rounds else ()

    def fit(self, task: Task) -> Fitted:
        from rsmdist.models.model import Model
        from rsmdist.models.network import Network
        from rsmdist.models.self_training import SelfTrainer

        layers = [model.layer for model in task.stack]
        if not self.finetuning:
            return Fitted(Model([task.encoding, Network(layers)]))

        def judge(network: Network) -> float:
            return task.judge(network.outputs(task.rows("judge"))) if task.judge else 0.0

        rows, labels = task.rows("train", *self.needs), task.labels
        embedded = task.counts("train").embedded is not None
        settings = self.finetuning.given(task.encoding.shrinkage, embedded)
        judged = judge if task.judge else None
        data = rows, labels, task.classes
        trainer = SelfTrainer(layers, *data, settings, task.seed, judged, task.weights)
        task.finish(trainer, trainer.epochs(task.stop_after))
        tuner = trainer.tuner
        curves = {"finetune_loss": tuner.whole.losses, "finetune_score": tuner.scores}
        model = Model.from_network(task.encoding, tuner.best)
        if direct := _direct_share(settings, task):
            from rsmdist.models.blending import with_direct_path

            model = with_direct_path(model, task, direct)
        derived = prefixed("finetune", tuner.whole.derived | {"direct": direct})
        return Fitted(model, tuner.best_epoch, curves, derived)


def _direct_share(settings: Finetuning, task: Task) -> float:
    """A linear model makes more of rare words than a network does, but nothing of unlabelled rows."""
    if settings.direct is not None:
        return settings.direct
    counts, _, embedded = task.counts("train")
    rows, columns = counts.shape
    gains = embedded is not None or (counts.nnz <= SPARSE * rows * columns and counts.min() >= 0)
    if settings.rounds or not settings.epochs or not gains:
        return 0.0
    return 0.8 if rows < MANY_ROWS else 0.5


class Unrolling(OnCodes):
    """The deep auto-encoder (section 2.6)."""

    pretrained = True
    uses_gpu = True

    finetuning: Finetuning
    binary: bool

    @classmethod
    def chosen(cls, choices: Choices, facts: Facts, kind: str) -> Self:
        binary = bool(choices.over(Judging(binary=False)).binary)
        tuning = choices.fill(facts.recipe.unrolling(binary), *OUTPUT_SETTINGS)
        return cls(kind=kind, finetuning=tuning, binary=binary, c=cls.penalty(choices, facts))

    def fit(self, task: Task) -> Fitted:
        from rsmdist.models.autoencoder import Unrolled
        from rsmdist.models.model import Model

        unrolled = Unrolled(task.stack, task.rows("seen"), self.finetuning, task.seed)
        task.finish(unrolled, epochs := self.finetuning.epochs)
        model, curves = Model([task.encoding, unrolled.encoder]), {"finetune_loss": unrolled.losses}
        return Fitted(model, epochs, curves, prefixed("finetune", unrolled.derived))


def finetuning_of(learner: Learner) -> Finetuning | None:
    return learner.finetuning if isinstance(learner, Tuned | Unrolling) else None
