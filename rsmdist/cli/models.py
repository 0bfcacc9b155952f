"""Commands that export a model and use it."""

import os
import re
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rsmdist.cli.options import WORKDIR, Format, Formatted, Name, Workdir
from rsmdist.cli.printing import print_csv, print_json, print_table
from rsmdist.errors import InputError

_FILE_NAME = re.compile(r"[.~]*/\S+|\S+\.(txt|md|csv|eml)", re.IGNORECASE)
Folder = Annotated[Path, Argument(metavar="DIR", help="The exported model's folder.")]
Files = Annotated[list[str], Argument(help="Files, folders, tables or count matrices.")]


def export(
    name: Name,
    folder: Folder,
    run: Annotated[str | None, Option(help="A row's id, in place of the winner.")] = None,
    force: Annotated[bool, Option("--force", help="Replace another model in DIR.")] = False,
    workdir: Workdir = WORKDIR,
) -> None:
    """Write the winner as one self-contained model folder."""
    from rsmdist.estimators.saved import holds_another
    from rsmdist.sweep.export import choose, gather_model
    from rsmdist.sweep.ledger import Ledger

    ledger = Ledger.load(workdir, name)
    model = gather_model(ledger, choose(ledger, run))
    if folder.is_file() or (not force and holds_another(folder, model)):
        raise InputError(
            f"{folder} is a file, or holds another model. Choose another folder, or pass --force to replace the model."
        )
    model.save(folder)
    print(folder)


def predict(folder: Folder, files: Files, format_: Formatted = Format.table) -> None:
    """Label new files with an exported model."""
    from rsmdist.data.inputs import gather
    from rsmdist.estimators.saved import load_model

    model = load_model(folder)
    inputs = gather(files, model.medium, model.record["columns"])
    scores = model.decision_function(inputs.contents, inputs.captions)
    by_class = [dict(zip(model.classes, row, strict=True)) for row in scores.tolist()]
    rows = list(zip(inputs.names, model.labels(scores), by_class, strict=True))
    if format_ == Format.json:
        print_json([{"path": path, "labels": labels, "scores": row} for path, labels, row in rows])
    elif format_ == Format.csv:
        print_csv(
            [
                {"path": path, "labels": ";".join(labels)}
                | {f"score {name}": v for name, v in row.items()}
                for path, labels, row in rows
            ]
        )
    else:
        cells = zip(rows, inputs.previews(), strict=True)
        print_table(
            ["path", "labels", ""],
            [[path, "; ".join(labels), text] for (path, labels, _), text in cells],
        )


def index(
    folder: Folder,
    files: Files,
    binary: Annotated[bool, Option("--binary", help="Codes of bits: 32 times smaller.")] = False,
    replace: Annotated[bool, Option("--replace", help="Drop what is indexed so far.")] = False,
) -> None:
    """Add files to the model's search index."""
    from filelock import FileLock

    from rsmdist.data.inputs import gather
    from rsmdist.data.locations import is_uri
    from rsmdist.estimators.index import FILE, Index
    from rsmdist.estimators.saved import load_model

    model = load_model(folder)
    paths = [file if is_uri(file) else os.path.abspath(file) for file in files]
    inputs = gather(paths, model.medium, model.record["columns"])
    with FileLock(folder / ".index.lock"):
        found = (
            Index.load(folder) if (folder / FILE).exists() and not replace else Index(model, binary)
        )
        if binary and not found.binary:
            raise InputError(
                f"The index in {folder} has real-valued codes. Pass --replace to make it anew."
            )
        found.previews |= zip(inputs.names, inputs.previews(), strict=True)
        found.add(*inputs).save(folder)
    print(f"{len(found.names):,} entries in the index")


def search(
    folder: Folder,
    query: Annotated[str, Argument(help="A file, or for documents the text itself.")],
    top: Annotated[int, Option("--top", "-k", min=1, help="How many to show.")] = 10,
    format_: Formatted = Format.table,
) -> None:
    """Find the indexed files that are most like a query."""
    from rsmdist.data.inputs import gather
    from rsmdist.estimators.index import Index

    found = Index.load(folder)
    if found.model.medium == "text" and not (os.path.isfile(query) or _FILE_NAME.fullmatch(query)):
        if not found.model.counts([query]).nnz:
            raise InputError(f"{query!r} is not a file, and holds no word that the model knows.")
        contents = [query]
    else:
        names, contents, _ = gather([query], found.model.medium, found.model.record["columns"])
        if len(names) > 1:
            raise InputError(f"{query} holds {len(names):,} entries, and a query is one.")
    hits = found.search(contents, top)
    if format_ == Format.table:
        print_table(
            ["path", "similarity", ""],
            [[path, f"{score:.3f}", found.previews.get(path, "")] for path, score in hits],
        )
    else:
        (print_json if format_ == Format.json else print_csv)(
            [{"path": path, "similarity": score} for path, score in hits]
        )
