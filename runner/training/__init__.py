"""From trials to run folders.

Here is what a config names, and the seam, `trainers`. `stacked` trains our models, `own` runs the user's code, and
`executors` says where either happens.
"""
