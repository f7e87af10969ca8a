# @package _global_
# The Aparapi trainer's recipe: CD-1 on visible probabilities, with heavy-ball momentum at a constant rate.
# It sums over a batch of B rows where we average: its rate times B is ours, and its l1 and l2 divided by B.
#   python -m runner experiment=rbm_cd
defaults:
  - override /model: rbm
  - override /optimizer: heavy_ball
  - override /schedule: constant

model:
  sample_visible: false
  centered: false
optimizer:
  lr: 0.2
  momentum: 0.5
  weight_decay: 2e-4
