"""A sweep is a tree of stages, each named by a hash of everything that decides its output."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from rsmdist.store.constants import constants_for

# Raise a kind's number when its code changes its output, then run `make pins`.
VERSIONS = {
    "rows": 1,
    "labels": 1,
    "given": 1,
    "tokens": 2,
    "vocabulary": 1,
    "terms": 1,
    "projection": 2,
    "descriptors": 2,
    "samples": 1,
    "codebook": 1,
    "words": 1,
    "distances": 1,
    "matrix": 1,
    "run": 1,
    "layer": 1,
    "model": 2,
    "scores": 1,
}


def fingerprint(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]


@dataclass(frozen=True)
class Stage:
    kind: str
    key: str
    settings: dict[str, Any] = field(compare=False, repr=False)
    inputs: dict[str, "Stage"] = field(compare=False, repr=False)

    @property
    def id(self) -> str:
        """What a grid point is called, after its scores. Among 20,000, eight digits may collide."""
        return self.key[:16]

    @property
    def name(self) -> str:
        """Its place in the store. A run's layers lie together, so that each can continue another."""
        if self.kind == "layer":
            return f"{self.inputs['run'].name}/{self.settings['epochs']}"
        return f"{self.kind}/{self.key}"


def stage(kind: str, settings: dict[str, Any], /, **inputs: Stage | None) -> Stage:
    present = {role: value for role, value in inputs.items() if value is not None}
    keys = {role: value.key for role, value in present.items()}
    constants = constants_for(kind, settings.get("kind"), settings.get("objective"))
    key = fingerprint([kind, VERSIONS[kind], settings, keys, *constants])
    return Stage(kind, key, settings, present)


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


def of_kind(roots: Iterable[Stage], *kinds: str) -> list[Stage]:
    return [node for node in walk(roots) if node.kind in kinds]


def to_json(roots: Iterable[Stage]) -> list[list]:
    return [
        [n.kind, n.key, n.settings, {role: v.key for role, v in n.inputs.items()}]
        for n in walk(roots)
    ]


def from_json(nodes: list[list]) -> dict[str, Stage]:
    """By key."""
    out: dict[str, Stage] = {}
    for kind, key, settings, inputs in nodes:
        out[key] = Stage(kind, key, settings, {role: out[below] for role, below in inputs.items()})
    return out
