"""The result of a single run."""

from collections.abc import Sequence
from dataclasses import replace

from runner.analysis.digits import shown
from runner.analysis.next_steps import comparison_of_schedules
from runner.analysis.report import Section, terminal_text
from runner.analysis.result import Result
from runner.analysis.tables import DataFrame, Table
from runner.machine import usable_cores
from runner.training.run import Run
from runner.words import counted, in_words

LONG_SECONDS = 10
_ONE_SEED = "This is one seed on one split of the data, so it cannot say whether another schedule or rate is better."


class RunResult(Result):
    @property
    def title(self) -> str:
        return f"Run with {self.leader}"

    @property
    def leader(self) -> str:
        return self.runs[0].trial.name

    @property
    def leading_runs(self) -> Sequence[Run]:
        return [run for run in self.runs if run.completed]

    @property
    def table(self) -> DataFrame:
        return self.trials.drop(columns=["trial", "folder"])

    def text(self) -> str:
        (run,), answer = self.runs, self._answer()
        has_one_thread = run.trial.stacks and run.trial.config["backend"].get("threads") == 1
        is_long = run.outcome.seconds > LONG_SECONDS and has_one_thread and usable_cores() > 1
        sentences = (
            ["A long run may be faster with more backend.threads, which change its last bits."] if is_long else []
        )
        return run.outcome.error + terminal_text([replace(answer, sentences=sentences, code=self._next_step())])

    def contents(self) -> list[Section]:
        from runner.analysis.plots.runs import run_figure

        (run,), found = self.runs, [self._answer()]
        if len(run.folder.points):
            figure = run_figure(run.folder.points, run.trial.name, run.trial.running_metric.val)
            found.append(Section("Curves", figure=figure, name="curves"))
        return found + self.pictures + self.handover

    def files(self) -> dict[str, bytes]:
        return self.images(*self.figures) | super().files()

    def _answer(self) -> Section:
        (run,) = self.runs
        error = {"The error": run.outcome.error} if run.outcome.error else {}
        return Section(
            "Outcome",
            advice=[self._ending()],
            sentences=[f"The score was read from {run.outcome.origin}"] if run.outcome.origin else [],
            table=self._table() if self.scores else None,
            caveats=[*self.trivial.scale, _ONE_SEED] if run.completed else (),
            code=error | self._next_step() | {"To rerun it": self.study.command(run.trial.overrides)},
            name="scores",
        )

    def _ending(self) -> str:
        outcome = self.runs[0].outcome
        if outcome.state == "diverged":
            return f"Diverged at step {outcome.step}: try a lower optimizer.lr, or some schedule.warmup_steps"
        if outcome.state == "failed":
            return f"The run failed at step {outcome.step}"
        if outcome.state == "interrupted":
            return f"Interrupted at step {outcome.step}. To finish: {self.study.resume_command}"
        has_steps = outcome.step or not outcome.seconds  # a script need not say how many
        steps = f" {counted(outcome.step + 1, 'step')}" if has_steps else ""
        seconds = f" in {outcome.seconds:.1f} s" if outcome.seconds else ""
        name = self.runs[0].trial.metrics[0].val
        score = f", with a {in_words(name)} of {shown(self.scores[name])}" if name in self.scores else ""
        return f"Completed{steps}{seconds}{score}."

    def _next_step(self) -> dict[str, str]:
        if not self._has_rates:
            return {}
        arguments = comparison_of_schedules(self.runs[0].trial.overrides)
        return {"To find the best schedule and rate": self.study.command(arguments)}

    def _table(self) -> Table:
        """Each score, with what must be said of it."""
        metrics = self.runs[0].trial.offered
        notes = dict.fromkeys([*(m.val for m in metrics), *(m.test for m in metrics), *self.scores], "")
        notes |= {name: f" ({m.note})" for m in metrics for name in (m.val, m.test) if m.note}
        data = Table.of({"score": name, "value": self.scores[name]} for name in notes if name in self.scores).data
        return Table(data, {"score": [name + notes[name] for name in data["score"]], "value": data["value"]})
