"""The 1,797 handwritten digits of 8 × 8 pixels (Alpaydin and Kaynak 1998, UCI) that scikit-learn ships."""

from dataclasses import dataclass
from importlib import metadata

import numpy as np

from runner.data.base import Source
from runner.data.encoding import Encoding
from runner.data.raw import Raw


@dataclass(frozen=True, kw_only=True)
class Digits(Source):
    def read(self) -> Raw:
        # Importing scikit-learn would take longer than a whole run on this data.
        path = metadata.distribution("scikit-learn").locate_file("sklearn/datasets/data/digits.csv.gz")
        table = np.loadtxt(str(path), delimiter=",", dtype=np.uint8)
        encoding = Encoding(features=64, full_scale=16, image_shape=[8, 8], classes=list(range(10)))
        return Raw(table[:, :-1], table[:, -1], encoding)
