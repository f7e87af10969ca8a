"""The docs' quick commands run as written, their examples work, and their links lead somewhere."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest

from runner.backends import NumPyBackend
from tests.commands import trial_folders
from tests.support import make_cohort, make_trial

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
NOT_QUICK = re.compile(r"fashion|sales\.csv|cupy|slurm|http|optuna|task=compare|runner ui")  # these have other tests


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def write_examples(project):
    for block in blocks(ROOT / "docs" / "extending.md", "(?:python|yaml)"):
        project.write(re.search(r"^# (my\S+)$", block, re.MULTILINE)[1], block)


COMMANDS = {
    shlex.join(shlex.split(line, comments=True)[3:])
    for page in PAGES
    for block in blocks(page, "sh")
    for line in block.splitlines()
    if line.startswith("python -m runner") and not NOT_QUICK.search(line)
}


@pytest.mark.parametrize("command", sorted(COMMANDS))
def test_command(project, command):
    write_examples(project)
    output = (project.shell if "--help" in command else project.quick)(*shlex.split(command))
    assert "Warning" not in output
    if "optimizer=lion" in command:
        assert [folder.outcome().scores["test/accuracy"] > 0.9 for folder in trial_folders(project.latest)] == [
            True
        ] * 2


def test_the_examples_train_alike_on_every_backend(project, make_backend, monkeypatch):
    write_examples(project)
    monkeypatch.syspath_prepend(project.path)
    from my_optimizer import Lion
    from my_schedule import Sawtooth

    def losses(backend):
        optimizers = [Lion(lr=0.01, momentum=0.9, beta2=beta2) for beta2 in (0.5, 0.99)]
        trials = [make_trial(optimizer=one, schedule=Sawtooth(max_lr=0.01), backend=backend) for one in optimizers]
        with backend.active():
            return make_cohort(*trials).advance(30)["train/loss"]

    wanted = losses(NumPyBackend(dtype="float64"))
    np.testing.assert_allclose(losses(make_backend()), wanted, rtol=1e-9)
    assert (wanted[-5:].mean(axis=0) < 0.7 * wanted[:5].mean(axis=0)).all()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, _, anchor in (link.partition("#") for link in re.findall(r"\]\((?!http)([^)\s]+)\)", page.read_text())):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
