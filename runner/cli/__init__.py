"""The command line: the only code that prints, handles signals or exits."""
