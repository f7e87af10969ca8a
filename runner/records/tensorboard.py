"""Scalars from TensorBoard's event files, whoever wrote them. TensorFlow is not needed."""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

_HEADER = struct.Struct("<Q4x")  # a record's length, and a checksum of that
_FOOTER_BYTES = 4  # a checksum of the record


class Scalar(NamedTuple):
    tag: str
    step: int
    value: float
    time: float  # in seconds since 1970


def event_folders(root: Path) -> list[Path]:
    """Each folder at or under `root` that holds event files. TensorBoard shows each as one run."""
    return sorted({path.parent for path in root.rglob("*tfevents*") if path.is_file()})


def read_scalars(folder: Path) -> Iterator[Scalar]:
    """The scalars in one folder's event files, in the order of their writing. A resumed run may repeat steps."""
    for path in sorted(folder.glob("*tfevents*")):  # their names begin with the time
        if path.is_file():
            yield from _scalars_in(path)


def _scalars_in(path: Path) -> Iterator[Scalar]:
    from tensorboard.util.tensor_util import make_ndarray

    plugins: dict[str, str] = {}  # only a tag's first value need say what kind it is
    for event in _events(path):
        for value in event.summary.value:
            if value.HasField("simple_value"):
                yield Scalar(value.tag, event.step, value.simple_value, event.wall_time)
            elif plugins.setdefault(value.tag, value.metadata.plugin_data.plugin_name) == "scalars":
                yield Scalar(value.tag, event.step, float(make_ndarray(value.tensor).item()), event.wall_time)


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
