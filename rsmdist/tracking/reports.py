"""The HTML report as an MLflow artifact."""

from rsmdist.errors import InputError, WorkError
from rsmdist.progress import say
from rsmdist.results.ledger import Ledger
from rsmdist.tracking.client import explaining, tracking_uri
from rsmdist.tracking.mirror import Mirror


def log_report(ledger: Ledger, given_uri: str | None, page: str) -> None:
    """As `report.html` of the best run, if MLflow has that run and can be reached."""
    if not (best := ledger.winners()):
        return
    try:
        with explaining(uri := tracking_uri(ledger, given_uri)):
            mirror = Mirror(uri, ledger)
            if best[0].id not in mirror.known:
                raise WorkError(f"It lacks the best run, which `rsmdist sync {ledger.name}` adds.")
            mirror.client.log_text(mirror.known[best[0].id][0], page, "report.html")
    except (InputError, WorkError) as error:
        say(f"The report is not in MLflow. {error}")
