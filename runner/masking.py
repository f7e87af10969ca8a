"""Secrets: how they are told from other values, and the one place that masks them.

A secret is *hidden* where it comes in, so plans, trials and reports hold only a stand-in: `***hub_token***` for one
that was typed or lay in a file, and `***$NAME***` for a variable's. It is *revealed* where the user's code starts.
Text that we did not compose, such as a script's output or a folder of an earlier release, is *masked* on its way out.
"""

import functools
import html
import itertools
import json
import os
import re
import shutil
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any
from urllib.parse import quote_plus, unquote

from runner.settings import InputError

MASK = "***"
_STAND_IN = re.compile(r"\*\*\*(?:\$(?P<variable>\w+)|[a-z0-9_]+)\*\*\*")

# A name is judged once it is spelt as lower_case_words.
_PASSWORD = re.compile(r"(password|passwd|passphrase|(^|_)pw|(.|^)pwd|(db|pg|sql|smtp|user|admin|proxy)_?pass)\d*$")
_CREDENTIAL = re.compile(r"(token|secret|credentials?|authorization|(api|access|secret|private)_?key|odbc_connect)\d*$")
_PERHAPS = re.compile(  # if its value looks random
    r"((?<!share_)key|pass|auth|sig|signature|(^|_)pat|dsn)s?\d*$"
    r"|(^|_)(token|secret|password|api_?key|webhook|cookie|jwt)s?(_(?!file|path|dir)|$)"
)
_LOGIN_NAME = re.compile(r"(^pass|(^|_)o?auth)$")  # if its value is more than a plain word or a number
_USER_AND_PASSWORD = re.compile(r"(-u|--user|--login) [^\s:/]+:(?![\d/]|.*\*\*\*)\S+")  # not Docker's 1000:1000
_VOCABULARY = re.compile(
    r"(^|_)(pad|[be]os|eo[dt]|unk|cls|class|sep|mask|special|start|end|stop|image|per|next|initializer|instance)_token$"
)
_RANDOM = re.compile(r"(?![/~.])(?=.*\d)(?=.*[A-Za-z]).*[A-Za-z0-9]{12}")
_NO_SECRET = re.compile(r"(?i)(true|false|yes|no|none|null|<[\w|/-]+>|)$|--\w|.*(\*\*\*|\{[\w.:,-]+\})")
_NUMBER = re.compile(r"[-+]?[\d.]+(e[-+]?\d+)?$")

# What a secret looks like within a text: a login in an address, a well-known kind of token, or a name and its value.
LOGIN = r"(?<=://)[^\s:/?\"]*:(?!\d+(?:/[^@\s]*)?\?)(?P<password>{0}{{1,256}}?)@(?=[^@?\s\"]*(?:[?\s\"]|$))"
_IN_ADDRESS = re.compile(LOGIN.format(r'[^\s"]'))
_BY_SHAPE = re.compile(
    r"(?:\b[Bb]earer (?=\S{12})|\b(?=(?:hf_|gh[pousr]_|github_pat_|glpat-|sk-|xox[abp]-|wandb_v1_)[\w-]*[A-Za-z\d]{20}"
    r"|AKIA[A-Z\d]{16}\b|AIza[\w-]{35}|eyJ[\w-]{10,}\.eyJ)|:(?://)?(?=(?=[A-Za-z_]*\d)\w{12,256}@))"
    r"(?P<token>[\w.+/=-]+)"
)
_BY_NAME = re.compile(
    r"""(?<![\w.-])(?P<flag>--?)?(?P<name>[A-Za-z_][\w.-]{0,80})(?=\\?["']?(?:=|: ?|(?(flag),? ?(?<=[, ])|(?!)))"""
    r"""(?:Bearer |Basic |Token )?(?P<quote>\\?["'])?(?!\{)(?P<value>(?(quote)[^"'\n\\]|[^\s"'&,;)\]}\\])+))"""
)
_KEY = re.compile(r"--?[\w.-]+|[A-Za-z]\w*[._][\w.]+")  # an argument that names the next, as `--key` and `HUB.KEY` do
# No pattern is tried on a text without one of its hints, since a script may print gigabytes.
_HINT = re.compile("pass|pw|token|secret|credential|auth|key|sig|pat|odbc|dsn|webhook|cookie|jwt", re.IGNORECASE)
_SHAPE_HINTS = "bearer |hf_|ghp_|gho_|ghu_|ghs_|ghr_|github_pat_|glpat-|sk-|xox|wandb_v1_|akia|aiza|eyj|@"
_SPELLINGS: list[Callable[[str], str]] = [quote_plus, unquote, html.escape, lambda text: json.dumps(text)[1:-1]]

