"""A sweep file and its data, expanded into grid points."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any, cast

from rsmdist.data.scanning import HERE, Scanner
from rsmdist.errors import InputError
from rsmdist.models.rivals import KernelSvm
from rsmdist.plan.corpus import Corpus, load_corpus
from rsmdist.plan.defaults import default_blocks
from rsmdist.plan.points import Point, build_point
from rsmdist.plan.sizes import Sizes
from rsmdist.spec.axes import Range, Space
from rsmdist.spec.schema import Block, Sweep
from rsmdist.store.store import Store

MAX_POINTS = 20_000
BLENDED = 3
MAX_KERNEL_CELLS = 30_000**2  # of the kernel matrix, and of the dense training rows
EVERY = ("model.epochs", "seed")  # a search does not choose among these: it runs them all
STARTUP = 6  # suggestions that TPE draws at random
COUNT_AXES = ("features.", "model.scaling", "model.length", "model.cells", "model.wings")
FEATURE_AXES = ("features.", "model.kind", "model.cells", "model.wings", "seed")


@dataclass
class Plan:
    sweep: Sweep
    corpus: Corpus
    store: Store
    spaces: list[Space]
    _chosen: dict[str, dict[str, Any]] = field(default_factory=dict)

    @cached_property
    def sizes(self) -> Sizes:
        return Sizes(self.corpus, self.store)

    @property
    def blend(self) -> int:
        """How many points a last one averages."""
        usual = not self.sweep.model and self.sweep.selection == "validation"
        return self.sweep.search.blend or (
            BLENDED if usual and self.corpus.goal.task == "classes" else 1
        )

    def points(self, space: Space) -> list[Point]:
        """Every combination, once: a setting that a kind does not use makes no new point."""
        axes = [axis if isinstance(axis, list) else [axis.low] for axis in space.values()]
        points = {}
        for values in product(*axes):
            chosen = dict(zip(space, values, strict=True))
            point = build_point(self.sweep, self.corpus, chosen)
            points[point.id], self._chosen[point.id] = point, chosen
        return list(points.values())

    def refit(self, id_: str, epoch: int, **settled: Any) -> Point:
        return build_point(self.sweep, self.corpus, self._chosen[id_] | settled, epoch)

    @cached_property
    def corners(self) -> list[Point]:
        """For each block, a point for every variant of the features, which a search may ask for."""
        return self._narrowed(FEATURE_AXES, lambda own: own[:1] if isinstance(own, list) else own)

    @cached_property
    def extremes(self) -> list[Point]:
        """The largest points that a search may ask for: each choice, with every number at its top."""
        return self._narrowed(("features.",), _top)

    def _narrowed(self, whole: tuple[str, ...], narrow: Callable[[Any], Any]) -> list[Point]:
        """The points of each block, with all axes narrowed but those whose names start as `whole` says."""
        spaces = (
            {n: a if n.startswith(whole) else narrow(a) for n, a in s.items()} for s in self.spaces
        )
        return [point for space in spaces for point in self.points(space)]


def _top(axis: list | Range) -> list:
    if isinstance(axis, Range):
        return [axis.high]
    numbers = [value for value in axis if type(value) in (int, float)]
    return sorted(numbers)[-1:] + [value for value in axis if type(value) not in (int, float)]


def make_plan(sweep: Sweep, workdir: Path, scanner: Scanner = HERE) -> Plan:
    _check_size(sweep, [_space(sweep, block) for block in sweep.model or [Block()]])
    corpus = load_corpus(sweep, workdir, scanner)
    spaces = [_space(sweep, block) for block in sweep.model or default_blocks(sweep, corpus)]
    plan = Plan(sweep, corpus, Store(sweep.store or str(workdir.absolute() / "store")), spaces)
    if plan.blend > 1 and corpus.goal.task != "classes":
        raise InputError(
            f"search.blend has no effect under objective: {corpus.objective}. Remove it."
        )
    _check_use(plan)
    check_kernels(plan)
    _check_positives(corpus, sweep.selection)
    if corpus.goal.task == "likelihood":
        _check_comparable(spaces)
    return plan


def _space(sweep: Sweep, block: Block) -> Space:
    space = {"model.kind": block.kind} | sweep.features.axes() | sweep.finetune.axes()
    space |= block.axes() | block.features.axes() | block.finetune.axes()
    return space | {"seed": sweep.seed}


def _check_size(sweep: Sweep, spaces: list[Space]) -> None:
    grid, size = sweep.search.method == "grid", 0
    for space in spaces:
        for name, axis in space.items():
            if isinstance(axis, Range) and grid:
                raise InputError(f"{name} is a range, which needs search.method: random or tpe.")
            if isinstance(axis, Range) and name.startswith("features."):
                raise InputError(
                    f"{name} takes a list and no range, as features are made before the search."
                )
        whole = (own for n, own in space.items() if grid or n.startswith(FEATURE_AXES + EVERY))
        size += math.prod(len(axis) for axis in whole if isinstance(axis, list))
    if size > MAX_POINTS:
        raise InputError(
            f"The grid has {size:,} points, and the limit is {MAX_POINTS:,}. Use search.method: tpe."
        )


def _check_use(plan: Plan) -> None:
    """A setting that nothing reads is a mistake that would otherwise pass in silence."""
    used = {name for point in plan.corners for name in point.params}
    if unused := {name for space in plan.spaces for name in space} - used:
        raise InputError(
            f"{min(unused)} has no effect on this sweep's models and features under objective: "
            f"{plan.corpus.objective}. Remove it."
        )


def check_kernels(plan: Plan) -> None:
    for point in plan.extremes:
        if not isinstance(point.model.learner, KernelSvm):
            continue
        rows, train = plan.sizes.refit_rows(point.scores), point.model.train
        widths = (max(rows, sum(plan.sizes.widths(train, exact))) for exact in (False, True))
        if all(rows * (width := found) > MAX_KERNEL_CELLS for found in widths):
            raise InputError(
                f"kernel-svm would hold a dense matrix of {rows:,} by {width:,} numbers, counting "
                f"validation rows and any mirror images, and its limit is {MAX_KERNEL_CELLS:,}. "
                "Use svm for data of this size."
            )


def _check_positives(corpus: Corpus, selection: str) -> None:
    """A row of a label matrix may have no class, and average precision needs one that has."""
    if (labels := corpus.dataset.labels).ndim == 2 and corpus.goal.labelled:
        for part in (selection, "test"):
            if not (labels[getattr(corpus.parts, part)] == 1).any():
                raise InputError(
                    f"No {part} row has any class, so {corpus.objective} has no value."
                )


def _check_comparable(spaces: list[Space]) -> None:
    """Perplexity would always favour the counts with the fewest words."""
    for name in sorted({name for space in spaces for name in space if name.startswith(COUNT_AXES)}):
        axes = [space.get(name, [None]) for space in spaces]
        if any(axis != axes[0] or not isinstance(axis, list) or len(axis) > 1 for axis in axes):
            raise InputError(
                f"Perplexities compare only on the same counts, so {name} must have one value for all points."
            )
    scaled = spaces[0].get("model.scaling", ["raw"]) != ["raw"] or "model.length" in spaces[0]
    if scaled and any("lda" in cast(list, space["model.kind"]) for space in spaces):
        raise InputError(
            "lda models raw counts, so its perplexity does not compare with that of scaled ones."
        )
