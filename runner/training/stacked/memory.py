"""How much memory a trial takes, and so how many can be stacked."""

from runner.data.stacked import EVAL_ROWS
from runner.machine import usable_memory
from runner.settings import InputError
from runner.training.trial import Trial

CURVE_BYTES = 50_000  # for the points that are yet to be written


def step_bytes(trial: Trial) -> int:
    """Roughly the memory that one step touches: each weight, its gradient and its state, and the layers' rows."""
    shapes = trial.model.shapes(trial.data.load()).values()
    widths = sum(rows + columns for rows, columns in shapes if rows > 1)
    batch_rows = min(trial.train.batch_size, trial.train_rows)
    return 3 * _weight_bytes(trial) + batch_rows * widths * trial.backend.itemsize


def total_bytes(trial: Trial) -> int:
    """The most memory that the trial takes at one time, beside what its cohort shares."""
    data, weights, state = trial.data.load(), _weight_bytes(trial), _state_bytes(trial)
    model = trial.model.footprint(data, trial.backend)
    train, val, test = map(len, data.rows)
    batch_row = (data.encoding.features + 1) * trial.backend.itemsize
    training = weights + _buffered_rows(trial.train.batch_size, train) * (batch_row + model.step_row)
    scoring = _buffered_rows(EVAL_ROWS, val, test) * (batch_row + model.scoring_row)
    # One at a time: a checkpoint's copy of the state, the temporaries of an update or of `Cohort.keep`, and scoring.
    passing = max(state, 4 * weights, model.scoring)
    return state + training + scoring + _record_bytes(trial) + passing


def host_bytes(trial: Trial) -> int:
    """What a trial on a GPU takes of the host's memory.

    That is the checkpoint that it resumed from, the next one, an array on its way in pinned memory, and its outputs.
    """
    outputs = trial.model.footprint(trial.data.load(), trial.backend).scoring
    return 2 * _state_bytes(trial) + 3 * _weight_bytes(trial) + outputs + _record_bytes(trial)


def shared_bytes(trial: Trial) -> int:
    """What a cohort holds once: the source's rows, and the room in which the host scores one trial after another."""
    data = trial.data.load()
    source = len(data.raw.x) * (4 * data.encoding.features + 8)
    return source + trial.model.footprint(data, trial.backend).host


def most_in(memory: int, trial: Trial, cohorts: int = 1) -> int:
    """The size for each of `cohorts` that share `memory`. Raises `InputError` if even one trial does not fit."""
    shared, rooms = shared_bytes(trial), {"the backend": (memory, total_bytes(trial))}
    if trial.backend.exclusive:
        rooms["the host"] = usable_memory(), host_bytes(trial)
    for place, (room, own) in rooms.items():
        if shared + own > room:
            raise InputError(
                f"one trial would need about {(shared + own) / 1e9:,.1f} GB, and {place} has "
                f"{room / 1e9:,.1f} GB: lower model.hidden or train.batch_size"
            )
    fitting = min((room // cohorts - shared) // own for room, own in rooms.values())
    return max(min(trial.backend.cohort_size(step_bytes(trial)), fitting), 1)


def _state_bytes(trial: Trial) -> int:
    """What a checkpoint holds."""
    return (1 + trial.optimizer.state_size + (trial.train.keep == "best")) * _weight_bytes(trial)


def _record_bytes(trial: Trial) -> int:
    train, val, test = map(len, trial.data.load().rows)
    # The split's row numbers, their copy on the backend, and the next epoch's order beside this one's.
    row_numbers = 8 * (train + val + test) + 4 * train
    test_scores = 4 * test * len(trial.offered)
    schedules = 16 * trial.horizon.total_steps
    return row_numbers + test_scores + schedules + CURVE_BYTES


def _weight_bytes(trial: Trial) -> int:
    shapes = trial.model.shapes(trial.data.load()).values()
    return sum(rows * columns for rows, columns in shapes) * trial.backend.itemsize


def _buffered_rows(size: int, *lengths: int) -> int:
    """The rows of all the buffers for splits of these lengths, cut into blocks: each size of block has its own."""
    sizes = {min(size, length) for length in lengths} | {length % size for length in lengths}
    return sum(sizes)
