"""Paths and the names of columns stay the text that was typed, whatever Hydra's grammar would make of it."""

import re
from pathlib import Path

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException

from runner.overrides import as_text, key_of

PATHS = ("data.path", "data.test_path", "data.dir", "model.logs", "hydra.run.dir", "hydra.sweep.dir")
NAMES = ("data.target", "data.group", "data.order_by", "data.sheet")
LISTS_OF_NAMES = ("data.exclude", "data.categorical")

# What was written for Hydra: null, a quoted text, an escape, or a function such as choice(a,b).
_FOR_HYDRA = re.compile(r"""null$|['"]|.*\\[ ,:=()\[\]{}]|(choice|glob|sort|shuffle|str|int)\(.*\)$|range\([\d,]+\)$""")
_OUTER_COMMA = re.compile(r",(?![^(\[{]*[)\]}])")


def kept_as_text(argument: str, *, is_sweep: bool) -> str:
    """The argument, with quotes where Hydra needs them. In a sweep, commas part values, unless they name a file.

    >>> for typed in "data.target=Output [kW]", "hydra.run.dir=2031_07", "data.exclude=[id,1.50,T (K)]":
    ...     print(kept_as_text(typed, is_sweep=False))
    data.target="Output [kW]"
    hydra.run.dir="2031_07"
    data.exclude=[id,"1.50","T (K)"]
    """
    key, equals, value = argument.partition("=")
    name = key_of(key)
    if not value or _FOR_HYDRA.match(value):
        return argument
    if name in LISTS_OF_NAMES and (inner := re.fullmatch(r"\[(.+)\]", value)):
        if re.search(r"""(^|,)\s*['"]|\],\[""", inner[1]):  # quoted already, or a sweep over lists
            return argument
        return f"{key}=[{','.join(_quoted(item.strip(), name) for item in _OUTER_COMMA.split(inner[1]))}]"
    if name not in (*PATHS, *NAMES):
        return argument
    is_list = is_sweep and name.startswith("data.") and not Path(value).expanduser().is_file()
    return key + equals + ",".join(_quoted(item, name) for item in (_OUTER_COMMA.split(value) if is_list else [value]))


def _quoted(text: str, key: str) -> str:
    if _FOR_HYDRA.match(text) or (key in ("data.group", "data.order_by") and text.lower() == "false"):
        return text
    try:
        read = OverridesParser.create().parse_override(f"key={text}").value()
    except HydraException:
        return as_text(text)
    is_number = key not in PATHS and isinstance(read, int) and str(read) == text  # names may be whole numbers
    return text if read == text or is_number else as_text(text)
