"""Holds compiled code to the user's own Python, on steps of real runs."""
