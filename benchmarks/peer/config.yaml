seed: 0
lr: 0.05
steps: 4000
