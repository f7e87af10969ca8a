"""Runs that are already finished, from tables, TensorBoard, MLflow or our own folders, as one DataFrame.

`reading` picks the source. `grouping` then turns the rows into the samples that `runner.statistics` judges.
"""
