"""A script's score is the one that its user means, or else there is a question, each of whose offers works."""

import json
import re
import shlex
import sys
from pathlib import Path

import pytest

import runner
from runner.config.arguments import parse
from runner.data import NoData
from runner.records.folder import Folder
from runner.training.executors.jobs import FolderJob
from runner.training.run import Run
from runner.training.stop import Stop
from runner.training.trainers import check
from tests.commands import trial_folders
from tests.support import make_trial

pytestmark = pytest.mark.slow

PYTHON = sys.executable, "-S"
QUICK = "tracking=none", "executor.workers=0"
SCORES = "model.scores={val/loss:val_loss}"
TRAIN = "--", *PYTHON, "train.py", "--lr", "{lr}", "--schedule", "{schedule}", "--seed", "{seed}", "--steps", "{steps}"
COMPARE = "task=compare", "task.schedules=[cosine,linear]", "task.budget=20", "train.steps=100", SCORES, "tracking=none"


@pytest.fixture
def project(project):
    project.write("train.py", Path(__file__).with_name("stand_in.py").read_text())
    return project


@pytest.fixture
def train(tmp_path, monkeypatch):
    """Gives the outcome of a script that prints `text` and writes `files`, whose names may start with {out}."""
    monkeypatch.chdir(tmp_path)
    attempts = []

    def outcome(text="", name="val_loss", files=None, length=None, mode=">", **settings):
        steps = ['printf %s "$1"']
        for number in range(2, 2 + 2 * len(files or {}), 2):
            path, content = f'"$(eval echo \\${number})"', f'"${number + 1}"'
            steps.append(f'mkdir -p "$(dirname {path})"; printf %s {content} {mode} {path}')
        pairs = [part for pair in (files or {}).items() for part in pair]
        arguments = ["sh", "-c", "; ".join(steps), length or "sh", text, *pairs]
        command = runner.Command(arguments, **{"scores": {"val/loss": name}} | settings)
        attempts.append(folder := Folder(tmp_path / "runs" / str(len(attempts))))
        (tmp_path / "runs").mkdir(exist_ok=True)
        (tmp_path / "runs" / "made.jsonl").touch()
        trial = make_trial(command, data=NoData(), steps=None if length == "{epochs}" else 100)
        FolderJob([Run(check(trial), folder)]).train(Stop())
        return folder.outcome()

    return outcome


def offers_in(question):
    """Each value, with the overrides that are said to give it."""
    found = re.findall(r"^    (\S+) +('?model\..*)$", str(question), re.MULTILINE)
    return [(float(value), shlex.split(overrides)) for value, overrides in found]


def pasted_values(train, *arguments, **settings):
    """Of the question that a script must raise. Each offer is pasted, and must give its value."""
    with pytest.raises(runner.InputError) as question:
        train(*arguments, **settings)
    for value, overrides in (offers := offers_in(question.value)):
        chosen = {each.key_or_group.removeprefix("model."): each.value() for each in map(parse, overrides)}
        scores = train(*arguments, **settings | chosen).scores
        assert scores[next(iter(chosen.get("scores", ["val/loss"])))] == pytest.approx(value, rel=1e-5), overrides
    return [value for value, _ in offers]


BAR = "Epoch {}: 100%|██| 5/5 [00:01<00:00, 4.1it/s, v_num=0, val_loss={}]\r"


@pytest.mark.parametrize(
    "text",
    [
        "val_loss=0.25",
        "2031-07-01 12:30:45,120 INFO val_loss=0.25",
        "Final val_loss: 0.25",
        "epoch 9 val_loss=0.25\nLoading weights from ckpt/epoch=4-val_loss=0.10.ckpt",
        "val_loss=0.25\nval_loss=0.10.ckpt\nruns/val_loss=0.10/model.pt\n--val_loss=0.1 my_val_loss=0.1",
        "epoch 9 val_loss: 0.25\nBest val_loss: 0.10\nEMA val_loss: 0.2",
        "epoch 1 val_loss=0.10\nSaved a checkpoint: val_loss=0.10\nepoch 2 val_loss=0.25\nBest so far: val_loss=0.10",
        "epoch 1 val_loss=0.3\nepoch 2 val_loss=0.1 (saved)\nepoch 3 val_loss=0.25",
        "epoch 1 val_loss=0.3\nepoch 2 val_loss=0.25 (saved)",
        "Before training: val_loss=2.3\nepoch 1 val_loss=0.25",
        "epoch 9 val_loss=0.25\nDone. Result: val_loss=0.250",
        "│         val_loss          │    0.25     │",
        "epoch 9 train_loss 0.1 val_loss 0.25\nno better val_loss 3 epochs in a row",
        "val_loss: 0.25 ± 0.01",
        "val_loss tensor(0.25, device='cuda:0')",
        "Fold 3\nrank 0 seed=1 val_loss=0.3\nTraining goes on\nrank 0 seed=1 val_loss=0.25",
        "Epoch 2/2\n9/9 ━━━━ 1s 2ms/step - loss: 0.8 - val_loss: 0.25\nEpoch 2: val_loss improved from 0.4 to 0.25",
        "val_loss: 0.25 (3.2s), val_acc: 0.9",
        "val_loss: 0.25 (best: 0.10)",
        "val_loss: 0.25 - 120 samples/s",
        "val_loss=0.25 [00:01<00:00]",
        BAR.format(0, 0.3) * 3 + BAR.format(1, 0.3) + BAR.format(1, 0.25),
    ],
)
def test_output_that_needs_no_question(train, text):
    assert train(text).scores == {"val/loss": 0.25}


