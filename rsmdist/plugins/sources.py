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
    statements = ast.parse(files[file]).body
    wanted, kept, before = {name}, list[ast.stmt](), -1
    while len(kept) > before:
        before = len(kept)
        everything = wanted & {"globals", "eval", "exec", "__name__"}
        kept = [s for s in statements if everything or _matters(s, wanted)]
        wanted |= {node.id for s in kept for node in ast.walk(s) if isinstance(node, ast.Name)}
    others, waiting = dict[str, str](), [*_with_parents(module_of(file)), *_imported(file, kept)]
    while waiting:
        if (other := waiting.pop()) in files and other not in others and other != file:
            others[other] = ast.unparse(tree := ast.parse(files[other]))
            waiting += _imported(other, tree.body)
    lines = [*map(ast.unparse, kept), *(others[other] for other in sorted(others))]
    imported_back = any(file in _imported(other, ast.parse(files[other]).body) for other in others)
    return lines + [ast.unparse(ast.Module(statements, []))] * imported_back


def _matters(statement: ast.stmt, wanted: set[str]) -> bool:
    """A plain definition matters if it is wanted. Any other statement may change anything."""
    match statement:
        case ast.FunctionDef(decorator_list=[]) | ast.ClassDef(decorator_list=[]):
            return statement.name in wanted
        case ast.Import() | ast.ImportFrom():
            bound = {(alias.asname or alias.name).partition(".")[0] for alias in statement.names}
            return bool(bound & {"*", *wanted})
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            return name in wanted or (name == "_")
        case ast.Expr(value=ast.Constant()):
            return False
    return not ast.unparse(statement).startswith("if __name__ == '__main__':")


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
