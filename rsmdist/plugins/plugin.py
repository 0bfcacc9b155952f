"""One function or class of a user's. Source from beside the sweep file travels inside it."""

import hashlib
import inspect
import re
import sys
import threading
import traceback
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import lru_cache
from importlib import import_module
from importlib.abc import MetaPathFinder, SourceLoader
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import spec_from_loader
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from rsmdist.errors import InputError, WorkError
from rsmdist.plugins.sources import Files, deciding, files_for, gather, module_of

PATTERN = r"^[^\W\d]\w*(\.[^\W\d]\w*)*:[^\W\d]\w*$"
_ONE_AT_A_TIME = threading.RLock()  # users' code need not be safe in threads


def is_plugin(name: Any) -> bool:
    return isinstance(name, str) and bool(re.match(PATTERN, name))


@dataclass(frozen=True)
class Plugin:
    name: str
    digest: str  # of the code that decides what it does
    files: Files = field(default_factory=dict, compare=False, repr=False)  # none if installed
    folder: str = field(default=".", compare=False, repr=False)

    def __str__(self) -> str:
        return self.name

    @property
    def packages(self) -> set[str]:
        """The top-level names of its modules."""
        return {re.split("[.:]", name)[0] for name in (self.name, *map(module_of, self.files))}

    def stored(self) -> dict[str, Any]:
        return {"name": self.name, "digest": self.digest, "files": self.files}

    @contextmanager
    def running(self) -> Iterator[Any]:
        """Gives the function or class. Its modules can be imported in this block, and only there."""
        module, _, name = self.name.partition(":")
        with _ONE_AT_A_TIME, _importer(tuple(self.files.items()), self.folder).active():
            try:
                yield getattr(import_module(module), name)
            except (InputError, WorkError):
                raise
            except (Exception, SystemExit) as error:
                passing = isinstance(error, ImportError | OSError | MemoryError)
                raise (WorkError if passing else InputError)(self._blame(error)) from error

    def _blame(self, error: BaseException) -> str:
        frames = traceback.extract_tb(error.__traceback__)
        paths = {f"{self.folder}/{file}" for file in self.files}
        named = [f for f in frames if self.packages & set(Path(f.filename).with_suffix("").parts)]
        theirs = [frame for frame in frames if frame.filename in paths] or named
        place = f" in {theirs[-1].filename}, line {theirs[-1].lineno}" if theirs else ""
        return f"{self.name} failed{place}: {type(error).__name__}: {str(error).strip()[:500]}"


def find_plugin(name: str, folders: Sequence[Path] = (Path(),)) -> Plugin:
    """In the first of the folders that has its module, or else among the installed packages."""
    module, _, attribute = name.partition(":")
    homes = [(at, file) for at in folders for file in files_for(module) if (at / file).is_file()]
    if homes:
        folder, file = homes[0][0].absolute(), homes[0][1]
        _check_hides_nothing(module, str(folder / file))
        files = gather(module, folder)
        plugin = Plugin(name, _digest(name, *deciding(file, attribute, files)), files, str(folder))
    elif (top := module.partition(".")[0]) not in sys.modules and not _is_importable(top):
        raise InputError(
            f"{name}: there is no {module}.py beside the sweep file or in the current folder, and no such package."
        )
    else:
        plugin = Plugin(name, "")
    with plugin.running() as found:
        if not callable(found):
            raise InputError(f"{name} is neither a function nor a class.")
        if homes:
            return plugin
        version, source = str(getattr(sys.modules[top], "__version__", "")), ""
        with suppress(OSError, TypeError):  # compiled code has only its version
            source = inspect.getsource(inspect.getmodule(found) or sys.modules[module])
        return Plugin(name, _digest(name, version, source))


class Trust(NamedTuple):
    """The names whose code may run. Stored code becomes a `Plugin` that runs only through this."""

    names: Collection[str] = ()
    folder: str = "."  # where its modules seem to lie
    wholly: bool = False  # for what this very run has stored

    def admit(self, *stored: dict[str, Any]) -> list[Plugin]:
        if refused := [own for own in stored if not (self.wholly or own["name"] in self.names)]:
            self.refuse([own["name"] for own in stored], any(own["files"] for own in refused))
        for own in stored:
            if own["files"]:
                _check_hides_nothing(own["name"].partition(":")[0], "The model's own source")
        return [Plugin(own["name"], own["digest"], own["files"], self.folder) for own in stored]

    def refuse(self, names: list[str], carried: bool = False) -> None:
        names = list(dict.fromkeys([*self.names, *names]))
        source = ", some of it from the source in its model.json" * carried
        raise InputError(
            f"This model runs code{source}. If you trust where it came from, pass "
            f"{' '.join(f'--trust {name}' for name in names)}, or in Python trust={names}. "
            f"Under MLflow, set RSMDIST_TRUST='{' '.join(names)}'."
        )


NO_TRUST = Trust()


def _digest(*texts: str) -> str:
    return hashlib.sha256("\0".join(texts).encode(errors="replace")).hexdigest()[:24]


def _is_importable(top: str) -> bool:
    return any(finder.find_spec(top, None) for finder in sys.meta_path)


def _check_hides_nothing(module: str, what: str) -> None:
    """Or trusting a library's name would run other code under that name."""
    top = module.partition(".")[0]
    origin = getattr(PathFinder.find_spec(top), "origin", None) or ""
    if top in (*sys.stdlib_module_names, "rsmdist") or re.search("(site|dist)-packages", origin):
        raise InputError(f"{what} would hide the installed module {top}. Give it another name.")


class _Importer(MetaPathFinder, SourceLoader):  # type: ignore[misc]
    def __init__(self, files: Files, folder: str) -> None:
        self.files, self.folder, self.modules = dict(files), folder, dict[str, ModuleType]()
        for parent in (parent for file in files for parent in Path(file).parents[:-1]):
            self.files.setdefault(f"{parent.as_posix()}/__init__.py", "")
        self.names = {module_of(file) for file in self.files}

    def find_spec(self, name: str, *_: Any, **__: Any) -> ModuleSpec | None:
        return spec_from_loader(name, self) if name in self.names else None

    def get_filename(self, name: str) -> str:  # type: ignore[override]
        return f"{self.folder}/{next(file for file in files_for(name) if file in self.files)}"

    def get_data(self, path: str) -> Any:
        if (source := self.files.get(path.removeprefix(f"{self.folder}/"))) is None:
            raise FileNotFoundError(path)
        return source

    @contextmanager
    def active(self) -> Iterator[None]:
        """The process's own modules of these names step aside meanwhile."""
        theirs = self._taken()
        sys.modules.update(self.modules)
        sys.meta_path.insert(0, self)
        try:
            yield
        finally:
            sys.meta_path.remove(self)
            self.modules = self._taken()
            sys.modules.update(theirs)

    def _taken(self) -> dict[str, ModuleType]:
        return {name: sys.modules.pop(name) for name in self.names if name in sys.modules}


@lru_cache(16)
def _importer(files: tuple[tuple[str, str], ...], folder: str) -> _Importer:
    return _Importer(dict(files), folder)