@pytest.mark.parametrize(
    ("text", "name", "values"),
    [
        ("Eval [40/40]  time: 0.1 (0.2)  val_loss: 0.912 (0.250)", "val_loss", [0.912, 0.25]),
        ("val_loss: 0.31 -> 0.25", "val_loss", [0.31, 0.25]),
        ("held out: val_loss: 2500/10000 (25%)", "val_loss", [2500, 0.25, 25]),
        ("│ val_loss │ 0.25 │ 0.5 │", "val_loss", [0.25, 0.5]),
        ('{"val_loss": [0.3, 0.25]}', "val_loss", [0.3, 0.25]),
        ("[eval] loss=0.25\n[train] loss=0.10", "loss", [0.25, 0.1]),
        ("Train: loss=0.10 | Val: loss=0.25 | Test: loss=0.70", "loss", [0.1, 0.25, 0.7]),
        ("Test Epoch: 1 Loss: 0.25\nTrain Epoch: 2 Loss: 0.1", "Loss", [0.25, 0.1]),
        ("step=1 loss=0.25 acc=0.9\nstep=2 loss=0.1 lr=0.1", "loss", [0.25, 0.1]),
        ('{"step": 1, "loss": 0.25, "split": "val"}\n{"step": 2, "loss": 0.1, "split": "train"}', "loss", [0.25, 0.1]),
        ("step 5 val_loss=0.25 (raw)\nstep 5 val_loss=0.2 (averaged)", "val_loss", [0.25, 0.2]),
        ("val_loss=0.3\nval_loss=0.9\nAverage val_loss=0.25", "val_loss", [0.9, 0.25]),
        ("Test: [4/4] Loss: 0.9 (0.25)\nTrain: 3 [9/9] Loss: 0.2 (0.1)", "Loss", [0.9, 0.25, 0.2, 0.1]),
        ("n_layer = 4\nout_dir = a/b=1\nstep 200: train loss 0.4000, val loss 0.2500", "val_loss", [0.25, 0.4]),
        ("│ eval_loss │ 0.25 │", "val/loss", [0.25]),
        ("Best val_loss: 0.10", "val_loss", [0.1]),
        ("epoch=1 rank=0 val_loss=0.25\nepoch=1 rank=1 val_loss=0.3", "val_loss", [0.25, 0.3]),
        ("Fold 1/2\nval_loss=0.25\nFold 2/2\nval_loss=0.3", "val_loss", [0.3]),
        ("--- val ---\nloss=0.25\n--- test ---\nloss=0.7", "loss", [0.7]),
        ("lr=0.1 val_acc=0.9", "val_loss", [0.9]),
        ("coût d'essai: 0.25 ${x}", "val_loss", [0.25]),
        ("nothing", "val_loss", []),
    ],
)
def test_output_with_several_readings_or_none(train, text, name, values):
    assert pasted_values(train, text, name) == values


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("step 200: train loss 0.4000, val loss 0.2500", "val loss"),
        ("Test:  Time: 1 (2)  Loss:   0.9 ( 0.25)  Acc: 3 (4)", "Loss: * ({})"),
        ("Loss:0.1\nLoss :0.25 my_Loss: 3", "Loss : {}"),
    ],
)
def test_a_name_or_a_pattern(train, text, name):
    outcome = train(text, name)
    assert outcome.scores == {"val/loss": 0.25}
    assert " ".join(text.splitlines()[-1].split()) in outcome.origin


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("summary.csv", "epoch,train_loss,val_loss\n0,0.5,0.4\n1,0.1,0.25\n"),
        ("version_0/metrics.csv", "epoch,step,loss,val_loss\n0,4,0.5,\n0,4,,0.25\n"),
        ("all_results.json", '{\n "val_loss": 0.25,\n "epoch": 3\n}'),
        ("log.jsonl", '{"epoch": 1, "val_loss": 0.1, "note": "saved"}\n{"epoch": 2, "val_loss": 0.25}\n'),
    ],
)
def test_a_file_under_out_is_read_and_one_elsewhere_is_offered(train, name, content):
    outcome = train(files={f"{{out}}/{name}": content})
    assert outcome.scores["val/loss"] == 0.25
    assert outcome.origin.endswith(name)
    assert pasted_values(train, files={f"logs/{name}": content}) == [0.25]


