"""The sharpest constants of UCBMQ's bonus that the search can reach, and what its √ term is needed for."""

import rfcheck

options = {"delta": 0.1, "effort": 0.3, "workers": 1}
for linear in 0.003, 0.01, 0.1:
    without = rfcheck.UCBMQ(constants={"root": 0, "linear": linear})
    outcome = rfcheck.check(without, ["optimism"], fail_fast=True, **options)
    print(f"no √ term, linear = {linear}: {outcome.verdict}", flush=True)
for constant, constants in ("root", {"root": 0.5, "linear": 0.003}), ("linear", {"linear": 0.1}):
    found = rfcheck.sharpest(rfcheck.UCBMQ(constants=constants), constant, "optimism", **options)
    print(f"{constant}, from {constants}: refuted at {found.refuted_at}, holds at {found.holds_at}", flush=True)
