"""The command that frees the disk."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer
from rich.filesize import decimal
from typer import Option

from rsmdist.cli.options import WORKDIR, Workdir
from rsmdist.cli.printing import print_table
from rsmdist.errors import InputError, some

if TYPE_CHECKING:
    from rsmdist.results.cleaning import Survey


def clean(
    forget: Annotated[list[str] | None, Option(help="A sweep to drop, or a claim's id.")] = None,
    yes: Annotated[bool, Option("--yes", "-y", help="Remove without asking.")] = False,
    workdir: Workdir = WORKDIR,
) -> None:
    """Show what uses the disk, and remove what no kept sweep needs."""
    from rsmdist.results.cleaning import cleaning
    from rsmdist.results.ledger import sweep_names
    from rsmdist.tracking.upkeep import settle

    if not (workdir / "sweeps").is_dir():
        raise InputError(f"{workdir} is not a work folder. Is --workdir right?")
    settle(workdir, sweep_names(workdir))
    with cleaning(workdir, forget or ()) as job:
        for survey in job.surveys:
            _show(survey)
        spare = decimal(sum(owned.size for survey in job.surveys for owned in survey.spare))
        if models := sum(survey.spare_models for survey in job.surveys):
            print(f"{models:,} trained models are in no kept sweep's latest grid.")
        if not (forget or any(survey.spare for survey in job.surveys)):
            print("Nothing to remove.")
        elif yes or (sys.stdin.isatty() and typer.confirm(f"Remove {spare}?", err=True)):
            print(f"Removed {decimal(job.carry_out())}.")
        else:
            print(f"Nothing was removed. Pass --yes to free {spare}.")


def _show(survey: Survey) -> None:
    if kinds := sorted({owned.kind for owned in survey.needed + survey.spare}):
        print(survey.store.location)
        columns = survey.needed, survey.spare
        sizes = [[sum(f.size for f in own if f.kind == kind) for own in columns] for kind in kinds]
        rows = [[kind, *map(decimal, own)] for kind, own in zip(kinds, sizes, strict=True)]
        print_table(["stage", "needed", "not needed"], rows)
    for claim, size in survey.held.items():
        why = "" if claim.complete else " It may be running, so nothing in this store is removed."
        release = f" If it is gone for good, pass --forget {claim.id}." if claim.name else ""
        print(f"Kept {decimal(size)} for {claim.owner}.{why}{release}")
    if foreign := survey.foreign:
        why = "as rsmdist cannot prove that it wrote them"
        print(f"Left alone in {survey.store.location}, {why}: {some(foreign, 3)}.")
