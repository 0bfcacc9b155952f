"""A sweep is a tree of stages, each named by a hash of everything that decides its output."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from inspect import get_annotations
from typing import Any, ClassVar, dataclass_transform

from rsmdist.plugins import Plugin
from rsmdist.settings import restored, stored
from rsmdist.store.constants import constants_for

VERSIONS: dict[str, int] = {}  # by kind, as each class of stage states


def fingerprint(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]


@dataclass_transform(kw_only_default=True, eq_default=False, frozen_default=True)
class Stage:
    """A subclass declares its settings and input stages as fields, and all go into its key.

    A field at its default is left out, so that adding one changes no key.
    """

    kind: ClassVar[str]
    flat: ClassVar[tuple[str, ...]] = ()  # fields whose own fields are stored in their place
    _kinds: ClassVar[dict[str, type[Stage]]] = {}

    def __init_subclass__(cls, version: int = 1) -> None:
        """Raise a kind's version when its code changes its output, then run `make pins`."""
        cls.kind = cls.__name__.removesuffix("Stage").lower()
        cls._kinds[cls.kind], VERSIONS[cls.kind] = cls, version

    def __init__(self, **values: Any) -> None:
        vars(self).update(values)
        self.inputs = {role: v for role, v in values.items() if isinstance(v, Stage)}
        self.settings: dict[str, Any] = {}  # as JSON
        for name, value in values.items():
            if name not in self.inputs and value != getattr(type(self), name, ...):
                self.settings |= stored(value) if name in self.flat else {name: stored(value)}
        keys = {role: value.key for role, value in self.inputs.items()}
        topics = self.kind, self.settings.get("kind"), self.settings.get("objective")
        own = [self.kind, VERSIONS[self.kind], self.settings, keys, *constants_for(*topics)]
        self.key: str = fingerprint(own)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Stage) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)

    def __repr__(self) -> str:
        return f"{self.kind}/{self.key}"

    @property
    def id(self) -> str:
        """What a grid point is called, after its scores. Among 20,000, eight digits may collide."""
        return self.key[:16]

    @property
    def name(self) -> str:
        """Its place in the store."""
        return repr(self)

    def numbered(self, role: str) -> list[Any]:
        """The inputs `ROLE0`, `ROLE1` and so on."""
        return [stage for name, stage in self.inputs.items() if name.startswith(role)]

    @property
    def plugins(self) -> list[Plugin]:
        values = [*vars(self).values(), *(getattr(vars(self)[n], "code", None) for n in self.flat)]
        return [value for value in values if isinstance(value, Plugin)]

    @classmethod
    def unflattened(cls, settings: dict[str, Any]) -> dict[str, Any]:
        """The `flat` fields, from stored settings."""
        return {}


def walk(roots: Iterable[Stage]) -> Iterator[Stage]:
    """Each stage once, after its inputs."""
    seen: set[Stage] = set()

    def visit(node: Stage) -> Iterator[Stage]:
        if node not in seen:
            seen.add(node)
            for below in node.inputs.values():
                yield from visit(below)
            yield node

    for root in roots:
        yield from visit(root)


def of_kind[S: Stage](roots: Iterable[Stage], *kinds: type[S]) -> list[S]:
    return [node for node in walk(roots) if isinstance(node, kinds)]


def plugins_in(roots: Iterable[Stage]) -> list[Plugin]:
    return list(dict.fromkeys(plugin for node in walk(roots) for plugin in node.plugins))


def to_json(roots: Iterable[Stage]) -> list[list]:
    keys = {node: {role: own.key for role, own in node.inputs.items()} for node in walk(roots)}
    return [[node.kind, node.key, node.settings, inputs] for node, inputs in keys.items()]


def from_json(nodes: list[list], plugins: Iterable[Plugin]) -> dict[str, Any]:
    """By key. Each keeps the key and settings that it was stored with, by whichever release."""
    out: dict[str, Stage] = {}
    code = {plugin.digest: plugin for plugin in plugins}
    for kind, key, settings, roles in nodes:
        cls, inputs = Stage._kinds[kind], {role: out[below] for role, below in roles.items()}
        values = settings | {n: code[settings[n]] for n in ("code", "measure") if n in settings}
        own = {n: restored(t, values[n]) for n, t in get_annotations(cls).items() if n in values}
        out[key] = cls.__new__(cls)
        vars(out[key]).update(own | cls.unflattened(values) | inputs)
        vars(out[key]).update(key=key, settings=settings, inputs=inputs)
    return out
