"""Spans of time as people type them: `90s`, `10 min`, `1h30m`."""

import re
from typing import Any

UNITS = {
    "seconds": 1,
    "secs": 1,
    "minutes": 60,
    "mins": 60,
    "hours": 3600,
    "hrs": 3600,
    "days": 86400,
}
_PART = r"\s*(\d{1,9}(?:\.\d+)?)\s*([a-z]+)\s*"


def seconds_in(value: Any) -> float:
    text, total = str(value).lower(), 0.0
    for number, unit in re.findall(_PART, text) if re.fullmatch(f"({_PART}){{1,4}}", text) else ():
        sizes = (size for name, size in UNITS.items() if name.startswith(unit))
        total += float(number) * next(sizes, float("nan"))
    if not total > 0:
        raise ValueError("must be a time with its unit, such as 90s, 10m or 1h30m")
    return total
