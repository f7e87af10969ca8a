"""The docs' commands and examples run as written and print what the pages say, and their links lead somewhere."""

import ast
import contextlib
import io
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import runner
from runner.backends import NumPyBackend
from tests.commands import trial_folders
from tests.support import make_cohort, make_trial

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
ELSEWHERE = re.compile(r"fashion|cupy|slurm|optuna|runner ui")  # these need more, and have other tests
NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?:e-?\d+)?")


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def write_examples(project):
    for block in blocks(ROOT / "docs" / "own-model.md", "(?:python|yaml)"):
        if name := re.search(r"^# (my\S+)$", block, re.MULTILINE):
            project.write(name[1], block)
    area, rooms, noise = np.random.default_rng(0).random((3, 200))
    rows = (
        f"{n},{area[n]:.2f},{1 + int(4 * rooms[n])},{'abc'[n % 3]},{area[n] + noise[n] / 3:.3f}" for n in range(200)
    )
    project.write("sales.csv", "\n".join(["id,area,rooms,town,price", *rows]))


def commands():
    """Each with the block of text that follows it, if one does."""
    for page in PAGES:
        for block, shown in re.findall(r"```sh\n([^`]*)```(?:[^`#|]*```text\n(?!runner)([^`]*)```)?", page.read_text()):
            for line in block.replace("\\\n", "").splitlines():
                if line.startswith("runner") and not ELSEWHERE.search(line):
                    words = shlex.split(line, comments=True)[1:]
                    yield pytest.param(words, shown, id=shlex.join(words))


def is_like(shown, printed, rel):
    """The same words, and numbers as close as another CPU's rounding leaves them."""
    words = [NUMBER.sub("#", line).split() for line in (shown, printed)]
    numbers = [list(map(float, NUMBER.findall(line))) for line in (shown, printed)]
    return words[0] == words[1] and numbers[0] == pytest.approx(numbers[1], rel=rel)


@pytest.mark.slow
@pytest.mark.parametrize(("words", "shown"), list(commands()))
def test_command(project, words, shown):
    write_examples(project)
    (project.path / "examples").symlink_to(ROOT / "examples")
    project.environment["PATH"] = f"{Path(sys.executable).parent}:{project.environment['PATH']}"
    end = words.index("--") if "--" in words else len(words)
    untracked = words if words[0] == "judge" else [*words[:end], "tracking=none", *words[end:]]
    output = project.shell(*words) if "--help" in words else project.run(*untracked)
    assert "Warning" not in output
    for line in filter(None, shown.splitlines()):
        if words[0] == "tune":  # on another CPU the search may take another path, to a like gain
            line, output = (text[text.index("It beats") :] for text in (line, output))
        assert any(is_like(line, printed, 0.5 if words[0] == "tune" else 0.1) for printed in output.splitlines()), line
    if "optimizer=lion" in words:
        assert min(folder.outcome().scores["test/accuracy"] for folder in trial_folders(project.latest)) > 0.9


@pytest.mark.slow
@pytest.mark.parametrize(
    "code", [block for page in PAGES for block in blocks(page, "python") if "print(" in block], ids=len
)
def test_python_prints_what_its_comments_say(project, code):
    with project.entered(), contextlib.redirect_stdout(io.StringIO()) as output:
        exec(code, {"__name__": "page"})
    assert output.getvalue().splitlines() == re.findall(r"print\(.*  # (.*)", code)


@pytest.mark.slow
@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_an_example_gets_a_verdict(project, example):
    output = subprocess.check_output([sys.executable, example], cwd=project.path, env=project.environment, text=True)
    assert_learnt(output, example)
    assert len(runner.results(project.latest).pairs)
    assert len(example.read_text().splitlines()) < 60


@pytest.mark.slow
@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/scripts/*.py")), ids=lambda path: path.name)
def test_a_script_gets_a_verdict_by_the_command_in_its_docstring(project, script):
    assert "import runner" not in script.read_text()
    typed = ast.get_docstring(ast.parse(script.read_text())).split("python -m runner")[1].replace("\\\n", "")
    spelled = {"python": sys.executable, str(script.relative_to(ROOT)): script, "task.seeds=5": "task.seeds=2"}
    spelled |= {"task.schedules=[wsd,cosine,linear]": "task.schedules=[wsd,linear]", "task.budget=25": "task.budget=12"}
    spelled |= {"train.steps=360": "train.steps=90"}
    output = project.run("tracking=none", *(spelled.get(word, word) for word in shlex.split(typed)))
    assert_learnt(output, script)
    assert "Warning" not in output


def assert_learnt(output, example):
    """Guessing gives a loss of 1.1 on the spirals and 2.3 on digits, and the letters' frequencies alone 3.1."""
    loss = float(re.search(r"leads, with a mean (?:validation|test) loss of ([\d.]+)", output)[1])
    assert loss < (3.05 if "gpt" in example.name else 0.5)


def test_each_schedule_that_is_said_to_warn_does(project):
    section = (ROOT / "docs" / "schedules.md").read_text().split("## Warnings")[1].split("##")[0]
    examples = re.findall(r"`(schedule[^`]*)`", section)
    assert len(examples) == 6
    for overrides in examples:
        assert "Warning" in project.quick("task=preview", *overrides.split())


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
