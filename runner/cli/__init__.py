"""The command line and the Hydra plugin: the only code that composes configs."""
