"""A model's answers on stdout, written block by block so that memory stays flat."""

import json
from collections.abc import Iterator
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

from rsmdist.cli.options import Format
from rsmdist.cli.printing import csv_line, print_table, say
from rsmdist.errors import counted, some

if TYPE_CHECKING:
    from rsmdist.data.inputs import Inputs
    from rsmdist.estimators.saved import SavedModel

_SCORE = "%.9g"  # all the digits of a float32


class _Row(NamedTuple):
    path: str
    labels: list[str]
    numbers: tuple[float, ...]  # the scores, then any probabilities; a table shows none
    warning: str

    @property
    def shown(self) -> str:
        return "; ".join(self.labels) + f" ({self.warning})" * bool(self.warning)


def print_predictions(model: SavedModel, inputs: Inputs, format_: Format) -> None:
    marked: dict[str, list[str]] = {}

    def answers() -> Iterator[_Row]:
        names = iter(inputs.names)
        for scores, warnings in model.scored(inputs.contents, inputs.captions):
            found = scores, model.probabilities(scores), model.labels(scores), warnings
            for own, chances, labels, warning in zip(*found, strict=True):
                numbers = () if format_ == Format.table else (*own.tolist(), *chances.tolist())
                yield (row := _Row(next(names), labels, numbers, warning))
                if warning:
                    marked.setdefault(warning, []).append(row.path)

    rest = answers()
    rows = chain([next(rest)], rest)  # most failures come before anything is printed
    if format_ == Format.json:
        _json(rows, model)
    elif format_ == Format.csv:
        _csv(rows, model)
    else:
        cells = zip(rows, inputs.previews(), strict=True)
        print_table(
            ["path", _answers(model), ""], [[row.path, row.shown, text] for row, text in cells]
        )
    for warning, names in marked.items():
        which = f"{counted(len(names), 'row')} with {warning}"
        say(f"Note: {model.doubt(which)}: {some(names)}.")


def _answers(model: SavedModel) -> str:
    return "labels" if model.classifies else "topics"


def _json(rows: Iterator[_Row], model: SavedModel) -> None:
    each = ", ".join(f"{json.dumps(name).replace('%', '%%')}: {_SCORE}" for name in model.outputs)
    numbers = f'"scores": {{{each}}}' + f', "probabilities": {{{each}}}' * model.calibrated
    for number, row in enumerate(rows):
        start = json.dumps({"path": row.path, _answers(model): row.labels})[:-1]
        end = f', "warning": "{row.warning}"' * bool(row.warning)
        print(",\n" if number else "[\n", end="")
        print(f"{start}, {numbers % row.numbers}{end}", end="}")
    print("\n]")


def _csv(rows: Iterator[_Row], model: SavedModel) -> None:
    kinds = ["score", "probability"][: 1 + model.calibrated]
    headings = [f"{kind} {name}" for kind in kinds for name in model.outputs]
    numbers = ",".join([_SCORE] * len(headings))
    print(csv_line(["path", _answers(model), *headings, "warning"]))
    for row in rows:
        start = csv_line([row.path, ";".join(row.labels)])
        print(start, numbers % row.numbers, row.warning, sep=",")