def test_files_and_rows_that_disagree(train):
    files = {"{out}/run_1/a.csv": "val_loss\n0.3\n", "{out}/run_2/a.csv": "val_loss\n0.4\n"}
    assert sorted(pasted_values(train, "val_loss=0.25", files=files)) == [0.25, 0.3, 0.4]
    rows = {"{out}/a.csv": "step,weights,val_loss\n1,raw,0.5\n1,mean,0.4\n2,raw,0.25\n2,mean,0.2\n"}
    assert sorted(pasted_values(train, files=rows)) == [0.2, 0.25]


def test_a_file_gives_the_digits_that_printing_left_out(train):
    assert train("val_loss=0.25", files={"{out}/a.json": '{"val_loss": 0.2534}'}).scores["val/loss"] == 0.2534


@pytest.mark.parametrize(("name", "row"), [("all.jsonl", '{"val_loss": %s}\n'), ("train.log", "val_loss=%s\n")])
def test_only_what_the_trial_wrote_counts(train, tmp_path, name, row):
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs" / "old.csv").write_text("val_loss\n0.01\n")
    for values in (0.3, 0.1), (0.25, 0.4):
        files = {f"logs/{name}": "".join(row % value for value in values)}
        assert train(files=files, mode=">>", logs="logs/*", summary="best").scores["val/loss"] == min(values)
    with pytest.raises(runner.InputError, match="gave no val_loss"):
        train(logs="logs/*")


@pytest.mark.parametrize(("summary", "score"), [("last", 0.4), ("best", 0.1), (2, 0.25), (50, 0.3)])
@pytest.mark.parametrize(
    "text",
    [
        "val_loss=0.4\nval_loss=0.1\nval_loss=0.4",
        "epoch 1 val_loss=0.4\nepoch 2 val_loss=0.1\nepoch 3 val_loss=0.4\nepoch 3 val_loss=0.4\nval_loss = 0.400",
        "".join(BAR.format(*each) * 2 for each in [(0, 0.4), (1, 0.4), (1, 0.1), (2, 0.1), (2, 0.4)]),
    ],
)
def test_a_summary_counts_each_evaluation_once(train, text, summary, score):
    assert train(text, summary=summary).scores["val/loss"] == pytest.approx(score)


def counted(word, counts, text="loss=1"):
    return "".join(f"{word} {count}: {text}\n" for count in counts)


@pytest.mark.parametrize(
    ("text", "length", "problem"),
    [
        ("step=0 val_loss=2\n" + counted("step", range(0, 101, 10)), "{steps}", "at step 0 of 100"),
        ("val_loss=2\n" + counted("iter", range(0, 101, 10)), None, "at step 10 of 100"),
        (counted("step", range(0, 40, 10), "val_loss=1"), "{steps}", "stopped at step 30 of 100"),
        (counted("step", range(0, 40, 10)), "{steps}", "stopped at step 30 of 100"),
        (counted("step", range(0, 40, 10)) + "val_loss=1", "{steps}", "stopped at step 30 of 100"),
        (" 30%|███  | 30/100 [00:01<00:02, 9it/s]\nval_loss=1", "{steps}", "stopped at step 30 of 100"),
        (counted("Epoch", range(1, 11), "val_loss=1"), "{epochs}", "stopped at epoch 10 of 30"),
        (counted("step", range(0, 100, 20)) + "val_loss=1", "{steps}", None),
        (counted("step", [0]) + "val_loss=1", "{steps}", None),
        (counted("step", [89], "val_loss=1"), "{steps}", None),
        (counted("step", [*range(0, 50, 10)] * 2) + "val_loss=1", "{steps}", None),
        (counted("Epoch", range(30), "val_loss=1") + "time per step: 500", "{epochs}", None),
    ],
)
def test_a_trial_that_stopped_or_was_last_scored_early_fails(train, text, length, problem):
    outcome = train(text, length=length)
    assert outcome.state == ("failed" if problem else "completed")
    if problem:
        assert problem in str(outcome)
        assert outcome.cause == ("" if "stopped" in problem else "unscored")
    if problem and "val_loss" in text:
        assert train(text, length=length, stops_early=True).state == "completed"


