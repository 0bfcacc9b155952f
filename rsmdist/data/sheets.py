"""A table in any file format: delimited text, JSON, a workbook or Parquet, compressed or not."""

import bz2
import gzip
import io
import json
import lzma
import math
import re
import zipfile
from collections.abc import Collection, Sequence
from typing import IO, Any

from rsmdist.data.classes import Cell
from rsmdist.data.decoding import decode, decode_text, unfenced
from rsmdist.data.delimited import read_delimited
from rsmdist.data.grids import HEADER_WITHIN, Table, find_header, from_grid, table_of
from rsmdist.data.locations import file_at, naming_failure, read_bytes
from rsmdist.errors import InputError, some

MAX_BYTES, MAX_CELLS = 4 * 2**30, 500_000_000
SUFFIX = re.compile(
    r"\.(csv|tsv|jsonl?|ndjson|parquet|pq|xls[xmb]?|ods)(\.(gz|bz2|xz|zip))?$", re.IGNORECASE
)
_PACKED: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh9": bz2.open, b"\xfd7zXZ": lzma.open}


def is_table(name: str) -> bool:
    return bool(SUFFIX.search(name))


def read_table(location: str, wanted: Collection[str] = (), encoding: str | None = None) -> Table:
    """The content tells the format. `wanted` headings help to find the header and the sheet."""
    if (file := file_at(location)) is None:
        raise InputError(f"{location} is not a file.")
    _check_size(location, file.size)
    with naming_failure(location):
        data = _unpacked(location, read_bytes(location))
        if data.startswith(b"PAR1"):
            return _parquet(location, data)
        if data.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):
            return _workbook(location, data, wanted)
    text, used = decode(data, encoding, location)
    bare = unfenced(text)
    if not re.search(r'[^\s,;|"]', bare):
        raise InputError(f"{location} is empty.")
    if re.match(r"\s*(\{|\[\s*[\[{\]])", bare) or re.search(r"(?i)\.(nd)?jsonl?\b[^/]*$", location):
        table = _json(location, bare)
    else:
        table = read_delimited(location, text, wanted)
    if not encoding and not used.lower().startswith("utf"):
        table.notes.append(f"Reading {location} as {used}. If that is wrong, set data.encoding.")
    return table


def _check_size(location: str, size: int, cells: int = 0) -> None:
    if size > MAX_BYTES or cells > MAX_CELLS:
        raise InputError(
            f"{location} is over the limit of {MAX_BYTES >> 30} GiB unpacked or {MAX_CELLS:,} cells. "
            "Use fewer columns, or a path column."
        )


