"""From labels as people write them (names, lists of names, columns of flags) to classes."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from rsmdist.data.dataset import Dataset, Item
from rsmdist.data.decoding import fold
from rsmdist.data.labels import IGNORE
from rsmdist.errors import InputError, counted, some

MAX_LABEL_CELLS = 2**31  # rows times classes, where a row can have several
Names = tuple[str, ...]  # one row's classes
Cell = str | Names  # JSON and Parquet have lists of their own

_FLAGS = {
    **dict.fromkeys(("1", "true", "t", "yes", "y", "x", "✓", "✔", "wahr", "ja", "vrai", "oui"), 1),
    **dict.fromkeys(("0", "false", "f", "no", "n", "falsch", "nein", "faux", "non"), 0),
    "-1": IGNORE,
}
_WHOLE = re.compile(r"[+-]?(0|[1-9]\d{0,30})([.,]0+|(\.\d+)?e[+-]\d\d)?")
_BRACKETS = re.compile(r"\[(.*)\]|\{(.*)\}|c?\((.*)\)", re.DOTALL)
_QUOTED = re.compile(r"""'((?:[^'\\]|\\.)*+)'|"((?:[^"\\]|\\.)*+)\"""")
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|(.))")


class Labels(NamedTuple):
    values: np.ndarray
    classes: list[str]
    notes: list[str]

    def of(self, items: list[Item], parts: Sequence[str]) -> Dataset:
        return Dataset(items, self.values, self.classes, np.array(parts, "U10"), notes=self.notes)


def identity(name: str) -> str:
    """Equal for two spellings of one class. `1.0` is `1`, but `007` is not `7`."""
    key = " ".join(fold(name).split())
    if _WHOLE.fullmatch(key) and (number := Decimal(key.replace(",", "."))) == int(number):
        return str(int(number))
    return key.removesuffix(".") or key


def from_names(rows: Sequence[Names | None]) -> Labels:
    """None marks an unlabelled row. So does no name, unless other rows have several."""
    kinds, spellings = Counter(rows), Counter[str]()
    for row, count in kinds.items():
        spellings.update(dict.fromkeys(row or (), count))
    keys, usual = {name: identity(name) for name in spellings}, dict[str, str]()
    for name, _ in spellings.most_common():
        if keys[name] not in usual or (name == keys[name] and _WHOLE.fullmatch(name)):
            usual[keys[name]] = name
    classes = sorted(usual.values(), key=str.casefold)
    index = {keys[name]: i for i, name in enumerate(classes)}
    own = [sorted({index[keys[name]] for name in row or ()}) for row in kinds]
    merged = [f"{name!r} as {usual[key]!r}" for name, key in keys.items() if name != usual[key]]
    notes = [f"Some labels are spelt in several ways. Reading {some(merged)}."] if merged else []
    if all(len(found) <= 1 for found in own):
        values = np.array([found[0] if found else IGNORE for found in own], np.int64)
    else:
        if len(rows) * len(classes) > MAX_LABEL_CELLS:
            raise InputError(
                f"{len(rows):,} rows with {len(classes):,} classes are over the limit of "
                f"{MAX_LABEL_CELLS:,} labels. Is data.columns.label right?"
            )
        values = np.zeros((len(kinds), len(classes)), np.int8)
        for out, row, found in zip(values, kinds, own, strict=True):
            out[found] = 1
            out -= row is None
        if kinds[()]:
            notes.append(
                f"Rows have several labels, so an empty cell means none: {counted(kinds[()], 'row')}. "
                "Mark a row whose labels are unknown as `unlabelled` in a split column."
            )
    number = {row: i for i, row in enumerate(kinds)}
    return Labels(values[[number[row] for row in rows]], classes, notes)


def from_cells(cells: Sequence[Cell | None], separator: str | None) -> Labels:
    """By default `;` and `|` separate labels, unless their pieces never occur apart."""
    kinds = [cell for cell in dict.fromkeys(cells) if cell is not None]
    words = {cell for cell in kinds if isinstance(cell, str) and re.search("[^\\d\\s.+-]", cell)}
    if len(kinds) > 2 and {word.strip().lower() for word in words} == {"nan"}:  # a missing number
        return from_cells(["" if cell in words else cell for cell in cells], separator)
    names, notes = _lists(kinds) if separator != "none" else {}, []
    plain = [cell for cell in kinds if isinstance(cell, str) and cell not in names]
    names |= {cell: cell for cell in kinds if isinstance(cell, tuple)}
    pattern = {None: "[;|]", "none": "(?!)"}.get(separator) or re.escape(str(separator))
    pieces = {cell: _tidy(re.split(pattern, cell)) for cell in plain}
    if separator is None:
        if joined := _inseparable(pieces, names.values()):
            notes.append(
                f"Reading {joined!r} as one class, as its pieces never occur apart. "
                "Set data.label_separator to make them several."
            )
            pieces = {cell: found[:1] and _tidy([cell]) for cell, found in pieces.items()}
        if label := shared_piece({name for found in pieces.values() for name in found}, ","):
            raise InputError(
                f"The label {label!r} may be one class or several. Set data.label_separator "
                'to "," or to none.'
            )
    rows: dict[Cell, Names] = {cell: _tidy(found) for cell, found in names.items()}
    if _are_vectors(rows.values()) and not any(pieces.values()):
        rows = {c: tuple(str(i) for i, v in enumerate(r) if flag(v)) for c, r in rows.items()}
        notes.append("Reading each list of 0 and 1 as flags, for classes counted from 0.")
    rows.update(pieces.items())
    labels = from_names([None if cell is None else rows[cell] for cell in cells])
    return labels._replace(notes=notes + labels.notes)


