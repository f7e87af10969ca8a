# A restricted Boltzmann machine with binary units, trained by contrastive divergence.
#   python -m runner model=rbm model.gibbs_steps=5
_target_: runner.models.RBM
hidden: 16 # up to 20 units, the log-likelihood is exact; beyond, AIS estimates it
gibbs_steps: 1 # the k of CD-k, up to 10,000
persistent: false # true: keep the chain from batch to batch, which needs lower rates
sample_visible: true # false: the chain carries the visible probabilities
visible_bias: true
hidden_bias: true
centered: null # the centring trick; null: on if both biases are
ais_chains: 100 # in each direction, up to 100,000
ais_temperatures: 10000 # up to 1,000,000; 0: no estimate
