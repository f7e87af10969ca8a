"""Bad input exits 2 before any training, with a message that names the cause, and leaves nothing behind."""

import gzip
import shlex

import pytest

from tests.commands import Project

OVERLAY = "# @package _global_\n"
FILES = {
    "my/experiment/typo.yaml": OVERLAY + "optimizer:\n  momentun: 0.5\n",
    "my/experiment/top_typo.yaml": OVERLAY + "optimiser:\n  lr: 0.5\n",
    "my/experiment/comma.yaml": OVERLAY + "optimizer:\n  lr: 0,01\n",
    "my/experiment/broken.yaml": OVERLAY + "optimizer: [\n",
    "my/experiment/peak.yaml": OVERLAY + "schedule:\n  max_lr: 0.5\noptimizer:\n  lr: 0.1\n",
    "my/experiment/deep.yaml": OVERLAY + "a: " + "[" * 120 + "]" * 120,
    "my/experiment/aliases.yaml": "a0: &a0 1\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(6)),
    "my/experiment/doubling.yaml": "a0: x\n" + "".join(f"a{n + 1}: ${{a{n}}}${{a{n}}}\n" for n in range(20)),
    "work/config.yaml": "mine: true",
    "my/schedule/cosine.yaml": "_target_: runner.schedules.Constant\nmax_lr: 0.1\n",
}


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("schedule=triangluar2", "Did you mean triangular2?"),
        ("optimizer.momentun=0.5", "optimizer.momentun is not a setting here. Did you mean momentum?"),
        ("+optimizer.momentun=0.5", "optimizer.momentun is not a setting of SGD"),
        ("optimizer.lr=abc", "optimizer.lr must be a number above 0, got 'abc'"),
        ("optimizer.lr=nan", "optimizer.lr must be a number above 0, got nan"),
        ("schedule.max_lr=-1", "schedule.max_lr must be a number above 0"),
        ("optimizer.nesterov=no", "optimizer.nesterov must be true or false"),
        ("optimizer=adagrad optimizer.momentum=0.9", "optimizer.momentum must be 0"),
        ("optimizer.lr=0.1 schedule.max_lr=0.2", "both set the peak rate"),
        ("seed=-1", "seed must be a whole number"),
        ("metric=test/loss", "metric must be one of val/loss, val/accuracy"),
        ("model.hidden=64", "model.hidden must be a list"),
        ("model.hidden=[1000000,1000000]", "GB"),
        ("model=rbm data.standardize=true", "an RBM needs inputs from 0 to 1"),
        ("train.steps=1e9", "1,000,000,000 steps, past the limit"),
        ("schedule.warmup_steps=5000", "schedule.warmup_steps must be less than the run's 1110 steps"),
        ("schedule=multiplicative schedule.gamma=1e300", "rates must be finite"),
        ("schedule=lambda schedule.fn=nowhere.fn", "schedule.fn must be an import path"),
        ("schedule._target_=os.getcwd", "schedule._target_ must be"),
        ("tracking.uri=runs.db", "tracking.uri must be a URI"),
        ("data=file data.path=absent.csv data.target=größe", "absent.csv"),
        ("hydra.run.dir=work", "would overwrite"),
        ("task=compare task.candidates={a:{data.split_seed:0},b:{data.split_seed:1}}", "its split"),
        ("nonsense", "Write key=value"),
        ("-cd my experiment=typo", "optimizer.momentun is not a setting of SGD. Did you mean momentum?"),
        ("-cd my experiment=top_typo", "optimiser is not a setting. Did you mean optimizer?"),
        ("-cd my experiment=comma", "optimizer.lr must be a number above 0, got '0,01'"),
        ("-cd my experiment=broken", "broken.yaml"),
        ("-cd my experiment=peak", "both set the peak rate"),
        ("-cd my schedule=cosine", "my/schedule/cosine.yaml would be ignored"),
        ("-m optimizer.lr=0,01", "decimal comma: write optimizer.lr=0.01"),
        ("optimizer.lr=0,01", "decimal comma"),
        ("-m seed=range(1000000000) optimizer.lr=0.1,0.2", "2,000,000,000 jobs"),
        ("seed=1,2 -m optimizer.momentum=0.5,1.5", "in the job seed=1 optimizer.momentum=1.5"),
        ("-m schedule=linear,cycle schedule.cycle_length=50", "schedule.cycle_length is not a setting of Decay"),
        ("-m tracking.experiment=a,b", "tracking cannot be swept"),
        ("-m task=compare seed=1,2", "leave out -m"),
        ("task=compare task.schedules=[linear]", "two or more candidates"),
        ("task=compare task.schedules=[linear,cosin]", "Did you mean cosine?"),
        ("task=compare task.candidates={a:{model:mlp},b:{model:rbm}}", "share the kind of model"),
        ("task=compare task.seeds=1", "task.seeds must be from 2"),
        ("model=rbm model.gibbs_steps=1e9", "at most 10,000"),
        ("model=rbm model.hidden=50 model.ais_chains=1e9", "at most 100,000"),
        ("backend.threads=1e6", "from 1 to 1,024"),
        ("model.class_weights={eleven:2}", "there is no class 'eleven'"),
        ("model.hidden=" + "[" * 120 + "]" * 120, "nested more than 20 deep"),
        ("-cd my experiment=deep", "nested more than 20 deep"),
        ("-cd my experiment=aliases", "more than 100,000 values"),
        ("-cd my experiment=doubling", "more than 100,000 values"),
        ("predikt x", "Did you mean predict?"),
        ("task=range_test task.min_lr=1 task.max_lr=0.1", "task.min_lr must be below"),
    ],
)
def test_refusal(command, words, tmp_path):
    for name, text in FILES.items():
        Project(tmp_path).write(name, text)
    message = Project(tmp_path).quick(*shlex.split(command), status=2)
    assert words in message
    assert message.splitlines()[0].startswith(("Error: ", "Data: "))
    assert not list(tmp_path.glob("outputs/*/*"))


def test_a_refusal_from_the_real_command_has_no_traceback(tmp_path):
    assert (
        Project(tmp_path).shell("optimizer.lr=abc", status=2)
        == "Error: optimizer.lr must be a number above 0, got 'abc'\n"
    )
    assert "no store" in Project(tmp_path).run("ui", status=2)


def test_an_overlay_with_a_byte_order_mark_and_crlf_is_read(tmp_path):
    project = Project(tmp_path)
    project.write("my/experiment/mine.yaml", "\ufeff---\r\n# @package _global_\r\ntrain:\r\n  steps: 77\r\n")
    assert "77 steps" in project.run("-cd", "my", "experiment=mine", "task=preview")


def test_a_small_file_that_unpacks_without_end_is_refused(tmp_path):
    (tmp_path / "bomb.csv.gz").write_bytes(gzip.compress(b"x,y\n") + gzip.compress(b"1,2\n" * 2**22) * 4000)
    assert "which is the limit" in Project(tmp_path).quick("data.path=bomb.csv.gz", "data.target=y", status=2)


def test_what_hydra_does_to_a_sweeps_lists_is_said(tmp_path):
    lists = "optimizer.momentum=0.1,0.2", "optimizer.momentum=0.3,0.4", "optimizer.lr=range(0.1,0.4,0.1)"
    output = Project(tmp_path).quick("-m", "task=preview", *lists)
    assert "optimizer.momentum=0.1,0.2 is dropped" in output
    assert "includes its end, 0.4" in output
    assert "optimizer.lr: 0.1, 0.2, 0.3, 0.4" in output
