# For model=function: your function loads the data, and gets the row numbers of each split.
#   python -m runner model=function model.fn=my_module.fit data=rows data.count=5000
_target_: runner.data.RowNumbers
count: null # the number of rows; required
val_fraction: 0.15
test_fraction: 0.2
split_seed: 0
replicate: null # 0, 1, ...: the split of that replicate of a comparison
all_rows: false # true: train on every row, so that no score is held out
