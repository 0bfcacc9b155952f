"""`PATH/train/CLASS/*` with `PATH/test/CLASS/*`, or `PATH/CLASS/*`."""

import unicodedata

from rsmdist.data.dataset import (
    PART_NAMES,
    TEST,
    TRAIN,
    UNSPLIT,
    Dataset,
    Item,
    Source,
    from_names,
    some,
)
from rsmdist.data.locations import list_files
from rsmdist.errors import InputError

UNLABELLED = ("unlabelled", "unlabeled")
SIDECARS = (".txt", ".md", ".xml", ".json", ".csv", ".xmp", ".aae", ".yaml", ".yml", ".html")


def read(source: Source) -> Dataset:
    files = list_files(source.path)
    if source.medium == "images":
        files = [file for file in files if not file.parts[-1].lower().endswith(SIDECARS)]
    tops = {file.parts[0] for file in files if len(file.parts) > 1}
    part_of = _parts(tops, {file.parts[0] for file in files if len(file.parts) > 2}, source)
    items, names, parts, left_out = [], [], [], []
    for file in files:
        top, *rest = file.parts
        below = rest if part_of else file.parts
        if not tops or (rest and top.lower() in UNLABELLED):
            part, label = TRAIN if part_of else UNSPLIT, []
        elif not rest or (part_of and top not in part_of):
            left_out.append(top)
            continue
        else:
            part = part_of.get(top, UNSPLIT)
            has_class = len(below) > 1 and below[0].lower() not in UNLABELLED
            label = [unicodedata.normalize("NFC", below[0])] if has_class else []
        items.append(Item("/".join(file.parts), file))
        names.append(label)
        parts.append(part)
    dataset = from_names(items, names, parts)
    if left_out:
        dataset.notes.append(f"Left out, as in no class or part: {some(sorted(set(left_out)))}.")
    return dataset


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
            part_of = {top: p for top, p in part_of.items() if p != part} | dict.fromkeys(
                named, part
            )
    return part_of if TRAIN in part_of.values() or source.test else {}
