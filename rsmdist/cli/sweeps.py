"""Commands that plan, run and show sweeps."""

from pathlib import Path
from typing import Annotated

import typer

from rsmdist.cli import options
from rsmdist.cli.options import (
    WORKDIR,
    Address,
    File,
    Format,
    Name,
    Overrides,
    TrackingUri,
    Workdir,
)
from rsmdist.cli.printing import print_json, print_leaderboard, print_table
from rsmdist.errors import InputError, counted, for_terminal


def demo(workdir: Workdir = WORKDIR) -> None:
    """Run the whole pipeline on built-in photographs, offline."""
    from rsmdist.spec.file import shipped

    run(str(shipped()["demo"]), workdir=workdir)


def run(
    file: File, overrides: Overrides = None, workdir: Workdir = WORKDIR, address: Address = None
) -> None:
    """Run a sweep, or continue it: only the missing stages run."""
    from rsmdist.driver import check_outcome, run_sweep
    from rsmdist.progress import say

    try:
        ledger = run_sweep(file, overrides or (), workdir, address)
    except KeyboardInterrupt:
        say("Stopped. Finished work is stored: run the same command to continue.")
        raise
    print_leaderboard(ledger)
    check_outcome(ledger)


def plan(
    file: File,
    overrides: Overrides = None,
    workdir: Workdir = WORKDIR,
    format_: options.Shown = "table",
) -> None:
    """Show how the data is read, the grid points, the stages and what is cached. Runs nothing."""
    from rsmdist.plan.account import account, in_words
    from rsmdist.plan.forecast import epochs_saved, stage_counts
    from rsmdist.plan.grid import make_plan
    from rsmdist.plan.memory import peak_memory
    from rsmdist.plan.schedule import Schedule
    from rsmdist.results.naming import label, varying
    from rsmdist.spec.file import load
    from rsmdist.tracking.upkeep import settle

    made = make_plan(load(file, overrides or ()), workdir)
    settle(workdir, [made.sweep.name])
    made.store.open(create=False)
    schedule = Schedule(made)
    rows, stages = list(schedule.rows.values()), stage_counts(schedule)
    memory = {id_: peak_memory(made.sizes, point.scores) for id_, point in schedule.points.items()}
    if format_ == "json":
        points = [
            {"id": r.id, "status": r.status, "params": r.params, "memory": memory[r.id]}
            for r in rows
        ]
        work = {"points": points, "stages": [line._asdict() for line in stages]}
        print_json({"name": made.sweep.name} | account(made.corpus) | work)
        return
    print(for_terminal(in_words(made.sweep.name, made.corpus)))
    left, trials = len(schedule.pending), len(schedule.queue)
    print(f"\n{counted(len(rows), 'grid point')}, with {left:,} left in {counted(trials, 'trial')}")
    if schedule.unsuggested:
        most = max(peak_memory(made.sizes, point.scores) for point in made.extremes)
        each = f"which need up to {most / 1e9:,.1f} GB of memory each"
        print(f"The search has {schedule.unsuggested:,} suggestions to make, {each}.")
    if made.blend > 1 and (left or schedule.unsuggested):
        print(f"A further point will blend the best {made.blend}.")
    if rows:
        names = varying(rows)
        print()
        cells = [[r.id, label(r, names), f"{memory[r.id] / 1e9:,.1f} GB", r.status] for r in rows]
        print_table(["id", "point", "memory", "status"], cells)
    print()
    cells = [[title, f"{needed:,}", f"{cached:,}"] for title, needed, cached in stages]
    print_table(["stage", "needed", "cached"], cells)
    shared, separate = epochs_saved([row.scores.model for row in rows])
    if shared < separate:
        saving = f"which saves {1 - shared / separate:.0%}"
        print(f"\nSharing trains {shared:,} epochs in place of {separate:,}, {saving}.")


def results(
    name: Name, format_: options.Formatted = Format.table, workdir: Workdir = WORKDIR
) -> None:
    """Print the leaderboard, also while the sweep runs."""
    from rsmdist.results.ledger import Ledger
    from rsmdist.tracking.upkeep import settle

    print_leaderboard(Ledger.load(workdir, name), format_)
    settle(workdir, [name])


def ui(
    name: Annotated[str | None, typer.Argument(help="By default the latest sweep.")] = None,
    workdir: Workdir = WORKDIR,
    port: Annotated[int | None, typer.Option(help="By default 5000, or any free one.")] = None,
    browser: Annotated[bool, typer.Option(help="Open the page.")] = True,
    tracking_uri: TrackingUri = None,
) -> None:
    """Open MLflow on the sorted leaderboard."""
    import webbrowser

    from rsmdist.results.ledger import Ledger, latest_sweep, sweep_names
    from rsmdist.tracking import client, dashboard, upkeep

    ledger = Ledger.load(workdir, name or latest_sweep(workdir), outcomes=False)
    uri = client.tracking_uri(ledger, tracking_uri)
    upkeep.settle(workdir, sweep_names(workdir))
    with dashboard.leaderboard(ledger, uri, port) as (url, server):
        print(url, flush=True)
        if browser:
            webbrowser.open(url)
        if server:
            typer.echo("Press Ctrl-C to stop the server.", err=True)
            server.wait()
        else:
            typer.echo('To keep its columns after a reload, click "Override saved view".', err=True)


def report(
    name: Name,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="The page's file.")] = None,
    workdir: Workdir = WORKDIR,
    tracking_uri: TrackingUri = None,
) -> None:
    """Write one HTML page that compares the models, by default in the work folder, and log it."""
    from rsmdist.data.locations import write_atomically
    from rsmdist.report.page import render
    from rsmdist.results.ledger import Ledger
    from rsmdist.tracking.upkeep import add_report

    ledger, path = Ledger.load(workdir, name), output or workdir / "reports" / f"{name}.html"
    if path.exists() and path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path} exists, and is no HTML page. Choose another --output.")
    write_atomically(path, (page := render(ledger)).encode(errors="replace"))
    print(path, flush=True)
    add_report(ledger, tracking_uri, page)


def sync(name: Name, workdir: Workdir = WORKDIR, tracking_uri: TrackingUri = None) -> None:
    """Catch MLflow up with the store."""
    from rsmdist.results.ledger import Ledger, holding
    from rsmdist.tracking import client, upkeep

    ledger = Ledger.load(workdir, name)
    uri = client.tracking_uri(ledger, tracking_uri)
    with holding(workdir, name):
        written = upkeep.sync(ledger, uri)
    print(f"MLflow is up to date: {written} runs written.")
