"""CSV and its relatives."""

import csv
import io
from collections.abc import Collection, Iterator
from itertools import islice

from rsmdist.data.grids import HEADER_WITHIN, Header, Table, find_header, from_grid
from rsmdist.errors import InputError

# The first occurs in no text, so that a lone column may hold any of the others.
_SEPARATORS = "\x1f", "\t", ",", ";", "|"


def read_delimited(location: str, text: str, wanted: Collection[str]) -> Table:
    csv.field_size_limit(2**31 - 1)
    lines = io.StringIO(text, newline=None).readlines()  # also turns CRLF into LF
    while lines and not lines[-1].strip():
        lines.pop()
    candidates: list[tuple[Header, str, list[str]]] = []
    for separator in _SEPARATORS:
        top = [row for _, row, _ in islice(_records(lines, separator), 2 * HEADER_WITHIN)]
        if header := find_header(top, wanted):
            candidates.append((header, separator, top[header.at]))
    (*_, at), separator, headings = max(candidates, key=lambda found: found[0][:2])

    def rows() -> Iterator[tuple[int, list[str]]]:
        width = len(headings)
        records = enumerate(_records(lines, separator), 1)
        for number, (line, row, bare) in islice(records, at + 1, None):
            if bare and len(row) != width:
                raise InputError(
                    f"{location}, line {line} has a quote that is not closed or not doubled."
                )
            if len(row) > width and "".join(row[width:]).strip():
                raise InputError(
                    f"{location}, line {line} has {len(row)} cells under {width} headings. "
                    f"Put quotes around a cell that holds {separator!r}, or add a heading."
                )
            yield number, row

    return from_grid(location, headings, at + 1, rows())


def _records(lines: list[str], separator: str) -> Iterator[tuple[int, list[str], bool]]:
    """Each record's first line, its cells, and whether its quotation marks are only text."""
    start = 0
    while start < len(lines):
        first, rest = start, map(lines.__getitem__, range(start, len(lines)))
        reader = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            for row in reader:
                end = first + reader.line_num
                if end - start > 1 and separator == "\t" and _are_rows(lines[start:end], len(row)):
                    break
                yield start + 1, row, False
                start = end
            else:
                return
        except csv.Error:
            pass
        yield start + 1, lines[start].rstrip("\n").split(separator), True
        start += 1


def _are_rows(lines: list[str], width: int) -> bool:
    """Two stray quotation marks would make one cell of all the rows between them."""
    return width > 1 and all(line.count("\t") == width - 1 for line in lines if line.strip())
