"""One value for each setting of a point, and a note of which were used."""

from dataclasses import fields
from typing import Any, TypeVar

from rsmdist.models.settings import override

T = TypeVar("T")


class Choices:
    """Every setting that is read becomes one of the point's params, chosen or default."""

    def __init__(self, chosen: dict[str, Any]) -> None:
        self.chosen = chosen
        self.params: dict[str, Any] = {}

    def get(self, name: str, default: Any = None) -> Any:
        value = self.chosen.get(name, default)
        if value is not None:
            self.params[name] = list(value) if isinstance(value, tuple) else value
        return value

    def fill(self, defaults: T, section: str, names: tuple[str, ...] | None = None) -> T:
        names = names or tuple(field.name for field in fields(defaults))  # type: ignore[arg-type]
        return override(
            defaults,
            **{name: self.get(f"{section}.{name}", getattr(defaults, name)) for name in names},
        )
