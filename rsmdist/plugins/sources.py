"""The Python files beside a sweep file that a module needs, and the part that one name needs."""

import ast
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.util import decode_source, resolve_name
from pathlib import Path

from rsmdist.errors import InputError

MAX_SOURCE = 8 * 2**20  # characters, of all files together
Files = dict[str, str]  # sources by relative path


def files_for(module: str) -> list[str]:
    """Where a module may be, in Python's order."""
    path = module.replace(".", "/")
    return [f"{path}/__init__.py", f"{path}.py"]


def module_of(file: str) -> str:
    return file.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def gather(module: str, folder: Path) -> Files:
    """The module, and all that it imports from the same folder."""
    files, waiting = Files(), [*_with_parents(module)]
    while waiting:
        if (file := waiting.pop()) not in files and (folder / file).is_file():
            try:
                files[file] = decode_source((folder / file).read_bytes())
                waiting += _imported(file, ast.parse(files[file]).body)
            except (SyntaxError, ValueError) as error:
                line, reason = getattr(error, "lineno", None) or 1, getattr(error, "msg", error)
                raise InputError(f"{folder / file}, line {line}: {reason}.") from None
            if sum(map(len, files.values())) > MAX_SOURCE:
                raise InputError(
                    f"{module} and its imports are over the limit of {MAX_SOURCE >> 20} MiB of "
                    "source. Install it as a package on every node."
                )
    return files


def deciding(file: str, name: str, files: Files) -> list[str]:
    """The code that `name` can reach, without comments or layout. Other files count whole."""
    trees = {path: _parsed(source) for path, source in files.items()}
    reach = {path: {*_imported(path, tree.body)} & files.keys() for path, tree in trees.items()}
    for path in files:  # from here on, what each imports by way of others too
        for own in reach.values():
            own |= reach[path] if path in own else set()
    acting = {path for path, tree in trees.items() if any(_acts(s) for s in tree.body)}
    acting |= {path for path in files if reach[path] & acting}
    statements, wanted, kept, before = trees[file].body, {name}, list[ast.stmt](), -1
    while len(kept) > before:
        before, everything = len(kept), wanted & {"globals", "eval", "exec", "modules"}
        kept = [
            own
            for own in statements
            if everything
            or _acts(own)
            or _names(own) & {"*", *wanted}
            or acting & {*_imported(file, [own])}
        ]
        nodes = [node for own in kept for node in ast.walk(own)]
        wanted |= {node.id for node in nodes if isinstance(node, ast.Name)}
        wanted |= {"modules" for node in nodes if getattr(node, "attr", "") == "modules"}
    near = {*_with_parents(module_of(file)), *_imported(file, kept)} & files.keys() - {file}
    others = near.union(*(reach[path] for path in near))
    return [*map(ast.unparse, kept), *(ast.unparse(trees[path]) for path in sorted(others))]


def _parsed(source: str) -> ast.Module:
    """Without docstrings."""
    for node in ast.walk(tree := ast.parse(source)):
        if isinstance(node, ast.Module | ast.FunctionDef | ast.ClassDef) and ast.get_docstring(
            node
        ):
            del node.body[0]
    return tree


def _acts(statement: ast.stmt) -> bool:
    """Whether running it may do more than bind a name."""
    match statement:
        case ast.FunctionDef() | ast.ClassDef():
            return bool(statement.decorator_list)
        case ast.Import() | ast.ImportFrom():
            return False
        case ast.Assign(targets=[ast.Name()]) | ast.AnnAssign(target=ast.Name()):
            return any(isinstance(node, ast.Call | ast.NamedExpr) for node in ast.walk(statement))
    return not ast.unparse(statement).startswith("if __name__ == '__main__':")


def _names(statement: ast.stmt) -> set[str]:
    """Those that a plain definition binds."""
    match statement:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            return {name}
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            return {name}
        case ast.Import() | ast.ImportFrom():
            return {(own.asname or own.name).partition(".")[0] for own in statement.names}
    return set()


def _with_parents(module: str) -> Iterator[str]:
    while module and not f"{module}.".startswith("rsmdist."):
        yield from files_for(module)
        module = module.rpartition(".")[0]


def _imported(file: str, statements: Iterable[ast.stmt]) -> list[str]:
    """The files that these statements may import."""
    package, modules = file.rpartition("/")[0].replace("/", "."), []
    for node in (node for statement in statements for node in ast.walk(statement)):
        if isinstance(node, ast.Import):
            modules += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):  # running it names the line
                home = resolve_name("." * node.level + (node.module or ""), package)
                modules += [f"{home}.{alias.name}" for alias in node.names]
    return [found for module in modules for found in _with_parents(module)]
