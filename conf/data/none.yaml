# For model=function: the data and its split are wholly your function's. Needs train.steps.
#   python -m runner model=function model.fn=my_module.fit data=none train.steps=500
_target_: runner.data.NoData
