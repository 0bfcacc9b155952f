"""CSV and JSON Lines, with the columns `path` or `text`, `label`, and optionally `split`."""

import csv
import io
import json
import posixpath
import re
import unicodedata
from itertools import islice
from pathlib import Path
from typing import Any

from rsmdist.data.dataset import PART_NAMES, TRAIN, UNSPLIT, Dataset, Item, Source, from_names, some
from rsmdist.data.decoding import decode_text
from rsmdist.data.locations import absolute, file_at, is_uri, read_bytes
from rsmdist.errors import InputError

TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson")
MAX_TABLE_BYTES = 4 * 2**30
HEADER_WITHIN = 20  # rows, for a title and notes above it
NAMES = {
    "path": ("path",),
    "text": ("text",),
    "label": ("label", "labels"),
    "split": ("split",),
    "caption": ("caption",),
}
Row = tuple[int, dict[str, Any]]  # its number in a spreadsheet, and its cells by lower-case heading


def read(source: Source) -> Dataset:
    content = [source.columns.get(role, role).strip().casefold() for role in ("path", "text")]
    rows = read_rows(source.path, content)
    column = _columns({heading for _, row in rows for heading in row}, source)
    from_files = source.medium == "images" or "text" not in column
    if from_files and "path" not in column:
        raise InputError(f"{source.path} has no path column, which image features need.")
    if from_files and "text" in column:
        column.setdefault("caption", column["text"])
    items, cells, parts, missing = [], [], [], []
    for number, row in rows:
        value = {role: row.get(heading) for role, heading in column.items()}
        name, caption = _text(value.get("path")).strip(), _text(value.get("caption"))
        if not from_files:
            content_bytes = _text(value["text"]).encode(errors="replace")
            items.append(
                Item(f"{posixpath.basename(source.path)}:{number}", None, content_bytes, caption)
            )
        elif file := file_at(_beside(source.path, name)):
            items.append(Item(name, file, caption=caption))
        else:
            missing.append(f"{name or 'an empty path'} (row {number})")
            continue
        split = _text(value.get("split")).strip().casefold()
        if split and split not in PART_NAMES:
            raise InputError(
                f"{source.path}, row {number}: split must be train, validation or test, not {split!r}."
            )
        cells.append(value.get("label"))
        parts.append(PART_NAMES.get(split, UNSPLIT))
    if any(parts):
        parts = [part or TRAIN for part in parts]
    dataset = from_names(items, split_labels(cells, source.label_separator), parts)
    if missing:
        dataset.problems.append(f"{source.path} names files that do not exist: {some(missing)}.")
    return dataset


def read_rows(location: str, headings: list[str] | None = None) -> list[Row]:
    """The rows below the header. It holds one of `headings`; without them, it is the widest."""
    if (file := file_at(location)) is None:
        raise InputError(f"{location} is not a file. A table is a CSV or JSON Lines file.")
    if file.size > MAX_TABLE_BYTES:
        raise InputError(f"{location} is over the limit of 4 GiB. Use a path column instead.")
    data = read_bytes(location)
    if data.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):
        raise InputError(f"{location} is a workbook or an archive. Save the sheet as CSV.")
    lines = io.StringIO(decode_text(data), newline=None).readlines()  # also turns CRLF into LF
    if next((line.lstrip()[:1] for line in lines if line.strip()), "") == "{":
        return _json_rows(location, lines)
    csv.field_size_limit(2**31 - 1)
    return _csv_rows(location, lines, headings)


def _json_rows(location: str, lines: list[str]) -> list[Row]:
    rows = []
    for number, line in enumerate(lines, 1):
        if line.strip():
            try:
                row = json.loads(line, parse_int=str, parse_float=str)
                rows.append((number, {key.strip().casefold(): value for key, value in row.items()}))
            except (ValueError, AttributeError, RecursionError) as error:
                raise InputError(f"{location}, line {number} is not one JSON object.") from error
    return rows


