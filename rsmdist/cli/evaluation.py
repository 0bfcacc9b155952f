"""The command that scores an exported model."""

from typing import Annotated, Any

from typer import Argument

from rsmdist.cli.models import Encoding, Folder, Trusted
from rsmdist.cli.options import Shown
from rsmdist.cli.printing import print_json, print_table, say
from rsmdist.errors import counted


def evaluate(
    folder: Folder,
    data: Annotated[str, Argument(help="Labelled data, in any format that a sweep reads.")],
    format_: Shown = "table",
    encoding: Encoding = None,
    trust: Trusted = None,
) -> None:
    """Score an exported model on new labelled data."""
    from rsmdist.data.decoding import check_encoding
    from rsmdist.data.labelled import read_labelled
    from rsmdist.estimators import evaluation
    from rsmdist.estimators.saved import load_model

    expected = (model := load_model(folder, trust=trust or ())).expected
    expected = expected._replace(encoding=check_encoding(encoding)) if encoding else expected
    dataset = read_labelled(data, expected, model.classes)
    found = evaluation.evaluate(model, dataset, expected.encoding)
    for note in dataset.notes:
        say(f"Note: {note}")
    (print_json if format_ == "json" else _print_tables)(found)


def _print_tables(found: dict[str, Any]) -> None:
    def percent(value: float | None) -> str:
        return "" if value is None else f"{100 * value:.2f}"

    print(f"{counted(found['rows'], 'row')}. Scores are in percent.")
    measures = "precision", "recall", "f1", "ap"
    tables = {
        ("metric", "score", "95% interval"): [
            [name, percent(value), " to ".join(map(percent, found["intervals"][name]))]
            for name, value in found["metrics"].items()
        ],
        ("class", "rows", *measures): [
            [own["name"], f"{own['rows']:,}", *(percent(own[name]) for name in measures)]
            for own in found["classes"]
        ],
        ("label", "taken for", "rows"): [
            [own["label"], own["predicted"], f"{own['rows']:,}"] for own in found["confusions"]
        ],
        ("most confident mistakes", "labels", "predicted"): [
            [own["path"], "; ".join(own["labels"]), "; ".join(own["predicted"])]
            for own in found["mistakes"]
        ],
    }
    for header, rows in tables.items():
        if rows:
            print()
            print_table(list(header), rows)
