"""Runs that are already finished, from tables, folders of logs, MLflow or our own folders.

`preparing` lists the steps from a `request` to the samples that `runner.statistics` judges.
"""
