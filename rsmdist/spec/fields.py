"""From the library's declared settings to the sweep file's, where each can be an axis."""

import math
from collections.abc import Collection, Sequence
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema

from rsmdist.data.decoding import fold
from rsmdist.plugins import is_plugin
from rsmdist.plugins.plugin import PATTERN
from rsmdist.settings import Limits, Settings
from rsmdist.spec.axes import AsAxis


def lower(value: Any) -> Any:
    return fold(value).strip().removesuffix(".") if isinstance(value, str) else value


def _no_truth(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("must be a number")
    return value


Word = BeforeValidator(lower)


def checked(kind: Any) -> Any:
    """A declared type, as pydantic takes it."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):  # None is for the recipe to give
        return checked(arguments[0])
    if origin is Sequence:
        return list[str if arguments[0] is str else checked(arguments[0])]  # type: ignore[misc]
    if origin is not Annotated:
        return Annotated[kind, Word] if origin is Literal or kind is str else kind
    inner, rule = arguments
    if not isinstance(rule, Limits):
        return Annotated[inner, Word, AfterValidator(rule)]
    bounds: Any = {name: bound for name, bound in rule.bounds.items() if bound < math.inf}
    if get_origin(inner):
        length = Field(min_length=bounds.get("ge"), max_length=bounds["le"])
        return Annotated[checked(inner), length]
    finite: Any = {"allow_inf_nan": False} if inner is float else {}
    return Annotated[inner, Field(**bounds | finite), BeforeValidator(_no_truth)]


def axes_of(*classes: type[Settings], **special: Any) -> dict[str, Any]:
    """Pydantic's fields for these classes' settings. `special` has the type of some."""
    fields = {}
    for name, own in (pair for cls in classes for pair in cls.declared().items()):
        if own.meaning:
            kind = checked(own.type)
            nested = any(get_origin(part) is list for part in (kind, *get_args(kind)[:1]))
            about: Any = {"stage": own.stage} | ({"usual": own.default} if own.default else {})
            field: Any = Field([], description=own.meaning, json_schema_extra=about)
            fields[name] = special.get(name, Annotated[list[kind], AsAxis(nested)]), field  # type: ignore[valid-type]
    return fields


def named(names: Collection[str], own: bool = True) -> Any:
    """The type of a name in a table, or with `own` of a `module:name` too."""

    def check(value: str) -> str:
        if own and is_plugin(value.strip()):
            return value.strip().replace(".py:", ":")
        if lower(value) not in names:
            raise ValueError(f"must be one of {', '.join(names)}{' or module:name' * own}")
        return lower(value)

    forms = [{"enum": [*names]}] + [{"pattern": PATTERN}] * own
    return Annotated[str, AfterValidator(check), WithJsonSchema({"type": "string", "anyOf": forms})]
