"""Where cohorts run: on this machine, or on a Slurm cluster."""

from runner.training.executors.local import Executor, Handle, Local, Submit

__all__ = ["Executor", "Handle", "Local", "Submit"]
