"""Rows on stdout, as a table, CSV or JSON."""

import csv
import io
import json
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from rsmdist.cli.options import Format
from rsmdist.errors import for_terminal, printable

if TYPE_CHECKING:
    from rsmdist.results.ledger import Ledger


def say(message: str) -> None:
    print(for_terminal(message), file=sys.stderr)


def print_table(header: list[str], rows: list[list[str]]) -> None:
    from rich.cells import cell_len

    lines = [[*map(printable, row)] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        gaps = (" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True))
        print("  ".join(map(str.__add__, line, gaps, strict=True)).rstrip())


def csv_line(cells: Iterable[Any]) -> str:
    def as_text(cell: Any) -> Any:
        """A spreadsheet would run text that starts like a formula, and a terminal its codes."""
        cell = json.dumps(cell, ensure_ascii=False) if isinstance(cell, list | dict) else cell
        if not isinstance(cell, str):
            return cell
        cell = printable(cell) if not cell.isprintable() and sys.stdout.isatty() else cell
        return f"'{cell}" if cell.lstrip()[:1] in tuple("=+-@") else cell

    csv.writer(line := io.StringIO()).writerow(map(as_text, cells))
    return line.getvalue().removesuffix("\r\n")


def print_csv(rows: list[dict[str, Any]]) -> None:
    header = list({name: None for row in rows for name in row})
    for cells in (header, *(map(row.get, header) for row in rows)):
        print(csv_line(cells))


def print_json(rows: Any) -> None:
    print(json.dumps(rows, indent=1))


def print_leaderboard(ledger: Ledger, format_: Format = Format.table) -> None:
    from rsmdist.results.leaderboard import leaderboard, protocol, summary

    if format_ == Format.json:
        print_json(ledger.table())
    elif format_ == Format.csv:
        print_csv(ledger.flat_table())
    else:
        print(f"{ledger.name}: {protocol(ledger)}")
        print_table(*leaderboard(ledger))
        for error in dict.fromkeys(row.error for row in ledger.rows if row.error):
            ids = [row.id for row in ledger.rows if row.error == error]
            print(f"Failed ({', '.join(ids[:6])}): {for_terminal(error)}")
        print("", *map(printable, summary(ledger)), sep="\n")
