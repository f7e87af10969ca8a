"""A user's script, as it stands, as the model."""

import json
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest

import runner
from runner.config.arguments import parse, tidy
from runner.data import NoData
from runner.records.folder import Folder
from runner.schedules import Decay
from runner.training.executors.jobs import FolderJob
from runner.training.own import script_curves
from runner.training.run import Run
from runner.training.stop import Stop
from runner.training.trainers import check
from tests.commands import assert_mirrored, read_csv, trial_folders
from tests.support import make_trial

pytestmark = pytest.mark.slow

SCRIPT = Path(__file__).with_name("script.py").read_text()
PYTHON = [sys.executable, "-S"]
TRAIN = [*PYTHON, "train.py", "--lr", "{lr}", "--sched={schedule}", "--seed", "{seed}"]
SCORES = "model.scores={val/loss:eval_loss}"
COMPARE = "task=compare", "task.schedules=[cosine,linear]", "optimizer.lr=0.2", "task.seeds=3"


@pytest.fixture
def project(project):
    project.write("train.py", SCRIPT)
    return project


def calls(project):
    return [line.split() for line in (project.path / "calls.txt").read_text().splitlines()]


def run_code(tmp_path, code, *arguments, python=PYTHON, trial=None, **settings):
    """Train one trial of this script, in this process."""
    (script := tmp_path / "code.py").write_text(code)
    command = runner.Command([*python, "-P", script, *arguments], **settings)
    run = Run(check(make_trial(command, data=NoData(), **trial or {})), Folder(tmp_path / "run"))
    FolderJob([run]).train(Stop())
    return run


def curve(run, name):
    return list(zip(*(each.tolist() for each in run.folder.points.curve(name)), strict=True))


def test_placeholders_are_filled_and_no_shell_reads_the_rest(tmp_path):
    code = "import json, sys; json.dump(sys.argv[1:], open(sys.argv[1] + '/got', 'w')); print('val/loss=1')"
    given = ["{out}", "--lr={lr},{seed}", "{steps}", "{rates}", "{name}", "{sizes}", "{on}", "{train.batch_size}"]
    literal = ["$HOME; echo *", "${HOME}", '{"a": {"b": 1}}', "{}", "", "a b\n"]
    settings = {"name": "{lr} `x`", "sizes": [1, 2], "on": True}
    trial = {"schedule": Decay(max_lr=0.05), "steps": 4, "seed": 7}
    run = run_code(tmp_path, code, *given, *literal, "{{lr}}", settings=settings, trial=trial)
    out, rates = run.folder.out, run.folder.path / "schedule.csv"
    filled = [str(out), "--lr=0.05,7", "4", str(rates), "{lr} `x`", "[1, 2]", "true", "16"]
    assert json.loads((out / "got").read_text()) == [*filled, *literal, "{lr}"]
    rates = [float(row["lr"]) for row in read_csv(rates)]
    assert rates == pytest.approx([0.05, 0.0375, 0.025, 0.0125])
    assert curve(run, "lr") == list(enumerate(rates))


def test_what_follows_the_two_dashes_passes_through_hydra_as_it_was_typed(project):
    odd = ["-m", "-c", "--help", "a=0,01", "${x}", "\\${x}", "c:\\", "é 'q\"", "[(", "null", "1e3", "--", "a\nb", " "]
    assert "model=command" in (tidied := tidy(["seed=1", "--", "run", *odd]))
    assert not parse(next(text for text in tidied if text.startswith("model.command"))).is_sweep_override()
    project.write("echo.py", "import json, sys; json.dump(sys.argv[1:], open('got', 'w')); print('val/loss: 2')")
    project.run("tracking=none", "executor.workers=0", "--", *PYTHON, "echo.py", *odd)
    assert json.loads((project.path / "got").read_text()) == odd


def test_the_last_value_is_the_score_and_the_earlier_ones_are_its_curve(tmp_path):
    lines = ["step=10 lr=0.1 eval_loss=3", "step=20 eval_loss=2", "eval_loss=1.5 val/acc: 0.5 epoch: 2"]
    run = run_code(tmp_path, f"print({chr(10).join(lines)!r}, end='')", scores={"val/loss": "eval_loss"})
    assert run.outcome.scores == {"val/loss": 1.5, "val/acc": 0.5}
    assert curve(run, "val/loss") == [(10, 3), (20, 2), (21, 1.5)]
    assert curve(run, "lr") == [(10, 0.1)]
    assert (run.folder.path / "output.log").read_text().splitlines() == lines


def test_a_value_with_no_step_is_of_the_runs_end_if_it_is_the_only_one(tmp_path):
    run = run_code(tmp_path, "print('x=3\\nx=2\\nval/loss=1')", "{steps}")
    assert (curve(run, "x"), curve(run, "val/loss")) == ([(0, 3), (1, 2)], [(29, 1)])


