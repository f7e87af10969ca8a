# @package _global_
# The 256-128-100 MLP of Fashion-MNIST's benchmark table, under one cycle.
#   python -m runner experiment=fashion_mlp
defaults:
  - override /data: fashion_mnist
  - override /schedule: one_cycle
  - override /momentum: inverse

model:
  hidden: [256, 128, 100]
  dropout: 0.1
optimizer:
  lr: 0.05
  momentum: 0.95
train:
  epochs: 15
  batch_size: 128