_hidden: dict[str, str] = {}  # each secret, under its stand-in
_noticed: set[str] = set()  # those that have none


def is_secret(name: str, value: object) -> bool:
    """
    >>> is_secret("--hub-token", "hf_abc"), is_secret("dbPassword", 1234), is_secret("KEY", "0f95310d6eee19")
    (True, True, True)
    >>> is_secret("--max_tokens", "512"), is_secret("pad_token", "<pad>"), is_secret("--sort_key", "length")
    (False, False, False)
    >>> is_secret("--token", 50256), is_secret("--token", 8415920653), is_secret("-u", "ann:swordfish")
    (False, True, True)
    """
    if _USER_AND_PASSWORD.fullmatch(f"{name} {value}"):
        return True
    if not (_HINT.search(name) and isinstance(value, str | int)) or _NO_SECRET.match(text := str(value)):
        return False
    words = _words(name)
    if _PASSWORD.search(words):
        return words not in ("pwd", "oldpwd") or not text.startswith("/")  # the shell's working directories
    if _CREDENTIAL.search(words):
        is_index = words.endswith("token") and _NUMBER.match(text) and len(text) < 8  # into a vocabulary
        return not (is_index or _VOCABULARY.search(words))
    if _LOGIN_NAME.search(words):
        return not (text.isalpha() or _NUMBER.match(text))
    return bool(_PERHAPS.search(words) and _RANDOM.match(text))


def hide(value: Any, name: str = "") -> Any:
    """Plain data, with a stand-in for each secret. `name` is that of the setting whose value this is.

    >>> hidden = hide(["train.py", "--wandb-token", "abc", "--max_tokens", "512", "--to=ftp://ann:p@ss@db/runs"])
    >>> hidden[1:5], reveal(hidden[5])
    (['--wandb-token', '***wandb_token***', '--max_tokens', '512'], '--to=ftp://ann:p@ss@db/runs')
    """
    return _replaced(value, name, _stand_in)


def hide_variable(variable: str) -> str:
    """The stand-in for a variable's value, which is never saved."""
    return f"{MASK}${variable}{MASK}"


