"""For `init`: what each column of a table is likely to hold."""

import re
from collections import defaultdict
from contextlib import suppress
from typing import Any

from rsmdist.data.classes import are_flags, flag, identity, likely_separator
from rsmdist.data.dataset import PART_NAMES, UNSPLIT, Columns, words_in
from rsmdist.data.grids import LABEL_WORDS, TEXT_WORDS, Table
from rsmdist.data.locations import is_uri
from rsmdist.data.matching import Finder
from rsmdist.data.pictures import is_picture
from rsmdist.data.table import USUAL, texts_in
from rsmdist.errors import InputError, some

SAMPLE = 3000  # rows, from all over the table
_UNSPACED = re.compile("[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]")
_NOT_TEXT = {"id", "name", "author", "user", "url", "date", "time", "email", "address", "length"}


def guess_columns(table: Table, given: Columns, finder: Finder) -> tuple[dict[str, Any], str]:
    """The settings of `data` that the table needs beside those `given`, and the medium."""
    guess = _Guess(table, given, finder)
    medium = guess.content()
    guess.split()
    guess.label()
    data: dict[str, Any] = {}
    if len(label := guess.columns.get("label", [])) == 1 and (heading := table.find(label[0])):
        data["label_separator"] = likely_separator(table.columns[heading])
    data["columns"] = {
        role: names[0] if len(names) == 1 else names
        for role, names in guess.columns.items()
        if len(names) != 1 or names[0].casefold() not in USUAL[role]
    }
    return {name: value for name, value in data.items() if value}, medium


def _has_word(heading: str, words: tuple[str, ...]) -> bool:
    return any(re.fullmatch(f"({'|'.join(words)})(s|es)?", word) for word in words_in(heading))