def test_a_long_curve_is_thinned_and_endless_names_do_not_crowd_out_the_score(tmp_path, monkeypatch):
    monkeypatch.setattr(script_curves, "DENSE_POINTS", 10)
    run = run_code(tmp_path, "for i in range(1500): print(f'x={i} name{i}=1')\nprint('val/loss=4')")
    assert run.outcome.scores == {"val/loss": 4}
    assert len(curve(run, "x")) < 100
    assert curve(run, "x")[-1] == (1499, 1499)


@pytest.mark.parametrize(
    ("printed", "state"),
    [("val/loss=nan", "diverged"), ("loss: NaN, giving up", "diverged"), ("val/loss=1 val/f1=nan", "completed")],
)
def test_only_the_score_that_ranks_can_diverge(tmp_path, printed, state):
    outcome = run_code(tmp_path, f"print({printed!r})").outcome
    assert outcome.state == state
    assert ["val/f1 is not finite" in text for text in outcome.warnings] == ([True] if state == "completed" else [])


def test_a_failure_shows_the_last_lines(tmp_path):
    outcome = run_code(tmp_path, "print('early\\n' * 99 + 'val/loss=1'); raise MemoryError('no room')").outcome
    assert outcome.state == "failed"
    assert "Traceback" in outcome.error
    assert outcome.error.count("early") < 20
    assert str(outcome) == "failed: your command ended with status 1, after 'MemoryError: no room'"


def test_a_script_may_fill_its_folder_with_any_names(tmp_path):
    code = "import sys\nfor name in 'metrics', 'result', 'run': open(f'{sys.argv[1]}/{name}.json', 'w').write('{}')"
    assert run_code(tmp_path, code + "\nprint('val/loss=1')", "{out}").outcome.scores == {"val/loss": 1}


def test_tensorboard_files_give_the_score_in_full_where_it_was_printed_short(tmp_path):
    code = """
import sys
from tensorboard.summary import Writer
for name, first in ("train", 9), ("validation", 2):
    writer = Writer(f"{sys.argv[1]}/logs/{name}")
    for step in (5, 10):
        writer.add_scalar("epoch_loss", first - step / 64, step)
        writer.add_scalar(f"{name}_acc", step / 16, step)
    writer.close()
print("validation_acc=0.6")
"""
    scores = {"val/loss": "validation/epoch_loss", "val/acc": "validation_acc"}
    run = run_code(tmp_path, code, "{out}", python=[sys.executable], scores=scores)
    assert (run.outcome.scores["val/loss"], run.outcome.scores["val/acc"]) == (2 - 10 / 64, 0.625)
    assert curve(run, "val/loss") == [(5, 2 - 5 / 64), (10, 2 - 10 / 64)]
    assert curve(run, "val/acc")[-1][1] == 0.625


def test_a_scripts_own_mlflow_calls_land_in_the_trials_run(project):
    code = """
import mlflow
mlflow.set_experiment("mine")
with mlflow.start_run():
    mlflow.log_param("depth", 3)
    mlflow.log_text("hello", "notes/a.txt")
    for step in range(3):
        mlflow.log_metrics({"eval/loss": 3 - step, "speed": 5}, step=10 * step)
"""
    project.write("logs.py", code)
    project.run("model.scores={val/loss:eval/loss}", "--", sys.executable, "logs.py")
    (run,) = assert_mirrored(project, project.latest)
    assert project.history(run, "val/loss") == [(0, 3), (10, 2), (20, 1)]
    assert (run.data.metrics["speed"], run.data.params["script.depth"]) == (5, "3")
    assert "notes" in project.artifacts(run)
    assert project.client.get_experiment_by_name("mine") is None


@pytest.mark.parametrize(
    ("overrides", "arguments", "message"),
    [
        ([*COMPARE], ["{lr}", "{seed}"], "differ in schedule, but the command has no {schedule} or {rates}"),
        ([*COMPARE], ["{schedule}", "{seed}"], "has no {lr} or {rates}"),
        (["task=compare", "task.optimizers=[sgd,muon]"], ["{lr}", "{seed}"], "has no {optimizer}"),
        (["-m", "model.settings.depth=1,2"], [], "has no {depth}"),
        (["-m", "schedule.warmup_steps=1,2"], ["{schedule}"], "has no {schedule.warmup_steps} or {rates}"),
        (["-m", "train.steps=10,20"], [], "has no {steps} or {rates}"),
        (["task=range_test"], ["{lr}"], "must follow {rates}"),
        ([], ["{sed}"], "Did you mean seed?"),
        ([], ["{steps}"], "set train.steps"),
        (["data=digits"], [], "set data=none"),
        (["model.scores={eval_loss:val/loss}"], [], "our names with the script's"),
        (["executor.timeout=soon"], [], "as in 90m or 2h"),
        (["executor.gpus=99"], [], "executor.gpus asks for 99"),
    ],
)
def test_what_cannot_work_is_refused_before_training(project, overrides, arguments, message):
    assert message in project.run("tracking=none", *overrides, "--", *PYTHON, "train.py", *arguments, status=2)
    assert not (project.path / "calls.txt").exists()


