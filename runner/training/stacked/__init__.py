"""Trains our own models, many trials at once in a cohort."""
