"""Compiles the user's own function objects with Numba. No source text is ever read.

`snapshot` copies the functions and all that they read, `numba_types` says what `self` and a layer
are, `members`, `vectors` and `sweep` generate their code, and `entry` is the way in from Python.
"""
