"""From one choice of settings to a grid point and its stages."""

from dataclasses import asdict, dataclass, replace
from typing import Any

from rsmdist.errors import InputError
from rsmdist.models.kinds import HARMONIUMS, WITH_LENGTH, check_hellinger
from rsmdist.models.settings import NOTHING_TO_GUESS, Recipe, override, recipe_named
from rsmdist.plan.choices import Choices
from rsmdist.plan.corpus import Corpus
from rsmdist.plan.sources import Sources, matrix_stage, wings_in
from rsmdist.spec.schema import Sweep
from rsmdist.store.stages import Stage, stage

BASELINES = ("logistic", "mlp", "svm", "kernel-svm", "lda")
CLASSIFYING = ("accuracy", "map")
_WINGED = ("rsm", "dual-rsm", "dbn", "harmonium")  # whose wings can be spelt out
_PRETRAINING = (
    "epochs", "learning_rate", "batch_size", "cd_steps", "persistent", "momentum", "momentum_epochs",
    "weight_decay", "sparsity_target", "sparsity_cost",
)  # fmt: skip
_DESCENT = (
    "epochs",
    "learning_rate",
    "input_dropout",
    "hidden_dropout",
    "weight_decay",
    "batch_size",
)


@dataclass(frozen=True)
class Point:
    params: dict[str, Any]
    scores: Stage
    first: Stage | None = None  # the layer on the counts, at this point's milestone

    @property
    def id(self) -> str:
        return self.scores.id

    @property
    def model(self) -> Stage:
        return self.scores.inputs["model"]


def build_point(
    sweep: Sweep, corpus: Corpus, chosen: dict[str, Any], refit: int | None = None
) -> Point:
    """With `refit`, the same model on training and validation rows, stopped at that epoch."""
    return _Builder(sweep, corpus, Choices(chosen), refit).build()


