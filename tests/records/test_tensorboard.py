"""Event files that TensorBoard's own writers made."""

import numpy as np
import pytest
from tensorboard.summary import Writer

from runner.records.tensorboard import event_folders, read_scalars


def write_run(folder, losses):
    writer = Writer(str(folder))  # it stores tensors, as Keras does
    for step, loss in losses.items():
        writer.add_scalar("val/loss", loss, step)
    writer.close()


def curve(folder):
    return [(each.tag, each.step, each.value) for each in read_scalars(folder)]


def test_each_folder_is_a_run(tmp_path):
    write_run(tmp_path / "a", {10: 0.5, 20: 0.25})
    write_run(tmp_path / "b" / "version_0", {5: 2.0})
    assert event_folders(tmp_path) == [tmp_path / "a", tmp_path / "b" / "version_0"]
    assert curve(tmp_path / "a") == [("val/loss", 10, 0.5), ("val/loss", 20, 0.25)]


@pytest.mark.parametrize("lost", [1, 4, 20])
def test_a_file_that_was_cut_short_keeps_its_whole_records(tmp_path, lost):
    write_run(tmp_path, {10: 0.5, 20: 0.25})
    (path,) = tmp_path.iterdir()
    path.write_bytes(path.read_bytes()[:-lost])
    (tmp_path / "notes on tfevents.txt").write_text("This is no event file at all.")
    assert curve(tmp_path) == [("val/loss", 10, 0.5)]


@pytest.mark.slow
def test_pytorchs_scalars_are_read_and_its_images_and_text_are_not(tmp_path):
    with pytest.importorskip("torch.utils.tensorboard").SummaryWriter(tmp_path) as writer:
        writer.add_image("picture", np.zeros((3, 4, 4)), 1)
        writer.add_text("note", "0.5", 1)
        writer.add_scalar("old", 0.5, 2)
        writer.add_scalar("new", 0.1, 3, new_style=True, double_precision=True)
    assert curve(tmp_path) == [("old", 2, 0.5), ("new", 3, 0.1)]
