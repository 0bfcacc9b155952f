"""What commands other than `run` write to MLflow. They import it only if there is something."""

from collections.abc import Iterable
from pathlib import Path

from rsmdist.errors import InputError, WorkError
from rsmdist.progress import say
from rsmdist.results.activity import mark_of, running_points
from rsmdist.results.ledger import Ledger
from rsmdist.tracking.client import tracking_uri

PATIENCE = 30  # seconds to wait for another writer


def sync(ledger: Ledger, uri: str, report: str | None = None) -> int:
    """Gives the number of runs written."""
    from rsmdist.tracking.artifacts import log_report
    from rsmdist.tracking.mirror import mirroring

    with mirroring(uri, ledger, PATIENCE) as mirror:
        written = mirror.catch_up(ledger)
        if report and (best := ledger.winners()):
            log_report(mirror.held[best[0].id], ledger, report)
    return written


def settle(workdir: Path, names: Iterable[str]) -> None:
    """Catch up with the sweeps whose end MLflow missed, so that none of their runs stays RUNNING."""
    for name in names:
        if mark_of(workdir, name).exists() and running_points(workdir, name) is None:
            try:
                sync(ledger := Ledger.load(workdir, name), tracking_uri(ledger, None))
            except (InputError, WorkError) as error:
                say_behind(name, str(error))


def say_behind(name: str, why: str) -> None:
    say(f"MLflow is behind. {why}\nNothing is lost: `rsmdist sync {name}` catches it up.")


def add_report(ledger: Ledger, given_uri: str | None, page: str) -> None:
    """As `report.html` of the best run, if MLflow can be reached."""
    try:
        if ledger.running:
            raise WorkError("The sweep is still running.")
        sync(ledger, tracking_uri(ledger, given_uri), page)
    except (InputError, WorkError) as error:
        say(f"The report is not in MLflow. {error}")
