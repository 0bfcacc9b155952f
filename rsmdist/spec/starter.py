"""A first sweep file, from a look at the data."""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from rsmdist.data.dataset import Dataset
from rsmdist.data.layouts import look_at
from rsmdist.data.locations import absolute, is_uri
from rsmdist.data.sheets import SUFFIX
from rsmdist.errors import InputError
from rsmdist.features.encoders import USUAL, is_installed
from rsmdist.spec.file import SHIPPED, apply_overrides, shipped, validated

SKEW = 10  # of the largest class over the smallest
_FEATURES = {
    "images": "features:\n  kind: dense-sift  # or sift: quicker, and less accurate\n",
    "text": "features:\n  kind: text\n  # language: english  # of the stemmer; only English has stop words built in\n",
    "counts": "",
}
_ENCODERS = {
    "images": "For far higher scores on photographs, write kind: pretrained{}. It downloads 90 MB.",
    "text": f"A sentence encoder helps most where labels are few{{}}. It downloads 90 MB:\n  # encoder: {USUAL['text']}",
}
_GRID = """
# A small grid that suits the data's size runs by default. In your own, a list is an axis:
# model:
#   kind: [rsm, dbn]
#   hidden: [256, 1024]
#   epochs: [10, 20, 40]
"""


def is_shipped(path: str) -> bool:
    return path in shipped() and not os.path.exists(path)


def starter(path: str, folder: Path, overrides: Sequence[str] = ()) -> str:
    """The text of a sweep file that will lie in `folder`."""
    header = f"# yaml-language-server: $schema={(SHIPPED / 'schema.json').as_uri()}\n"
    given = _given(overrides)
    if is_shipped(path):
        if given:
            raise InputError(
                f"{path} is copied as it is. Give the settings to run, or edit the copy."
            )
        return header + shipped()[path].read_text(encoding="utf-8")
    location = os.path.normpath(found) if not is_uri(found := absolute(path, Path.cwd())) else found
    data, medium = layout = look_at(location.rstrip("/") or "/", given)
    dataset = layout.read()
    stem = PurePosixPath(SUFFIX.sub(".csv", location)).stem
    name = re.sub(r"[^\w.+-]+", "-", stem).strip(".+-")[:100] or "sweep"
    near = is_uri(location) or os.path.isabs(path) or path.startswith("~")
    below = data["path"].removeprefix(location.rstrip("/"))
    typed = path.rstrip("/") + below if below else path
    data["path"] = typed if near else os.path.relpath(data["path"], folder)
    lines = "".join(f"  {key}: {_yaml(value)}\n" for key, value in data.items())
    if heading := dataset.likely_group:
        columns = data.get("columns", {}) | {"group": heading}
        lines += f"  # To keep related rows in one part:\n  # columns: {_yaml(columns)}\n"
    unaided = "perplexity" if medium == "images" else "topic_quality"
    objective = "" if dataset.classes else f"objective: {unaided}  # no row has a label\n"
    if _is_skewed(dataset):
        objective = (
            "# objective: macro_f1  # some classes are rare, and accuracy hardly counts them\n"
        )
    return f"{header}name: {_yaml(name)}\ndata:\n{lines}{_FEATURES[medium]}{_encoder(medium)}{objective}{_GRID}"


def _encoder(medium: str) -> str:
    if medium not in _ENCODERS:
        return ""
    extra = "" if is_installed() else ", after pip install '.[pretrained]'"
    return f"  # {_ENCODERS[medium].format(extra)}\n"


def _is_skewed(dataset: Dataset) -> bool:
    sizes = dataset.class_sizes(dataset.labelled)
    return (
        dataset.labels.ndim == 1
        and bool(sizes.any())
        and sizes.max() >= SKEW * sizes[sizes > 0].min()
    )


def _given(overrides: Sequence[str]) -> dict[str, Any]:
    """The settings that say how to read the data, checked."""
    raw: dict[str, Any] = {"data": {}}
    for key in apply_overrides(raw, overrides):
        if not key.startswith("data.") or key == "data.path":
            raise InputError(f"init takes settings such as data.columns.label=Topic, not {key}.")
    whole = {"name": "sweep", "data": {"format": "table", "path": "."} | raw["data"]}
    if whole["data"]["format"] != "counts":  # type: ignore[index]
        whole["features"] = {"kind": "sift"}
    return validated(whole, "init").data.model_dump(include=set(raw["data"]), exclude_none=True)


def _yaml(value: Any) -> str:
    """JSON is YAML, once the characters that YAML forbids or reads as spaces are spelt out."""
    text = json.dumps(value, ensure_ascii=False)
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
