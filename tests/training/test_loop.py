import signal

from runner.models import RBM
from runner.models.rbm import likelihood
from runner.records.folder import Folder
from runner.training.executors.jobs import FolderJob
from runner.training.run import Run
from runner.training.stop import Stop
from tests.commands import numbers
from tests.support import make_trial


def test_a_signal_during_the_final_scoring_checkpoints_the_finished_training(tmp_path, monkeypatch):
    trial, stop = make_trial(RBM(hidden=4, persistent=True)), Stop()
    whole, broken = (Run(trial, Folder(tmp_path / name)) for name in "ab")
    FolderJob([whole]).train(Stop())
    enumerate_states = likelihood.exact_log_partition

    def signalled(*arguments):
        stop.signal = signal.SIGTERM
        return enumerate_states(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(likelihood, "exact_log_partition", signalled)
        FolderJob([broken]).train(stop)
    assert (broken.folder.outcome().state, broken.folder.checkpoint()["step"]) == ("interrupted", 30)
    FolderJob([broken]).train(Stop())
    assert numbers(broken.folder) == numbers(whole.folder)
