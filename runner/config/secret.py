"""Hides secrets in each thing that can bring one in, before Hydra or a plan saves it."""

import os
import re
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import QuotedString
from hydra.errors import HydraException
from omegaconf import DictConfig, ListConfig, Node, OmegaConf, read_write
from omegaconf.resolvers import oc

from runner import masking
from runner.machine import environment
from runner.overrides import as_text, key_of
from runner.settings import InputError
from runner.tracking.address import conceal

NO_STORE = "++tracking.uri=null"  # for the jobs of a stock launcher, which compose the user's files again
_VARIABLE = re.compile(r"\$\{oc\.env: *(\w+)[^{}]*\}")


def hide_argument(argument: str) -> str:
    """The store's password is taken out, since it is never saved. Any other secret gets a stand-in."""
    masking.reveal(argument)  # which refuses a pasted stand-in whose secret is not known
    key, _, text = argument.partition("=")
    if key_of(key) == "tracking.uri" and (public := conceal(uri := text.strip("'\""))) != uri:
        return f"{key}={as_text(public)}"
    if key_of(key) == "tracking" and masking.has_secret(text):
        raise InputError("a password inside tracking={...} would be saved: write tracking.uri=... instead")
    try:
        override = OverridesParser.create().parse_override(argument)
    except HydraException:
        return str(masking.hide(argument))
    values = getattr(override.value(), "list", [override.value()])  # those of a sweep, or the one
    values = [value.text if isinstance(value, QuotedString) else value for value in values]
    hidden = [masking.hide(value, key) for value in values]
    return argument if repr(hidden) == repr(values) else f"{key}={','.join(map(as_text, hidden))}"


def conceal_store(config: DictConfig) -> None:
    """For a URI that comes from a file or an interpolation."""
    uri = OmegaConf.select(config, "tracking.uri")
    if isinstance(uri, str) and (public := conceal(masking.reveal(uri))) != uri:
        with read_write(config):
            config.tracking.uri = public


def read_variable(name: str, *default: Any, _node_: Node) -> str | None:
    """`${oc.env:NAME}`, with a stand-in for a value that is a secret by its own name or by where it is put."""
    value, parent, key = oc.env(name, *default), _node_._get_parent(), _node_._key()
    if value is None or name not in os.environ or parent is None or parent._key() == "env_set":
        return value
    flag = str(parent._get_node(key - 1)) if isinstance(parent, ListConfig) and isinstance(key, int) and key else ""
    in_place = _VARIABLE.sub(lambda match: value if match[1] == name else match[0], str(_node_))
    if masking.has_secret({name: value}) or masking.has_secret([flag, in_place], str(key)):
        masking.learn([value])
        return masking.hide_variable(name)
    return value


def variables_of(job: Any) -> dict[str, str]:
    """Hydra's `env_set`, with a stand-in for each variable that it reads."""
    read = os.environ.keys() & _VARIABLE.findall(str(job.env_set))
    with environment({name: masking.hide_variable(name) for name in read}):
        return {str(name): str(value) for name, value in job.env_set.items() if name not in job.env_copy}


def hide_copied_variables(config: DictConfig) -> None:
    """Hydra has put the values of `env_copy` in its own config, which it may save."""
    with read_write(job := config.hydra.job):
        for name in job.env_copy:
            job.env_set[name] = "${oc.env:" + name + "}"
