"""Variants known to be broken or correct, on which the checker itself is tested."""