class _Builder:
    def __init__(self, sweep: Sweep, corpus: Corpus, choices: Choices, refit: int | None) -> None:
        self.sweep, self.corpus, self.choices, self.refit = sweep, corpus, choices, refit
        self.kind, self.seed = choices.get("model.kind"), choices.get("seed")
        self.objective = corpus.objective
        learning = ("train", "validation") if sweep.selection == "test" else ("train",)
        self.training = learning if refit is None else ("train", "validation")
        self.sources = Sources(sweep, corpus, choices, learning)
        self.recipe = recipe_for(sweep, corpus)
        self.first: Stage | None = None

    def build(self) -> Point:
        wings = [(self.sources.table(source), units) for source, units in self._wings()]
        self.tables = [table for table, _ in wings]
        self.units = [units for table, units in wings for _ in range(wings_in(table))]
        settings = {
            "kind": self.kind,
            "objective": self.objective,
            "seed": self.seed,
            "stop_after": self.refit,
        }
        layer = None if self.kind in BASELINES else self._layers()
        settings |= self._baseline() if layer is None else self._head()
        if self.objective == "retrieval_map":
            centred = self.sweep.recipe != "thesis" and self.kind != "lda"
            settings |= {"binary": self.choices.get("model.binary", False), "centred": centred}
        if self.objective == "perplexity":
            settings["ais_steps"] = self.choices.get("model.ais_steps", 1000)
        train, labels = self._part(self.training, self.sources.mirror)
        judge, judge_labels = (
            self._part((self.sweep.selection,)) if self.refit is None else (None, None)
        )
        seen = self._seen() if self.kind in ("autoencoder", "lda") else None
        guessed = settings.get("finetuning", {}).get("rounds")
        model = stage(
            "model",
            settings,
            layer=layer,
            train=train,
            labels=labels,
            seen=seen,
            unlabelled=self._part(("unlabelled",), self.sources.mirror)[0] if guessed else None,
            judge=judge,
            judge_labels=judge_labels,
        )
        test, test_labels = self._part(("test",))
        scores = stage(
            "scores",
            {"selection": self.sweep.selection},
            model=model,
            counts=test,
            labels=test_labels,
        )
        params = self.choices.params | {
            "recipe": self.sweep.recipe,
            "selection": self.sweep.selection,
        }
        return Point(dict(sorted(params.items())), scores, self.first)

    def _part(self, parts: tuple[str, ...], mirror: bool = False) -> tuple[Stage, Stage | None]:
        rows, labels = self.corpus.select(parts, mirror)
        return matrix_stage(
            self.corpus, self.tables, rows
        ), None if self.objective == "perplexity" else labels

    def _seen(self) -> Stage:
        return self._part((*self.training, "unlabelled"), self.sources.mirror)[0]

    def _wings(self) -> list[tuple[str, str]]:
        if self.kind in _WINGED and (spelt := self.choices.get("model.wings")):
            return [(wing["source"], wing["units"]) for wing in spelt]
        units = HARMONIUMS.get(self.kind, HARMONIUMS["rsm"]).wings
        names = self.sources.names() if len(units) > 1 else ["words"]
        if len(names) < len(units):
            raise InputError(
                "dual-rsm needs a second wing: sift or dense-sift features, a table with a caption "
                "column, or a counts folder with train.NAME.npz and test.NAME.npz."
            )
        wings = dict(zip(names, units, strict=False))
        return list((wings | {"colour": units[0]} if self.sources.colour else wings).items())

    def _hidden(self, default: int) -> int:
        if self.choices.chosen.get("model.hidden") == "words":
            self.choices.chosen = self.choices.chosen | {"model.hidden": self.sources.words}
        return self.choices.get("model.hidden", default)

    def _layers(self) -> Stage:
        """The top layer of the pre-trained stack."""
        get, recipe = self.choices.get, self.recipe
        units = (
            get("model.hidden_units", "bernoulli")
            if self.kind == "harmonium"
            else HARMONIUMS.get(self.kind, HARMONIUMS["rsm"]).hidden
        )
        first = replace(recipe.first, hidden=self._hidden(recipe.first.hidden), units=units)
        if self.objective == "perplexity" and self.sweep.recipe == "fast":
            first = replace(first, persistent=True)  # CD-1 leaves false modes, which swell Z
        stack = [self.choices.fill(first, "model", _PRETRAINING)]
        if self.kind in ("dbn", "autoencoder"):
            upper = override(
                recipe.upper,
                epochs=get("model.rbm_epochs", recipe.upper.epochs),
                learning_rate=get("model.rbm_learning_rate", recipe.upper.learning_rate),
            )
            sizes = get(
                "model.rbm_hidden", [128 if self.kind == "autoencoder" else min(512, first.hidden)]
            )
            stack += [replace(upper, hidden=size) for size in sizes]
        if self.objective == "perplexity" and (
            len(stack) > 1
            or units != "bernoulli"
            or self.units not in (["replicated-softmax"], ["constrained-poisson"])
        ):
            raise InputError(
                f"objective: perplexity needs rsm, constrained-poisson or lda on one wing, not this {self.kind}."
            )
        usual = recipe.scaling if set(self.units) <= set(WITH_LENGTH) else recipe.whole_scaling
        scaling = get("model.scaling", "raw" if self.objective == "perplexity" else usual)
        if scaling == "hellinger" and self.objective == "perplexity":
            raise InputError(
                "objective: perplexity needs whole counts, not model.scaling: hellinger."
            )
        if scaling == "hellinger":
            check_hellinger(self.units)
        encoding = {"units": self.units, "scaling": scaling, "length": get("model.length")}
        layer = None
        for settings in map(asdict, stack):
            epochs = settings.pop("epochs")
            run = stage(
                "run",
                {"pretraining": settings, "encoding": encoding, "seed": self.seed},
                counts=self._seen(),
                below=layer,
            )
            layer = stage("layer", {"epochs": epochs}, run=run)
            self.first = self.first or layer
        assert layer is not None
        return layer

    def _head(self) -> dict[str, Any]:
        if self.kind == "autoencoder":
            binary = self.choices.get("model.binary", False)
            tuning = self.choices.fill(
                self.recipe.unrolling(binary), "finetune", (*_DESCENT, "code_noise")
            )
            c = self.choices.get("model.c", 1.0) if self.objective in CLASSIFYING else None
            return {"finetuning": asdict(tuning), "binary": binary, "c": c}
        if self.objective not in CLASSIFYING:
            return {}
        names = *_DESCENT, "output_epochs", "output_learning_rate", "label_smoothing"
        multilabel = self.corpus.dataset.labels.ndim == 2
        tuning = self.choices.fill(self.recipe.finetuning(multilabel), "finetune", names)
        guessable = len(self.corpus.parts.unlabelled) and not multilabel
        if guessable or "finetune.rounds" in self.choices.chosen:
            tuning = self.choices.fill(tuning, "finetune", ("rounds",))
        if tuning.rounds and not guessable:
            raise InputError(f"finetune.{NOTHING_TO_GUESS}")
        return {"finetuning": asdict(tuning)}

    def _baseline(self) -> dict[str, Any]:
        get = self.choices.get
        if self.kind == "lda":
            c = get("model.c", 1.0) if self.objective in CLASSIFYING else None
            return {"hidden": self._hidden(50), "epochs": get("model.epochs", 30), "c": c}
        if self.objective not in CLASSIFYING:
            raise InputError(
                f"{self.kind} is a classifier, so it cannot be ranked by {self.objective}."
            )
        settings = {
            "weighting": get(
                "model.weighting", "hellinger" if self.sweep.medium == "images" else "tf-idf"
            )
        }
        if self.kind == "mlp":
            epochs = max(
                30, 100_000 // max(200, len(self.corpus.parts.train))
            )  # 800 steps at least
            defaults = {"epochs": epochs, "learning_rate": 1e-3, "weight_decay": 1e-3}
            return (
                settings
                | {"hidden": self._hidden(256)}
                | {name: get(f"model.{name}", v) for name, v in defaults.items()}
            )
        if self.kind == "kernel-svm":
            settings["gamma"] = get("model.gamma", 1.0)
        return settings | {"c": get("model.c", 30.0 if self.kind == "logistic" else 1.0)}


def recipe_for(sweep: Sweep, corpus: Corpus) -> Recipe:
    labelled = len(corpus.parts.train)
    return recipe_named(sweep.recipe, labelled + len(corpus.parts.unlabelled), labelled)
