"""The PASCAL VOC layout, with any classes, from its class lists or its XML annotations."""

from xml.etree import ElementTree

import numpy as np

from rsmdist.data.dataset import TEST, TRAIN, UNSPLIT, Dataset, Item, Source, some
from rsmdist.data.decoding import decode_text
from rsmdist.data.locations import File, file_system, list_files, read_bytes
from rsmdist.errors import InputError

Marks = dict[str, dict[str, int]]  # by image, then by class
FROM_VOC = {"1": 1, "-1": 0, "0": -1}  # VOC writes present, absent and difficult like this


def read(source: Source) -> Dataset:
    root = find_root(source.path)
    if root is None:
        list_files(source.path)
        raise InputError(f"{source.path} has no JPEGImages folder, so it is not in the VOC layout.")
    lists = _by_stem(f"{root}/ImageSets/Main")
    train = source.train or ("trainval" if _has_set(lists, "trainval") else "train")
    test = source.test or ("val" if train == "train" and not _has_set(lists, "test") else "test")
    annotations: dict[str, File] = {}
    sets: list[tuple[str, Marks]] = []
    for part, name, chosen in ((TRAIN, train, source.train), (TEST, test, source.test)):
        if marks := _from_class_lists(lists, name):
            sets.append((part, marks))
        elif name in lists:
            annotations = annotations or _by_stem(f"{root}/Annotations")
            sets.append((part, _from_xml(_lines(lists[name]), annotations)))
        elif chosen:
            raise InputError(f"data.{part}: {root}/ImageSets/Main has no list {name}.txt.")
    if not sets:
        annotations = _by_stem(f"{root}/Annotations")
        sets = [(UNSPLIT, _from_xml(list(annotations), annotations))]
    rows = [(part, *row) for part, marks in sets for row in marks.items()]
    classes = sorted({name for _, _, marks in rows for name in marks})
    labels = np.array([[marks.get(c, 0) for c in classes] for _, _, marks in rows], np.int8)
    images = _by_stem(f"{root}/JPEGImages")
    items = [
        Item(f"JPEGImages/{images[name].parts[-1]}", images[name]) if name in images else Item(name)
        for _, name, _ in rows
    ]
    dataset = Dataset(
        items,
        labels.reshape(len(rows), len(classes)),
        classes,
        np.array([row[0] for row in rows], "U10"),
    )
    if missing := [item.name for item in items if not item.file]:
        dataset.problems.append(f"{root}/JPEGImages lacks {some(missing)}.")
    return dataset.take(np.flatnonzero([item.file is not None for item in items]))


def find_root(path: str) -> str | None:
    system, inner = file_system(path)
    for below in ("", "/VOC2007", "/VOCdevkit/VOC2007"):
        if system.isdir(f"{inner}{below}/JPEGImages"):
            return f"{path}{below}"
    return None


def _by_stem(folder: str) -> dict[str, File]:
    system, path = file_system(folder)
    files = list_files(folder) if system.isdir(path) else []
    return {"/".join(file.parts).rsplit(".", 1)[0]: file for file in files}


def _has_set(lists: dict[str, File], name: str) -> bool:
    return any(stem == name or stem.endswith(f"_{name}") for stem in lists)


def _lines(file: File) -> list[str]:
    return list(filter(None, map(str.strip, decode_text(read_bytes(file.location)).splitlines())))


def _from_class_lists(lists: dict[str, File], name: str) -> Marks:
    marks: Marks = {}
    for stem, file in lists.items():
        if stem.endswith(f"_{name}"):
            label = stem.removesuffix(f"_{name}")
            for line in _lines(file):
                fields = line.rsplit(None, 1)
                if len(fields) != 2 or fields[1] not in FROM_VOC:
                    raise InputError(f"{file.location}: {line!r} is not a name and 1, 0 or -1.")
                marks.setdefault(fields[0], {})[label] = FROM_VOC[fields[1]]
    return marks


def _from_xml(names: list[str], annotations: dict[str, File]) -> Marks:
    if missing := [f"{name}.xml" for name in names if name not in annotations]:
        raise InputError(f"The Annotations folder lacks {some(missing)}.")
    marks: Marks = {}
    for name in names:
        try:
            tree = ElementTree.fromstring(decode_text(read_bytes(annotations[name].location)))
        except ElementTree.ParseError as error:
            raise InputError(f"{annotations[name].location} is not valid XML: {error}.") from error
        marks[name] = {}
        for thing in tree.findall("object"):
            if label := thing.findtext("name", "").strip():
                difficult = thing.findtext("difficult", "0").strip().lower() in ("1", "true")
                marks[name][label] = max(marks[name].get(label, -1), -1 if difficult else 1)
    return marks
