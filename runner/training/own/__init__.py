"""Runs the user's own code: a script, in `script`, or a function, in `fit`."""
