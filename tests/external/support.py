"""Writes folders of runs. In each, adam's three seeds end at a mean of 0.310, and sgd's at 0.413."""

import json
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary

ENDS = {"adam": (0.30, 0.31, 0.32), "sgd": (0.40, 0.412, 0.428)}
RUNS = [(optimizer, seed, end) for optimizer, ends in ENDS.items() for seed, end in enumerate(ends)]
RIGHT = {"adam": (0.310, 3), "sgd": (0.4133, 3)}


def falling_to(end, points=5):
    return [round(end + 0.1 * left, 4) for left in range(points - 1, -1, -1)]


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text, "utf-8")


def write_csv(name, header, rows):
    write(name, "".join(f"{line}\n" for line in [header, *(",".join(map(str, row)) for row in rows)]))


def write_lines(name, records):
    write(name, "".join(f"{json.dumps(record)}\n" for record in records))


def write_events(folder, tag, values, first_step=0, time=1700000000):
    """Without checksums, which take long in Python and are not read."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    with Path(folder, f"events.out.tfevents.{time}.host.1.0").open("ab") as file:
        for step, value in enumerate(values, first_step):
            summary = Summary(value=[Summary.Value(tag=tag, simple_value=value)])
            record = Event(wall_time=time + step, step=step, summary=summary).SerializeToString()
            file.write(len(record).to_bytes(8, "little") + bytes(4) + record + bytes(4))


def write_mlflow_run(store, number, params, losses, status=3, stage="active"):
    write(f"{store}/1/meta.yaml", "experiment_id: '1'\nlifecycle_stage: active\nname: study\n")
    run = f"{store}/1/{number:032x}"
    write(f"{run}/meta.yaml", f"lifecycle_stage: {stage}\nrun_name: run\nstatus: {status}\n")
    for key, value in params.items():
        write(f"{run}/params/{key}", str(value))
    write(f"{run}/metrics/val_loss", "".join(f"{1000 + step} {loss} {step}\n" for step, loss in enumerate(losses)))
