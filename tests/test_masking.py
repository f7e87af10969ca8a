"""Secrets reach the user's code, and no file, store or terminal but the one file that `resume` needs."""

import hashlib
import json
import random
import shlex
import stat
import string

import pytest

import runner
from runner import masking

pytestmark = pytest.mark.slow

TELLER = '''"""Tells all that it is given, as scripts do, and leaves a digest of it."""
import hashlib, os, pathlib, sys

given = [*sys.argv[3:], os.environ.get("HF_TOKEN", "")]
print("started with", given)
print(*given)
print({name: value for name, value in os.environ.items() if name not in ("OTHER", "PLAIN", "COPIED")})
with open("digests.txt", "a") as file:
    print(hashlib.sha256(repr([*given, os.environ.get("PLAIN")]).encode()).hexdigest(), file=file)
if pathlib.Path("broken").exists():
    sys.exit(f"cannot log in with {given}")
print(f"val_loss={float(sys.argv[2])}")
'''
SCRIPT = ["--", "python", "teller.py", "--lr", "{lr}"]
SCORE = "model.scores={val/loss:val_loss}"
FORMS = [
    "--hub_token {}",
    "--hub-token={}",
    "--api-key {}",
    "--dbPassword {}",
    "wandb.api_key={}",
    "--data postgresql://ann:{}@db.invalid/rows",
    "--data=https://files.invalid/rows?page=2&access_token={}",
    "--header 'Authorization: Bearer {}'",
    "--header 'Authorization: Token {}'",
    "--header 'Cookie: session={}'",
    "--repository https://{}@git.invalid/rows.git",
    "--proxy ann:{}@proxy.invalid:8080",
    "--webhook_url https://hooks.invalid/services/{}",
    "--hub_token_write {}",
    "--opts WANDB.API_KEY {}",
    "--auth ann:{}",
    "-u ann:x{}",
    """--config '{{"hub": {{"token": "{}"}}}}'""",
]


@pytest.fixture(autouse=True)
def new_process(monkeypatch):
    """Returns a function after which this process knows no secret, as the next command's would not."""

    def forget():
        monkeypatch.setattr(masking, "_hidden", {})
        monkeypatch.setattr(masking, "_noticed", set())

    forget()
    return forget


def random_secret(chance):
    return "".join(chance.choices(string.ascii_letters, k=9)) + "7" + "".join(chance.choices(string.hexdigits, k=9))


def holders(secret, folder):
    return {path.name for path in folder.rglob("*") if path.is_file() and secret.encode() in path.read_bytes()}


@pytest.mark.parametrize("seed", range(3))
def test_planted_secrets_are_found_nowhere_and_resume_has_them(project, new_process, seed):
    chance = random.Random(seed)
    typed = {form: random_secret(chance) for form in chance.sample(FORMS, len(FORMS))}
    setting, literal, variable, plain, copied, login = (random_secret(chance) for _ in range(6))
    project.write("teller.py", TELLER)
    project.write("broken", "")
    project.environment |= {"KEY": variable, "OTHER": plain, "COPIED": copied, "MLFLOW_TRACKING_PASSWORD": login}
    ours = [
        *("-m", "optimizer.lr=0.1,0.2", SCORE, f"model.settings.secret={setting}"),
        *("+hydra.job.env_set.HF_TOKEN=${oc.env:KEY}", "+hydra.job.env_set.PLAIN=${oc.env:OTHER}"),
        *(f"+hydra.job.env_set.DB_PASSWORD={literal}", "hydra.job.env_copy=[COPIED]"),
    ]
    theirs = [word for form, secret in typed.items() for word in shlex.split(form.format(secret))]
    printed = project.run(*ours, *SCRIPT, *theirs, "--max_tokens", "512", "--other", "{secret}", status=1)
    root = project.latest
    (project.path / "broken").unlink()
    for command in (["resume", root], ["report", root], ["ls"]):
        new_process()
        printed += project.run(*command)

    given = [*theirs, "--max_tokens", "512", "--other", setting, variable, plain]
    digest = hashlib.sha256(repr(given).encode()).hexdigest()
    assert set((project.path / "digests.txt").read_text().split()) == {digest}
    assert "--max_tokens 512" in printed
    assert any("output.log" in project.artifacts(run) for run in project.runs())
    for secret in [*typed.values(), setting, literal]:
        assert holders(secret, project.path) == {"secrets.json"}
    for secret in (variable, plain, copied, login):
        assert not holders(secret, project.path)
    assert not [secret for secret in [*typed.values(), setting, literal, variable, plain, login] if secret in printed]
    assert stat.S_IMODE((root / "secrets.json").stat().st_mode) == 0o600
    project.run("rm", "--yes", "--keep-runs", root)
    assert not root.exists()


def test_resume_names_a_variable_that_is_no_longer_set(project, new_process):
    project.write("teller.py", TELLER)
    project.write("broken", "")
    project.environment["KEY"] = "s3cret-value"
    project.run("tracking=none", SCORE, "+hydra.job.env_set.HF_TOKEN=${oc.env:KEY}", *SCRIPT, status=1)
    del project.environment["KEY"]
    assert "KEY" in project.run("resume", project.latest, status=2)


def test_a_python_call_keeps_none_either(project):
    project.write("teller.py", TELLER)
    command = runner.Command(command=[*SCRIPT[1:], "--token", "tok3n-tok3n"], scores={"val/loss": "val_loss"})
    with project.entered():
        result = runner.train(model=command, tracking="none")
    assert "tok3n-tok3n" not in repr(result)
    assert holders("tok3n-tok3n", project.path) == {"secrets.json"}


@pytest.mark.parametrize("secret", ["hunter", "p4sswd<o>rd_&"])
def test_a_folder_that_holds_its_secrets_as_typed_is_masked_on_the_way_out(project, new_process, monkeypatch, secret):
    project.write("teller.py", TELLER)
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(masking, "hide", lambda value, name="": value)
        project.run("tracking=none", "executor.workers=0", SCORE, *SCRIPT, "--password", secret)
    root = project.latest
    assert secret in json.loads((root / "plan.json").read_text())["trials"][0]["config"]["model"]["command"]
    printed = ""
    for command in (["ls"], ["report", root], ["resume", root, "--tracking-uri", project.uri]):
        new_process()
        printed += project.run(*command)
    assert project.runs()
    assert secret[:6] not in printed
    assert not holders(secret[:6], project.path / "outputs" / "artifacts")
    assert not holders(secret[:6], project.path) & {"report.html", "mlflow.db"}


@pytest.mark.parametrize(
    "arguments",
    [
        "--max_tokens 512 --tokens_per_batch 4096 --num_token 5",
        "--tokenizer gpt2 --pad_token <pad> --use_auth_token true",
        "--placeholder_token <cat-toy> --initializer_token toy --token_file openwebtext2tokens.bin --pass 2",
        "--data hf://datasets/ann/rows@main --code git+ssh://git@git.invalid/rows.git",
        "--sort_key length --monkey patch --passes 3 --keyfile /home/ann/.ssh/id_ed25519_2024abcdef",
        "--data https://files.invalid:8080/rows?page=2 --token {token}",
        "http://127.0.0.1:5000/#/experiments/1/runs?viewStateShareKey=0f95310d6eee19b48c311",
    ],
)
def test_other_arguments_are_left_as_they_are(arguments):
    assert masking.hide(arguments.split()) == arguments.split()
    assert masking.mask(arguments) == arguments
