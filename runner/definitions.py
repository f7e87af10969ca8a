"""Names for classes and functions, also for those of a notebook, a script or a function, which no worker can import."""

import contextlib
import functools
import itertools
import pkgutil
from collections.abc import Iterator, Mapping
from typing import Any

_unimportable: dict[str, Any] = {}
_find_ours = functools.cache(pkgutil.resolve_name)  # a user may reload their modules, but ours stay as they are


def find(path: str) -> Any:
    """The object that `path` names. Raises ImportError, AttributeError or ValueError if there is none."""
    if path in _unimportable:
        return _unimportable[path]
    return _find_ours(path) if path.startswith("runner.") else pkgutil.resolve_name(path)


def path_of(definition: Any) -> str:
    """The name under which `find` gives this very object.

    >>> from runner.schedules import Decay
    >>> path_of(Decay)
    'runner.schedules.Decay'
    """
    module = str(getattr(definition, "__module__", ""))
    name = getattr(definition, "__qualname__", type(definition).__name__)
    homes = [module.rpartition(".")[0], module] if module.startswith("runner.") else [module]
    for path in (f"{home}.{name}" for home in homes):
        with contextlib.suppress(ImportError, AttributeError, ValueError):
            if pkgutil.resolve_name(path) is definition:
                return path
    paths = (f"{module}.{name}#{number}" for number in itertools.count(1))
    return next(path for path in paths if _unimportable.setdefault(path, definition) is definition)


def needed_by(config: object) -> dict[str, Any]:
    """What the config names and another process cannot import. There, `adopt` takes it in."""
    needed = {}
    for text in _texts(config):
        if text in _unimportable or text.startswith("__main__."):
            with contextlib.suppress(AttributeError, ValueError):
                needed[text] = find(text)
    return needed


def adopt(definitions: Mapping[str, Any]) -> None:
    _unimportable.update(definitions)


def _texts(node: object) -> Iterator[str]:
    if isinstance(node, str):
        yield node
    elif isinstance(node, dict | list):
        for item in node.values() if isinstance(node, dict) else node:
            yield from _texts(item)
