"""The figures of the reports. `drawing` has what they share."""
