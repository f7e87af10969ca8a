"""No command changes a file that it did not make, and one that fails before it trains changes nothing at all."""

import contextlib
import errno
import json
import random
import shutil
from pathlib import Path

import pytest

import runner
from runner.cli.main import execute
from runner.records import files
from runner.records.folder import FILES
from runner.records.made import Made
from runner.study.plan import Plan
from tests.commands import Project, trial_folders

pytestmark = pytest.mark.slow

STORED = Path(__file__).parents[1] / "records"
SMALL = "train.steps=10", "executor.workers=1", "tracking=none"
COMPARE = "task=compare", "task.schedules=[linear,constant]", "task.seeds=2", "task.rates=3"
COMMANDS = {
    "run": [],
    "sweep": ["-m", "seed=0,1,2"],
    "preview": ["-m", "task=preview", "schedule=linear,cosine"],
    "comparison": COMPARE,
    "function": ["-m", "model.fn=mine.fit", "seed=0,1"],
}
MINE = """
from dataclasses import dataclass
from runner.schedules import Constant

@dataclass(frozen=True, kw_only=True)
class Flat(Constant):
    pass

def fit(trial):
    (trial.folder / "saved").mkdir(exist_ok=True)
    (trial.folder / "saved" / "model.pt").write_text("weights")
    loss = sum(trial.schedule(step) for step in range(10)) + trial.seed
    return {"val/loss": loss, "test/loss": loss}
"""
TEMPTING_FILES = [
    *FILES,
    *("summary.json", "schedule.csv", "results.csv", "report.html", "verdict.json", "pairs.csv", "curves.png"),
    *(
        "samples.png",
        "history.jsonl",
        "findings.json",
        "definitions.pkl",
        "mlflow.json",
        "multirun.yaml",
        "frame-0123456789ab.parquet",
    ),
    *("0123456789ab.npz", ".writer.lock", ".notes.partial", "notes.txt"),
]
TEMPTING_FOLDERS = ["", "", "0", "1", "2", "7", "0/saved", ".tuning", ".tuning/0123", "slurm", ".hydra", ".submitit"]


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    project.write("mine.py", MINE)
    return project


@pytest.fixture(scope="module")
def comparison(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("comparison"))
    project.run(*COMPARE, *SMALL)
    return project.latest


def at(root):
    return f"hydra.run.dir={root}", f"hydra.sweep.dir={root}"


