"""Commands around a sweep: its file, its data and its cluster."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rsmdist.cli.options import WORKDIR, Address, Overrides, Workdir
from rsmdist.errors import InputError


def init(
    path: Annotated[str, Argument(help="Your data, or a shipped sweep such as voc2007.")],
    settings: Annotated[
        list[str] | None,
        Argument(help="How to read it, as in data.columns.label=Topic.", metavar="[KEY=VALUE]..."),
    ] = None,
    output: Annotated[Path, Option("--output", "-o", help="Where to.")] = Path("sweep.yaml"),
) -> None:
    """Write a sweep file for your data, or copy a shipped one."""
    from rsmdist.cli.printing import say
    from rsmdist.plan.account import in_words
    from rsmdist.plan.corpus import examine
    from rsmdist.spec.file import load
    from rsmdist.spec.starter import is_shipped, starter

    if output.exists():
        raise InputError(f"{output} exists already. Choose another name with --output.")
    text = starter(path, output.absolute().parent, settings or ())
    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_text(text, encoding="utf-8")
    print(output, flush=True)
    say(f"\n{text}")
    problems = []
    if not is_shipped(path):
        corpus = examine(sweep := load(output), WORKDIR)
        say(f"{in_words(sweep.name, corpus)}\n")
        problems = [f"Cannot run yet: {problem}" for problem in corpus.dataset.problems]
    say("\n".join(problems) or f"Next: rsmdist run {shlex.quote(str(output))}")


def fetch(
    dataset: Annotated[str, Argument(help="voc2007 or 20newsgroups.")],
    to: Annotated[Path, Option(help="The shipped sweeps look here.")] = Path("~/rsmdist-data"),
    mirror: Annotated[str | None, Option(help="Another address with the same archives.")] = None,
) -> None:
    """Download a public data set."""
    from rsmdist.data import downloads

    print(downloads.fetch(dataset, to.expanduser().absolute(), mirror))


def doctor(
    file: Annotated[str | None, Argument(help="A sweep file, to check its data and store.")] = None,
    overrides: Overrides = None,
    workdir: Workdir = WORKDIR,
    address: Address = None,
) -> None:
    """Check that every node can take part in a sweep."""
    from rsmdist.cluster.doctor import check_cluster, try_gpus
    from rsmdist.cluster.session import connected
    from rsmdist.plan.grid import make_plan
    from rsmdist.spec.file import load

    plan = make_plan(load(file, overrides or ()), workdir) if file else None
    with connected(address):
        print("\n".join(check_cluster(plan) + try_gpus()))
    if plan:
        print("Versions agree, and every node sees the data and the store.")
    else:
        print("Versions agree. Give a sweep file to check its data and store.")