def test_a_command_may_be_given_as_settings(tmp_path):
    model = {"command": ["echo", "x=3"], "scores": {"val/loss": "x"}}
    assert runner.train(model=model, executor={"workers": 0}, tracking="none", folder=tmp_path).scores == {
        "val/loss": 3
    }


def test_a_program_that_is_not_there_is_named(project):
    assert "give each argument on its own" in project.run("tracking=none", "--", "python train.py", status=2)


def test_a_setting_that_cannot_reach_the_script_is_refused(project):
    typed = "optimizer.weight_decay=0.1", "++model.settings.wd=${optimizer.weight_decay}", "tracking=none"
    script = "executor.workers=0", "--", "echo", "val/loss={wd}"
    assert "{schedule.warmup_steps}" in project.run(*typed, "schedule.warmup_steps=5", *script, status=2)
    project.run(*typed, *script)
    assert runner.results(project.latest).scores["val/loss"] == 0.1


@pytest.mark.parametrize(("argument", "shortens"), [("{steps}", True), ("{rates}", False), ("{lr}", False)])
def test_only_a_command_that_is_told_its_length_can_be_shortened(argument, shortens):
    trial = make_trial(runner.Command([sys.executable, argument]), data=NoData())
    assert trial.shortens == shortens


def test_a_verdict_without_a_test_score_is_of_seeds_that_tuning_never_saw(project):
    output = project.run(*COMPARE, SCORES, "executor.workers=0", "tracking=none", "--", *TRAIN)
    verdict = json.loads(((root := project.latest) / "verdict.json").read_text())
    assert (verdict["metric"], verdict["leader"], verdict["pairs"][0]["verdict"]) == ("val/loss", "linear", "better")
    assert [(each["lr"], each["seeds"]) for each in verdict["candidates"]] == [(0.2, [1, 2, 3])] * 2
    assert {rate for _, rate, seed, *_ in calls(project) if seed != "0"} == {"0.2"}
    assert len(calls(project)) == 2 * (3 + 3) + 2, "with the leader's own run, and a probe"
    assert runner.results(root).pairs["verdict"].tolist() == ["better"]
    page = (root / "report.html").read_text()
    assert "What was compared" in page
    assert "momentum=" not in page  # which never reached the script

    rerun = shlex.split(output.split("To rerun the leader: ")[1].splitlines()[0])
    assert rerun[-len(TRAIN) - 1 :] == ["--", *TRAIN]
    assert "Completed in" in project.run(*rerun[3:])


def test_a_comparison_from_python_is_tracked_and_extended_unless_the_script_has_changed(project):
    command = runner.Command([*TRAIN, "--width={width}"], scores={"val/loss": "eval_loss"}, settings={"width": 1})
    settings = {"schedules": ["cosine", "linear"], "tune": {"model.settings.width": [1, 2]}, "optimizer": {"lr": 0.2}}
    with project.entered():
        result = runner.compare(model=command, seeds=2, **settings)
    assert (result.leader, result.table["tuned model.settings.width"].tolist()) == ("linear", ["2", "2"])
    assert_mirrored(project, result.folder)

    before = len(calls(project))
    project.run("extend", result.folder, "task.seeds=3")
    assert len(calls(project)) == before + 2, "its files are as they were, so nothing is checked"
    project.write("train.py", SCRIPT.replace('"cosine": 0.1', '"cosine": 0.3'))
    plan = (result.folder / "plan.json").read_bytes()
    assert "its files have been edited" in project.run("extend", result.folder, "task.seeds=4", status=2)
    assert (result.folder / "plan.json").read_bytes() == plan
    project.write("train.py", SCRIPT + "print('done')\n")
    project.run("extend", result.folder, "task.seeds=4")
    assert np.all(runner.results(result.folder).table["replicates"] == 4)


def test_a_script_that_does_not_know_a_schedules_name_gets_no_verdict(project):
    project.write("train.py", SCRIPT.replace("{args.seed} {args.sched}", "{args.seed}"))
    overrides = "task=compare", "task.schedules=[wsd,linear]", SCORES, "tracking=none"
    assert "linear and wsd do not differ" in project.run(*overrides, "--", *TRAIN, status=2)
    assert len(calls(project)) == 6 + 1, "three rates of each, and the check for carried state"


def test_a_sweep_names_the_failure_and_resumes(project):
    sweep = "-m", "optimizer.lr=0.1,0.2", "seed=0,1", SCORES, "tracking=none"
    project.write("train.py", SCRIPT + "assert args.seed == 0 or Path('mended').exists(), 'on purpose'\n")
    assert "AssertionError: on purpose" in project.run(*sweep, "--", *TRAIN, status=1)
    project.write("mended", "")
    project.run("resume", project.latest)
    assert {folder.outcome().state for folder in trial_folders(project.latest)} == {"completed"}
    assert runner.results(project.latest).leader == "optimizer.lr=0.2"