def contents(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def status_of(project, *arguments):
    with project.entered():
        return execute(list(map(str, arguments)))


def scatter(root, generator, count):
    placed = {}
    for _ in range(count):
        path = root / generator.choice(TEMPTING_FOLDERS) / generator.choice(TEMPTING_FILES)
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            placed[path] = generator.choice([b'{"mine": 1}', b"a,b\n1,2\n", generator.randbytes(50)])
            path.write_bytes(placed[path])
    return placed


@pytest.mark.parametrize("seed", range(5))
def test_foreign_files_outlive_any_sequence_of_commands(project, seed, capsys):
    generator, succeeded = random.Random(seed), set()
    for kind in [*COMMANDS, "format_1/interrupted", "format_2/comparison_interrupted"]:
        root, foreign = project.path / kind, {}
        if kind in COMMANDS:
            steps = [[*COMMANDS[kind], *SMALL, *at(root)]]
        else:
            shutil.copytree(STORED / kind, root)
            plan = json.loads((root / "plan.json").read_text())
            plan["shared"]["tracking"]["enabled"] = False
            (root / "plan.json").write_text(json.dumps(plan))
            steps = []
        again = [["resume", root], ["report", root], ["extend", root, "task.seeds=3"], ["damage"], ["ls", root]]
        for step in [*steps, *generator.sample(again, 3), ["rm", "--yes", root]]:
            foreign |= scatter(root, generator, 3)
            if step == ["damage"]:
                for path in sorted(set(root.glob("[0-9]/weights.npz")) - foreign.keys())[:1]:
                    path.write_bytes(path.read_bytes()[:200])
                step = ["resume", root]
            if status_of(project, *step) == 0:
                succeeded.add(step[0])
            assert {path: path.read_bytes() for path in foreign} == foreign, step
    assert succeeded >= {"-m", "rm", "resume", "report"}, capsys.readouterr()


def test_a_users_numbered_folders_are_passed_over_and_outlive_rm(project):
    root = project.path / "mine"
    for name in ("1/run.json", "1/result.json", "1/weights.npz", "2/samples.png", "samples.png", "pairs.csv"):
        project.write(f"mine/{name}", "{}")
    before = contents(root)
    assert "pairs.csv is not written" in project.run(*COMPARE, *SMALL, *at(root))
    assert sorted(runner.results(root).trials["trial"])[:3] == [0, 3, 4]
    project.run("rm", "--yes", root)
    assert contents(root) == before


@pytest.mark.parametrize("name", ["summary.json", "schedule.csv", "made.jsonl", ".lock", "metrics.json"])
def test_a_name_that_is_needed_and_taken_is_refused_before_anything_is_written(project, name):
    project.write(f"mine/{name}", "mine")
    assert name in project.run(*SMALL, *at("mine"), status=2)
    assert contents(project.path / "mine") == {project.path / "mine" / name: b"mine"}


def test_a_refusal_leaves_the_users_empty_folder_and_none_of_ours(project):
    (project.path / "empty").mkdir()
    project.run("optimizer.lr=-1", *SMALL, *at("empty"), status=2)
    project.run("optimizer.lr=-1", *SMALL, status=2)
    assert [path.name for path in project.path.iterdir() if path.is_dir()] == ["empty"]


def test_rm_takes_what_a_function_saved_and_the_dated_folder_that_was_made_for_it(project):
    project.run(*COMMANDS["function"], *SMALL)
    assert (project.latest / "1" / "out" / "saved" / "model.pt").exists()
    project.run("rm", "--yes", project.latest)
    assert not list((project.path / "outputs").iterdir())


@pytest.mark.parametrize(
    "name", ["format_1/comparison_finished", "format_2/frame_finished", "format_2/frame_interrupted"]
)
def test_rm_proves_what_is_ours_in_a_folder_without_a_record(project, name, comparison):
    root = shutil.copytree(STORED / name, project.path / "old")
    shutil.copytree(STORED / "format_1" / "finished" / "1", root / "50")  # another study's trial
    for foreign in ("0/samples.png", "51/run.json", "results.csv", ".tuning/mine/result.json"):
        project.write(f"old/{foreign}", '{"format": "mine"}')
    theirs = {path for path, content in contents(root).items() if b"mine" in content[:20] or path.parent.name == "50"}
    project.run("rm", "--yes", "--keep-runs", root)
    assert contents(root).keys() == theirs


def test_rm_follows_no_link_and_no_name_out_of_the_folder(project, comparison):
    root = shutil.copytree(comparison, project.path / "copy")
    elsewhere = (root / "0").rename(project.path / "elsewhere")
    (root / "0").symlink_to(elsewhere)
    with (root / "made.jsonl").open("a") as record:
        record.write(json.dumps({"format": 3, "files": ["../mine.py", str(project.path / "mine.py")]}) + "\n")
    before = contents(elsewhere)
    project.run("rm", "--yes", root)
    assert contents(elsewhere) == before
    assert (project.path / "mine.py").exists()


@pytest.mark.parametrize("deletions", [0, 5, 30, 52])
def test_rm_that_is_killed_finishes_when_repeated(project, comparison, deletions, monkeypatch):
    root = shutil.copytree(comparison, project.path / "copy")
    unlink, count = Path.unlink, iter(range(deletions))

    def dying(path, **options):
        if path.exists() and next(count, None) is None:
            raise KeyboardInterrupt
        unlink(path, **options)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "unlink", dying)
        project.run("rm", "--yes", root, status=1)
    project.run("rm", "--yes", root)
    assert not root.exists()


def test_rm_finishes_with_the_plan_cut_short(project, comparison):
    root = shutil.copytree(comparison, project.path / "copy")
    (root / "plan.json").write_bytes((root / "plan.json").read_bytes()[:100])
    project.run("rm", "--yes", root)
    assert not root.exists()


@pytest.mark.parametrize("name", ["copy", "format_1/comparison_finished", "format_2/comparison_finished"])
@pytest.mark.parametrize("part", ["model", "schedule", "data", "task", "executor"])
def test_reading_imports_and_unpickles_nothing_that_the_folder_names(project, comparison, name, part):
    root = shutil.copytree(comparison if name == "copy" else STORED / name, project.path / "theirs")
    project.write("trap.py", "open('sprung', 'w').close()\nclass Trap: pass")
    (root / "definitions.pkl").write_bytes(b"ctrap\nTrap\n.")
    plan = json.loads((root / "plan.json").read_text())
    for config in [plan["shared"], *(trial["config"] for trial in plan.get("trials", plan.get("jobs")))]:
        if part in config:
            config[part]["_target_"] = "trap.Trap"
    (root / "plan.json").write_text(json.dumps(plan))
    with project.entered():
        for read in (runner.results, runner.load):
            with contextlib.suppress(runner.InputError):
                read(root)
    project.run("ls")
    assert not (project.path / "sprung").exists()


def test_extend_without_the_users_module_leaves_the_study_as_it_was(project):
    project.run(*COMPARE[:1], *COMPARE[2:], "task.schedules=[constant]", *SMALL, *at("study"),
                "task.candidates={mine:{schedule:constant,schedule._target_:mine.Flat}}")  # fmt: skip
    (project.path / "mine.py").unlink()
    before = contents(project.path / "study")
    assert "mine" in project.run("extend", "study", status=2)
    assert contents(project.path / "study") == before


