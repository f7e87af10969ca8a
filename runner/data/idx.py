"""MNIST and its look-alikes: four IDX files in a folder, downloaded if they are not there."""

import gzip
import math
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from runner.data.base import Source
from runner.data.encoding import Encoding
from runner.data.raw import Raw
from runner.data.unpacking import check_packed
from runner.settings import Array, BelowOne, InputError

FILES = ("train-images-idx3-ubyte", "train-labels-idx1-ubyte", "t10k-images-idx3-ubyte", "t10k-labels-idx1-ubyte")


@dataclass(frozen=True, kw_only=True)
class Idx(Source):
    """Files found in `dir`, gzipped or not, are used as they are. A download must match its checksum."""

    name: str
    url: str
    checksums: tuple[str, str, str, str]  # of FILES, gzipped
    dir: str | None = None
    val_fraction: BelowOne = 0.1

    def read(self) -> Raw:
        paths = [self._fetch(file, checksum) for file, checksum in zip(FILES, self.checksums, strict=True)]
        images, labels, test_images, test_labels = map(read_idx, paths, (3, 1, 3, 1))
        if (len(images), len(test_images), images.shape[1:]) != (len(labels), len(test_labels), test_images.shape[1:]):
            raise InputError(f"the images and labels in {paths[0].parent} do not match in number or size")
        x = np.concatenate([images, test_images]).reshape(len(images) + len(test_images), -1)
        classes, y = np.unique(np.concatenate([labels, test_labels]), return_inverse=True)
        encoding = Encoding(
            features=x.shape[1], full_scale=255, image_shape=list(images.shape[1:]), classes=classes.tolist()
        )
        return Raw(x, y, encoding, test_rows=len(test_images))

    def files(self) -> list[str]:
        folder = str(self._folder())
        return [f"{folder}/{file}{suffix}" for file in FILES for suffix in ("", ".gz")]

    def _folder(self) -> Path:
        import pooch  # slow to import, and digits does without it

        return Path(self.dir).expanduser() if self.dir else Path(pooch.os_cache("schedule-runner"), self.name)

    def _fetch(self, file: str, checksum: str) -> Path:
        import pooch

        folder = self._folder()
        for path in (folder / file, folder / f"{file}.gz"):
            if path.is_file():
                return path
        url = f"{self.url.rstrip('/')}/{file}.gz"
        try:
            return Path(pooch.retrieve(url, checksum, fname=f"{file}.gz", path=folder))
        except (OSError, ValueError) as error:
            raise InputError(
                f"{file}.gz is not in {folder}, and downloading {url} failed: {error}\n"
                "Set data.dir to a folder that holds the four IDX files."
            ) from None


def read_idx(path: Path, dimensions: int) -> Array:
    """An IDX file of bytes: 0, 0, 8, the number of dimensions, each one's size as a big-endian int32, the values."""
    try:
        check_packed(path)
        content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"cannot read {path}: {error}") from None
    start = 4 + 4 * dimensions
    if len(content) < start or content[:4] != bytes([0, 0, 8, dimensions]):
        raise InputError(f"{path} is not an IDX file of bytes in {dimensions} dimension(s)")
    shape = np.frombuffer(content[4:start], ">u4").tolist()
    if len(content) - start != math.prod(shape) or 0 in shape:
        raise InputError(
            f"{path} is empty or cut off: its header says {shape}, but {len(content) - start} bytes follow"
        )
    return np.frombuffer(content, np.uint8, offset=start).reshape(shape)
