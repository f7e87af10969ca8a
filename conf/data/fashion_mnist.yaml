# Fashion-MNIST (Xiao, Rasul and Vollgraf 2017): 70,000 pictures of clothes, 28 × 28 pixels.
#   python -m runner data=fashion_mnist data.dir=FOLDER
_target_: runner.data.Idx
dir: null # holds the four IDX files, or receives them; null: the user's cache folder
val_fraction: 0.1 # of the 60,000; the 10,000 test images stay apart
split_seed: 0
stratify: false # true: every split keeps the classes' shares
replicate: null # 0, 1, ...: the split of that replicate of a comparison
all_rows: false # true: train on every row, so that no score is held out
binarize: ${model_default:binarize} # cut pixels at one half
standardize: ${model_default:standardize} # to mean 0 and deviation 1 on the training rows
name: fashion_mnist # the folder in the cache
url: http://fashion-mnist.s3-website.eu-central-1.amazonaws.com
checksums: # of downloads: training images and labels, test images and labels
  - md5:8d4fb7e6c68d591d4c3dfef9ec88bf0d
  - md5:25c81989df183df01b3e8a0aad5dffbe
  - md5:bef4ecab320f06d8554ea6380940ec79
  - md5:bb300cfdad3c16e7a12a480ee83cd310