def _csv_rows(location: str, lines: list[str], headings: list[str] | None) -> list[Row]:
    candidates = []
    for separator in ",;\t|":
        top = [
            [cell.strip().casefold() for cell in row]
            for row in islice(
                csv.reader(lines, delimiter=separator, skipinitialspace=True), 2 * HEADER_WITHIN
            )
        ]
        for at, row in enumerate(top[:HEADER_WITHIN]):
            if any(row) and (headings is None or set(headings) & set(row)):
                alike = sum(len(other) == len(row) > 1 for other in top[at:])
                candidates.append(
                    ((alike > 1, sum(map(bool, row)) > 1, alike, -at), separator, at, row)
                )
    if not candidates:
        wanted = " or ".join(headings or ["any"])
        raise InputError(
            f"{location} has no header with a column {wanted} in its first {HEADER_WITHIN} rows. "
            "Name yours in data.columns, such as {text: Message, label: Topic}."
        )
    _, separator, at, header = max(candidates)
    if twice := [name for name in set(header) if name and header.count(name) > 1]:
        raise InputError(f"{location} has the column {twice[0]!r} twice.")
    reader, rows, line = (
        csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True),
        [],
        1,
    )
    try:
        for number, row in enumerate(reader):
            if number > at and any(cell.strip() for cell in row):
                if any(cell.strip() for cell in row[len(header) :]):
                    raise InputError(
                        f"{location}, line {line} has {len(row)} cells under {len(header)} "
                        f"headings. Put quotes around a cell that holds {separator!r}."
                    )
                rows.append((number + 1, dict(zip(header, row, strict=False))))
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{location}, line {line} has a quote that is not closed or not doubled."
        ) from error
    if not rows:
        raise InputError(f"{location} has no rows below its header.")
    return rows


def _columns(headings: set[str], source: Source) -> dict[str, str]:
    """The heading of each role that the table has."""
    found = {}
    for role, usual in NAMES.items():
        names = [source.columns[role].strip().casefold()] if role in source.columns else usual
        if present := [name for name in names if name in headings]:
            found[role] = present[0]
        elif role in source.columns:
            raise InputError(
                f"data.columns.{role}: {source.path} has no column {source.columns[role]!r}. "
                f"It has {some(sorted(headings), 20)}."
            )
    for role in ("path", "text", "caption"):  # a model must never read the labels
        if role in found and found[role] == found.get("label"):
            raise InputError(
                f"{source.path}: the column {found[role]!r} cannot be both {role} and label."
            )
    if "path" not in found and "text" not in found:
        raise InputError(
            f"{source.path} needs a column path or text. It has {some(sorted(headings), 20)}."
        )
    return found


def split_labels(cells: list[Any], separator: str | None) -> list[list[str]]:
    """Each cell's labels. By default `;` and `|` separate them, and a doubtful comma is refused."""
    pattern = {None: "[;|]", "none": "(?!)"}.get(separator) or re.escape(str(separator))
    rows = [cell if isinstance(cell, list) else re.split(pattern, _text(cell)) for cell in cells]
    rows = [
        [name for label in row if (name := unicodedata.normalize("NFC", _text(label).strip()))]
        for row in rows
    ]
    if separator is None and (label := comma_separated(rows)):
        raise InputError(
            f"The label {label!r} may be one class or several. Set data.label_separator "
            'to "," or to none.'
        )
    return rows


def comma_separated(rows: list[list[str]]) -> str | None:
    """A label with a comma, a piece of which also occurs in other company."""
    homes: dict[str, str] = {}
    for label in sorted({label.casefold(): label for row in rows for label in row}.values()):
        for piece in label.casefold().split(","):
            if (other := homes.setdefault(piece.strip(), label)) != label:
                return label if "," in label else other
    return None


def _text(cell: Any) -> str:
    if isinstance(cell, list):
        return " ".join(map(str, cell))
    return "" if cell is None else cell if isinstance(cell, str) else json.dumps(cell)


def _beside(table: str, name: str) -> str:
    name = name.replace("\\", "/")
    if is_uri(table) and not is_uri(name):
        return posixpath.join(posixpath.dirname(table), name)
    return absolute(name, Path(table).parent)
