# How -m runs by default. Kept out of config.yaml, whose own overrides would beat those of an experiment.
defaults:
  - override launcher: cohorts
  - override sweeper: grid
