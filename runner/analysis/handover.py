"""The leader's schedule, for a training loop of the user's own."""

from pathlib import Path

import numpy as np
import yaml

from runner.analysis.digits import digits
from runner.analysis.prose.runs import rate_is_for
from runner.analysis.report import Section
from runner.schedules.rates import Rates
from runner.training.trial import Trial
from runner.words import counted, paragraph

FILE = "schedule.csv"
CHOICES = Path(__file__).parents[2] / "conf" / "schedule"
MOST_ATTACHED_BYTES = 4_000_000

_FROM_FILE = f"""import numpy as np
from runner.schedules.rates import Rates
schedule = Rates(*np.loadtxt({FILE!r}, delimiter=',', skiprows=1, usecols=(1, 2), ndmin=2).T)"""
_PLAIN = f"import csv\nrates = [float(row['lr']) for row in csv.DictReader(open({FILE!r}))]"


def handover(trial: Trial, rates: Rates, file: bytes) -> Section:
    """The schedule is named with its settings where that gives the same rates, and else read from its file."""
    node, name = trial.config["schedule"], trial.choices.get("schedule", "")
    is_plain = node["_target_"].rpartition(".")[0] == "runner.schedules" and not {"parts", "patience"} & node.keys()
    making = _FROM_FILE
    if is_plain and node.get("unit") == "step" and not np.ptp(rates.momenta) and (CHOICES / f"{name}.yaml").exists():
        usual = yaml.safe_load((CHOICES / f"{name}.yaml").read_text("utf-8"))
        given = {key: value for key, value in node.items() if value != usual.get(key)}
        settings = ", ".join(f"{key}={value!r}" for key, value in ({"steps": len(rates)} | given).items())
        making = f"import runner\nschedule = runner.schedule({name!r}, {settings})"
    code = {
        "The schedule": making,
        "In PyTorch": "scheduler = schedule.torch(optimizer)  # call scheduler.step() after each optimizer.step()",
        "In optax": "learning_rate = schedule.optax()  # give this to the optimizer",
        "As plain numbers, without this package": _PLAIN,
    }
    attached = {FILE: file} if len(file) <= MOST_ATTACHED_BYTES else {}
    about = paragraph(
        f"The schedule has {counted(len(rates), 'step')}, and peaks at {digits(rates.peak, 3)}.",
        "" if attached else f"Its file, {FILE}, is too long for this page, and lies in the folder with it.",
    )
    return Section("Taking the schedule with you", [about, rate_is_for(trial)], code=code, attached=attached)
