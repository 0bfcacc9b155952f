"""The stored form of everything that is learnt: a flat dict of arrays and JSON values."""

from typing import Any

Record = dict[str, Any]


def prefixed(prefix: object, record: Record) -> Record:
    return {f"{prefix}.{name}": value for name, value in record.items()}


def section(prefix: object, record: Record) -> Record:
    """The inverse of `prefixed`."""
    start = f"{prefix}."
    return {name[len(start) :]: v for name, v in record.items() if name.startswith(start)}


def split(record: Record) -> tuple[Record, Record]:
    """The arrays, and the rest."""
    arrays = {name: v for name, v in record.items() if hasattr(v, "__array_interface__") and v.ndim}
    rest = {name: value for name, value in record.items() if name not in arrays}
    return {name: v if v.flags.c_contiguous else v.copy() for name, v in arrays.items()}, rest
