"""The name by which configs and stored plans know the executor for a cluster."""

from runner.training.executors.slurm import Slurm

__all__ = ["Slurm"]
