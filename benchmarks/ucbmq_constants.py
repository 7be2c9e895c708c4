"""The sharpest constants of UCBMQ's bonus that the search can reach, with and without its √ term."""

import sys

import rfcheck

effort = float(sys.argv[1]) if sys.argv[1:] else 1.0
for constant, others in ("linear", {"root": 2}), ("linear", {"root": 0}), ("root", {"linear": 0.01}):
    algorithm = rfcheck.UCBMQ(constants={"linear": 0.1, **others})
    found = rfcheck.sharpest(algorithm, constant, "optimism", delta=0.1, effort=effort, workers=1)
    print(f"{constant}, at {others}: refuted at {found.refuted_at}, holds at {found.holds_at}", flush=True)
