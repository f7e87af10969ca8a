"""A resolved config, into which the plain values of other jobs can be written.

Hydra takes a tenth of a second to compose a config, which is longer than many trials train, and most jobs differ only
in a rate or a seed. Writing those into a copy gives what Hydra would, as long as every interpolation either repeats
another value or reads none.
"""

import re
from collections.abc import Collection, Sequence
from typing import Any

from omegaconf import DictConfig, OmegaConf

from runner.config.arguments import parse
from runner.config.secret import conceal_store
from runner.overrides import key_of, leaves, replaced
from runner.settings import InputError, as_plain

_CHOICE = re.compile(r"\+*(?!seed=)\w+=(?!null$)\w+")
_PLAIN = re.compile(r"\+*(seed|(?!tracking\.)\w+\.[\w.]+)(?<!_target_)=(?!.*(\$\{|\?\?\?))[^\[{].*")
_ALIAS = re.compile(r"\$\{(\w[\w.]*)\}")
_CONSTANT = re.compile(r"\$\{(model_default|oc\.env|now):[^${}]*\}")


def resolved(config: DictConfig, keys: Collection[str] | None = None) -> dict[str, Any]:
    """The config's own nodes, or those under `keys`, as plain data with no password in it."""
    conceal_store(config)
    own = [str(key) for key in config if key != "hydra"]
    content = {key: config.get(key) for key in (own if keys is None else keys)}
    for key, node in content.items():
        if OmegaConf.is_config(node):
            content[key] = as_plain(OmegaConf.to_container(node, resolve=True, throw_on_missing=True))
    return content


def plain_overrides(overrides: Sequence[str]) -> list[str]:
    """Those that put one value at a key, which no later one touches. To choose a group's file touches none."""
    paths = ["" if _CHOICE.fullmatch(text) else f"{key_of(text)}." for text in overrides]

    def is_touched(place: int) -> bool:
        later = filter(None, paths[place + 1 :])
        return any(path.startswith(paths[place]) or paths[place].startswith(path) for path in later)

    return [text for place, text in enumerate(overrides) if _PLAIN.fullmatch(text) and not is_touched(place)]


class Template:
    """`plain` are the plain ones among the overrides from which the `config` was composed."""

    def __init__(self, config: DictConfig, plain: Sequence[str], typed: Collection[str]) -> None:
        if _rate_wins(typed) and OmegaConf.select(config, "schedule.max_lr"):
            config.schedule.max_lr = "${optimizer.lr}"
        self.content = resolved(config)
        chosen = config.hydra.runtime.choices.items()
        self.choices = {group: str(name) for group, name in chosen if name and "hydra/" not in group}

        self._written = dict(leaves(OmegaConf.to_container(OmegaConf.masked_copy(config, list(self.content)))))
        computed = {key: text for key, text in self._written.items() if "${" in _CONSTANT.sub("", str(text))}
        matches = {key: _ALIAS.fullmatch(text) for key, text in computed.items()}
        self._aliases = {key: match[1] for key, match in matches.items() if match and match[1] in self._written}
        self._is_simple = len(self._aliases) == len(computed)
        self._set = {text.partition("=")[0] for text in plain}

    def fits(self, plain: Sequence[str], typed: Collection[str]) -> bool:
        """Whether these plain overrides replace all its own, and otherwise set only keys that it has."""
        wanted = {text.partition("=")[0] for text in plain}
        has_own_peak = self._written.get("schedule.max_lr") not in (None, "${optimizer.lr}")
        has_keys = self._set <= wanted and wanted - self._set <= self._written.keys()
        return self._is_simple and has_keys and not (has_own_peak and _rate_wins(typed))

    def filled(self, plain: Sequence[str], typed: Collection[str]) -> dict[str, Any]:
        """The config with the values of these plain overrides. Each node that has none of them is shared."""
        content, values = self.content, {key_of(text): parse(text).value() for text in plain}
        for key in [*values, *self._aliases]:
            source = key
            while source in self._aliases and source not in values:
                source = self._aliases[source]
            if source in values:
                content = replaced(content, key, values[source])
        return self._with_one_peak(content, typed)

    def _with_one_peak(self, content: dict[str, Any], typed: Collection[str]) -> dict[str, Any]:
        """`optimizer.lr` and `schedule.max_lr` name one number: a lone `max_lr` sets both."""
        nodes = content.get("optimizer"), content.get("schedule")
        if not all(isinstance(node, dict) for node in nodes):
            return content
        lr, peak = content["optimizer"].get("lr"), content["schedule"].get("max_lr")
        if None in (lr, peak) or repr(lr) == repr(peak) or lr == peak:
            return content
        is_default = "${" in str(self._written.get("optimizer.lr"))
        if "optimizer.lr" in typed or not (is_default or "schedule.max_lr" in typed):
            raise InputError(f"optimizer.lr={lr} and schedule.max_lr={peak} both set the peak rate: give only one")
        is_valid = isinstance(peak, int | float) and peak > 0  # if not, the schedule refuses it, under its own name
        return dict(replaced(content, "optimizer.lr", peak)) if is_valid else content


def _rate_wins(typed: Collection[str]) -> bool:
    """Over a file's `schedule.max_lr`, as whatever is typed does."""
    return "optimizer.lr" in typed and "schedule.max_lr" not in typed
