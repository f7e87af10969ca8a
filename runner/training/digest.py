"""Tells when a user's function has changed."""

import contextlib
import functools
import hashlib
import sys
import sysconfig
from collections.abc import Iterator
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

_INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


def digest(function: object) -> str:
    """CODE-VALUES: hashes of its code, and that of the user's own which it names, and of the constants that they read.

    Comments, the place in the file, and what installed packages and data files hold play no part.
    """
    parts = list(_parts(function, {}, is_root=True))
    texts = ("".join(text for is_code, text in parts if is_code == wanted) for wanted in (True, False))
    return "-".join(hashlib.sha256(text.encode()).hexdigest()[:16] for text in texts)


def _parts(item: Any, seen: dict[int, object], *, is_root: bool = False) -> Iterator[tuple[bool, str]]:
    if _is_constant(item):
        yield False, repr(item)
        return
    if id(item) in seen:
        return
    seen[id(item)], inner = item, []
    if isinstance(item, functools.partial):
        inner = [item.func, *item.args, *item.keywords.values()]
    elif isinstance(item, MethodType):
        inner = [item.__func__, item.__self__]
    elif isinstance(item, type):
        inner = [*(each for _, each in sorted(vars(item).items()) if callable(each)), *item.__bases__] * _is_own(item)
    elif isinstance(item, FunctionType) and (is_root or _is_own(item)):
        codes = list(_codes(item.__code__))
        yield from ((True, _text(code)) for code in codes)
        names = [name for code in codes for name in code.co_names]
        inner = [item.__globals__[name] for name in names if name in item.__globals__]
        for cell in item.__closure__ or ():
            with contextlib.suppress(ValueError):  # it is empty
                inner.append(cell.cell_contents)
        modules = [vars(each) for each in inner if isinstance(each, ModuleType) and _is_own(each)]
        inner += [module[name] for module in modules for name in names if name in module]
        inner += [*(item.__defaults__ or ()), *(item.__kwdefaults__ or {}).values()]
    elif callable(item):  # an object with __call__, or what a decorator such as jax.jit made
        inner = [type(item), getattr(item, "__wrapped__", None)]
    for each in inner:
        yield from _parts(each, seen)


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _codes(inner)


def _text(code: CodeType) -> str:
    constants = [sorted(map(repr, x)) if isinstance(x, frozenset) else x for x in code.co_consts]
    return repr([code.co_code, code.co_names, [x for x in constants if not isinstance(x, CodeType)]])


def _is_constant(item: object) -> bool:
    return all(map(_is_constant, item)) if isinstance(item, tuple) else isinstance(item, int | float | str | None)


def _is_own(item: Any) -> bool:
    name = item.__name__ if isinstance(item, ModuleType) else str(item.__module__)
    path = getattr(sys.modules.get(name), "__file__", None) or ""
    package = name.partition(".")[0]
    return package != "runner" and package not in sys.stdlib_module_names and not path.startswith(_INSTALLED)
