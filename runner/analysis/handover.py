"""The leader's schedule, for a training loop of the user's own."""

from pathlib import Path

import numpy as np
import yaml

from runner.analysis.report import Section
from runner.analysis.tables import as_csv, frame
from runner.schedules.rates import Rates
from runner.training.trial import Trial

FILE = "schedule.csv"
CHOICES = Path(__file__).parents[2] / "conf" / "schedule"


def schedule_file(rates: Rates) -> dict[str, bytes]:
    return {FILE: as_csv(frame({"step": np.arange(len(rates)), "lr": rates.values, "momentum": rates.momenta}))}


def handover(trial: Trial, rates: Rates, folder: str) -> Section:
    """The schedule is named with its settings where that gives the same rates, and else read from the folder."""
    node, name = trial.config["schedule"], trial.choices.get("schedule", "")
    is_plain = node["_target_"].rpartition(".")[0] == "runner.schedules" and not {"parts", "patience"} & node.keys()
    made = f"runner.results({folder!r}).schedule"
    if is_plain and node.get("unit") == "step" and not np.ptp(rates.momenta) and (CHOICES / f"{name}.yaml").exists():
        usual = yaml.safe_load((CHOICES / f"{name}.yaml").read_text("utf-8"))
        given = {key: value for key, value in node.items() if value != usual.get(key)}
        settings = ", ".join(f"{key}={value!r}" for key, value in ({"steps": len(rates)} | given).items())
        made = f"runner.schedule({name!r}, {settings})"
    plain = f"rates = [float(row['lr']) for row in csv.DictReader(open({f'{folder}/{FILE}'!r}))]"
    code = {
        "The schedule": f"import runner\nschedule = {made}",
        "In PyTorch": "scheduler = schedule.torch(optimizer)  # call scheduler.step() after each optimizer.step()",
        "In optax, as the rate of any optimizer": "optimizer = optax.sgd(schedule.optax())",
        "As plain numbers, without this package": f"import csv\n{plain}",
    }
    return Section("Taking the schedule with you", code=code)
