"""One result over a comparison's findings. Its table needs neither statistics nor the trials' folders."""

import collections
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from runner.analysis.comparisons import answer, tables, verdict_file
from runner.analysis.comparisons.commands import next_commands, on_all_rows, rerun
from runner.analysis.comparisons.tuning_runs import tuning_runs
from runner.analysis.latex import as_latex
from runner.analysis.prose import method, progress
from runner.analysis.prose.runs import rate_is_for
from runner.analysis.report import Section, terminal_text
from runner.analysis.result import CHARTED_RUNS, Result
from runner.analysis.standings import settings_of
from runner.analysis.tables import DataFrame, frame
from runner.findings.stored import RATE, Condition, Findings, Standing
from runner.records.files import FINDINGS, Damaged, as_json
from runner.records.folder import Folder
from runner.records.summary import Summary
from runner.study.study import Study
from runner.styles import Style, styles_of
from runner.training.run import Run
from runner.training.trial import Trial

TERMINAL_ROWS, TERMINAL_CONDITIONS = 30, 5
_UNNAMED_DATA = (None, "file", "rows", "none", "Frame")


class ComparisonResult(Result):
    """Runs that were made elsewhere have no `study`, and at most the `folder` of their report.

    `runs` are any that the caller has read already. Of several conditions, `findings.main` gives the model.
    """

    def __init__(
        self, findings: Findings, study: Study | None = None, runs: Sequence[Run] = (), *, folder: Path | None = None
    ) -> None:
        super().__init__(study, runs)
        self.findings, self.folder = findings, study.root if study else folder
        self.has_report = findings.is_finished
        self._read = {run.folder.path.name: run for run in runs}

    @property
    def title(self) -> str:
        findings, count = self.findings, len(self.findings.conditions)
        if not findings.is_finished:
            return "Standings so far"
        title = "Tuning" if findings.task == "tune" else f"Comparison of {len(self.styles):,} candidates"
        trial = findings.main.leader.trial
        if count > 1:
            title += f" on {count:,} data sets" if findings.source else f" under {count} conditions"
        elif trial and trial["choices"].get("data") not in _UNNAMED_DATA:
            title += f" on {trial['choices']['data']}"
        if findings.spending and findings.has_budget:
            budget = findings.spending.budget
            title += f", within a budget of {budget}{'' if isinstance(budget, str) else ' trainings'}"
        return title

    @property
    def outcome(self) -> str:
        return self.findings.outcome

    @property
    def leader(self) -> str | None:
        return self.findings.leader

    @property
    def recipe(self) -> dict[str, Any]:
        return dict(self.findings.recipe)

    @property
    def spent(self) -> float:
        return self.findings.spending.spent if self.findings.spending else 0

    @property
    def table(self) -> DataFrame:
        return frame(tables.all_candidates(self.findings).data)

    @property
    def pairs(self) -> DataFrame:
        return frame(tables.all_pairs(self.findings).data)

    @property
    def overall(self) -> DataFrame | None:
        return frame(tables.overall_table(self.findings.across).data) if self.findings.across else None

    @property
    def sentences(self) -> list[str]:
        """What the terminal says, above its table."""
        return [*self.answer.advice, *self.answer.sentences]

    @cached_property
    def styles(self) -> dict[str, Style]:
        best_first = self.findings.across.candidates if self.findings.across else self.findings.main.candidates
        return styles_of(each.name for each in best_first)

    @cached_property
    def runs(self) -> Sequence[Run]:
        """The chosen trial of each replicate; within a budget or before the end, every run that has a folder."""
        standings = [each for condition in self.findings.conditions for each in condition.candidates]
        names = [name for each in standings for name in each.runs]
        if self.findings.has_budget or not self.findings.is_finished:
            names = sorted({*names, *(name for each in standings for name in each.tuning_runs)}, key=int)
        return list(map(self._run, names))

    @property
    def leading_runs(self) -> Sequence[Run]:
        main = self.findings.main
        own = [main.leader_run] if main.leader_run and main.leader.name == self.leader else []
        return [*(run for run in map(self._run, own) if run.completed), *self.scored_runs]

    @property
    def scored_runs(self) -> Sequence[Run]:
        leader = self.findings.main.by_name.get(self.leader or "")
        if leader is None:
            return []
        return self._completed(leader) or [run for run in map(self._run, leader.tuning_runs[:1]) if run.completed]

    @property
    def ranked_by(self) -> str:
        main = self.findings.main
        return main.design.score if main.leader.scores else main.design.tuning_score

    @property
    def comparable_runs(self) -> Mapping[str, Sequence[Run]]:
        return {each.name: self._on_one_seed(each) for each in self.findings.conditions}

    @property
    def colors(self) -> dict[str, str]:
        found: dict[str, str] = {}
        for condition in self.findings.conditions:
            for each in condition.candidates:
                own = [condition.leader_run] if condition.leader_run and each is condition.leader else []
                found |= dict.fromkeys([*own, *each.runs, *each.tuning_runs], self.styles[each.name].color)
        return found

    @cached_property
    def doubts(self) -> list[str]:
        return [*self.findings.warnings, *super().doubts]

    @cached_property
    def answer(self) -> Section:
        section, leader = answer.answer_section(self.findings), self.findings.main.by_name.get(self.leader or "")
        if self.findings.source:
            return section
        section = replace(section, code=next_commands(self.findings, self.study) if self._study else {})
        if not (self.findings.is_finished and leader and leader.trial):
            return section
        under = f" That is under {self.findings.main.name}." if self.findings.conditions[1:] else ""
        caveats = [*(text + under for text in self.trivial.scale), rate_is_for(Trial.from_data(leader.trial))]
        advice = [*section.advice[:-1], section.advice[-1] + self.trivial.doubt]
        return replace(section, advice=advice, caveats=[*section.caveats, *caveats])

    def line(self) -> str:
        """The standings, for the progress bar."""
        return progress.line(self.findings)

    def text(self) -> str:
        findings, sections = self.findings, [self.answer]
        if not findings.is_finished:
            sections += [replace(self._verdict(each), heading=each.name) for each in findings.conditions]
        elif 1 < len(findings.conditions) <= TERMINAL_CONDITIONS:
            sections += [Section(each.name, table=self._verdict(each).table) for each in findings.conditions]
        warnings = [f"Warning: {text}" for text in findings.warnings] if findings.source else []
        return "\n".join([terminal_text(sections, TERMINAL_ROWS), *warnings])

    def contents(self) -> list[Section]:
        findings = self.findings
        if not findings.is_finished:
            standings = [replace(self._verdict(each), heading=each.name or "Standings") for each in findings.conditions]
            return [self.answer, *standings]
        from runner.analysis.comparisons import page
        from runner.analysis.plots.curves import bands_section

        found = [replace(self.answer, attached=self._whole_tables)]
        has_several = bool(findings.across or findings.conditions[1:])
        if has_several:
            found += page.across_sections(findings, self.styles)
        if findings.source:
            found += [] if has_several else page.pair_sections(findings, findings.main, self.styles)
            found += bands_section(findings.curves, self.styles, findings.main.design.score)
        for number, each in enumerate([] if findings.source else findings.conditions, 1):
            own = page.pair_sections(findings, each, self.styles)
            own += page.training_sections(findings, each, self.styles, self._completed)
            if has_several:
                verdict = replace(self._verdict(each), code={"To rerun its leader": rerun(findings, each, self.study)})
                own = page.numbered([verdict, *own], each, number)
            found += own
        handover = [replace(each, code={**on_all_rows(findings, self.study), **each.code}) for each in self.handover]
        return [*found, *self.pictures, *handover, Section("Method", method.method(findings))]

    def files(self) -> dict[str, bytes]:
        if not self.findings.is_finished:
            return {}
        data = verdict_file.verdict_data(self.findings, self._words)
        data |= {"sentences": self.sentences, "caveats": self.answer.caveats, "warnings": self.warnings}
        data |= {} if self.findings.source else {"baseline_scores": self.baseline}
        records = {FINDINGS: self.findings.as_json(), verdict_file.NAME: as_json(data)}
        for_papers = {name: content for section in self.sections for name, content in section.files.items()}
        return records | super().files() | for_papers | self._whole_tables

    def summary(self, files: Sequence[str]) -> Summary:
        return replace(super().summary(files), tuning=tuning_runs(self.findings, self.styles))

    def _verdict(self, condition: Condition) -> Section:
        return answer.verdict_section(self.findings, condition)

    def _words(self, condition: Condition) -> dict[str, Any]:
        section = self._verdict(condition)
        command = {} if self.findings.source else {"command": rerun(self.findings, condition, self.study)}
        return {"sentences": [*section.advice, *section.sentences], **command}

    @cached_property
    def _whole_tables(self) -> dict[str, bytes]:
        """Of runs made elsewhere, the files of the tables that the page shows only in part."""
        files = {"pairs.csv": tables.all_pairs(self.findings).csv()} if self.findings.source else {}
        if self.findings.source and self.findings.across:
            table = tables.all_candidates(self.findings)
            files |= {"candidates.csv": table.csv(), "candidates.tex": as_latex(table)}
        return files

    def _on_one_seed(self, condition: Condition) -> list[Run]:
        """That on which the most candidates completed, and then the most at the table's rate."""
        by_seed = collections.defaultdict[int, dict[str, Run]](dict)
        at_tuned_rate = collections.Counter[int]()
        for each in condition.candidates[:CHARTED_RUNS]:
            rate = settings_of(condition, each).get(RATE)
            for run in map(self._run, [*each.runs, *each.tuning_runs[:1]]):
                if run.completed:
                    by_seed[run.trial.seed].setdefault(each.name, run)
                    at_tuned_rate[run.trial.seed] += run.trial.settings.get(RATE) == rate
        best = max(by_seed, key=lambda seed: (len(by_seed[seed]), at_tuned_rate[seed]), default=0)
        return list(by_seed[best].values())

    def _completed(self, standing: Standing) -> list[Run]:
        return [run for run in map(self._run, standing.runs) if run.completed]

    def _run(self, name: str) -> Run:
        if name not in self._read:
            folder = Folder(self.study.root / name)
            if not (name.isdecimal() and (about := folder.about())):
                raise Damaged(f"{folder.path} is one of this comparison's trials, but is missing")
            self._read[name] = Run(Trial.from_data(about.trial), folder)
        return self._read[name]
