"""Settings with several values: a list of choices, or a range to draw from."""

from dataclasses import dataclass
from typing import Any

from pydantic import GetCoreSchemaHandler, GetJsonSchemaHandler
from pydantic_core import core_schema

DISTRIBUTIONS = ("uniform", "loguniform", "randint", "lograndint")
MAX_CHOICES = 10_000


@dataclass(frozen=True)
class Range:
    """Both ends are included. Whole-number settings get whole numbers."""

    low: float
    high: float
    log: bool


Space = dict[str, list | Range]  # one block's axes, by dotted name


@dataclass(frozen=True)
class AsAxis:
    """Lets a list field take one value, a list or a range. With `nested`, one value is a list."""

    nested: bool = False
    ranges: bool = True

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> Any:
        return core_schema.no_info_wrap_validator_function(self.validate, handler(source))

    def __get_pydantic_json_schema__(self, schema: Any, handler: GetJsonSchemaHandler) -> Any:
        many = handler(schema)
        forms = [many["items"], many] + ([many["items"]["items"]] if self.nested else [])
        if self.ranges and many["items"].get("type", "integer") in ("integer", "number"):
            ends = {"type": "array", "items": {"type": "number"}, "minItems": 2, "maxItems": 2}
            names = dict.fromkeys(DISTRIBUTIONS, ends)
            forms.append({"type": "object", "properties": names, "additionalProperties": False})
        return {"anyOf": forms}

    def validate(self, value: Any, validate: Any) -> Any:
        if isinstance(value, dict) and not self.nested:
            return self._range(value, validate)
        values = list(value) if isinstance(value, list | tuple) else [value]
        if self.nested and not any(isinstance(inner, list | tuple) for inner in values):
            values = [values]
        elif self.nested:
            values = [inner if isinstance(inner, list | tuple) else [inner] for inner in values]
        if not 0 < len(values) <= MAX_CHOICES:
            raise ValueError(f"must have from 1 to {MAX_CHOICES:,} values")
        return list({repr(choice): choice for choice in validate(values)}.values())

    def _range(self, value: dict, validate: Any) -> Range:
        if not self.ranges:
            raise ValueError("takes a value or a list, and no range")
        name, ends = next(iter(value.items()), ("", ()))
        pair = isinstance(ends, list | tuple) and len(ends) == 2
        if pair and len(value) == 1 and name in DISTRIBUTIONS:
            low, high = validate(list(ends))
            numbers = type(low) in (int, float) and type(high) is type(low)
            if numbers and low < high and (low > 0 or "log" not in name):
                return Range(low, high, "log" in name)
        raise ValueError(
            "must be a value, a list, or a range such as {loguniform: [1e-4, 1e-2]} or {uniform: [0, 0.5]}"
        )