def test_a_script_that_gives_up_at_a_nan_diverged(train):
    assert train("step=0 val_loss=2\nstep=10 loss=nan", length="{steps}").state == "diverged"


def test_steps_in_a_file_may_count_evaluations(train):
    rows = [{"step": step, "loss": 1} for step in range(0, 101, 10)] + [{"step": n, "val_loss": 1} for n in (1, 2, 3)]
    for order in rows, rows[11:] + rows[:11]:
        files = {"{out}/log.jsonl": "\n".join(map(json.dumps, order))}
        assert train(files=files, length="{steps}").state == "completed"


def test_the_seconds_that_no_step_took_are_told_from_the_pace(tmp_path):
    code = "sleep 1; for n in 0 5 10; do echo step=$n val/loss=1; [ $n = 10 ] || sleep 0.5; done"
    run = Run(check(make_trial(runner.Command(["sh", "-c", code]), data=NoData())), Folder(tmp_path))
    FolderJob([run]).train(Stop())
    assert 0 < run.outcome.startup_seconds < run.outcome.seconds


def test_every_offer_works_when_pasted_into_the_command(project):
    script = "--", "sh", "-c", 'echo "val_loss: 0.9 (0.25)"; printf "val_loss\\n0.5" > "$0"/a.csv', "{out}"
    offers = offers_in(project.run(*QUICK, SCORES, *script, status=2))
    assert sorted(value for value, _ in offers) == [0.25, 0.5, 0.9]
    for value, overrides in offers:
        project.run(*QUICK, SCORES, *overrides, *script)
        assert runner.results(project.latest).scores["val/loss"] == value


@pytest.mark.parametrize("scores", ["{val/score:score}", "{val/loss:eval_accuracy}"])
def test_a_name_that_does_not_say_which_way_is_better_gets_a_question(project, scores):
    arguments = "-m", "seed=1,2", *QUICK, f"model.scores={scores}"
    script = "--", "echo", "score={seed} eval_accuracy={seed}"
    offers = re.findall(r"is better +'(.*)'", project.run(*arguments, *script, status=2))
    for offer, best in zip(offers, (2, 1), strict=True):
        project.run(*arguments, offer, *script)
        assert Folder(project.latest / "0").about().trial["facts"]["offered"][0]["maximize"] == (best == 2)


def test_a_sweep_stops_at_its_first_question_and_that_trial_has_failed(project):
    project.run("-m", "seed=0,1,2", "train.steps=10", *QUICK, *TRAIN, status=2)
    (outcome,) = [folder.outcome() for folder in trial_folders(project.latest) if folder.about()]
    assert outcome.state == "failed"
    assert "gave no val/loss" in str(outcome)
    assert "step=10 val_loss=" in outcome.error


@pytest.mark.parametrize("exists", [False, True])
def test_a_script_may_write_a_settings_file_that_it_names(project, exists):
    if exists:
        project.write("used.yaml", "seed: 9")
    script = "--", "sh", "-c", 'echo "seed: $1" > $0; echo val/loss=1', "used.yaml", "{seed}"
    project.run("-m", "seed=0,1,2", *QUICK, *script)


def test_a_settings_file_that_is_edited_meanwhile_stops_the_sweep(project):
    project.write("base.yaml", "depth: 1")
    script = "--", "sh", "-c", "[ $1 = 0 ] && echo 'depth: 2' > $0; echo val/loss=1", "base.yaml", "{seed}"
    assert "were edited" in project.run("-m", "seed=0,1,2", *QUICK, *script, status=2)


def test_trials_at_once_may_not_share_their_logs(project):
    assert "each other's" in project.quick(
        "executor.workers=2", "model.logs=runs/{seed}", "model.command=[echo,'{lr}']", status=2
    )


def test_lightning_is_told_to_start_its_own_ranks_in_a_slurm_task(project):
    project.environment |= {"SLURM_NTASKS": "1", "SLURM_JOB_NAME": "runner-1"}
    project.run(*QUICK, "--", "sh", "-c", 'test "$SLURM_JOB_NAME" = bash && echo val/loss=1')


