"""Grid points and their settings, as people read them."""

from collections import defaultdict
from typing import Any

from rsmdist.features.encoders import EMBEDDING
from rsmdist.results.rows import Row

MEMBERS = "model.members"  # of a blend, in words


def varying(rows: list[Row]) -> list[str]:
    """The params that tell rows apart, the kind first."""
    values = defaultdict(set)
    for row in rows:
        for name, value in row.params.items():
            values[name].add(repr(value))
    names = {name for name, seen in values.items() if len(seen) > 1}
    by_kind = defaultdict(list)
    for row in rows:
        wordless = show(row.params.get("model.wings")) == EMBEDDING  # and so without their settings
        by_kind[row.params["model.kind"], wordless].append(set(row.params))
    for alike in by_kind.values():  # set in one block, derived in another
        names |= set.union(*alike) - set.intersection(*alike)
    if len({wordless for _, wordless in by_kind}) > 1:
        names.add("model.wings")
    order = ["model.kind", "model.hidden", "model.epochs", "model.learning_rate"]
    rank = {name: ((order + [name]).index(name), name == "seed", name) for name in names}
    return ["model.kind", *sorted(names - {"model.kind", MEMBERS}, key=rank.__getitem__)]


def short_name(param: str) -> str:
    if param == "features.kind":
        return "features"
    return param.removeprefix("model.").removeprefix("features.").replace("learning_rate", "lr")


def show(value: Any) -> str:
    if isinstance(value, list):
        return "-".join(map(show, value))
    if isinstance(value, dict) and value.get("source") == EMBEDDING:
        return EMBEDDING
    if isinstance(value, dict):
        return ":".join(map(show, value.values()))
    if isinstance(value, float):
        return f"{value:g}"
    return str(value).lower() if isinstance(value, bool) else str(value)


def label(row: Row, names: list[str]) -> str:
    """Such as `rsm hidden=512 epochs=20`."""
    params = row.resolved
    settings = (f"{short_name(n)}={show(params[n])}" for n in names[1:] if n in params)
    return " ".join([params["model.kind"], *settings])
