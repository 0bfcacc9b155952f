"""Pictures with PASCAL VOC's XML annotations or class lists, in the challenge's layout or any other."""

import re
from collections import defaultdict
from xml.etree import ElementTree

import numpy as np

from rsmdist.data.classes import from_names, identity
from rsmdist.data.dataset import TEST, TRAIN, UNSPLIT, Dataset, Item, Source, part_in
from rsmdist.data.decoding import decode_text
from rsmdist.data.labels import IGNORE
from rsmdist.data.locations import File, Listing, is_folder, list_files, read_file
from rsmdist.data.pictures import is_picture
from rsmdist.errors import InputError, some

Marks = dict[str, int]  # one picture's, by class
FROM_VOC = {"1": 1, "-1": 0, "0": IGNORE}  # VOC writes present, absent and difficult like this


def read(source: Source) -> Dataset:
    if root := find_root(source.path):
        return _challenge(root, source)
    return from_listing(list_files(source.path), source)


def find_root(path: str) -> str | None:
    roots = (f"{path}{below}" for below in ("", "/VOC2007", "/VOCdevkit/VOC2007"))
    return next((root for root in roots if is_folder(f"{root}/JPEGImages")), None)


def _challenge(root: str, source: Source) -> Dataset:
    listing = list_files(root)
    usual = "ImageSets/Main/", "Annotations/", "JPEGImages/"
    lists, annotations, images = (_by_stem(listing, folder) for folder in usual)
    train = source.train or ("trainval" if _has_set(lists, "trainval") else "train")
    test = source.test or ("val" if train == "train" and not _has_set(lists, "test") else "test")
    rows: list[tuple[str, str, Marks]] = []
    used: list[File | None] = []

    def annotated(part: str, names: list[str]) -> None:
        if missing := [f"{name}.xml" for name in names if name not in annotations]:
            raise InputError(f"{root}/Annotations lacks {some(missing)}.")
        rows.extend((part, name, _marks(annotations[name], source)) for name in names)
        used.extend(annotations[name] for name in names)

    for part, name, chosen in ((TRAIN, train, source.train), (TEST, test, source.test)):
        suffix = f"_{name}"
        if own := {s.removesuffix(suffix): f for s, f in lists.items() if s.endswith(suffix)}:
            rows += [(part, *row) for row in _from_class_lists(own, source).items()]
            used += own.values()
        elif name in lists:
            annotated(part, list(dict.fromkeys(_lines(lists[name], source))))
            used.append(lists[name])
        elif chosen:
            raise InputError(f"data.{part}: {root}/ImageSets/Main has no list {name}.txt.")
    if not rows:
        annotated(UNSPLIT, list(annotations))
    items = [Item(images[n].name, images[n]) if n in images else Item(n) for _, n, _ in rows]
    dataset = _dataset(items, [marks for *_, marks in rows], [part for part, *_ in rows])
    dataset.unused_files = listing.unused([*used, *(item.file for item in items)])
    if missing := [item.name for item in items if not item.file]:
        dataset.problems.append(f"{root}/JPEGImages lacks {some(missing)}.")
    return dataset.take(np.flatnonzero([item.file is not None for item in items]))


def from_listing(listing: Listing, source: Source) -> Dataset:
    """Each XML file belongs to the picture of its name. Folders such as `train` give the split."""
    pictures, items, marks, parts = defaultdict(list), [], [], []
    for file in listing.files:
        if is_picture(file.name):
            pictures[_stem(file)].append(file)
            pictures[file.parts[-1].casefold()].append(file)  # as in a.jpg.xml
    used, lost = list[File | None](), []
    for file in listing.files:
        if _is_annotation(file):
            folders = set(file.parts[:-1])
            own = pictures[_stem(file)]
            nearness = [(p.parts[:-1] == file.parts[:-1], len(folders & {*p.parts})) for p in own]
            own = [p for p, near in zip(own, nearness, strict=True) if near == max(nearness)]
            if len(own) > 1:
                raise InputError(
                    f"{file.location} could belong to {some([picture.name for picture in own])}. "
                    "Put each annotation beside its picture."
                )
            if not own:
                lost.append(file.name)
                continue
            items.append(Item(own[0].name, own[0]))
            marks.append(_marks(file, source))
            parts.append(_part(own[0], source))
            used += [file, own[0]]
    if not items:
        raise InputError(
            f"{source.path} has no JPEGImages folder, and no picture with an XML file."
        )
    rest = TRAIN if set(parts) - {TRAIN, UNSPLIT} else UNSPLIT
    dataset = _dataset(items, marks, [part if part and rest else rest for part in parts])
    if ((dataset.labels == 1).sum(1) == 1).all() and (dataset.labels != IGNORE).all():
        dataset.labels = dataset.labels.argmax(1)
    dataset.unused_files = listing.unused(used)
    if lost:
        dataset.problems.append(f"{source.path} has no picture for {some(lost)}.")
    return dataset


