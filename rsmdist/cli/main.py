"""The `rsmdist` command. Exit status: 0 done, 1 work failed, 2 bad input, 130 interrupted."""

import os
import signal
import sys
from typing import Annotated

import typer

import rsmdist
from rsmdist.cli import cleaning, evaluation, models, sweeps, topics, upkeep
from rsmdist.cli.printing import say
from rsmdist.errors import InputError, WorkError
from rsmdist.kernels.memory import tune_memory

app = typer.Typer(no_args_is_help=True, add_completion=False, rich_markup_mode=None)
app.pretty_exceptions_enable = False
for command in (
    sweeps.demo, upkeep.init, upkeep.fetch, sweeps.plan, sweeps.run, sweeps.results, sweeps.ui,
    sweeps.report, models.export, models.predict, evaluation.evaluate, models.index, models.search,
    topics.topics, sweeps.sync, upkeep.doctor, cleaning.clean,
):  # fmt: skip
    app.command()(command)


def _version(wanted: bool) -> None:
    if wanted:
        print(f"rsmdist {rsmdist.__version__}")
        raise typer.Exit


@app.callback()
def _about(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, help="Show the version.")
    ] = False,
) -> None:
    """Find the best Replicated Softmax network for a collection of images or documents."""


def main() -> None:
    tune_memory()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="rsmdist")
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (IsADirectoryError, NotADirectoryError, FileExistsError, PermissionError) as error:
        say(f"Cannot use {error.filename2 or error.filename}: {error.strerror}.")
        sys.exit(2)
    except (InputError, WorkError, OSError, MemoryError) as error:
        say(str(error) or type(error).__name__)
        sys.exit(2 if isinstance(error, InputError) else 1)
