"""Reads what a training run left behind, be it a script's trial or somebody's finished run.

Every reader gives `values.Value`s. `scores` alone decides which way is better, what a curve scores, and whether a run
finished.
"""
