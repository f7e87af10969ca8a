"""Scalars and hparams from TensorBoard's event files, whoever wrote them. TensorFlow is not needed."""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from runner.logs.settings import Setting
from runner.logs.values import Value

_HEADER = struct.Struct("<Q4x")  # a record's length, and a checksum of that
_FOOTER_BYTES = 4  # a checksum of the record


def is_log(name: str) -> bool:
    return "tfevents" in name


def entries(path: Path) -> Iterator[Value | Setting]:
    """In the order of their writing. A resumed run may repeat steps."""
    plugins: dict[str, str] = {}  # only a tag's first value need say what kind it is
    for event in _events(path):
        for value in event.summary.value:
            if value.HasField("simple_value"):
                yield Value(value.tag, value.simple_value, event.step)
                continue
            plugin = plugins.setdefault(value.tag, value.metadata.plugin_data.plugin_name)
            if plugin == "scalars":
                from tensorboard.util.tensor_util import make_ndarray

                yield Value(value.tag, float(make_ndarray(value.tensor).item()), event.step)
            elif plugin == "hparams":
                yield from _hparams(value.metadata.plugin_data.content)


def _hparams(content: bytes) -> Iterator[Setting]:
    from google.protobuf.json_format import MessageToDict
    from tensorboard.plugins.hparams.plugin_data_pb2 import HParamsPluginData

    for name, value in HParamsPluginData.FromString(content).session_start_info.hparams.items():
        yield Setting(name, value.number_value if value.HasField("number_value") else MessageToDict(value))


def _events(path: Path) -> Iterator[Any]:
    """Up to the first record that is not whole, as the last of a killed run may be.

    TensorBoard's own loader imports TensorFlow where it can, and otherwise checksums every byte in Python.
    """
    from google.protobuf.message import DecodeError
    from tensorboard.compat.proto.event_pb2 import Event

    size = path.stat().st_size
    with path.open("rb") as file:
        while file.tell() + _HEADER.size <= size:
            (length,) = _HEADER.unpack(file.read(_HEADER.size))
            if file.tell() + length + _FOOTER_BYTES > size:
                return
            try:
                yield Event.FromString(file.read(length + _FOOTER_BYTES)[:length])
            except DecodeError:
                return
