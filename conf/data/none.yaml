# For a function or a command: the data and its split are wholly your own. A function needs train.steps.
#   python -m runner model=function model.fn=my_module.fit data=none train.steps=500
_target_: runner.data.NoData
