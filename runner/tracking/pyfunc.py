"""What `mlflow.pyfunc.load_model` calls. Stored models name this module, so it must keep its name."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from runner.records.weights import load_weights


class _Predictor:
    def __init__(self, model: Any) -> None:
        self.model = model

    def predict(self, rows: Any, params: Mapping[str, Any] | None = None) -> Any:
        """Labels or values; with `proba`, a column for each class. A model with no target gives its features."""
        if not hasattr(self.model, "predict"):
            return self.model.transform(rows)
        if params and params.get("proba"):
            import pandas as pd

            names = [f"probability_{label}" for label in self.model.classes]
            return pd.DataFrame(self.model.predict_proba(rows), columns=names)
        return self.model.predict(rows)

    def get_raw_model(self) -> Any:
        """As `runner.load` gives it."""
        return self.model


def _load_pyfunc(path: str) -> _Predictor:
    return _Predictor(load_weights(Path(path)))