class _Guess:
    def __init__(self, table: Table, given: Columns, finder: Finder) -> None:
        self.table, self.columns, self.finder = table, dict(given), finder
        step = (1 + len(table.numbers) // SAMPLE) | 1
        self.sample = Table(table.location, {h: c[::step] for h, c in table.columns.items()}, [])
        self.cells = {h: [*filter(None, texts_in(self.sample, [h]))] for h in table.columns}
        self.kinds = {h: len(set(map(identity, set(cells)))) for h, cells in self.cells.items()}

    @property
    def free(self) -> list[str]:
        """The columns that have a heading and no role yet."""
        taken = {self.table.find(name) for names in self.columns.values() for name in names}
        return [h for h in self.table.columns if h not in taken and not h.startswith("(column ")]

    def _usual(self, role: str) -> list[str]:
        return [h for h in map(self.table.find, USUAL[role]) if h and h in self.free][:1]

    def _words(self, heading: str) -> float:
        """In the mean cell."""
        text = " ".join(self.cells[heading][:300])
        spaced = sum(bool(re.search(r"[^\W\d_]", word)) for word in text.split())
        return (spaced + len(_UNSPACED.findall(text)) / 2) / max(1, len(self.cells[heading][:300]))

    def _is_prose(self, heading: str) -> bool:
        cells, words = self.cells[heading], words_in(heading)
        if _has_word(heading, (*LABEL_WORDS, "caption")) or (words and words[-1] in _NOT_TEXT):
            return False
        if _has_word(heading, TEXT_WORDS):  # but a `subject` with few values is a class
            varied = self.kinds[heading] > min(50, len(cells) / 3) or self._words(heading) >= 6
            return varied and self._words(heading) >= 0.9
        return self.kinds[heading] > len(cells) / 3 and self._words(heading) >= 3.5

    def content(self) -> str:
        """Names the files or the texts, and gives the medium."""
        if self.columns.get("text") and not self.columns.get("path"):
            return "text"
        usual = self._usual("text")
        prose = [h for h in self.free if h in usual or self._is_prose(h)]
        named = [*filter(None, map(self.table.find, self.columns.get("path", ())))]
        for heading in named or self._usual("path") + ([] if usual else self.free):
            cells = self.cells[heading]
            pictures = 2 * sum(map(is_picture, cells)) > len(cells)
            if pictures and (named or not prose or not is_uri(cells[0])):
                self._check_header(heading)
                self.columns.setdefault("path", [heading])
                return "images"
        listed = self.finder.listing.files if self.finder.listing else []
        if named or not prose or (not usual and any(is_picture(file.name) for file in listed)):
            found = {h: self._files(h) for h in named or self.free if h not in prose or named}
            best = max(found, key=lambda heading: len(found[heading]), default="")
            if best and found[best]:
                self.columns.setdefault("path", [best])
                return "images" if is_picture(min(found[best])) else "text"
        if path := named or ([] if usual else self._usual("path")):
            self.columns.setdefault("path", path)
            return "text"
        self.columns["text"] = prose or self._longest()
        self._check_header(self.columns["text"][0])
        return "text"

    def _files(self, heading: str) -> set[str]:
        """The files that a column names, if most of its cells name one."""
        cells = self.cells[heading][:200]
        with suppress(InputError):
            if cells and not is_uri(cells[0]) and self.kinds[heading] > 2:
                files = self.finder.files(self.table.location, cells, [UNSPLIT] * len(cells))
                if 2 * sum(map(bool, files)) > len(cells):
                    return {file.location for file in files if file}
        return set()

    def _longest(self) -> list[str]:
        """Where no column reads like prose. Names of things and codes can still be texts."""
        free = [h for h in self.free if h not in self._usual("label") + self._usual("split")]
        empty = [h for h in free if not self.cells[h] and _has_word(h, TEXT_WORDS)]
        wordy = [h for h in free if self._words(h) >= 0.5 and "id" not in words_in(h)]
        varied = {h for h in wordy if self.kinds[h] > min(20, len(self.cells[h]) / 3)}
        likely = [h for h in wordy if h in varied or self._words(h) >= 3.5]
        if not (empty or likely):
            raise InputError(
                f"{self.table.location}: none of the columns {some(list(self.cells), 20)} holds texts "
                "or names files that are there. Name one in data.columns.text or data.columns.path."
            )
        return empty[:1] or [max(likely, key=lambda h: sum(map(len, self.cells[h])))]

    def _check_header(self, heading: str) -> None:
        repeated = any(
            h in cells and 1 < self.kinds[h] <= len(cells) / 3 and not _has_word(h, LABEL_WORDS)
            for h, cells in self.cells.items()
        )
        if len(heading) > 60 or is_picture(heading) or (repeated and len(heading.split()) > 2):
            raise InputError(
                f"{self.table.location} seems to have no header. "
                "Put a line such as text,label at its top."
            )

    def split(self) -> None:
        for heading in self._usual("split") + self.free:
            names = {identity(cell) for cell in set(self.cells[heading])}
            if heading in self._usual("split"):
                empty = names and not names & PART_NAMES.keys()
                self.columns.setdefault("split", [] if empty else [heading])
            elif len(names) > 1 and names <= PART_NAMES.keys():
                self.columns.setdefault("split", [heading])

    def label(self) -> None:
        if "label" in self.columns:
            return
        free = [h for h in self.free if h not in self._usual("split") + self._usual("caption")]
        flags = [h for h in free if self.cells[h] and are_flags(self.sample.columns[h])]
        stems = defaultdict(list)  # such as tag1 and tag2, or category_a and category_b
        for heading in free:
            if _has_word(heading, LABEL_WORDS):
                words = words_in(heading)
                stem = next(word for word in words if _has_word(word, LABEL_WORDS))
                stems[(True, stem) if heading in flags else (False, *words)].append(heading)
        named = sorted(stems.values(), key=self._rank)
        few = [h for h in free if h not in flags and 1 < self.kinds[h] <= len(self.cells[h]) / 3]
        varied = [h for h in flags if self.kinds[h] > 1 or self._sparse(h)]
        if usual := self._usual("label"):
            self.columns["label"] = usual
        elif named and (len(flags) < 2 or len(named[0]) > 1 or named[0][0] not in flags):
            self.columns["label"] = named[0]
        elif len(varied) > 1 and (len(varied) > 2 or not few):
            self.columns["label"] = [h for h in flags if h in varied or not flag(self.cells[h][0])]
        elif len(candidates := few + varied) > 1:
            raise InputError(
                f"{self.table.location}: the labels could be in {some(candidates)}. "
                f"Say which, by adding data.columns.label={candidates[0]!r} to the command."
            )
        elif candidates:
            self.columns["label"] = candidates

    def _sparse(self, heading: str) -> bool:
        return len(self.cells[heading]) < len(self.sample.columns[heading])

    def _rank(self, headings: list[str]) -> tuple:
        """By the order of the usual words, and names before numbers that stand for them."""
        first = headings[0]
        word = next(i for i, word in enumerate(LABEL_WORDS) if _has_word(first, (word,)))
        unique = self.kinds[first] in (0, 1, len(self.cells[first]))
        return unique, word, self._words(first) == 0
