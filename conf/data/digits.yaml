# 1,797 handwritten digits of 8 × 8 pixels. Needs no network.
#   python -m runner data=digits
_target_: runner.data.Digits
val_fraction: 0.15
test_fraction: 0.2
split_seed: 0
stratify: false # true: every split keeps the classes' shares
replicate: null # 0, 1, ...: the split of that replicate of a comparison
all_rows: false # true: train on every row, so that no score is held out
binarize: ${model_default:binarize} # cut pixels at one half
standardize: ${model_default:standardize} # to mean 0 and deviation 1 on the training rows
