"""The config layer: from overrides and Python values to trials. Only it and the command line know Hydra."""