def reveal(value: Any) -> Any:
    """Plain data, with each secret in the place of its stand-in."""
    if isinstance(value, Mapping):
        return {key: reveal(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(reveal, value))
    return _STAND_IN.sub(_secret_of, value) if isinstance(value, str) else value


def has_secret(value: Any, name: str = "") -> bool:
    return bool(_secrets_in(value, name))


def notice(value: Any) -> None:
    """Have `mask` know the secrets in plain data that was never hidden, and the variables that it stands in for."""
    learn(_secrets_in(value))
    learn(os.environ.get(name, "") for name in _STAND_IN.findall(repr(value)))


def mask(text: str) -> str:
    """The text without any secret that this process knows, that a variable holds, or that looks like one.

    >>> print(mask("Namespace(api_key='abc', max_tokens=512) GET https://ann:pw@host/?token=xyz&page=2"))
    Namespace(api_key='***', max_tokens=512) GET https://ann:***@host/?token=***&page=2
    """
    return _within(mask_known(text), lambda *_: MASK)


def mask_known(text: str, secrets: frozenset[str] | None = None) -> str:
    """The part of `mask` that is safe for JSON, CSV and HTML, whose syntax it could take for a value."""
    secrets = known() if secrets is None else secrets
    return _pattern(secrets).sub(lambda match: (match["name"] or "") + MASK, text) if secrets else text


def mask_values(values: Mapping[str, str], secrets: frozenset[str]) -> dict[str, str]:
    """The caller gives the `known` secrets, which take a while to gather."""
    return {name: MASK if is_secret(name, text) else mask_known(text, secrets) for name, text in values.items()}


def mask_content(content: bytes) -> bytes:
    """That of any file. Only text is changed."""
    try:
        return mask_known(content.decode()).encode() if known() else content
    except UnicodeDecodeError:
        return content


def mask_file(path: Path) -> None:
    """Mask a text file where it lies. It is read a part at a time, since a log may be of any size."""
    with path.open(encoding="utf-8", errors="surrogateescape", newline="") as file, TemporaryFile() as masked:
        has_changed = False
        while text := file.read(2**16) + file.readline(2**20):
            has_changed |= (public := mask(text)) != text
            masked.write(public.encode(errors="surrogateescape"))
        if has_changed:
            masked.seek(0)
            with path.open("wb") as anew:
                shutil.copyfileobj(masked, anew)


def known() -> frozenset[str]:
    return frozenset([*_hidden.values(), *_noticed, *_in_variables(tuple(os.environ.items()))])


def learn(secrets: Iterable[str]) -> None:
    """Take in what another process knows, or what has no stand-in."""
    _noticed.update(secrets)


def needed_by(text: str) -> dict[str, str]:
    """The secrets, under their stand-ins, that must be saved with this text. A variable's is not among them."""
    return {match[0]: _hidden[match[0]] for match in _STAND_IN.finditer(text) if match[0] in _hidden}


def restore(saved: Mapping[str, str]) -> None:
    """Take in what `needed_by` gave."""
    _hidden.update(saved)


def _stand_in(name: str, secret: str) -> str:
    """It tells nothing of the secret, as a hash would of a weak one."""
    stem = _words(name.rpartition(".")[2])
    names = itertools.chain([stem], (f"{stem}_{number}" for number in itertools.count(2)))
    return next(
        each for each in (f"{MASK}{name}{MASK}" for name in names) if _hidden.setdefault(each, secret) == secret
    )


def _secret_of(match: re.Match[str]) -> str:
    if variable := match["variable"]:
        if variable not in os.environ:
            raise InputError(f"the variable {variable} is not set. Its value is never saved, so set it again")
        return os.environ[variable]
    if match[0] not in _hidden:
        raise InputError(f"{match[0]} stands for a secret that is not known here: give the secret in its place")
    return _hidden[match[0]]


def _replaced(value: Any, name: str, substitute: Callable[[str, str], str]) -> Any:
    if isinstance(value, Mapping):
        return {key: _replaced(item, str(key), substitute) for key, item in value.items()}
    if isinstance(value, list | tuple):
        flags = (before if _KEY.fullmatch(str(before)) else name for before in ["", *value])
        return [_replaced(item, str(flag), substitute) for flag, item in zip(flags, value, strict=False)]
    if is_secret(name, value):
        return substitute(name, str(value))
    if not isinstance(value, str):
        return value
    if (match := re.fullmatch(r"(-[\w.-]+)=(.+)|(\+*[\w.]+)=(\S+)", value)) and is_secret(*value.split("=", 1)):
        return f"{match[1] or match[3]}={substitute(*value.split('=', 1))}"
    return _within(value, substitute)


def _within(text: str, substitute: Callable[[str, str], str]) -> str:
    lowered = text.lower()

    def matches(pattern: re.Pattern[str], hints: str) -> Iterable[re.Match[str]]:
        return pattern.finditer(text) if any(hint in lowered for hint in hints.split("|")) else ()

    found = [(match.span("password"), "password") for match in matches(_IN_ADDRESS, "://")]
    found += [(match.span("token"), "token") for match in matches(_BY_SHAPE, _SHAPE_HINTS)]
    for match in matches(_BY_NAME, _HINT.pattern):
        if is_secret(match["name"], match["value"]):
            found.append((match.span("value"), match["name"]))
    parts, done = [], 0
    for (start, end), name in sorted(found, key=lambda each: (each[0][0], -each[0][1])):
        if start >= done and not _NO_SECRET.match(text[start:end]):
            parts += [text[done:start], substitute(name, text[start:end])]
            done = end
    return "".join([*parts, text[done:]])


@functools.lru_cache(maxsize=1)
def _in_variables(variables: tuple[tuple[str, str], ...]) -> set[str]:
    return _secrets_in(dict(variables))


def _secrets_in(value: Any, name: str = "") -> set[str]:
    found = set()

    def note(_: str, secret: str) -> str:
        found.add(secret)
        return MASK

    _replaced(value, name, note)
    return found


@functools.lru_cache(maxsize=1)
def _pattern(secrets: frozenset[str]) -> re.Pattern[str]:
    """Also as they are escaped in an address, HTML, JSON or Markdown.

    A number or a short word is masked only beside its name: anywhere else it is more likely a score or a label.
    """
    telling = {text for text in secrets if len(text) >= (8 if text.isalpha() else 6) and not _NUMBER.match(text)}
    short = secrets - telling - {""}
    name = rf"(?i:{_HINT.pattern})\w*(?:&#?\w+;|\W){{1,9}}?|://[^\s:/]*:" if short else "(?!)"
    return re.compile(rf"{_any_spelling(telling)}|(?P<name>{name})(?:{_any_spelling(short)})(?!\w)")


def _any_spelling(secrets: Iterable[str]) -> str:
    forms = {form for text in secrets for form in (text, *(spell(text) for spell in _SPELLINGS))}
    escaped = [re.sub(r"\\?[\W_]", r"\\\\*\g<0>", re.escape(form)) for form in sorted(forms, key=len, reverse=True)]
    return "|".join(escaped) or "(?!)"


def _words(name: str) -> str:
    return "_".join(re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()))
