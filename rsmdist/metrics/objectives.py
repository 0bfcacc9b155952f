"""The table of what can rank a sweep's points."""

from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from rsmdist.metrics import classification, own
from rsmdist.plugins import Plugin


class Objective(NamedTuple):
    meaning: str
    measure: Callable[[np.ndarray, np.ndarray], float] | None = None  # of labels and class scores
    task: Literal["classes", "retrieval", "likelihood", "topics"] = "classes"  # what models learn
    one_label: bool = False  # whether it needs exactly one class for each row
    fraction: bool = True  # and so shown in percent
    falls: bool = False  # as a model gets better
    smoother: str = ""  # the metric that decides between points that nearly tie
    balanced: bool = False  # whether baselines give rare classes more weight for it

    @property
    def labelled(self) -> bool:
        return self.task in ("classes", "retrieval")


OBJECTIVES = {
    "accuracy": Objective(
        "The share of rows that get their class.",
        classification.accuracy,
        one_label=True,
        smoother="log_loss",
    ),
    "macro_f1": Objective(
        "The mean F1 of the classes, in which a rare one counts as much as a common one.",
        classification.macro_f1_of,
        one_label=True,
        smoother="map",
        balanced=True,
    ),
    "map": Objective(
        "VOC's 11-point mean average precision.", classification.mean_average_precision
    ),
    "map_area": Objective(
        "Mean average precision as the mean precision at each positive, as recent papers have it.",
        partial(classification.mean_average_precision, area=True),
    ),
    "retrieval_map": Objective(
        "Mean average precision when held-out rows search the training rows by their codes.",
        task="retrieval",
    ),
    "perplexity": Objective(
        "How well a model predicts held-out words. Lower is better, and it needs no labels.",
        task="likelihood",
        fraction=False,
        falls=True,
    ),
    "npmi": Objective(
        "How often the words of each topic occur together, from -1 to 1. It needs no labels.",
        task="topics",
        fraction=False,
    ),
    "topic_quality": Objective(
        "`npmi` times the share of the topics' words that are distinct. It needs no labels.",
        task="topics",
        fraction=False,
    ),
}


def objective_named(name: str, code: Plugin | None = None) -> Objective:
    """A user's own has no measure without its `code`."""
    measure = partial(own.measure, code) if code else None
    return OBJECTIVES.get(name) or Objective("The user's own.", measure, fraction=False)


def name_for(code: Plugin) -> str:
    """Among a row's metrics, where it must not take a built-in one's place."""
    name = code.name.partition(":")[2]
    return f"own_{name}" if name in OBJECTIVES else name
