"""Names for classes and functions, also for those of a notebook, a script or a function, which no worker can import."""

import contextlib
import copy
import dataclasses
import functools
import importlib
import io
import itertools
import pickle
import pkgutil
import sys
from collections.abc import Iterator, Mapping
from typing import Any, cast

_unimportable: dict[str, Any] = {}
_find_ours = functools.cache(pkgutil.resolve_name)  # a user may reload their modules, but ours stay as they are


def find(path: str) -> Any:
    """The object that `path` names. Raises ImportError, AttributeError or ValueError if there is none."""
    if path in _unimportable:
        return _unimportable[path]
    if path.startswith("runner."):
        return _find_ours(path)
    try:
        return pkgutil.resolve_name(path)
    except AttributeError as error:
        if hasattr(error.obj, "__path__"):  # a package, whose module may have failed to load: pkgutil hides why
            importlib.import_module(f"{error.obj.__name__}.{error.name}")  # type: ignore[attr-defined]
        raise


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


def publish(function: Any) -> None:
    """Put a script's classes and functions in this process's `__main__`, where pickle will look for them."""
    names = getattr(getattr(function, "func", function), "__globals__", {})
    if names.get("__name__") == "__main__":
        own = {name: each for name, each in names.items() if getattr(each, "__qualname__", None) == name}
        vars(sys.modules["__main__"]).update(own)


def dumps(content: object) -> bytes:
    """Pickle it with the definitions that it holds. Raises `pickle.PicklingError` if that cannot be."""
    import cloudpickle

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, item: Any) -> Any:
            """cloudpickle sends a function under `functools.cache` by its name alone, even a script's."""
            if isinstance(item, functools._lru_cache_wrapper) and _is_unimportable(item):
                return _cached, (item.__wrapped__, item.cache_parameters())
            if type(item).__module__.startswith("runner.") and dataclasses.is_dataclass(item):
                make, arguments, state, *rest = cast(tuple[Any, ...], object.__reduce_ex__(item, self.proto))
                return make, arguments, copy.copy(state), *rest  # another thread may fill a cached property meanwhile
            return super().reducer_override(item)

    file = io.BytesIO()
    try:
        Pickler(file).dump(content)
    except Exception as error:  # each thing that cannot be pickled says so in its own way
        raise pickle.PicklingError(str(error)) from error
    return file.getvalue()


def _is_unimportable(function: Any) -> bool:
    return bool(function.__module__ == "__main__" or "<locals>" in function.__qualname__)


def _cached(function: Any, parameters: Mapping[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def _texts(node: object) -> Iterator[str]:
    if isinstance(node, str):
        yield node
    elif isinstance(node, dict | list):
        for item in node.values() if isinstance(node, dict) else node:
            yield from _texts(item)
