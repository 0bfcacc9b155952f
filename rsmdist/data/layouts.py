"""For `init`: the format, the medium and the settings that a path is likely to need."""

import posixpath
from collections import Counter
from contextlib import suppress
from typing import Any, NamedTuple

from rsmdist.data import folders, table, voc
from rsmdist.data.columns import guess_columns
from rsmdist.data.counts import COUNT_SUFFIXES
from rsmdist.data.dataset import (
    PART_NAMES,
    TEST,
    TRAIN,
    VALIDATION,
    Dataset,
    Source,
    as_columns,
    part_in,
    words_in,
)
from rsmdist.data.grids import LABEL_WORDS
from rsmdist.data.locations import Listing, file_at, list_files
from rsmdist.data.matching import Finder
from rsmdist.data.pictures import is_picture
from rsmdist.data.readers import FORMATS
from rsmdist.data.sheets import is_table, read_table
from rsmdist.errors import InputError


class Layout(NamedTuple):
    data: dict[str, Any]  # a sweep file's section
    medium: str

    def read(self) -> Dataset:
        data, columns = self.data, as_columns(self.data.get("columns", {}))
        reading = {
            name: data.get(name) for name in ("train", "test", "label_separator", "encoding")
        }
        return FORMATS[data["format"]].read(
            Source(data["path"], self.medium, columns=columns, **reading)
        )


def look_at(location: str, given: dict[str, Any]) -> Layout:
    """What is `given` stays as it is."""
    data, medium = _look_at(location, given)
    settled = {name: value for name, value in given.items() if name != "columns"}
    return Layout({"format": None, "path": location} | data | settled, medium)


def _look_at(location: str, given: dict[str, Any]) -> Layout:
    if file_at(location):
        if location.lower().endswith(COUNT_SUFFIXES):
            return Layout({"format": "counts"}, "counts")
        if not (is_table(location) or location.lower().endswith((".txt", ".tab", ".gz", ".zip"))):
            raise InputError(f"{location} is neither a folder, a table nor a file of counts.")
        return _table(location, given, Finder(posixpath.dirname(location)))
    if voc.find_root(location) and given.get("format", "voc") == "voc":
        return Layout({"format": "voc"}, "images")
    if not (listing := list_files(location)).files:
        raise InputError(f"{location} holds no files.")
    names = {file.name.lower() for file in listing.files}
    if any(f"{given.get('train', 'train')}.{end}".lower() in names for end in COUNT_SUFFIXES):
        return Layout({"format": "counts"}, "counts")
    plain = _folders(listing)
    if given.get("format") in ("folders", "voc", "counts"):
        return plain
    classes = folders.from_listing(listing, Source(location, plain.medium, **plain.data)).classes
    if len(classes) < 2 or given.get("format") == "table" or "columns" in given:
        return _without_classes(location, listing, given, plain)
    with suppress(InputError):  # a file of labels goes before the names of folders
        if plain.medium == "images" and _annotated(listing):
            if len(voc.from_listing(listing, Source(location, "images")).classes) > 1:
                return Layout({"format": "voc"}, "images")
        elif any(is_table(file.name) and len(file.parts) == 1 for file in listing.files):
            data, medium = _tables(location, listing, given)
            label = as_columns(data.get("columns", {})).get("label", [])
            named = len(label) != 1 or set(words_in(label[0])) & set(LABEL_WORDS)
            if medium == plain.medium and named and _labelled(location, data, medium, listing):
                return Layout(data, medium)
    return Layout({"format": "folders"} | plain.data, plain.medium)


def _without_classes(
    location: str, listing: Listing, given: dict[str, Any], plain: Layout
) -> Layout:
    if _annotated(listing) and given.get("format") != "table" and "columns" not in given:
        return Layout({"format": "voc"}, "images")
    tables = [file for file in listing.files if is_table(file.name) and len(file.parts) <= 2]
    # A JSON file beside other files is more often a document or an annotation than a table.
    only_json = all(file.name.lower().endswith(".json") for file in tables)
    if tables and not (only_json and len(tables) > len(PART_NAMES)):
        try:
            return _tables(location, listing, given)
        except InputError:
            if not only_json or len(tables) == len(listing.files):
                raise
    tops = {file.parts[0] for file in listing.files if len(file.parts) > 1}
    loose = [file for file in listing.files if len(file.parts) == 1]
    if len(tops) == 1 and 10 * len(loose) < len(listing.files):  # as an archive unpacks
        return look_at(f"{location}/{tops.pop()}", given)
    return Layout({"format": "folders"} | plain.data, plain.medium)


def _folders(listing: Listing) -> Layout:
    tops = sorted({file.parts[0] for file in listing.files if len(file.parts) > 2})
    by_part = {part: [t for t in tops if part_in([t]) == part] for part in PART_NAMES.values()}
    lone = {part: by_part[part][0] for part in (TRAIN, TEST) if len(by_part[part]) == 1}
    data = {part: top for part, top in lone.items() if top.lower() not in PART_NAMES}
    if len(by_part[VALIDATION]) == 1 and not by_part[TEST]:
        data[TEST] = by_part[VALIDATION][0]
    pictures = sum(is_picture(file.name) for file in listing.files)
    return Layout(data, "images" if 4 * pictures >= len(listing.files) else "text")


def _annotated(listing: Listing) -> bool:
    kinds = Counter(is_picture(f.name) or f.name.lower()[-4:] for f in listing.files)
    return 0 < kinds[True] <= 10 * kinds[".xml"] and voc.has_annotations(listing)


def _tables(location: str, listing: Listing, given: dict[str, Any]) -> Layout:
    source = Source(location, "", given.get("train"), given.get("test"))
    chosen = table.tables_in(listing, source)
    data, medium = _table(next(iter(chosen)), given, Finder(location, listing))
    held_out = [name for name, part in chosen.items() if part == VALIDATION]
    if len(held_out) == 1 and TEST not in chosen.values():
        data[TEST] = held_out[0].removeprefix(f"{location}/")
    return Layout(data, medium)


def _table(location: str, given: dict[str, Any], finder: Finder) -> Layout:
    columns = as_columns(given.get("columns", {}))
    wanted = [name for names in columns.values() for name in names]
    rows = table.without_empty_rows(read_table(location, wanted, given.get("encoding")))
    data, medium = guess_columns(rows, columns, finder)
    return Layout({"format": "table"} | data, medium)


def _labelled(location: str, data: dict[str, Any], medium: str, listing: Listing) -> bool:
    """Whether a table gives classes to most of the folder's files."""
    settings = {name: data.get(name) for name in ("test", "label_separator")}
    columns = as_columns(data.get("columns", {}))
    found = table.read(Source(location, medium, columns=columns, **settings))
    most = 2 * sum(bool(item.file) for item in found.items) > len(listing.files)
    return most and len(found.classes) > 1 and not found.problems