def has_annotations(listing: Listing) -> bool:
    return any(map(_is_annotation, listing.files))


def _is_annotation(file: File) -> bool:
    xml = file.name.lower().endswith(".xml")
    return xml and b"<annotation" in read_file(file.location).replace(b"\0", b"")


def _stem(file: File) -> str:
    return file.parts[-1].rsplit(".", 1)[0].casefold()


def _part(file: File, source: Source) -> str:
    named = {source.train: TRAIN, source.test: TEST}
    own = next((named[folder] for folder in file.parts[:-1] if folder in named), UNSPLIT)
    return own or part_in(file.parts[:-1])


def _dataset(items: list[Item], marks: list[Marks], parts: list[str]) -> Dataset:
    names = from_names([(name,) for own in marks for name in own])
    classes = sorted(names.classes)
    index = {identity(name): i for i, name in enumerate(classes)}
    column = {name: index[identity(name)] for name in set().union(*marks)}
    labels = np.zeros((len(items), len(classes)), np.int8)
    for row, own in zip(labels, marks, strict=True):
        for name, mark in own.items():
            row[column[name]] = 1 if row[column[name]] == 1 else mark
    return Dataset(items, labels, classes, np.array(parts, "U10"), notes=names.notes)


def _by_stem(listing: Listing, folder: str) -> dict[str, File]:
    """Where two files share a stem, a picture goes first in JPEGImages, and last elsewhere."""
    files = [file for file in listing.files if file.name.startswith(folder)]
    files.sort(key=lambda file: is_picture(file.name) == (folder == "JPEGImages/"))
    return {file.name.removeprefix(folder).rsplit(".", 1)[0]: file for file in files}


def _has_set(lists: dict[str, File], name: str) -> bool:
    return any(stem == name or stem.endswith(f"_{name}") for stem in lists)


def _lines(file: File, source: Source) -> list[str]:
    text = decode_text(read_file(file.location), source.encoding, file.location)
    return list(filter(None, map(str.strip, text.splitlines())))


def _from_class_lists(lists: dict[str, File], source: Source) -> dict[str, Marks]:
    marks: dict[str, Marks] = defaultdict(dict)
    for label, file in lists.items():
        for line in _lines(file, source):
            fields = line.rsplit(None, 1)
            if len(fields) != 2 or fields[1] not in FROM_VOC:
                raise InputError(f"{file.location}: {line!r} is not a name and 1, 0 or -1.")
            marks[fields[0]][label] = FROM_VOC[fields[1]]
    return marks


def _marks(file: File, source: Source) -> Marks:
    data = read_file(file.location)
    declared = re.match(rb"<\?xml[^>]*encoding=.([\w-]+)", data)
    encoding = source.encoding or (declared[1].decode() if declared else None)
    try:
        stated = None if encoding and "utf" in encoding.lower() else encoding
        text = decode_text(data, stated, file.location)
        tree = ElementTree.fromstring(text.lstrip())
    except (ElementTree.ParseError, LookupError) as error:
        raise InputError(f"{file.location} is not valid XML: {error}.") from error
    marks: Marks = {}
    for thing in tree.findall("object"):
        if label := thing.findtext("name", "").strip():
            difficult = thing.findtext("difficult", "0").strip().lower() in ("1", "true")
            marks[label] = max(marks.get(label, IGNORE), IGNORE if difficult else 1)
    return marks
