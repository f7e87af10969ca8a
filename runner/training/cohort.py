"""K trials of the same shapes, stacked on a leading axis and trained in step. No files, no clock."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from runner.backends.base import Purpose
from runner.backends.noise import permutation
from runner.models.base import Scores, Weights
from runner.optimizers import Parameter, Step
from runner.schedules import Momentum
from runner.settings import Array
from runner.training.trial import Trial

State: TypeAlias = dict[str, Array]  # all that a trial needs to go on, on the host


class Cohort:
    """Use it inside `backend.active()`."""

    def __init__(self, trials: Sequence[Trial], states: Sequence[State] = ()) -> None:
        self.trials = list(trials)
        self.rates, self.momenta = [one.rates() for one in trials], [one.momenta() for one in trials]
        # For each trial whose schedule reads them, (steps done, signed score) at each evaluation.
        self.histories = [[(int(done), x) for done, x in state["history"].tolist()] for state in states] or [
            [] for _ in trials
        ]
        self.trial = trial = trials[0]  # speaks for all in what they share
        self.backend = backend = trial.backend
        self.data = trial.data.load()
        self.inputs, self.targets = map(backend.array, self.data.train)
        self.stack = trial.model.stack(backend, self.data, [one.seed for one in trials])
        self.optimizer = type(trial.optimizer).stack([one.optimizer for one in trials], backend)
        self.step = int(states[0]["step"]) if states else 0
        self._order: tuple[range, Array] | None = None

        starts = states or [_prefixed("weights", trial.model.initial(self.data, one.seed)) for one in trials]
        self.parameters: dict[str, Parameter] = {}
        for key in sorted(starts[0].keys() - {"step", "history"}, reverse=True):  # weights come first
            values = backend.array(np.stack([start[key] for start in starts]))
            match key.split("/"):
                case "weights", name:
                    self.parameters[name] = Parameter.of(values, backend, is_bias=name.endswith("bias"))
                case "optimizer", name, slot:
                    self.parameters[name].state[slot] = values
                case "model", name:
                    self.stack.state[name] = values

    def states(self) -> list[State]:
        """Each trial's state. A cohort made from any of them goes on exactly as this one would."""
        stacked = _prefixed("model", self.stack.state)
        for name, parameter in self.parameters.items():
            stacked |= {f"weights/{name}": parameter.value} | _prefixed(f"optimizer/{name}", parameter.state)
        stacked = {key: self.backend.host(values) for key, values in stacked.items()}
        return [
            {key: values[k].copy() for key, values in stacked.items()}
            | {"step": np.array(self.step), "history": np.array(history).reshape(-1, 2)}
            for k, history in enumerate(self.histories)
        ]

    def subset(self, keep: Sequence[int]) -> "Cohort":
        states = self.states()
        return Cohort([self.trials[k] for k in keep], [states[k] for k in keep])

    @property
    def weights(self) -> Weights:
        """The weights to evaluate and save."""
        return self.stack.plain({name: self.optimizer.evaluated(p) for name, p in self.parameters.items()})

    def advance(self, count: int) -> dict[str, Array]:
        """Take `count` steps, none of them past an evaluation, and return each per-step metric as (count, K).

        Everything goes to the backend before the first step and comes back after the last.
        """
        backend, stack, start, size = self.backend, self.stack, self.step, len(self.trials)
        rates = np.stack([self._rates(k, start, start + count) for k in range(size)], axis=1)
        momenta = np.stack([momenta[start : start + count] for momenta in self.momenta], axis=1)
        lr, momentum = backend.array(rates[..., None, None]), backend.array(momenta[..., None, None])
        losses, norms = backend.zeros(count, size), backend.zeros(count, size)
        epochs, order = self._batch_order(start, start + count)
        (rows, features), batch_size = self.inputs.shape, self.trial.train.batch_size
        weights = {name: parameter.value for name, parameter in self.parameters.items()}
        gradients = {name: parameter.gradient for name, parameter in self.parameters.items()}
        measure = self.trial.train.log_grad_norm or self.trial.optimizer.clip_norm is not None

        for i in range(count):
            epoch, batch = divmod(start + i, self.trial.horizon.steps_per_epoch)
            batch_rows = min(batch_size, rows - batch * batch_size)
            first = (epoch - epochs.start) * rows + batch * batch_size
            x, y = stack.buffer("x", batch_rows, features), stack.buffer("y", batch_rows, 1)
            backend.gather(self.inputs, order, first, x)
            backend.gather(self.targets, order, first, y)
            stack.gradients(weights, x, y, start + i, gradients, losses[i])
            if measure:
                norms[i] = self._clip(gradients)
            step = Step(start + i, lr[i], momentum[i], backend)
            for parameter in self.parameters.values():
                self.optimizer.update(parameter, step)

        self.step += count
        curves = {"lr": rates, "train/loss": backend.host(losses)}
        if type(self.trial.momentum) is not Momentum:
            curves["momentum"] = momenta
        if self.trial.train.log_grad_norm:
            curves["train/grad_norm"] = backend.host(norms)
        return curves

    def evaluate(self) -> Scores:
        """Score on the validation data, and show the score to schedules that read it."""
        scores = _prefixed("val", self.stack.scores(self.weights, self.data.val))
        metric = self.trial.running_metric
        for trial, history, score in zip(self.trials, self.histories, scores[metric.val].tolist(), strict=True):
            if trial.schedule.reads_scores:
                history.append((self.step, metric.sign * score))
        return scores

    def final_scores(self) -> Scores:
        """What the end of a run adds to its last evaluation: the test scores, and the costly ones."""
        if not self.trial.tuning:
            costly = self.stack.final_scores(self.weights, {"val": self.data.val, "test": self.data.test})
            return _prefixed("test", self.stack.scores(self.weights, self.data.test)) | costly
        if self.trial.metrics[0].when == "end":
            return self.stack.final_scores(self.weights, {"val": self.data.val})
        return {}

    def _rates(self, k: int, start: int, stop: int) -> Array:
        if not (trial := self.trials[k]).schedule.reads_scores:
            return self.rates[k][start:stop]
        return trial.rates(np.arange(start, stop), replace(trial.horizon, scores=tuple(self.histories[k])))

    def _batch_order(self, start: int, stop: int) -> tuple[range, Array]:
        """The epochs that these steps fall in, and each trial's shuffles of the rows for them, end to end."""
        per_epoch, rows = self.trial.horizon.steps_per_epoch, len(self.inputs)
        epochs = range(start // per_epoch, (stop - 1) // per_epoch + 1)
        if self._order is None or self._order[0] != epochs:
            seeds = [trial.seed for trial in self.trials]
            shuffles = {
                seed: np.concatenate([permutation(seed, Purpose.ORDER.stream(), epoch, rows) for epoch in epochs])
                for seed in set(seeds)
            }
            self._order = epochs, self.backend.array(np.stack([shuffles[seed] for seed in seeds]), "int32")
        return self._order

    def _clip(self, gradients: Weights) -> Array:
        """Clip if the optimizer asks for it, and return each trial's gradient norm from before."""
        xp, size = self.backend.xp, len(self.trials)
        norm: Array = xp.sqrt(sum(xp.square(g).reshape(size, -1).sum(axis=1) for g in gradients.values()))
        if self.optimizer.clip_norm is not None:
            scale = self.optimizer.clip_norm / xp.maximum(norm[:, None, None], self.optimizer.clip_norm)
            for gradient in gradients.values():
                gradient *= scale
        return norm


def _prefixed(prefix: str, arrays: Weights) -> dict[str, Array]:
    return {f"{prefix}/{name}": values for name, values in arrays.items()}
