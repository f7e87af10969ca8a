import shlex

import pytest

from runner.api import judging
from runner.cli.main import execute


class Shell:
    """Runs `judge` as the command line does, but keeps its result in place of writing a report."""

    def __init__(self, capsys, judge):
        self.capsys, self.judge, self.result = capsys, judge, None

    def without_report(self, *sources, folder=None, **options):
        self.result = self.judge(*sources, **options)
        return self.result

    def run(self, line):
        self.result = None
        status = execute(["judge", *shlex.split(line)])
        out, err = self.capsys.readouterr()
        self.said = " ".join((out + err).split())
        self.offers = [each.strip() for each in err.splitlines() if each.startswith("  --")]
        return status

    def scores(self, line):
        """Each candidate's mean score and its count of runs, best first."""
        assert self.run(line) == 0, self.said
        table = self.result.table
        return {
            name: (pytest.approx(score, abs=6e-4), count)
            for name, score, count in zip(table["candidate"], table["score"], table["replicates"], strict=True)
        }

    def ask(self, line):
        """The result of each offer, once it has been pasted."""
        assert self.run(line) == 2, self.said
        question, results = self.said, {}
        assert self.offers, question
        for offer in self.offers:
            assert self.run(f"{line} {offer}") == 0, self.said
            results[offer] = self.result
        self.said = question
        return results

    def refusal(self, line):
        assert (self.run(line), self.offers) == (2, []), self.said
        return self.said


@pytest.fixture
def shell(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    shell = Shell(capsys, judging.judge)
    monkeypatch.setattr(judging, "judge", shell.without_report)
    return shell
