# Your own script, as it stands. What follows -- implies this file and data=none. See docs/own-script.md.
#   python -m runner 'model.scores={val/loss:eval_loss}' -- python train.py --lr {lr} --seed {seed}
_target_: runner.training.command.Command
command: [] # the program and its arguments; no shell reads them
scores: null # our names with the script's names or patterns, as in {val/loss: eval_loss}; null: it gives val/loss under that name
logs: null # a file, folder or glob to which the script logs, if that is not under {out}
summary: last # the score of a curve: last, best, or a number N for the mean of the last N
stops_early: false # true: it may end, or give its last score, well before its last step
settings: {} # your own keys, to sweep or tune; {NAME} in the arguments becomes model.settings.NAME
maximize: [accuracy, balanced_accuracy, auc, r2] # names of which more is better, beside the usual ones such as f1
minimize: [] # and of which less is
