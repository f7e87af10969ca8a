"""Tells whether the text of a user's code has changed. Whether that matters, only training it again can tell."""

import ast
import functools
import hashlib
import inspect
import linecache
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from runner.settings import InputError

_PREFIX = "source:"  # format 2 stored a hash of bytecode in this place
_SCRIPTS, _SETTINGS = (".py", ".sh"), (".yaml", ".yml", ".toml")  # any other file among the arguments may be data


def of_function(function: Any) -> str:
    """A hash of its file or notebook cell, and of the modules beside that which it imports."""
    function = inspect.unwrap(getattr(function, "func", function))  # within a partial, or a decorator
    code = getattr(function, "__code__", None) or getattr(type(function).__call__, "__code__", None)
    if code is None:
        return _hash([])
    if (path := Path(code.co_filename)).is_file():
        return _hash(_texts([path]))
    return _hash([_without_layout("".join(linecache.getlines(code.co_filename)))])


def of_command(arguments: Sequence[str]) -> str:
    """A hash of its scripts with the modules beside them that they import, and one of each settings file."""
    paths: list[Path] = []
    for before, argument in zip(["", *arguments], arguments, strict=False):
        if before == "-m":
            paths += _module_files(Path(), f"{argument}.__main__")
        elif argument.endswith(_SCRIPTS) and _is_file(path := Path(argument.rpartition("=")[2])):
            paths.append(path)
    settings = [f"{place}:{_hash(_texts([path]))}" for place, path in settings_files(arguments).items()]
    return " ".join([_hash(_texts(paths)), *settings])


def settings_files(arguments: Sequence[str]) -> dict[int, Path]:
    """By their places among the arguments. The script may read one, or write it."""
    paths = {place: Path(text.rpartition("=")[2]) for place, text in enumerate(arguments) if text.endswith(_SETTINGS)}
    return {place: path for place, path in paths.items() if _is_file(path)}


def has_changed(stored: str, now: str, ignored: Iterable[int] = ()) -> bool:
    """A settings file that was not there at first is an output, and so are those at the `ignored` places."""
    places = tuple(f"{place}:" for place in ignored)
    return stored.startswith(_PREFIX) and any(
        not (each in now.split() or each.startswith(places)) for each in stored.split()
    )


def changed_meanwhile(kind: str) -> InputError:
    return InputError(
        f"your {kind}'s files were edited while its trials trained. `runner resume` on its folder finds out "
        "whether that moves the scores, and goes on if it does not"
    )


def _hash(texts: Iterable[str]) -> str:
    return _PREFIX + hashlib.sha256(repr(sorted(texts)).encode()).hexdigest()[:16]


def _texts(paths: Iterable[Path]) -> Iterator[str]:
    waiting, seen = [path.resolve() for path in paths], set[Path]()
    while waiting:
        path = waiting.pop()
        if path in seen:
            continue
        seen.add(path)
        text = path.read_text("utf-8-sig", errors="replace")
        if path.suffix == ".py":
            waiting += _imported_by(path, text)
            text = _without_layout(text)
        yield text


@functools.lru_cache(maxsize=1000)
def _without_layout(code: str) -> str:
    """Comments and spacing play no part."""
    return ast.unparse(tree) if (tree := _parsed(code)) else code


def _imported_by(path: Path, code: str) -> Iterator[Path]:
    top = next(folder for folder in path.parents if not (folder / "__init__.py").exists())
    for dots, name in _imports(code):
        home = path.parents[min(dots, len(path.parents)) - 1] if dots else top
        yield from _module_files(home, name)


@functools.lru_cache(maxsize=1000)
def _imports(code: str) -> set[tuple[int, str]]:
    """Each name that may be a module's, with the number of dots before it."""
    found = set()
    for node in ast.walk(_parsed(code) or ast.Pass()):
        if isinstance(node, ast.Import):
            found |= {(0, alias.name) for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            found |= {(node.level, f"{node.module or ''}.{alias.name}") for alias in node.names}
    return found


def _module_files(home: Path, name: str) -> Iterator[Path]:
    """The files under `home` that importing `name` would run. Our own are left out, for one who works in a clone."""
    for part in filter(None, name.split(".")):
        home = home / part
        if home.resolve() == Path(__file__).resolve().parents[1]:
            return
        yield from filter(_is_file, (home / "__init__.py", home.with_name(f"{part}.py")))


def _parsed(code: str) -> ast.Module | None:
    """A script may be written for a newer Python."""
    try:
        return ast.parse(code)
    except (SyntaxError, ValueError):
        return None


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:  # an argument may be too long for a name
        return False
