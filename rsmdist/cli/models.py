"""Commands that export a model and use it."""

import os
import re
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from rsmdist.cli.options import WORKDIR, Address, Format, Formatted, Name, Workdir
from rsmdist.cli.printing import print_csv, print_json, print_table, say
from rsmdist.errors import InputError, some

if TYPE_CHECKING:
    from rsmdist.data.inputs import Inputs
    from rsmdist.estimators.saved import SavedModel

_FILE_NAME = re.compile(r"[.~]*/\S+|\S+\.(txt|md|csv|eml)", re.IGNORECASE)
Folder = Annotated[Path, Argument(metavar="DIR", help="The exported model's folder.")]
Files = Annotated[list[str], Argument(help="Files, folders, tables or count matrices.")]
Encoding = Annotated[str | None, Option(help="Of text that is not UTF-8; by default the sweep's.")]
Trusted = Annotated[list[str] | None, Option(help="A module:name of the model's that may run.")]


def export(
    name: Name,
    folder: Folder,
    run: Annotated[str | None, Option(help="A row's id, in place of the winner.")] = None,
    force: Annotated[bool, Option("--force", help="Replace another model in DIR.")] = False,
    all_rows: Annotated[
        bool, Option("--all-rows", help="Train it again on every row, the test rows too.")
    ] = False,
    workdir: Workdir = WORKDIR,
    address: Address = None,
) -> None:
    """Write the winner as one self-contained model folder."""
    from rsmdist.estimators.saved import SETTINGS, holds_another
    from rsmdist.results.export import choose, final_scores, gather_model
    from rsmdist.results.ledger import Ledger
    from rsmdist.tracking.upkeep import settle

    ledger = Ledger.load(workdir, name)
    settle(workdir, [name])
    row, stage = choose(ledger, run), None
    taken = InputError(
        f"{folder} is a file, or holds another model. Choose another folder, or pass --force to replace the model."
    )
    if folder.is_file() or (all_rows and not force and (folder / SETTINGS).exists()):
        raise taken
    if all_rows:
        from rsmdist.driver import train_on_all_rows

        stage = train_on_all_rows(ledger, row, address)
        say("This model has seen the test rows, so it has no test score of its own.")
    elif address:
        raise InputError("--address has an effect only with --all-rows.")
    model = gather_model(ledger, row, stage)
    if not force and holds_another(folder, model):
        raise taken
    model.save(folder)
    if model.topics:
        from rsmdist.plan.corpus import corpus_of
        from rsmdist.report.topics import Topics

        if not (corpus := corpus_of(ledger)):
            say("Note: The data has moved or changed, so the topics have no examples.")
        Topics(model, stage or final_scores(row).model, corpus).save(folder)
    print(folder)
    if names := [f"--trust {own['name']}" for own in model.code]:
        say(f"This model runs code of its own, so to use it, pass {' '.join(names)}.")


def predict(
    folder: Folder,
    files: Files,
    format_: Formatted = Format.table,
    encoding: Encoding = None,
    trust: Trusted = None,
) -> None:
    """Give new files their labels, or their topics, with an exported model."""
    from rsmdist.cli.predictions import print_predictions
    from rsmdist.estimators.saved import load_model

    model = load_model(folder, trust=trust or ())
    print_predictions(model, _gather(files, model, encoding), format_)


def index(
    folder: Folder,
    files: Files,
    binary: Annotated[bool, Option("--binary", help="Codes of bits: 32 times smaller.")] = False,
    replace: Annotated[bool, Option("--replace", help="Drop what is indexed so far.")] = False,
    encoding: Encoding = None,
    trust: Trusted = None,
) -> None:
    """Add files to the model's search index, and drop the entries of those that are gone."""
    from filelock import FileLock

    from rsmdist.data.locations import is_uri
    from rsmdist.estimators.index import FILE, Index
    from rsmdist.estimators.saved import load_model

    model = load_model(folder, trust=trust or ())
    paths = [file.rstrip("/") if is_uri(file) else os.path.abspath(file) for file in files]
    inputs = _gather(paths, model, encoding)
    with FileLock(folder / ".index.lock"):
        kept = (folder / FILE).exists() and not replace
        found = Index.load(folder, trust or ()) if kept else Index(model, binary)
        if binary and not found.binary:
            raise InputError(
                f"The index in {folder} has real-valued codes. Pass --replace to make it anew."
            )
        if gone := found.update(inputs):
            say(f"Dropping what is gone: {some(gone)}.")
        found.save(folder)
    print(f"{len(found.names):,} entries in the index")


def search(
    folder: Folder,
    query: Annotated[str, Argument(help="A file, or for documents the text itself.")],
    top: Annotated[int, Option("--top", "-k", min=1, help="How many to show.")] = 10,
    format_: Formatted = Format.table,
    encoding: Encoding = None,
    trust: Trusted = None,
) -> None:
    """Find the indexed files that are most like a query."""
    from rsmdist.estimators.index import Index
    from rsmdist.estimators.saved import BLANK

    found = Index.load(folder, trust or ())
    model = found.model
    named = os.path.isfile(query) or _FILE_NAME.fullmatch(query)
    if typed := model.medium == "text" and not named:
        contents = [query]
    elif len((inputs := _gather([query], model, encoding)).names) > 1:
        raise InputError(f"{query} holds {len(inputs.names):,} entries, and a query is one.")
    else:
        contents = inputs.contents
    if not model.counts(contents).nnz:
        raise InputError(
            f"{query!r} is not a file, and holds no word that the model knows."
            if typed
            else f"{query} has {BLANK[model.medium]}, so nothing is like it."
        )
    with warnings.catch_warnings(record=True) as caught:
        hits = found.search(contents, top)
    for warning in caught:
        say(f"Note: {warning.message}")
    if format_ == Format.table:
        rows = [[path, f"{score:.3f}", found.previews.get(path, "")] for path, score in hits]
        print_table(["path", "similarity", ""], rows)
    else:
        write = print_json if format_ == Format.json else print_csv
        write([{"path": path, "similarity": score} for path, score in hits])


def _gather(paths: list[str], model: SavedModel, encoding: str | None) -> Inputs:
    from rsmdist.data.decoding import check_encoding
    from rsmdist.data.inputs import gather

    expected = model.expected
    expected = expected._replace(encoding=check_encoding(encoding)) if encoding else expected
    inputs = gather(paths, expected)
    for note in inputs.notes:
        say(f"Note: {note}")
    return inputs
