"""K trials of the same shapes, stacked on a leading axis and trained in step. No files, no clock."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from runner.backends.base import Purpose
from runner.backends.noise import permutation
from runner.data.base import Dataset
from runner.models.base import Scores, Weights
from runner.optimizers import Parameter, Step
from runner.schedules import Momentum
from runner.schedules.base import History
from runner.settings import Array
from runner.training.scorer import Scorer
from runner.training.trial import Trial

State: TypeAlias = dict[str, Array]  # all that a trial needs to go on, on the host


class Cohort:
    """Use it inside `backend.active()`."""

    def __init__(self, trials: Sequence[Trial], states: Sequence[State] = ()) -> None:
        self.trials = list(trials)
        self.rates, self.momenta = [one.rates() for one in trials], [one.momenta() for one in trials]
        # For each trial whose schedule reads them, (steps done, signed score) at each evaluation.
        saved = [state["history"].tolist() for state in states] or [[]] * len(trials)
        self.histories = [History((int(done), score) for done, score in own) for own in saved]
        self.trial = trial = trials[0]  # speaks for all in what they share
        self.backend = backend = trial.backend
        loaded = {source: source.load() for source in {one.data for one in trials}}
        self.datasets, seeds = [loaded[one.data] for one in trials], [one.seed for one in trials]
        self.data = self.datasets[0]  # the others split the same source, and have as many training rows
        splits = list(dict.fromkeys(self.datasets))
        self.inputs, self.targets = (backend.array(_end_to_end(splits, part)) for part in range(2))
        self._first_rows = np.array([[splits.index(data) * len(data.train.x)] for data in self.datasets])
        self.stack = trial.model.stack(backend, self.datasets, seeds)
        self.scorer = Scorer(trial.model, backend, self.datasets, seeds)
        self.best: dict[str, Array] = {}  # with train.keep=best: the weights, and their "score" and "step"
        self.optimizer = type(trial.optimizer).stack([one.optimizer for one in trials], backend)
        self.step = int(states[0]["step"]) if states else 0
        self._order: tuple[range, Array] | None = None

        starts = states or [_prefixed("weights", first) for first in map(trial.model.initial, self.datasets, seeds)]
        self.parameters: dict[str, Parameter] = {}
        for key in sorted(starts[0].keys() - {"step", "history"}, reverse=True):  # weights come first
            values = backend.zeros(len(starts), *starts[0][key].shape)
            values[...] = backend.array(np.stack([start[key] for start in starts]))
            match key.split("/"):
                case "weights", name:
                    self.parameters[name] = Parameter.of(values, backend, is_bias=name.endswith("bias"))
                case "optimizer", name, slot:
                    self.parameters[name].state[slot] = values
                case "model", name:
                    self.stack.state[name] = values
                case "best", name:
                    self.best[name] = values

    def states(self) -> list[State]:
        """Each trial's state. A cohort made from any of them goes on exactly as this one would."""
        stacked = _prefixed("model", self.stack.state) | _prefixed("best", self.best)
        for name, parameter in self.parameters.items():
            stacked |= {f"weights/{name}": parameter.value} | _prefixed(f"optimizer/{name}", parameter.state)
        stacked = {key: self.backend.host(values) for key, values in stacked.items()}
        return [
            {key: values[k].copy() for key, values in stacked.items()}
            | {"step": np.array(self.step), "history": np.array(history).reshape(-1, 2)}
            for k, history in enumerate(self.histories)
        ]

    def keep(self, places: Sequence[int]) -> None:
        """Drop every trial but those at `places`, which go on as they would have. Nothing leaves the backend."""
        backend, index = self.backend, self.backend.array(places, "int32")

        def chosen(stacked: Array) -> Array:
            values = backend.zeros(len(places), *stacked.shape[1:])
            values[...] = stacked[index]
            return values

        self.trials = [self.trials[k] for k in places]
        self.rates = [self.rates[k] for k in places]
        self.momenta = [self.momenta[k] for k in places]
        self.histories = [self.histories[k] for k in places]
        self.datasets = [self.datasets[k] for k in places]
        self._first_rows, self._order = self._first_rows[list(places)], None
        self.trial = self.trials[0]
        model, seeds = self.trial.model, [trial.seed for trial in self.trials]
        model_state = {name: chosen(values) for name, values in self.stack.state.items()}
        self.stack = model.stack(backend, self.datasets, seeds)
        self.stack.state.update(model_state)
        self.scorer = Scorer(model, backend, self.datasets, seeds)
        self.optimizer = type(self.optimizer).stack([trial.optimizer for trial in self.trials], backend)
        self.best = {name: chosen(values) for name, values in self.best.items()}
        for name, old in self.parameters.items():
            new = Parameter.of(chosen(old.value), backend, is_bias=old.is_bias)
            new.state.update({slot: chosen(values) for slot, values in old.state.items()})
            self.parameters[name] = new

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
        (rows, features), batch_size = self.data.train.x.shape, self.trial.train.batch_size
        half = min(batch_size, rows) / 2 if self.trial.train.short_batch == "scaled" else 0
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
            for slot in self.optimizer.copies:
                stack.follow({name: parameter.state[slot] for name, parameter in self.parameters.items()})
            if batch_rows < half:  # so that no row weighs more than twice what it would in a full batch
                for gradient in gradients.values():
                    gradient *= batch_rows / half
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
        """Score on the validation data, and show the score to schedules that read it and to train.keep."""
        metric, weights = self.trial.running_metric, self.weights
        scores = self.scorer.scores(weights, "val", metric)
        for trial, history, score in zip(self.trials, self.histories, scores[metric.val].tolist(), strict=True):
            if trial.schedule.reads_scores:
                history.append((self.step, metric.sign * score))
        if self.trial.train.keep == "best":
            self._keep_best(weights, metric.sign * scores[metric.val])
        return scores

    @property
    def kept(self) -> Weights:
        """The weights to test and save."""
        return {name: self.best.get(name, values) for name, values in self.weights.items()}

    def final_scores(self) -> Scores:
        """What the end of a run adds to its last evaluation, or puts in its place if other weights are kept."""
        trial, weights = self.trial, self.kept
        splits = ["val"] if trial.tuning else ["val", "test"]
        is_wanted = not trial.tuning or trial.metrics[0].when == "end"
        scores = self.scorer.final_scores(weights, splits) if is_wanted else {}
        for metric in trial.offered:  # the last evaluation has those
            if metric.when == "evaluation":
                scores.pop(metric.val, None)
        for split in splits if self.best else splits[1:]:
            scores |= self.scorer.scores(weights, split, trial.running_metric)
        scores = {name: values for name, values in scores.items() if name in (trial.only or scores)}
        return scores | ({"best/step": self.backend.host(self.best["step"]).ravel()} if self.best else {})

    def _keep_best(self, weights: Weights, losses: Array) -> None:
        marks = {"score": losses, "step": np.full(len(losses), self.step - 1)}
        latest = {**weights, **{name: self.backend.array(values[:, None, None]) for name, values in marks.items()}}
        is_better = ~(latest["score"] >= self.best.get("score", np.nan))
        self.best = {name: self.backend.xp.where(is_better, x, self.best.get(name, x)) for name, x in latest.items()}

    def _rates(self, k: int, start: int, stop: int) -> Array:
        if not (trial := self.trials[k]).schedule.reads_scores:
            return self.rates[k][start:stop]
        return trial.rates(np.arange(start, stop), replace(trial.horizon, scores=self.histories[k]))

    def _batch_order(self, start: int, stop: int) -> tuple[range, Array]:
        """The epochs that these steps fall in, and each trial's shuffles of the rows for them, end to end."""
        per_epoch, rows = self.trial.horizon.steps_per_epoch, len(self.data.train.x)
        epochs = range(start // per_epoch, (stop - 1) // per_epoch + 1)
        if self._order is None or self._order[0] != epochs:
            seeds = [trial.seed for trial in self.trials]
            shuffles = {
                seed: np.concatenate([permutation(seed, Purpose.ORDER.stream(), epoch, rows) for epoch in epochs])
                for seed in set(seeds)
            }
            self._order = (
                epochs,
                self.backend.array(np.stack([shuffles[seed] for seed in seeds]) + self._first_rows, "int32"),
            )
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


def _end_to_end(datasets: Sequence[Dataset], part: int) -> Array:
    arrays = [data.train[part] for data in datasets]
    return np.concatenate(arrays) if len(arrays) > 1 else arrays[0]


def _prefixed(prefix: str, arrays: Weights) -> dict[str, Array]:
    return {f"{prefix}/{name}": values for name, values in arrays.items()}
