"""Reading a sweep file with its overrides, and saying plainly what is wrong with it."""

import difflib
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.events import CollectionEndEvent, CollectionStartEvent

from rsmdist.data.decoding import decode_text, fold, unfenced
from rsmdist.data.locations import absolute, read_file
from rsmdist.errors import InputError, redact
from rsmdist.spec.schema import Sweep

MAX_BYTES, MAX_NESTING, MAX_VALUES = 256 * 1024, 12, 100_000
_PACKAGE = Path(__file__).parents[1]
SHIPPED = _PACKAGE / "sweeps" if (_PACKAGE / "sweeps").is_dir() else _PACKAGE.parent / "sweeps"


def shipped() -> dict[str, Path]:
    paths = sorted(SHIPPED.rglob("*.yaml"))
    return {path.relative_to(SHIPPED).with_suffix("").as_posix(): path for path in paths}


def load(source: str | os.PathLike | Mapping, overrides: Iterable[str] = ()) -> Sweep:
    """From a file, the name of a shipped one, or a dict. Paths come out absolute."""
    if isinstance(source, Mapping):
        origin, base, raw = "sweep", Path.cwd(), _plain(source, "sweep", [MAX_VALUES])
    else:
        path = _find(source)
        origin = str(source)
        base = path.parent
        raw = _parse(unfenced(decode_text(path.read_bytes(), name=str(source))), str(source))
    if not isinstance(raw, dict):
        raise InputError(f"{origin} must hold settings such as name: and data:.")
    bases = dict.fromkeys(("data.path", "store", "features.stop_list"), base)
    for key in apply_overrides(raw, overrides):
        bases |= {name: Path.cwd() for name in bases if f"{name}.".startswith(f"{key}.")}
    sweep = validated(raw, origin).beside(base)
    if sweep.data.path:
        sweep.data.path = absolute(sweep.data.path, bases["data.path"])
    if sweep.store:
        sweep.store = absolute(sweep.store, bases["store"])
    for features in (sweep.features, *(block.features for block in sweep.model)):
        for words in features.stop_list:
            if len(words) == 1 and words[0].lower().endswith(".txt"):
                data = read_file(absolute(words[0], bases["features.stop_list"]))
                words[:] = decode_text(data).split()
    return sweep


def apply_overrides(raw: dict, overrides: Iterable[str]) -> list[str]:
    """Gives the keys that were set."""
    keys = []
    for override in [overrides] if isinstance(overrides, str) else overrides:
        key, equals, value = override.partition("=")
        head, params, name = re.split(r"(?i)(\.params\.|$)", key.strip(), maxsplit=1)
        if not equals or not (key := (head + params).lower() + name):
            raise InputError(
                f"{override!r} is not an override. Write key=value, as in model.hidden=512."
            )
        literal = key in ("data.path", "store", "name", "tracking.uri", "data.label_separator")
        exact = "params" in (path := key.split("."))
        _assign(raw, path, value if literal else _parse(value, redact(override), exact), key)
        keys.append(key)
    return keys


def validated(raw: dict, origin: str) -> Sweep:
    try:
        return Sweep.model_validate(raw)
    except ValidationError as error:
        messages = dict.fromkeys(f"{origin}: {_explain(own)}" for own in error.errors()[:10])
        raise InputError(redact("\n".join(messages))) from None


