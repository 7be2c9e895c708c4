"""Translates a short list of Python's constructs for numba. It gives Python's answer, fails, or refuses the code."""
