"""From a user's choices to all that decides a model, and from that to the model.

Sweeps and estimators both come this way, so they have the same defaults and train alike.
"""

from collections.abc import Sequence

import numpy as np

from rsmdist.errors import InputError
from rsmdist.models.kinds import Kind
from rsmdist.models.learner import Facts, Fitted, Learner, Task
from rsmdist.models.rivals import TOPICS, Lda, OnCodes
from rsmdist.models.settings import Judging, Pretraining, Scaling, Stacking
from rsmdist.models.unit_names import EMBEDDED, check_hellinger, suit_hellinger
from rsmdist.models.weighing import Weighing
from rsmdist.records import prefixed
from rsmdist.settings import Choices

TOPIC_UNITS = 256


def stack_for(choices: Choices, facts: Facts, kind: Kind) -> list[Pretraining]:
    """From the counts upwards."""
    first, upper = facts.recipe.first, facts.recipe.upper
    if facts.objective.task == "likelihood" and facts.recipe_name == "fast":
        first = first.but(persistent=True)  # CD-1 leaves false modes, which swell Z
    if facts.objective.task == "topics":
        first = first.but(hidden=TOPIC_UNITS)
    first = choices.fill(first.but(units=kind.hidden or choices.over(Stacking()).hidden_units))
    if not kind.upper:
        return [first]
    width = kind.upper if issubclass(kind.learner, OnCodes) else min(kind.upper, first.hidden)
    usual = Stacking(rbm_hidden=[width], rbm_epochs=upper.epochs)
    usual = usual.but(rbm_learning_rate=upper.learning_rate)
    own = choices.fill(usual, "hidden_units")
    upper = upper.but(epochs=own.rbm_epochs, learning_rate=own.rbm_learning_rate)
    return [first, *(upper.but(hidden=size) for size in own.rbm_hidden)]


def scaling_for(choices: Choices, facts: Facts, units: Sequence[str]) -> Scaling:
    recipe, whole = facts.recipe, facts.objective.task == "likelihood"
    usual = recipe.scaling if suit_hellinger(units) else recipe.whole_scaling
    alone = facts.classifying and [*units] == [EMBEDDED]  # it then gets the length of words
    emphasis = 1.0 if alone else emphasis_for(choices, facts, units)
    found = choices.fill(Scaling(units=units, scaling="raw" if whole else usual, emphasis=emphasis))
    if found.scaling == "hellinger":
        if whole:
            raise InputError("Perplexity needs whole counts, not model.scaling: hellinger.")
        check_hellinger(units)
    return found


def balance_for(choices: Choices, facts: Facts, kind: Kind) -> float:
    """It is among a point's settings only where it was asked for, as an objective may do."""
    if not (facts.classifying and (facts.objective.balanced or "model.balance" in choices.chosen)):
        return 0.0
    gains = facts.objective.balanced and not kind.learner.pretrained  # networks lose by it
    balance = choices.over(Weighing(balance=0.5 * gains)).balance
    if balance and facts.multilabel:
        raise InputError("balance needs one class for each row.")
    return balance


def emphasis_for(choices: Choices, facts: Facts, units: Sequence[str]) -> float:
    if not (facts.classifying and EMBEDDED in units and len(units) > 1):
        return 0.0
    return choices.over(Weighing(embedding_weight=1.0 if facts.images else 0.5)).embedding_weight


def judging_for(choices: Choices, facts: Facts, learner: Learner) -> Judging:
    if facts.objective.task == "retrieval":
        centred = facts.recipe_name != "thesis" and not isinstance(learner, Lda)
        return choices.fill(Judging(binary=False, centred=centred), "ais_steps", "topics")
    if facts.classifying:
        return Judging()
    usual = Judging(ais_steps=1000 if facts.objective.task == "likelihood" else None)
    unused = ["binary"] + ["ais_steps"] * (not usual.ais_steps)
    if isinstance(learner, Lda):
        return choices.fill(usual.but(topics=learner.hidden), *unused, "topics")
    units = (choices.params.get("model.rbm_hidden") or [choices.params["model.hidden"]])[-1]
    found = choices.fill(usual.but(topics=min(TOPICS, units)), *unused)
    if (found.topics or 0) > units:
        raise InputError(f"{found.topics} topics need as many hidden units, and not {units}.")
    return found


def fit(learner: Learner, judging: Judging, task: Task) -> Fitted:
    import scipy.sparse as sp

    from rsmdist.models.model import Centre, Linear, dense

    fitted = learner.fit(task)
    model, binary = fitted.model, bool(judging.binary or getattr(learner, "binary", False))
    if binary or judging.centred:
        centre = Centre.learn(dense(model.codes(task.counts("train").matrix)), binary)
        model.encoder = [*model.encoder, centre]
    if judging.topics:
        from rsmdist.models.topics import find_topics

        counts, widths, _ = task.counts("train")
        codes, words = dense(model.codes(counts)), sp.csr_array(counts)[:, : widths[0]]
        count = None if isinstance(learner, Lda) else judging.topics
        fitted.extras |= prefixed("topic", find_topics(codes, words, count, task.seed))
    if isinstance(learner, OnCodes) and learner.c:  # on codes of mean 0 and mean length 1
        from rsmdist.models.baselines import svm

        codes = dense(model.codes(task.counts("train").matrix))
        middle, scale = codes.mean(0), max(float(np.sqrt(codes.var(0).sum())), 1e-6)
        own = svm((codes - middle) / scale, task.truth, learner.c, task.seed)
        model.head = [Linear(own.weights / scale, own.bias - middle @ own.weights / scale)]
    return fitted
