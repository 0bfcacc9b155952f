"""The grid of a sweep that names no model."""

import math
from typing import Any

from rsmdist.features.descriptors import DESCRIPTORS
from rsmdist.features.encoders import EMBEDDING
from rsmdist.features.own import OwnDescriber
from rsmdist.plan.corpus import Corpus
from rsmdist.plan.points import facts_of
from rsmdist.spec.schema import Block, Sweep

Blocks = list[dict[str, Any]]
ALL_TERMS = 200_000
MOST_TEXT = 50e6  # bytes, above which the vocabularies of pairs and letters would fill the memory
MOST_KERNEL_ROWS, MOST_KERNEL_COLUMNS = 12_000, 20_000  # beyond which it takes too long
LINEAR_PROBE = {"kind": "svm", "c": [0.3, 1], "wings": [{"source": EMBEDDING}]}
TERMS: Blocks = [
    {},
    {"stop_words": False, "pairs": True},
    {"stop_words": False, "stem": False, "letters": 4},
]


def default_blocks(sweep: Sweep, corpus: Corpus) -> list[Block]:
    facts = facts_of(sweep, corpus)
    epochs = facts.recipe.first.epochs
    if facts.objective.task == "topics":
        blocks: Blocks = [{"epochs": [math.ceil(epochs / 2), epochs, 2 * epochs]}]
    elif not facts.classifying:
        blocks = [{"hidden": [32, 128], "epochs": [math.ceil(epochs / 2), epochs, 2 * epochs]}]
        if facts.objective.task == "retrieval":
            blocks += _probes(sweep, {"kind": "embedding"})
    else:
        baselines = {"text": _on_text, "images": _on_images, "counts": _on_counts}[sweep.medium]
        blocks = [_network(sweep, corpus), *baselines(sweep, corpus), *_probes(sweep, LINEAR_PROBE)]
    for block in blocks:
        if facts.objective.balanced and block.get("kind") in ("svm", "kernel-svm"):
            block["balance"] = [0.5, 1]
        if facts.classifying and facts.images:
            block |= _layouts(sweep)
    return [*map(Block.model_validate, blocks)]


def _network(sweep: Sweep, corpus: Corpus) -> dict[str, Any]:
    """Under folds each point is fine-tuned five times, so there are fewer and smaller ones."""
    recipe = (facts := facts_of(sweep, corpus)).recipe
    epochs, hidden = recipe.first.epochs, min(recipe.first.hidden, 512 if facts.images else 256)
    rounds = recipe.finetuning(facts.multilabel).rounds
    block: dict[str, Any] = {"hidden": hidden, "epochs": [math.ceil(epochs / 2), epochs]}
    if corpus.folds:
        block = {"hidden": hidden if rounds else hidden // 2, "epochs": epochs}
    trying = rounds and not sweep.finetune.rounds
    return block | ({"finetune": {"rounds": [0, rounds]}} if trying else {})


def _on_text(sweep: Sweep, corpus: Corpus) -> Blocks:
    """What the sweep file says of the features holds for each."""
    small = sum(item.size for item in corpus.dataset.items) <= MOST_TEXT
    blocks = []
    for terms in TERMS if small else [{}, {"stop_words": False}]:
        wanted = terms | {"words": ALL_TERMS}
        free = {n: v for n, v in wanted.items() if n not in sweep.features.model_fields_set}
        blocks += [{"kind": kind, "features": free} for kind in ("svm", "naive-bayes")]
    return blocks


def _on_images(sweep: Sweep, corpus: Corpus) -> Blocks:
    widest = 3 * max(own for own in sweep.features.words or [0] if isinstance(own, int))
    return [{"kind": "svm"}, *_kernels(corpus, widest, any(sweep.features.mirror or ()))]


def _on_counts(sweep: Sweep, corpus: Corpus) -> Blocks:
    width = corpus.dataset.counts["words"].shape[1]
    kernels = [own | {"weighting": "hellinger"} for own in _kernels(corpus, width, False)]
    return [{"kind": "svm", "c": [0.3, 1, 3]}, {"kind": "naive-bayes"}, *kernels]


def _probes(sweep: Sweep, block: dict[str, Any]) -> Blocks:
    """The block for an encoder's vector alone, which shows what the words add."""
    own: dict[str, Any] = {"kind": "pretrained"} if "pretrained" in sweep.features.kind else {}
    if sweep.medium == "text":
        named = [name for name in sweep.features.encoder if name.lower() != "none"]
        own = {"encoder": named} if named else {}
    return [block | {"features": own}] * bool(own)


def _kernels(corpus: Corpus, width: int, mirror: bool) -> Blocks:
    rows = (len(corpus.parts.train) + len(corpus.parts.validation)) * (1 + mirror)
    fits = rows <= MOST_KERNEL_ROWS and width <= MOST_KERNEL_COLUMNS
    return [{"kind": "kernel-svm", "c": [1, 10]}] * fits


def _layouts(sweep: Sweep) -> dict[str, Any]:
    """Only some collections have a layout to learn. An encoder's patches know theirs already."""
    kinds, out = sweep.features.kind, dict[str, Any]()
    describers = [DESCRIPTORS.get(kind, OwnDescriber) for kind in kinds]
    if all(own.placed and not own.encoded for own in describers):
        out["cells"] = ["1x1", "3x1"]
    if kinds == ["dense-sift"] and not sweep.features.colour:
        out["features"] = {"colour": True}
    return out
