"""Compiles an ordinary Python object: its attributes become one record, and its methods functions over it."""
