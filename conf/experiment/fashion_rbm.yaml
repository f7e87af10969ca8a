# @package _global_
# An RBM on Fashion-MNIST that is small enough for its exact log-likelihood.
#   python -m runner experiment=fashion_rbm
defaults:
  - override /model: rbm
  - override /data: fashion_mnist

optimizer:
  lr: 0.5
train:
  epochs: 10
  batch_size: 100