def _unpacked(location: str, data: bytes) -> bytes:
    stream: IO[bytes] | None = None
    if data.startswith(b"PK\3\4"):
        archive = zipfile.ZipFile(io.BytesIO(data))
        _check_size(location, sum(member.file_size for member in archive.infolist()))
        names = [n for n in archive.namelist() if not re.search(r"/$|(^|/)\.[^/]*$", n)]
        if {"[Content_Types].xml", "mimetype"} & set(names):
            return data
        if len(names) != 1:
            raise InputError(f"{location} holds {some(names)}. Unpack it, and give the folder.")
        stream = archive.open(names[0])
    for magic, unpack in _PACKED.items():
        stream = unpack(io.BytesIO(data)) if data.startswith(magic) else stream
    if stream is None:
        return data
    out = io.BytesIO()
    while chunk := stream.read(2**24):
        _check_size(location, out.write(chunk) and out.tell())
    return out.getvalue()


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, float):
        return "" if math.isnan(value) else repr(value).removesuffix(".0")
    if isinstance(value, bytes):
        return decode_text(value)
    if isinstance(value, bool | list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return "" if value is None else str(value)


def _cell(value: Any) -> Cell:
    return tuple(map(_text, value)) if isinstance(value, list) else _text(value)


def _parquet(location: str, data: bytes) -> Table:
    import pyarrow.parquet

    file = pyarrow.parquet.ParquetFile(io.BytesIO(data))
    about = file.metadata
    size = sum(about.row_group(i).total_byte_size for i in range(about.num_row_groups))
    _check_size(location, size, about.num_rows * about.num_columns)
    table = file.read().flatten()
    if packed := [name for name in table.column_names if name.endswith(".bytes")]:
        raise InputError(
            f"{location} holds whole files in {packed[0]}. Save them in a folder for each class."
        )
    columns = zip(table.column_names, table.columns, strict=True)
    named = [(name.strip(), [*map(_cell, column.to_pylist())]) for name, column in columns]
    return table_of(location, named, range(1, len(table) + 1), [])


def _workbook(location: str, data: bytes, wanted: Collection[str]) -> Table:
    """Of several sheets, the one with known headings; of several such, the longest."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum

    book, found = CalamineWorkbook.from_filelike(io.BytesIO(data)), []
    merges = b"opendocument" not in data[:100]  # the library cannot read those of ODS
    for about in book.sheets_metadata:
        if about.typ == SheetTypeEnum.WorkSheet:
            sheet = book.get_sheet_by_name(about.name, load_merged_cells=merges)
            _check_size(location, 0, sheet.total_height * sheet.total_width)
            top = [[*map(_text, row)] for row in sheet.to_python(nrows=2 * HEADER_WITHIN)]
            if header := find_header(top, wanted):
                found.append(((min(header.known, 1), sheet.height), sheet, top, header.at))
    if not found:
        raise InputError(f"{location} is empty.")
    _, sheet, top, at = max(found, key=lambda candidate: candidate[0])
    (above, left), cells = sheet.start or (0, 0), sheet.to_python()
    first = above + at + 1
    for (start, column), (end, _) in sheet.merged_cell_ranges if merges else ():
        if start >= first and 0 <= column - left < sheet.width:  # it speaks for each of its rows
            for row in cells[start - above + 1 : end - above + 1]:
                row[column - left] = cells[start - above][column - left]
    rows = ([*map(_text, row)] for row in cells[at + 1 :])
    table = from_grid(location, top[at], first, enumerate(rows, first + 1))
    if others := [other.name for _, other, _, _ in found if other is not sheet]:
        table.notes.append(
            f"{location}: reading the sheet {sheet.name}, and passing over {some(others)}. "
            "To use another, save it as a file of its own."
        )
    return table


def _json(location: str, text: str) -> Table:
    """An object on each line, or one value that holds all rows."""
    decoder = json.JSONDecoder(parse_int=str, parse_float=str, strict=False)
    values, numbers, line, at = [], [], 1, 0
    space = re.compile(r"\s*")
    try:
        while (start := space.match(text, at).end()) < len(text):  # type: ignore[union-attr]
            line += text.count("\n", at, start)
            value, at = decoder.raw_decode(text, start)
            values.append(value)
            numbers.append(line)
            line += text.count("\n", start, at)
        rows = _rows_in(values[0]) if len(values) == 1 else values
        places = numbers if len(values) > 1 else range(1, len(rows) + 1)
        return _from_objects(location, rows, places)
    except json.JSONDecodeError as error:
        near = text[max(0, error.pos - 20) : error.pos + 20].strip()
        raise InputError(
            f"{location}, line {error.lineno} is not valid JSON, which has no comments and no comma "
            f"after a last item: {error.msg.lower()} near {near!r}."
        ) from error
    except RecursionError as error:
        raise InputError(f"{location} is nested too deeply for a table.") from error


def _rows_in(value: Any) -> list[Any]:
    """From a list of rows, an object around one, or pandas' forms by column and by row."""
    if not isinstance(value, dict) or not value:
        return value if isinstance(value, list) else [value]
    inner = list(value.values())
    lists = [v for v in inner if isinstance(v, list) and v and isinstance(v[0], dict)]
    if len(lists) == 1 and "text" not in value:
        return lists[0]
    if {"columns", "data"} <= value.keys():
        return [dict(zip(value["columns"], row, strict=False)) for row in value["data"]]
    if all(isinstance(v, dict) for v in inner):
        if all(key.isdigit() for key in value) or len(value) > len(inner[0]):
            return inner
        return [{name: v.get(key) for name, v in value.items()} for key in inner[0]]
    if all(isinstance(v, list) and len(v) == len(inner[0]) for v in inner):
        return [dict(zip(value, row, strict=True)) for row in zip(*inner, strict=True)]
    return [value]


def _from_objects(location: str, rows: list[Any], numbers: Sequence[int]) -> Table:
    """`{"a": {"b": 1}}` has the column `a.b`."""
    columns: dict[str, tuple[str, list[Cell]]] = {}
    for i, row in enumerate(rows):
        if not isinstance(row, dict):
            raise InputError(f"{location}, row {numbers[i]} is not a JSON object.")
        for key, value in row.items():
            inner = value.items() if isinstance(value, dict) else [("", value)]
            for below, cell in inner:
                name = f"{key}.{below}" if below else key.strip()
                if name.casefold() not in columns:
                    _check_size(location, 0, len(rows) * (len(columns) + 1))
                    columns[name.casefold()] = name, [""] * len(rows)
                columns[name.casefold()][1][i] = _cell(cell)
    return table_of(location, list(columns.values()), numbers, [])
