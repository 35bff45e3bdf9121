"""One module per command, found by its name.

Each has a one-line `SUMMARY`, `configure(parser)` that adds its arguments, and `run(arguments) -> Status`.
"""
