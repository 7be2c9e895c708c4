"""Proofs about rules, for every model of a size or for all sizes. docs/proofs.md has the theorems."""
