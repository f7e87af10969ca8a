"""What installing the package gives."""

import re
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

from tests.commands import assert_mirrored

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
OPTIONAL = {"cupy", "cupy_backends", "jax", "optax", "submitit", "torch"}  # each comes with an extra


def test_the_declared_packages_are_those_that_are_imported():
    source = "\n".join(path.read_text() for path in ROOT.glob("runner/**/*.py"))
    modules = set(re.findall(r"^ *(?:import|from) (\w+)[\w.]*(?: import .*| as \w+)?(?: +#.*)?$", source, re.MULTILINE))
    modules -= {*sys.stdlib_module_names, *OPTIONAL, "runner"}
    declared = {re.match(r"[\w-]+", text)[0] for text in PROJECT["dependencies"]}
    providers = packages_distributions()
    found = {module: {name.lower().replace("_", "-") for name in providers[module]} & declared for module in modules}
    assert [module for module, names in found.items() if not names] == []
    assert set().union(*found.values()) == declared


def test_the_executable_finds_the_users_modules_and_offers_commands_in_its_own_name(project):
    module, function = PROJECT["scripts"]["runner"].split(":")
    project.write("bin/runner", f"import sys, {module}\nsys.exit({module}.{function}())")
    project.write("mine.py", "def fit(trial):\n    return {'val/loss': sum(map(trial.schedule, range(5)))}")
    project.write("runner.py", "raise SystemExit('this is a file of the user')")
    arguments = "model.fn=mine.fit", "data=none", "train.steps=5"
    output = subprocess.check_output(
        [sys.executable, "bin/runner", *arguments], cwd=project.path, env=project.environment, text=True
    )
    assert ": runner " in output
    assert "python -m" not in output
    assert_mirrored(project, project.latest)
