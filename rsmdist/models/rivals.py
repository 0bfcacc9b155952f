"""The classical kinds that the networks are compared with."""

from itertools import islice
from typing import TYPE_CHECKING, Any, Literal, Self

from rsmdist.errors import DivergedError, InputError
from rsmdist.models.learner import Facts, Fitted, Learner, Part, Shape, Task
from rsmdist.models.settings import Judging
from rsmdist.settings import Amount, Choices, Positive, setting

if TYPE_CHECKING:
    from rsmdist.models.model import Step

TOPICS = 20


class OnWeights(Learner):
    """A classifier on weighted counts of unit length."""

    weighting: Literal["tf", "tf-idf", "hellinger"] = setting(
        "Baselines' input, at unit length: `hellinger` for images, else `tf-idf`."
    )

    @classmethod
    def chosen(cls, choices: Choices, facts: Facts, kind: str) -> Self:
        if not facts.classifying:
            raise InputError(f"{kind} is a classifier, so it needs an objective such as accuracy.")
        weighting: Any = "hellinger" if facts.images else "tf-idf"
        return choices.fill(cls(kind=kind, weighting=weighting, **cls.usual(choices, facts, kind)))

    @classmethod
    def usual(cls, choices: Choices, facts: Facts, kind: str) -> dict[str, Any]:
        """The defaults that are not fixed."""
        return {}

    def fit(self, task: Task) -> Fitted:
        from rsmdist.models.model import Model

        weighting, rows = self.weighted(task)
        return Fitted(Model([weighting], self.head(rows, task)))

    def head(self, rows: Any, task: Task) -> list["Step"]:
        raise NotImplementedError

    def weighted(self, task: Task) -> tuple["Step", Any]:
        from rsmdist.features.scaling import Joining, Weighting, as_counts

        counts = as_counts((train := task.counts("train")).matrix)
        own = counts, self.weighting, train.widths
        if train.embedded is None:
            weighting = Weighting.learn(*own)
        else:
            weighting = Joining.around(*own, train.embedded, task.emphasis)
        return weighting, weighting.apply(counts)


class Svm(OnWeights):
    c: Positive = setting("The inverse regularisation of an SVM; 30 for `logistic`.", default=1.0)

    def head(self, rows: Any, task: Task) -> list["Step"]:
        from rsmdist.models.baselines import svm

        return [svm(rows, task.truth, self.c, task.seed)]

    def memory(self, shape: Shape) -> float:
        return 16 * sum(shape.widths) * shape.classes


class Logistic(OnWeights):
    c: Positive = setting(default=30.0)

    def head(self, rows: Any, task: Task) -> list["Step"]:
        from rsmdist.models.baselines import logistic

        return [logistic(rows, task.truth, self.c)]

    def memory(self, shape: Shape) -> float:
        return 250 * sum(shape.widths) * shape.classes


class NaiveBayes(OnWeights):
    smoothing: Positive = setting("`naive-bayes`: what is added to each count.", default=0.3)

    def head(self, rows: Any, task: Task) -> list["Step"]:
        from rsmdist.models.baselines import naive_bayes

        return [naive_bayes(rows, task.truth, self.smoothing)]

    def memory(self, shape: Shape) -> float:
        return 48 * sum(shape.widths) * shape.classes


class Blend(Learner):
    """A sweep makes it of other points' models; see `plan/blends.py`."""


class KernelSvm(OnWeights):
    c: Positive = setting(default=1.0)
    gamma: Positive = setting("`kernel-svm`: the kernel's sharpness.", default=1.0)

    def head(self, rows: Any, task: Task) -> list["Step"]:
        from rsmdist.models.baselines import kernel_svm

        return [*kernel_svm(rows, task.truth, self.c, self.gamma)]

    def memory(self, shape: Shape) -> float:
        return 16 * shape.labelled * (shape.labelled + sum(shape.widths))


class Perceptron(OnWeights):
    hidden: int = setting(default=256)
    epochs: int = setting()
    learning_rate: Positive = setting(default=1e-3)
    weight_decay: Amount = setting(default=1e-3)

    @classmethod
    def usual(cls, choices: Choices, facts: Facts, kind: str) -> dict[str, Any]:
        return {"epochs": max(30, 100_000 // max(200, facts.labelled))}  # 800 steps at least

    def fit(self, task: Task) -> Fitted:
        from rsmdist.models.baselines import mlp
        from rsmdist.models.model import Model

        (weighting, rows), rate, scores = self.weighted(task), self.learning_rate, list[float]()
        epochs = mlp(rows, task.truth, self.hidden, rate, self.weight_decay, task.seed)
        try:
            for hidden, output in islice(epochs, task.stop_after or max(1, self.epochs)):
                model = Model([weighting, hidden], [output])
                judged = task.judge and task.judge(model.scores(task.counts("judge").matrix))
                scores.append(judged or 0.0)
                if scores[-1] >= max(scores):
                    best = Fitted(model, len(scores), {"finetune_score": scores})
        except InputError:
            raise
        except ValueError as error:  # how scikit-learn reports weights that are not finite
            raise DivergedError.at("The network", len(scores) + 1, rate) from error
        return best

    def memory(self, shape: Shape) -> float:
        return 48 * self.hidden * (sum(shape.widths) + shape.classes)


class Embedded(Learner):
    """An encoder's vectors as they are, for the codes of other kinds to beat."""

    @classmethod
    def chosen(cls, choices: Choices, facts: Facts, kind: str) -> Self:
        if facts.objective.task != "retrieval":
            raise InputError(
                f"The kind {kind} needs objective: retrieval_map. To classify by the embedding "
                "alone, give an svm wings: [{source: embedding}]."
            )
        return cls(kind=kind)

    def fit(self, task: Task) -> Fitted:
        from rsmdist.models.model import Centre, Model

        vectors, widths, _ = task.counts("train")
        if len(widths) > 1:
            raise InputError(f"The kind {self.kind} takes the embedding's columns, and no others.")
        return Fitted(Model([Centre.learn(vectors, False)]))


class OnCodes(Learner):
    """It learns codes without labels. To classify, a linear SVM then learns from those."""

    c: Positive | None = setting(default=None)

    @staticmethod
    def penalty(choices: Choices, facts: Facts) -> float | None:
        return choices.over(OnCodes(c=1.0)).c if facts.classifying else None

    @property
    def needs(self) -> tuple[Part, ...]:
        return ("seen",)


class Lda(OnCodes):
    hidden: int = setting(default=50)
    epochs: int = setting(default=30)

    @classmethod
    def chosen(cls, choices: Choices, facts: Facts, kind: str) -> Self:
        usual = cls(kind=kind, c=cls.penalty(choices, facts))
        asked = "model.topics" in choices.chosen and not facts.objective.labelled
        if "model.hidden" not in choices.chosen and (asked or facts.objective.task == "topics"):
            usual = usual.but(hidden=choices.over(Judging(topics=TOPICS)).topics)
        return choices.fill(usual, "c")

    def fit(self, task: Task) -> Fitted:
        from rsmdist.models.baselines import lda
        from rsmdist.models.model import Model

        topics, words = lda(task.counts("seen").matrix, self.hidden, self.epochs, task.seed)
        return Fitted(Model([topics]), extras={"topics": words, "prior": topics.prior})

    def memory(self, shape: Shape) -> float:
        codes = 16 * shape.rows + 28 * shape.labelled * bool(self.c)
        return self.hidden * (56 * sum(shape.widths) + codes)