def _tidy(names: Iterable[str]) -> Names:
    return tuple(filter(None, (unicodedata.normalize("NFC", name).strip() for name in names)))


def _lists(cells: list[Cell]) -> dict[Cell, Names]:
    """The cells that hold a list as Python, JSON, NumPy, R or PostgreSQL write one."""
    texts = [cell for cell in cells if isinstance(cell, str) and cell.strip()]
    matches = ((cell, _BRACKETS.fullmatch(cell.strip())) for cell in texts)
    inside = {cell: found[found.lastindex or 0] for cell, found in matches if found}
    out: dict[Cell, Names] = {}
    for cell, body in inside.items():
        if not _QUOTED.sub("", body).strip(", \n"):
            quoted = (one or other for one, other in _QUOTED.findall(body))
            out[cell] = tuple(_ESCAPE.sub(_unescaped, name) for name in quoted)
        elif len(inside) == len(texts) and not cell.strip().endswith(")"):
            numbers = re.fullmatch(r"[\d.\s]+", body)
            out[cell] = tuple(name.strip(' "') for name in body.split(None if numbers else ","))
    return out


def _unescaped(found: re.Match) -> str:
    return found[2] or chr(int(found[1], 16))


def _are_vectors(rows: Collection[Names]) -> bool:
    """Lists of one length that hold only 0 and 1."""
    lengths = {len(row) for row in rows}
    binary = all(identity(value) in ("0", "1") for row in rows for value in row)
    return binary and len(lengths) == 1 and min(lengths) > 1


def _inseparable(pieces: dict[str, Names], others: Iterable[Names]) -> str | None:
    """A cell of several pieces, if every piece in the column always has the same company."""
    company: dict[str, frozenset[str]] = {}
    for found in (*pieces.values(), *others):
        keys = frozenset(map(identity, found))
        if any(company.setdefault(key, keys) != keys for key in keys):
            return None
    return next((cell for cell, found in pieces.items() if len(found) > 1), None)


def shared_piece(labels: Iterable[str], separator: str) -> str | None:
    """A label that holds `separator`, a piece of which also occurs in other company."""
    homes: dict[str, str] = {}
    for key, label in sorted({identity(label): label for label in labels}.items()):
        for piece in filter(None, map(str.strip, key.split(separator))):
            if (other := homes.setdefault(piece, label)) != label:
                return label if separator in key else other
    return None


def likely_separator(cells: Sequence[Cell]) -> str | None:
    """For `init`: what separates the labels in these cells, if the default would not."""
    kinds = list(dict.fromkeys(cells))
    lists = _lists(kinds)
    plain = [cell for cell in kinds if isinstance(cell, str) and cell not in lists]
    names = {name for cell in plain for name in _tidy(re.split("[;|]", cell))}
    if shared_piece(names, ","):
        return ","
    for separator in " /+":  # names hold these too, but then have fewer mixtures than pieces
        pieces = {piece for name in names for piece in _tidy(name.split(separator))}
        if len(names) > len(pieces) and 2 * len(pieces & names) > len(pieces):
            return separator
    return None


def flag(cell: Cell) -> int | None:
    """1, 0 or -1 in any usual spelling."""
    return _FLAGS.get(identity(cell)) if isinstance(cell, str) else None


def are_flags(cells: Sequence[Cell | None]) -> bool:
    """A few stray cells leave a column one of flags, so that they are reported."""
    kinds = Counter(cell for cell in cells if cell and (not isinstance(cell, str) or cell.strip()))
    stray = sum(count for cell, count in kinds.items() if flag(cell) is None)
    return stray <= min(2 + len(cells) // 100, kinds.total() // 10)


def from_flags(columns: dict[str, list[Cell | None]], place: Callable[[int], str]) -> Labels:
    """A class for each column. Beside 0 and 1, an empty cell or -1 is unknown; without 0, absent."""
    headings, blank, unlabelled = list(columns), 2, 3
    values = np.empty((len(columns[headings[0]]), len(columns)), np.int8)
    for out, (heading, cells) in zip(values.T, columns.items(), strict=True):
        codes: dict[Cell | None, int | None] = {None: unlabelled}
        codes |= {c: flag(c) if "".join(c).strip() else blank for c in set(cells) if c is not None}
        with suppress(TypeError):
            out[:] = np.array([codes[cell] for cell in cells], np.int8)
            continue
        row = next(i for i, cell in enumerate(cells) if codes[cell] is None)
        raise InputError(
            f"{place(row)}: {heading} is {cells[row]!r}, but as one of several label columns it "
            "must be a flag such as 1 or 0. Fix it, or take it out of data.columns.label."
        )
    unknown = (values == blank) | (values == IGNORE)
    values[unknown] = IGNORE if (values == 0).any() else 0
    values[values == unlabelled] = IGNORE
    known, notes = (values != IGNORE).any(1), []
    if ignored := int((values[known] == IGNORE).sum()):
        notes.append(f"Neither taught nor scored, being empty or -1: {counted(ignored, 'flag')}.")
    names = _without_shared_ends(headings)
    order = sorted(range(len(names)), key=lambda i: names[i].casefold())
    values, classes = values[:, order], [names[i] for i in order]
    if not ignored and (values[known].sum(1) == 1).all():
        return Labels(np.where(known, values.argmax(1), IGNORE), classes, notes)
    return Labels(values, classes, notes)


def _without_shared_ends(headings: list[str]) -> list[str]:
    """`category_a` and `category_b` are the classes `a` and `b`."""
    for _ in range(2):
        shared = re.match(r".*[_.:=\s-]|", os.path.commonprefix(headings), re.DOTALL)
        cut = [heading[shared.end() if shared else 0 :] for heading in headings]
        headings = [heading[::-1] for heading in (cut if all(cut) else headings)]
    return headings
