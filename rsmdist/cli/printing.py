"""Rows on stdout, as a table, CSV or JSON."""

import csv
import json
import re
import sys
from typing import TYPE_CHECKING, Any

from rsmdist.cli.options import Format

if TYPE_CHECKING:
    from rsmdist.sweep.ledger import Ledger


def print_table(header: list[str], rows: list[list[str]]) -> None:
    from rich.cells import cell_len

    lines = [
        [re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", cell) for cell in row] for row in (header, *rows)
    ]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print(
            "  ".join(
                cell + " " * (width - cell_len(cell))
                for cell, width in zip(line, widths, strict=True)
            ).rstrip()
        )


def print_csv(rows: list[dict[str, Any]]) -> None:
    def as_text(cell: Any) -> Any:
        """A spreadsheet would run text that starts like a formula."""
        cell = json.dumps(cell, ensure_ascii=False) if isinstance(cell, list | dict) else cell
        return f"'{cell}" if isinstance(cell, str) and cell.lstrip()[:1] in tuple("=+-@") else cell

    header, writer = (
        list({name: None for row in rows for name in row}),
        csv.writer(sys.stdout, lineterminator="\n"),
    )
    writer.writerow(map(as_text, header))
    writer.writerows([as_text(row.get(name)) for name in header] for row in rows)


def print_json(rows: Any) -> None:
    print(json.dumps(rows, indent=1))


def print_leaderboard(ledger: "Ledger", format_: Format = Format.table) -> None:
    from rsmdist.sweep.leaderboard import leaderboard, protocol

    if format_ == Format.json:
        print_json(ledger.table())
    elif format_ == Format.csv:
        print_csv(ledger.flat_table())
    else:
        print(f"{ledger.name}: {protocol(ledger)}")
        print_table(*leaderboard(ledger))
        for error in dict.fromkeys(row.error for row in ledger.rows if row.error):
            print(
                f"Failed ({', '.join([row.id for row in ledger.rows if row.error == error][:6])}): {error}"
            )
