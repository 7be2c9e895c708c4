"""Reference, exact and batched simulation."""
