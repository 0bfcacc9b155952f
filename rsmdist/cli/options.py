"""Arguments that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


WORKDIR = Path("rsmdist-work")
Workdir = Annotated[Path, Option(help="The work folder: the store, the sweeps and mlflow.db.")]
File = Annotated[str, Argument(help="A sweep file, or the name of a shipped one.")]
Overrides = Annotated[
    list[str] | None, Argument(help="Such as model.hidden=[256,512].", metavar="[KEY=VALUE]...")
]
Name = Annotated[str, Argument(help="The sweep's name.")]
Address = Annotated[str | None, Option(help="A Ray cluster to join: HOST:PORT or auto.")]
Formatted = Annotated[Format, Option("--format", case_sensitive=False, help="How to print rows.")]
Shown = Annotated[Literal["table", "json"], Option("--format", case_sensitive=False)]
TrackingUri = Annotated[str | None, Option(help="Another MLflow server or database.")]
