"""Methods say what a comparison trains next. They know numbers alone, so a benchmark replays the very code that runs.

A method is a `Method`, in a file of its own in this package. `history.py` has all that it is told and may ask for.
"""
