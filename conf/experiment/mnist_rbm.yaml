# @package _global_
# An RBM on MNIST that is small enough for its exact log-likelihood.
#   python -m runner experiment=mnist_rbm
defaults:
  - override /model: rbm
  - override /data: mnist

model:
  persistent: true
optimizer:
  lr: 0.3
  momentum: 0.0
train:
  epochs: 100
  batch_size: 100