def test_extend_reads_the_plan_under_the_lock(project, comparison, monkeypatch):
    root = shutil.copytree(comparison, project.path / "copy")
    load, statuses = Plan.load, []

    def overtaken(*arguments, **options):
        monkeypatch.undo()
        plan = load(*arguments, **options)
        statuses.append(execute(["extend", str(root), "task.schedules=[cosine]"]))
        return plan

    monkeypatch.setattr(Plan, "load", overtaken)
    project.run("extend", root, "task.seeds=2")
    assert statuses == [2]


@pytest.mark.parametrize("full_from", ["history.jsonl"])
def test_extend_on_a_full_disk_says_so_and_changes_nothing(project, comparison, full_from, monkeypatch):
    root = shutil.copytree(comparison, project.path / "copy")
    before = contents(root)
    open_file = Path.open

    def full(path, mode="r", **options):
        if mode != "rb" and mode != "r" and path.name in (full_from, files.draft_of(root / full_from).name):
            raise OSError(errno.ENOSPC, "No space left on device")
        return open_file(path, mode, **options)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", full)
        output = project.run("extend", root, "task.seeds=3", status=1)
    assert "Free some space" in output
    assert "repeat the command" in output
    assert contents(root) == before


def test_a_claim_that_came_to_nothing_is_given_up(comparison):
    made = Made(comparison)
    assert {path for path in made.paths() if not path.is_dir()} | {made.path} == contents(comparison).keys()
    assert len(trial_folders(comparison)) == 5


EDITED = """
def fit(trial):
    loss = {loss} + sum(trial.schedule(step) for step in range(10))
    return {{"val/loss": loss, "test/loss": loss}}
"""


def test_a_resume_that_refuses_changed_code_leaves_the_failed_trial_and_refuses_again(project):
    project.write("edited.py", EDITED.format(loss="1 / (1 - trial.seed)"))
    project.run("-m", "model.fn=edited.fit", "seed=0,1", *SMALL, "executor.workers=0", *at("study"), status=1)
    project.write("edited.py", EDITED.format(loss="50"))
    before = contents(project.path / "study")
    del before[project.path / "study" / "made.jsonl"]
    for _ in range(2):
        assert "mixed with old ones" in project.run("resume", "study", status=2)
        assert before.items() <= contents(project.path / "study").items()


NOTING = """
def fit(trial):
    for number in range(trial.seed + 1):  # the user, looking at this trial and at the one before
        (trial.folder.parents[1] / str(number) / f"notes{trial.seed}.txt").write_text("mine")
    loss = sum(trial.schedule(step) for step in range(10))
    return {"val/loss": loss, "test/loss": loss}
"""


def test_a_note_in_a_trials_folder_outlives_rm_whenever_it_was_put_there(project):
    project.write("noting.py", NOTING)
    project.run("-m", "model.fn=noting.fit", "seed=0,1", *SMALL, "executor.workers=0", *at("study"))
    assert "notes0.txt" in project.run("rm", "--yes", "study")
    notes = {project.path / "study" / name for name in ("0/notes0.txt", "0/notes1.txt", "1/notes1.txt")}
    assert contents(project.path / "study").keys() == notes


FAILS_ONCE = """
from pathlib import Path

def fit(trial):
    found = len(list(trial.folder.iterdir()))
    (trial.folder / "checkpoint.pt").touch()
    if not Path("has_failed").exists():
        Path("has_failed").touch()
        raise RuntimeError("the first attempt")
    return {"val/loss": found + 0 * sum(trial.schedule(step) for step in range(10))}
"""


def test_every_attempt_starts_with_an_empty_out(project):
    project.write("once.py", FAILS_ONCE)
    project.run("model.fn=once.fit", *SMALL, *at("study"), status=1)
    assert (project.path / "study" / "out" / "checkpoint.pt").exists()
    project.run("resume", "study")
    assert runner.results(project.path / "study").scores["val/loss"] == 0


def test_an_out_that_we_did_not_make_is_refused_and_not_emptied(project):
    project.write("mine/out/model.pt", "mine")
    assert "out" in project.run("model.fn=mine.fit", *SMALL, *at("mine"), status=2)
    assert contents(project.path / "mine") == {project.path / "mine" / "out" / "model.pt": b"mine"}


def test_rm_leaves_what_format_3_listed_only_for_having_appeared_in_a_trials_folder(project):
    root = shutil.copytree(STORED / "format_3" / "sweep_finished", project.path / "old")
    project.write("old/0/notes.txt", "mine")
    with (root / "made.jsonl").open("a") as record:
        record.write(json.dumps({"format": 3, "files": ["0/notes.txt"]}) + "\n")
    project.run("rm", "--yes", "--keep-runs", root)
    assert contents(root) == {root / "0" / "notes.txt": b"mine"}
