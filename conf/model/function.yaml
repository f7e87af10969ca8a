# Your own model: a function that takes a trial, trains, and returns its scores. See docs/own-model.md.
#   python -m runner model=function model.fn=my_module.fit model.settings.width=64
_target_: runner.training.function.Function
fn: null # its import path; required
settings: {} # your own keys, to sweep or tune; the function finds them in trial.config["model"]["settings"]
maximize: [accuracy, balanced_accuracy, auc, r2] # names of which more is better, beside the usual ones such as f1
minimize: [] # and of which less is
summary: last # the score of the curve that it logs: last, best, or a number N for the mean of the last N
stops_early: false # true: it may end well before its schedule does