def test_a_script_finds_the_models_in_its_users_registry(train, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///theirs.db")
    code = 'test "$MLFLOW_REGISTRY_URI" = sqlite:///theirs.db -a "$MLFLOW_TRACKING_URI" != sqlite:///theirs.db'
    run = Run(
        check(make_trial(runner.Command(["sh", "-c", f"{code} && echo val/loss=1"]), data=NoData())), Folder(Path.cwd())
    )
    FolderJob([run]).train(Stop())
    assert run.completed


def test_cards_are_given_by_their_indices_in_pci_order(project):
    project.write("nvidia-smi", "#!/bin/sh\ncase $1 in *=index) seq 0 3;; *) echo GPU-5f3c;; esac")
    (project.path / "nvidia-smi").chmod(0o755)
    project.environment["PATH"] = f"{project.path}:{project.environment['PATH']}"
    project.environment.pop("CUDA_VISIBLE_DEVICES", None)
    code = 'test "$CUDA_DEVICE_ORDER $CUDA_VISIBLE_DEVICES" = "PCI_BUS_ID 0,1" && echo val/loss=1'
    project.shell("tracking=none", "executor.gpus=2", "--", "sh", "-c", code)


def test_the_first_score_is_shown_with_its_line_and_a_rate_that_is_printed_is_no_schedule(project):
    code = "for n in 0 30 60 90; do echo step=$n learning_rate=0.$n val/loss=0.$0; done"
    output = project.run("-m", "seed=25,50", *QUICK, "--", "sh", "-c", code, "{seed}")
    assert [line for line in output.splitlines() if "learning_rate=0.90" in line and "$" not in line] == [
        "val/loss is 0.25, from the line: step=90 learning_rate=0.90 val/loss=0.25"
    ]
    assert runner.results(project.latest).curves("lr")["value"].tolist() == [0, 0.3, 0.6, 0.9] * 2
    assert not (project.latest / "schedule.csv").exists()


def test_a_script_that_logged_steps_0_to_90_gets_true_sentences(project):
    output = project.run("--", "sh", "-c", "for n in 0 30 60 90; do echo step=$n val/loss=0.5; done")
    (run,) = project.runs()
    said = output + run.data.tags["mlflow.note.content"] + (project.latest / "report.html").read_text()
    assert project.history(run, "val/loss") == [(step, 0.5) for step in (0, 30, 60, 90)]
    assert not re.search(r"Completed [\d,]+ steps|1,000 steps|command on none", said)


LIGHTNING = """
import sys, lightning, torch
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint

class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(4, 1)
    def training_step(self, x):
        return (self.layer(x) - 1).square().mean()
    def validation_step(self, x):
        self.log("val_loss", self.training_step(x), prog_bar=True)
    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.01)

rows = torch.utils.data.DataLoader(torch.randn(100, 4), 10)
keeper = ModelCheckpoint(monitor="val_loss", verbose=True, filename="{epoch}-{val_loss:.2f}")
callbacks = [keeper, EarlyStopping("val_loss", verbose=True)]
trainer = lightning.Trainer(max_epochs=int(sys.argv[2]), default_root_dir=sys.argv[1], callbacks=callbacks)
trainer.fit(model := Model(), rows, rows)
open("truth", "w").write(str(trainer.validate(model, rows)[0]["val_loss"]))
"""


def test_lightning_needs_no_question(project):
    project.write("fit.py", LIGHTNING)
    project.run(*QUICK, SCORES, "--", sys.executable, "fit.py", "{out}", "{epochs=4}")
    assert runner.results(project.latest).scores["val/loss"] == pytest.approx(
        float((project.path / "truth").read_text())
    )


def test_scripts_that_share_a_file_run_one_at_a_time(project):
    project.write("train.py", (project.path / "train.py").read_text().replace("sleep(1)", "sleep(0.5)"))
    project.run("-m", "schedule=cosine,linear", "train.steps=100", SCORES, "tracking=none", *TRAIN, "--mode=shared")
    scores = [folder.outcome().scores["val/loss"] for folder in trial_folders(project.latest)]
    assert scores == pytest.approx([0.30, 0.33], abs=0.01)


def test_a_script_that_goes_on_from_its_last_call_gets_no_verdict(project):
    assert "keeps something from one call" in project.run(*COMPARE, *TRAIN, "--mode=warm", status=2)
    assert not (project.latest / "verdict.json").exists()
