"""How a setting is declared, once: the sweep file, its manual page and the estimators read that."""

import math
import operator
from collections.abc import Callable
from dataclasses import MISSING, dataclass, field, fields, replace
from functools import cache
from typing import Annotated, Any, ClassVar, NamedTuple, Self, cast, dataclass_transform

from rsmdist.plugins import Plugin, find_plugin


class Limits:
    """On a number, or on a list's length, under pydantic's names: `ge`, `gt`, `le` and `lt`."""

    def __init__(self, **bounds: float) -> None:
        self.bounds = bounds

    def allow(self, value: float) -> bool:
        return all(getattr(operator, name)(value, bound) for name, bound in self.bounds.items())

    def __str__(self) -> str:
        words = {"ge": "at least", "gt": "above", "le": "at most", "lt": "below"}
        return " and ".join(f"{words[name]} {bound:,}" for name, bound in self.bounds.items())


Count = Annotated[int, Limits(ge=1, le=10**9)]
Whole = Annotated[int, Limits(ge=0, le=10**9)]
Positive = Annotated[float, Limits(gt=0, lt=math.inf)]
Amount = Annotated[float, Limits(ge=0, lt=math.inf)]
Share = Annotated[float, Limits(ge=0, lt=1)]


def setting(meaning: str = "", *, default: Any = MISSING, stage: str = "") -> Any:
    """A field that users can set. Without a meaning, it is one that another class declares."""
    return field(default=default, metadata={"meaning": meaning, "stage": stage})


class Declared(NamedTuple):
    name: str  # dotted, as in the sweep file
    type: Any  # a `Limits`, or a function that checks a text, may annotate it
    default: Any
    meaning: str
    stage: str


@dataclass_transform(kw_only_default=True, frozen_default=True, field_specifiers=(setting,))
class Settings:
    """All that decides one stage. Fields without `setting` are the recipe's alone."""

    section: ClassVar[str]  # of the sweep file
    stage: ClassVar[str]  # the first one that a change computes again

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True, kw_only=True)(cls)

    @classmethod
    @cache
    def declared(cls) -> dict[str, Declared]:
        return {
            own.name: Declared(
                f"{cls.section}.{own.name}",
                own.type,
                None if own.default is MISSING else own.default,
                own.metadata["meaning"],
                own.metadata["stage"] or cls.stage,
            )
            for own in fields(cast(Any, cls))
            if own.metadata
        }

    def but(self, **changes: Any) -> Self:
        """With every change that is not None."""
        return replace(cast(Any, self), **{n: v for n, v in changes.items() if v is not None})

    def stored(self) -> dict[str, Any]:
        return {name: stored(value) for name, value in vars(self).items()}

    @classmethod
    def restored(cls, values: dict[str, Any]) -> Self:
        """An earlier release may have stored other fields."""
        kinds = {own.name: own.type for own in fields(cast(Any, cls))}
        return cls(**{n: restored(kinds[n], v) for n, v in values.items() if n in kinds})


def stored(value: Any) -> Any:
    """As JSON, and as a stage's key holds it."""
    if isinstance(value, Plugin):
        return value.digest
    return value.stored() if isinstance(value, Settings) else value


def restored(kind: Any, value: Any) -> Any:
    kind = getattr(kind, "__args__", [kind])[0]  # without `| None`
    nested = isinstance(value, dict) and isinstance(kind, type) and issubclass(kind, Settings)
    return kind.restored(value) if nested else value


class Choices:
    """A user's values by dotted name. Each setting that is read joins `params`, chosen or not."""

    def __init__(self, chosen: dict[str, Any], find: Callable[[str], Plugin] = find_plugin) -> None:
        self.chosen, self.find = chosen, find
        self.params: dict[str, Any] = {}

    def get(self, name: str, default: Any = None) -> Any:
        value = self.chosen.get(name, default)
        if value is not None:
            self.params[name] = list(value) if isinstance(value, tuple) else value
        return value

    def fill[S: Settings](self, defaults: S, *unused: str) -> S:
        """Reads all of a class's settings but those that are `unused`."""
        own = ((name, found) for name, found in defaults.declared().items() if name not in unused)
        return defaults.but(**{n: self.get(found.name, getattr(defaults, n)) for n, found in own})

    def over[S: Settings](self, defaults: S) -> S:
        """Reads a setting only when it is asked for."""
        return cast(S, _Reader(self, defaults))


class _Reader:
    def __init__(self, choices: Choices, defaults: Settings) -> None:
        self._choices, self._defaults = choices, defaults

    def __getattr__(self, name: str) -> Any:
        declared = self._defaults.declared()[name]
        return self._choices.get(declared.name, getattr(self._defaults, name))
