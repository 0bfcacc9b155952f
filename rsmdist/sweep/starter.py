"""A first sweep file, from a look at the data."""

import json
import os
import re
from pathlib import Path, PurePosixPath
from typing import Any

from rsmdist.data import table, voc
from rsmdist.data.counts import COUNT_SUFFIXES
from rsmdist.data.dataset import PART_NAMES, TEST, VALIDATION, Source, some
from rsmdist.data.decoding import IMAGE_SUFFIXES
from rsmdist.data.locations import absolute, file_at, is_uri, list_files
from rsmdist.data.readers import READERS
from rsmdist.errors import InputError
from rsmdist.sweep.file import SHIPPED, shipped

LABEL_WORDS = (
    "label",
    "category",
    "categories",
    "class",
    "sentiment",
    "topic",
    "tag",
    "queue",
    "type",
    "intent",
)
_FEATURES = {
    "images": "features:\n  kind: dense-sift  # or sift: quicker, and less accurate\n",
    "text": "features:\n  kind: text\n  # language: english  # of the stemmer; only English has stop words built in\n",
    "counts": "",
}
_GRID = """
# A small grid that suits the data's size runs by default. In your own, a list is an axis:
# model:
#   kind: [rsm, dbn]
#   hidden: [256, 1024]
#   epochs: [10, 20, 40]
"""


def starter(path: str, folder: Path) -> str:
    """The text of a sweep file that will lie in `folder`."""
    header = f"# yaml-language-server: $schema={(SHIPPED / 'schema.json').as_uri()}\n"
    if path in shipped() and not os.path.exists(path):
        return header + shipped()[path].read_text(encoding="utf-8")
    location = os.path.normpath(found) if not is_uri(found := absolute(path, Path.cwd())) else found
    data, medium = _look_at(location)
    source = Source(location, medium, **{name: v for name, v in data.items() if name != "format"})
    labelled = READERS[data["format"]](source).classes
    name = re.sub(r"[^\w.+-]+", "-", PurePosixPath(location).stem).strip(".+-")[:100] or "sweep"
    near = is_uri(location) or os.path.isabs(path) or path.startswith("~")
    data = {
        "format": data["format"],
        "path": path if near else os.path.relpath(location, folder),
    } | data
    lines = "".join(
        f"  {key}: {json.dumps(value, ensure_ascii=False)}\n" for key, value in data.items()
    )
    objective = "" if labelled else "objective: perplexity  # no row has a label\n"
    return f"{header}name: {json.dumps(name, ensure_ascii=False)}\ndata:\n{lines}{_FEATURES[medium]}{objective}{_GRID}"


def _look_at(location: str) -> tuple[dict[str, Any], str]:
    """The `data` section without its path, and the medium."""
    if file_at(location):
        if location.lower().endswith(COUNT_SUFFIXES):
            return {"format": "counts"}, "counts"
        if not location.lower().endswith((*table.TABLE_SUFFIXES, ".txt", ".json", ".xlsx", ".xls")):
            raise InputError(f"{location} is neither a folder, a table nor a file of counts.")
        return _look_at_table(location)
    if voc.find_root(location):
        return {"format": "voc"}, "images"
    files = list_files(location)
    names = ["/".join(file.parts).lower() for file in files]
    if not names:
        raise InputError(f"{location} holds no files.")
    if any(f"train.{suffix}" in names for suffix in COUNT_SUFFIXES):
        return {"format": "counts"}, "counts"
    tables = [name for name in names if name.endswith(table.TABLE_SUFFIXES) and "/" not in name]
    if tables and len({name.split("/")[0] for name in names if "/" in name}) < 2:
        raise InputError(
            f"{location} has no folder for each class. If {some(tables)} holds the labels, give that file."
        )
    data = {"format": "folders"}
    tops = {file.parts[0] for file in files if len(file.parts) > 2}
    for part in ("train", "test"):
        if (
            len(
                named := [
                    top for top in tops if re.search(rf"[\W_]{part}$|^{part}[\W_]", top.lower())
                ]
            )
            == 1
        ):
            data[part] = named[0]
    parts = {PART_NAMES.get(top.lower()): top for top in tops}
    if VALIDATION in parts and TEST not in parts:
        data.setdefault("test", parts[VALIDATION])
    images = sum(name.endswith(IMAGE_SUFFIXES) for name in names)
    return data, "images" if 3 * images >= len(names) else "text"


def _look_at_table(location: str) -> tuple[dict[str, Any], str]:
    """Where the headings are the user's own, the longest cells are the text."""
    rows = [row for _, row in table.read_rows(location)]
    headings = {heading: None for row in rows for heading in row if heading}
    cells = {name: [row[name] for row in rows if row.get(name)] for name in headings}
    cells = {name: values for name, values in cells.items() if values}
    if not cells:
        raise InputError(f"{location} has no rows below its header.")
    pictures = [
        name
        for name, values in cells.items()
        if str(values[0]).strip().lower().endswith(IMAGE_SUFFIXES)
    ]
    longest = max(cells, key=lambda name: sum(len(str(cell)) for cell in cells[name]))
    if len(longest) > 60 or longest.endswith(IMAGE_SUFFIXES):
        raise InputError(
            f"{location} seems to have no header. Put a line such as text,label at its top."
        )
    images = "path" in pictures or (bool(pictures) and "text" not in cells)
    role = "path" if images or ("path" in cells and "text" not in cells) else "text"
    columns = {role: role if role in cells else pictures[0] if images else longest}
    others = [name for name in cells if name not in (columns[role], "split")]
    likely = [name for name in table.NAMES["label"] if name in others]
    likely += [
        name
        for word in LABEL_WORDS
        for name in others
        if re.search(rf"(?<![a-z]){word}(s|es)?(?![a-z])", name)
    ]
    few = [name for name in others if 1 < len(set(map(str, cells[name]))) <= len(cells[name]) / 3]
    if not likely and len(few) > 1:
        raise InputError(
            f"{location}: the labels could be in {some(few)}. Head that column `label`."
        )
    data: dict[str, Any] = {"format": "table"}
    if likely or few:
        columns["label"] = (likely or few)[0]
        if table.comma_separated(table.split_labels(cells[columns["label"]], "none")):
            data["label_separator"] = ","
    if own := {role: name for role, name in columns.items() if name not in table.NAMES[role]}:
        data["columns"] = own
    return data, "images" if images else "text"
