"""Algorithms given as scalar rules over named tables. The library owns the loop, the storage and the SIMD."""
