"""The proofs, one file each, step by step. A module offers its proof in `PROOFS`."""
