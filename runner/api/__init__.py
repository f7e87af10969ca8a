"""The Python interface. It leaves the process that calls it as it found it."""
