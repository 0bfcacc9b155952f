"""`PATH/train/CLASS/*` with `PATH/test/CLASS/*`, or `PATH/CLASS/*`."""

import unicodedata

from rsmdist.data.classes import Names, from_names
from rsmdist.data.dataset import PART_NAMES, TEST, TRAIN, UNLABELLED, UNSPLIT, Dataset, Item, Source
from rsmdist.data.locations import File, Listing, list_files
from rsmdist.data.sheets import is_table
from rsmdist.errors import InputError, some

SIDECARS = (".txt", ".md", ".xml", ".xmp", ".aae", ".yaml", ".yml", ".html", ".pdf", ".cache")


def read(source: Source) -> Dataset:
    return from_listing(list_files(source.path), source)


def from_listing(listing: Listing, source: Source) -> Dataset:
    files = listing.files
    if source.medium == "images":
        files = [f for f in files if not (f.name.lower().endswith(SIDECARS) or is_table(f.name))]
    tops = {file.parts[0] for file in files if len(file.parts) > 1}
    part_of = _parts(tops, {file.parts[0] for file in files if len(file.parts) > 2}, source)
    items, parts, merged = [], [], dict[str, None]()
    inner = _parts_inside(files) if not part_of else {}
    names: list[Names] = []
    for file in files:
        top, *rest = file.parts
        below = rest if part_of else file.parts
        if not tops or (rest and top.lower() in UNLABELLED):
            part, labelled = TRAIN if part_of or inner else UNSPLIT, False
        elif not rest or (part_of and top not in part_of):
            continue
        else:
            part = part_of.get(top) or inner.get(rest[0].lower(), UNSPLIT)
            labelled = len(below) > 1 and below[0].lower() not in UNLABELLED
        if labelled and len(below) > 2 + bool(inner):
            merged["/".join(below[: 2 + bool(inner)])] = None
        items.append(Item(file.name, file))
        names.append((unicodedata.normalize("NFC", below[0]),) if labelled else ())
        parts.append(part)
    dataset = from_names(names).of(items, parts)
    dataset.unused_files = listing.unused(item.file for item in items)
    if merged:
        dataset.notes.append(f"Folders inside a class count as that class: {some(merged)}.")
    return dataset


def _parts_inside(files: list[File]) -> dict[str, str]:
    """The part of each second folder, where all files lie as in `CLASS/train` and `CLASS/test`."""
    classed = (f.parts for f in files if f.parts[1:] and f.parts[0].lower() not in UNLABELLED)
    found = {own[1].lower(): PART_NAMES.get(own[1].lower(), UNSPLIT) for own in classed}
    return found if TRAIN in found.values() and all(found.values()) else {}


def _parts(tops: set[str], nesting: set[str], source: Source) -> dict[str, str]:
    """The part of each top folder; empty if the top folders are classes."""
    part_of = {top: PART_NAMES[top.lower()] for top in tops if top.lower() in PART_NAMES}
    others = {top.lower() for top in tops} - {*PART_NAMES, *UNLABELLED}
    if others and not (nesting & part_of.keys() or source.train or source.test):
        return {}  # as in car, plane and train
    for part, name in ((TRAIN, source.train), (TEST, source.test)):
        if name is not None:
            if not (named := [top for top in tops if top.lower() == name.strip("/").lower()]):
                raise InputError(
                    f"data.{part}: {source.path} has no folder {name}. It has {some(sorted(tops))}."
                )
            part_of = {top: p for top, p in part_of.items() if p != part}
            part_of |= dict.fromkeys(named, part)
    return part_of if TRAIN in part_of.values() or source.test else {}
