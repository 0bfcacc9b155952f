"""Rows of cells, as in a spreadsheet: which row is the header, and which rows hold data."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from rsmdist.data.classes import Cell
from rsmdist.data.decoding import FENCE, fold
from rsmdist.errors import InputError, some

HEADER_WITHIN = 20  # rows, for a title and notes above it
TEXT_WORDS = (
    "text", "subject", "title", "headline", "summary", "abstract", "body", "content", "message",
    "description", "review", "comment", "tweet", "sentence", "question", "document", "article",
)  # fmt: skip
LABEL_WORDS = (
    "label", "category", "categories", "class", "sentiment", "topic", "tag", "queue", "type",
    "intent", "target", "genre",
)  # fmt: skip
_USUAL = {*TEXT_WORDS, *LABEL_WORDS, "labels", "tags", "path", "filename", "image", "id", "split"}
_RULE, _NUMBER = re.compile(r"[\s:=-]*"), re.compile(r"[\s\d.,+%-]*")


def heading_key(heading: str) -> str:
    return " ".join(re.split(r"[\s_-]+", fold(heading).strip()))


@dataclass
class Table:
    location: str
    columns: dict[str, list[Cell]]  # by heading; a column without one is `(column 3)`
    numbers: Sequence[int]  # of the rows, as a spreadsheet or an editor shows them
    notes: list[str] = field(default_factory=list)

    def find(self, name: str) -> str | None:
        """The heading that a user means by `name`."""
        if name in self.columns:
            return name
        return next((h for h in self.columns if heading_key(h) == heading_key(name)), None)


class Header(NamedTuple):
    """The greatest is the likeliest."""

    known: int  # headings that are wanted or usual
    alike: int  # rows below it with as many cells, if that is more than one
    at: int


def find_header(top: Sequence[Sequence[str]], wanted: Collection[str]) -> Header | None:
    """The first row with known headings, or else the first that has one over each column."""
    filled = [{i for i, cell in enumerate(row) if cell.strip()} for row in top]
    rows = [at for at, own in enumerate(filled) if own and not FENCE.fullmatch("".join(top[at]))]
    if not rows:
        return None
    lower, keys = [filled[at] for at in rows[len(rows) // 2 :]], set(map(heading_key, wanted))
    body = {i for i in set().union(*lower) if 2 * sum(i in own for own in lower) > len(lower)}

    def known(at: int) -> int:
        cells = {heading_key(cell) for cell in top[at] if len(cell) < 200}
        return len(cells & (_USUAL | keys)) + len(cells & keys)

    def merit(at: int) -> int:
        first = top[at][min(filled[at])].strip()
        if len(filled[at]) < min(2, len(body)) or first.endswith(":") or first.startswith("# "):
            return -1  # a title, or a line about the export
        if known(at) >= min(2, max(1, len(body))):
            return 2
        return int(known(at) > 0 or body - {0} <= filled[at])  # pandas heads no index

    at = max(rows[:HEADER_WITHIN], key=merit)
    return Header(known(at), sum(len(row) == len(top[at]) > 1 for row in top[at + 1 :]), at)


def from_grid(
    location: str, header: Sequence[str], at: int, rows: Iterable[tuple[int, list[str]]]
) -> Table:
    """`rows` lie below the header, which is row `at`. An empty one amid the data stays."""
    width, headings = len(header), [cell.strip() for cell in header]
    narrow, top = sum(map(bool, headings)) == 1, list(header)
    columns: list[list] = [[] for _ in header]
    numbers, odd, short = list[int](), list[str](), list[str]()
    for number, row in rows:
        if len(row) < width or width == 1:
            if FENCE.fullmatch("".join(row)) or not (narrow or "".join(row).strip()):
                continue
            short += [str(number)] * (len(row) < width and not narrow)
            row += [""] * (width - len(row))
        if width > 1 and (row == top or (not numbers and _is_rule(row))):
            odd.append(str(number))
            continue
        numbers.append(number)
        for column, cell in zip(columns, row, strict=False):
            column.append(cell)
    while numbers and (_is_total(last := [column[-1] for column in columns]) or _is_spare(last)):
        odd += [str(numbers[-1])] * _is_total(last)
        for column in (*columns, numbers):
            column.pop()
    notes = [f"passing over what stands above the header in row {at}"] * (at > 1)
    notes += [f"passing over row {some(odd)}, as a repeated header, a rule or a total"] * bool(odd)
    if short:
        notes.append(f"row {some(short)} has fewer cells than headings, and the rest are empty")
    pairs = enumerate(zip(headings, columns, strict=True), 1)
    named = [(h or f"(column {i})", own) for i, (h, own) in pairs if h or "".join(own).strip()]
    return table_of(location, named, numbers, [f"{location}: {note}." for note in notes])


def _is_rule(row: list[str]) -> bool:
    return bool(_RULE.fullmatch(line := "".join(row)) and line.strip())


def _is_spare(row: list[str]) -> bool:
    return len(row) > 1 and not "".join(row).strip()


def _is_total(row: list[str]) -> bool:
    first, *rest = [cell for cell in row if cell.strip()] or [""]
    named = heading_key(first).rstrip(":") in ("total", "totals", "sum", "grand total")
    return named and len(rest) > 0 and all(map(_NUMBER.fullmatch, rest))


def table_of(
    location: str, named: list[tuple[str, list]], numbers: Sequence[int], notes: list[str]
) -> Table:
    seen: set[str] = set()
    for heading, _ in named:
        if heading.casefold() in seen:
            raise InputError(f"{location} has the column {heading!r} twice.")
        seen.add(heading.casefold())
    if not numbers:
        raise InputError(f"{location} has no rows below its header.")
    return Table(location, dict(named), numbers, notes)
