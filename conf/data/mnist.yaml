# MNIST (LeCun, Cortes and Burges): 70,000 handwritten digits of 28 × 28 pixels.
#   python -m runner data=mnist data.dir=FOLDER
_target_: runner.data.Idx
dir: null # holds the four IDX files, or receives them; null: the user's cache folder
val_fraction: 0.1 # of the 60,000; the 10,000 test images stay apart
split_seed: 0
stratify: false # true: every split keeps the classes' shares
replicate: null # 0, 1, ...: the split of that replicate of a comparison
all_rows: false # true: train on every row, so that no score is held out
binarize: ${model_default:binarize} # cut pixels at one half
standardize: ${model_default:standardize} # to mean 0 and deviation 1 on the training rows
name: mnist # the folder in the cache
url: https://ossci-datasets.s3.amazonaws.com/mnist
checksums: # of downloads: training images and labels, test images and labels
  - md5:f68b3c2dcbeaaa9fbdd348bbdeb94873
  - md5:d53e105ee54ea40749a09fcbcd1e9432
  - md5:9fb629c4189551a2d022fa330f9573f3
  - md5:ec29112dd5afa0611ce80d1b7f02629c
