"""A module per command, under its name (with a last _ where Python has taken the name).

Its docstring is its help, `add_arguments(parser)` declares its arguments, and `main(arguments)`
returns the exit status. Only the module of the command that is named is imported.
"""