def _find(source: str | os.PathLike) -> Path:
    path = Path(os.path.expanduser(source))
    if not path.exists():
        path = shipped().get(str(source).removeprefix("sweeps/").removesuffix(".yaml"), path)
    if not path.is_file():
        raise InputError(
            f"{source} is not a file. `rsmdist init PATH` writes a sweep file for your data."
        )
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{source} is over the limit of {MAX_BYTES // 1024} KiB for a sweep file.")
    return path.absolute()


def _parse(text: str, origin: str, exact: bool = False) -> Any:
    """YAML 1.2, in which 3e-4 is a number, `no` is a word and a repeated key is an error."""
    text = re.sub("[\xa0\u2007\u202f\u3000]", " ", text)  # as copied from a page
    try:
        depth = 0
        for event in YAML(typ="safe", pure=True).parse(text):
            depth += isinstance(event, CollectionStartEvent) - isinstance(event, CollectionEndEvent)
            if depth > MAX_NESTING:
                raise InputError(
                    f"{origin} is nested deeper than the limit of {MAX_NESTING} levels."
                )
        return _plain(YAML(typ="safe", pure=True).load(text), origin, [MAX_VALUES], exact=exact)
    except MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        problem = str(error.problem).split(" with value")[0]
        if "'\\t'" in problem:
            problem = "it has a tab, and YAML needs spaces"
        raise InputError(f"{origin}, line {line} is not valid YAML: {problem}.") from None
    except (YAMLError, ValueError, TypeError) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(f"{origin} is not valid YAML: {str(error).splitlines()[0]}.") from None


def _plain(value: Any, origin: str, budget: list[int], depth: int = 0, exact: bool = False) -> Any:
    """A copy with aliases written out, keys in lower case, and dates and paths as text.

    Below `params`, keys stay `exact`: a classifier's `C` is not `c`.
    """
    budget[0] -= 1
    if budget[0] < 0 or depth > MAX_NESTING:
        raise InputError(
            f"{origin} is over the limit of {MAX_VALUES:,} values or {MAX_NESTING} levels."
        )
    if isinstance(value, Mapping):
        pairs = ((k if exact else fold(str(k)).strip(), v) for k, v in value.items())
        out = {k: _plain(v, origin, budget, depth + 1, exact or k == "params") for k, v in pairs}
        if len(out) < len(value):
            raise InputError(
                f"{origin} has a setting twice, in different letter case: {', '.join(map(str, value))}."
            )
        return out
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple | range):
        return [_plain(inner, origin, budget, depth + 1, exact) for inner in value]
    return value if value is None or isinstance(value, str | int | float) else str(value)


def _assign(node: Any, path: list[str], value: Any, key: str) -> None:
    """On a list of blocks, a number picks one of them, and a name sets it in all."""
    head, *rest = path
    if isinstance(node, list) and not head.isdigit():
        for block in node:
            _assign(block, path, value, key)
    elif isinstance(node, list) and rest and int(head) < len(node):
        _assign(node[int(head)], rest, value, key)
    elif not isinstance(node, dict):
        raise InputError(f"{key} is not a setting that an override can reach.")
    elif rest:
        node[head] = node.get(head) or {}
        _assign(node[head], rest, value, key)
    else:
        node[head] = value


def _explain(problem: Any) -> str:
    names = [part for part in problem["loc"] if isinstance(part, str) and part != "[key]"]
    setting, value = ".".join(names), problem["input"]
    if problem["type"] == "extra_forbidden":
        return f"{setting} is not a setting. {_suggest(setting, names)}"
    if problem["type"] == "missing":
        return f"{setting} is required."
    if problem["type"] == "string_pattern_mismatch":
        return f"{setting} may hold up to 100 letters, digits, spaces and . + - _, not {value!r}."
    if problem["type"] == "model_type":
        return f"{setting} must be a block of settings, not {value!r}."
    message = problem["msg"].removeprefix("Value error, ").split(", unable")[0]
    message = message.replace("Input should", "must")
    if not setting or message.endswith("."):
        return f"{setting}: {message}" if setting else message
    return f"{setting} {message}, not {repr(value)[:80]}."


def _suggest(setting: str, names: list[str]) -> str:
    known = dict(settings_of(Sweep))
    parent = ".".join(names[:-1])
    siblings = [name for name in known if name.rpartition(".")[0] == parent]
    close = difflib.get_close_matches(names[-1], [name.rpartition(".")[2] for name in siblings], 1)
    elsewhere = [name for name in known if name.rpartition(".")[2] == names[-1] or name == setting]
    if close or elsewhere:
        return f"Did you mean {'.'.join([*names[:-1], close[0]]) if close else min(elsewhere, key=len)}?"
    return f"Choose from {', '.join(name.rpartition('.')[2] for name in siblings)}."


def settings_of(section: type[BaseModel], prefix: str = "") -> Iterable[tuple[str, Any]]:
    """Every setting's dotted name and its pydantic field."""
    for name, field in sorted(section.model_fields.items(), key=lambda pair: pair[0] != "kind"):
        yield prefix + name, field
        kind = field.annotation
        while get_args(kind):
            kind = get_args(kind)[0]
        if isinstance(kind, type) and issubclass(kind, BaseModel):
            yield from settings_of(kind, f"{prefix}{name}.")
