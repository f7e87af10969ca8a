"""K trials of the same shapes, stacked on a leading axis and trained in step. No files, no clock."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from runner.data.dataset import Dataset
from runner.data.stacked import StackedData
from runner.models.base import Scores, Weights
from runner.optimizers import Parameter, Step
from runner.optimizers.fusing import updater
from runner.schedules import Momentum
from runner.schedules.base import History
from runner.settings import Array
from runner.training.stacked.batches import Batches
from runner.training.stacked.scorer import Scorer
from runner.training.trial import Trial

State: TypeAlias = dict[str, Array]  # all that a trial needs to go on, on the host


class Cohort:
    """Fresh trials, or trials that go on from `states`, all of one step. Use it inside `backend.active()`."""

    def __init__(self, trials: Sequence[Trial], states: Sequence[State] = ()) -> None:
        self.backend = trials[0].backend
        loaded = {source: source.load() for source in {trial.data for trial in trials}}
        self._assemble(trials, StackedData(self.backend, [loaded[trial.data] for trial in trials]))
        self.rates = [trial.rates() for trial in trials]
        self.momenta = [trial.momenta() for trial in trials]
        self.parameters: dict[str, Parameter] = {}
        self.best: dict[str, Array] = {}  # with train.keep=best: the weights, and their "score" and "step"
        if not states:
            states = [_first_state(trial, loaded[trial.data]) for trial in trials]
        self.step = int(states[0]["step"])
        # For each trial whose schedule reads them, (steps done, signed score) at each evaluation.
        self.histories = [History((int(done), score) for done, score in own["history"].tolist()) for own in states]
        self._load(states)

    @property
    def trial(self) -> Trial:
        """It speaks for all in what they share."""
        return self.trials[0]

    @property
    def datasets(self) -> list[Dataset]:
        return self.stack.data.datasets

    @property
    def data(self) -> Dataset:
        """The first trial's. The others split the same source, and have as many training rows."""
        return self.datasets[0]

    @property
    def weights(self) -> Weights:
        """The weights to evaluate."""
        return self.stack.plain({name: self.optimizer.evaluated(p) for name, p in self.parameters.items()})

    @property
    def kept(self) -> Weights:
        """The weights to test and save."""
        return {name: self.best.get(name, values) for name, values in self.weights.items()}

    def states(self) -> list[State]:
        """Each trial's state. A cohort made from any of them goes on exactly as this one would."""
        stacked = _prefixed("model", self.stack.state) | _prefixed("best", self.best)
        for name, parameter in self.parameters.items():
            stacked[f"weights/{name}"] = parameter.value
            stacked |= _prefixed(f"optimizer/{name}", parameter.state)
        states = [_progress(self.step, history) for history in self.histories]
        for key, values in stacked.items():
            for state, own in zip(states, self.backend.host(values), strict=True):
                state[key] = own.copy()
        return states

    def keep(self, places: Sequence[int]) -> None:
        """Drop every trial but those at `places`, which go on as they would have. Nothing leaves the backend."""
        index = self.backend.array(places, "int32")

        def chosen(stacked: Array) -> Array:
            values = self.backend.zeros(len(places), *stacked.shape[1:])
            values[...] = stacked[index]
            return values

        model_state = {name: chosen(values) for name, values in self.stack.state.items()}
        self._assemble([self.trials[k] for k in places], self.stack.data.subset(places))
        self.stack.state.update(model_state)
        self.rates = [self.rates[k] for k in places]
        self.momenta = [self.momenta[k] for k in places]
        self.histories = [self.histories[k] for k in places]
        self.best = {name: chosen(values) for name, values in self.best.items()}
        for name, old in self.parameters.items():
            new = Parameter.of(chosen(old.value), self.backend, is_bias=old.is_bias)
            for slot in list(old.state):  # one at a time, so that the backend never holds the state twice
                new.state[slot] = chosen(old.state.pop(slot))
            self.parameters[name] = new

    def advance(self, count: int) -> dict[str, Array]:
        """Take `count` steps, none of them past an evaluation, and return each per-step metric as (count, K).

        Everything goes to the backend before the first step and comes back, in one copy, after the last.
        """
        backend, stack, optimizer, train = self.backend, self.stack, self.optimizer, self.trial.train
        steps = range(self.step, self.step + count)
        rates = np.stack([self._rates(k, steps) for k in range(len(self.trials))], axis=1)
        momenta = np.stack([own[steps.start : steps.stop] for own in self.momenta], axis=1)
        lr = backend.array(rates[..., None, None])
        momentum = backend.array(momenta[..., None, None])
        losses = backend.zeros(*rates.shape)
        norms = backend.zeros(*rates.shape)
        weights = {name: parameter.value for name, parameter in self.parameters.items()}
        gradients = {name: parameter.gradient for name, parameter in self.parameters.items()}
        clip = self._clipper(gradients)
        update = updater(optimizer, list(self.parameters.values()), backend)
        half_batch = min(train.batch_size, self.trial.train_rows) / 2

        for i, batch in enumerate(self.batches.of(steps)):
            stack.gradients(weights, batch.x, batch.y, steps[i], gradients, losses[i])
            for slot in optimizer.copies:
                stack.follow({name: parameter.state[slot] for name, parameter in self.parameters.items()})
            if batch.rows < half_batch and train.short_batch == "scaled":
                for gradient in gradients.values():  # no row weighs more than twice what it would in a full batch
                    gradient *= batch.rows / half_batch
            if clip:
                clip(norms[i])
            update(Step(steps[i], lr[i], momentum[i], backend))

        self.step += count
        measured = backend.host_all({"losses": losses, "norms": norms})
        curves = {"lr": rates, "train/loss": measured["losses"]}
        if type(self.trial.momentum) is not Momentum:
            curves["momentum"] = momenta
        if train.log_grad_norm:
            curves["train/grad_norm"] = measured["norms"]
        return curves

    def evaluate(self) -> Scores:
        """Score on the validation data, and show the score to schedules that read it and to train.keep."""
        metric, weights = self.trial.running_metric, self.weights
        scores = self.scorer.scores(weights, "val", metric)
        losses = metric.sign * scores[metric.val]
        for trial, history, loss in zip(self.trials, self.histories, losses.tolist(), strict=True):
            if trial.schedule.reads_scores:
                history.append((self.step, loss))
        if self.trial.train.keep == "best":
            self._keep_best(weights, losses)
        return scores

    def final_scores(self) -> Scores:
        """What the end of a run adds to its last evaluation, or puts in its place if other weights are kept."""
        trial, weights = self.trial, self.kept
        if not trial.tuning:
            scores = self.scorer.final_scores(weights, ["val", "test"])
        elif trial.metrics[0].when == "end":
            scores = self.scorer.final_scores(weights, ["val"])
        else:
            scores = {}
        for metric in trial.offered:
            if metric.when == "evaluation":  # the last evaluation has those
                scores.pop(metric.val, None)
        if self.best:
            scores |= self.scorer.scores(weights, "val", trial.running_metric)
        if not trial.tuning:
            scores |= self.scorer.scores(weights, "test", trial.running_metric)
        if self.best:
            scores["best/step"] = self.backend.host(self.best["step"]).ravel()
        return scores

    def _assemble(self, trials: Sequence[Trial], data: StackedData) -> None:
        """Make the parts that follow from the trials' settings alone."""
        self.trials = list(trials)
        seeds = [trial.seed for trial in trials]
        self.stack = self.trial.model.stack(data, seeds)
        self.scorer = Scorer(self.trial.model, data, seeds)
        self.batches = Batches(data, seeds, self.trial.train.batch_size)
        self.optimizer = type(self.trial.optimizer).stack([trial.optimizer for trial in trials], self.backend)

    def _load(self, states: Sequence[State]) -> None:
        """Stack the arrays of `states` on the backend."""
        for key in sorted(states[0].keys() - {"step", "history"}, reverse=True):  # weights come first
            values = self.backend.zeros(len(states), *states[0][key].shape)
            values[...] = self.backend.array([state[key] for state in states])
            match key.split("/"):
                case "weights", name:
                    self.parameters[name] = Parameter.of(values, self.backend, is_bias=name.endswith("bias"))
                case "optimizer", name, slot:
                    self.parameters[name].state[slot] = values
                case "model", name:
                    self.stack.state[name] = values
                case "best", name:
                    self.best[name] = values

    def _keep_best(self, weights: Weights, losses: Array) -> None:
        latest = dict(weights)
        latest["score"] = self.backend.array(losses[:, None, None])
        latest["step"] = self.backend.array(np.full((len(losses), 1, 1), self.step - 1))
        is_worse = latest["score"] >= self.best.get("score", np.nan)  # nothing is worse than NaN
        for name, values in latest.items():
            self.best[name] = self.backend.xp.where(is_worse, self.best.get(name, values), values)

    def _rates(self, k: int, steps: range) -> Array:
        trial = self.trials[k]
        if trial.schedule.reads_scores:
            return trial.rates(np.arange(steps.start, steps.stop), replace(trial.horizon, scores=self.histories[k]))
        return self.rates[k][steps.start : steps.stop]

    def _clipper(self, gradients: Weights) -> Callable[[Array], None] | None:
        if self.optimizer.clip_norm is None and not self.trial.train.log_grad_norm:
            return None
        limits = [[[trial.optimizer.clip_norm or np.inf]] for trial in self.trials]
        return self.backend.clipper(list(gradients.values()), self.backend.array(limits))


def _first_state(trial: Trial, data: Dataset) -> State:
    return _prefixed("weights", trial.model.initial(data, trial.seed)) | _progress(0, History())


def _progress(step: int, history: History) -> State:
    return {"step": np.array(step), "history": np.array(history).reshape(-1, 2)}


def _prefixed(prefix: str, arrays: Weights) -> dict[str, Array]:
    return {f"{prefix}/{name}": values for name, values in arrays.items()}
