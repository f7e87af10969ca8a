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
    """`typed` holds the keys that its overrides set."""

    def __init__(self, config: DictConfig, typed: Collection[str]) -> None:
        if "optimizer.lr" in typed and "schedule.max_lr" not in typed and OmegaConf.select(config, "schedule.max_lr"):
            config.schedule.max_lr = "${optimizer.lr}"  # as ever, what is typed wins over a file
        self.content = resolved(config)
        chosen = config.hydra.runtime.choices.items()
        self.choices = {group: str(name) for group, name in chosen if name and "hydra/" not in group}

        written = dict(leaves(OmegaConf.to_container(OmegaConf.masked_copy(config, list(self.content)))))
        computed = {key: text for key, text in written.items() if "${" in _CONSTANT.sub("", str(text))}
        matches = {key: _ALIAS.fullmatch(text) for key, text in computed.items()}
        self._aliases = {key: match[1] for key, match in matches.items() if match and match[1] in written}
        self.fits_others = len(self._aliases) == len(computed)
        is_default_rate = "${" in str(written.get("optimizer.lr"))
        self._peak_may_win = "optimizer.lr" not in typed and (is_default_rate or "schedule.max_lr" in typed)

    def filled(self, overrides: Sequence[str]) -> dict[str, Any]:
        """The config with the values of these plain overrides. Each node that has none of them is shared."""
        content, values = self.content, {key_of(text): parse(text).value() for text in overrides}
        for key in [*values, *self._aliases]:
            source = key
            while source in self._aliases:
                source = self._aliases[source]
            if source in values:
                content = replaced(content, key, values[source])
        return self._with_one_peak(content)

    def _with_one_peak(self, content: dict[str, Any]) -> dict[str, Any]:
        """`optimizer.lr` and `schedule.max_lr` name one number: a lone `max_lr` sets both."""
        nodes = content.get("optimizer"), content.get("schedule")
        if not all(isinstance(node, dict) for node in nodes):
            return content
        lr, peak = content["optimizer"].get("lr"), content["schedule"].get("max_lr")
        if None in (lr, peak) or repr(lr) == repr(peak) or lr == peak:
            return content
        if not self._peak_may_win:
            raise InputError(f"optimizer.lr={lr} and schedule.max_lr={peak} both set the peak rate: give only one")
        is_valid = isinstance(peak, int | float) and peak > 0  # if not, the schedule refuses it, under its own name
        return dict(replaced(content, "optimizer.lr", peak)) if is_valid else content
