import shlex

import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import OmegaConf


def cases(argnames, table):
    return pytest.mark.parametrize(argnames, table.values(), ids=table)


def pasted(words):
    """What the shell and then Hydra make of overrides."""
    parsed = OverridesParser.create().parse_overrides(shlex.split(words))
    config = OmegaConf.create({each.key_or_group.removeprefix("data."): each.value() for each in parsed})
    return OmegaConf.to_container(config, resolve=True)
