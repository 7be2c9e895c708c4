"""The default check of each defect found in public agents, and of the correct classes. Names choose among them."""

import sys
import time

import rfcheck
from rfcheck.mutants import agents, library_agents

for mutant in (*library_agents.MUTANTS, *agents.MUTANTS):
    if mutant.name in sys.argv[1:] or not sys.argv[1:]:
        start = time.process_time()
        outcome = rfcheck.check(mutant.algorithm, fail_fast=True, workers=1)
        refuted = ", ".join(f"{result.claim} on {result.mdp}" for result in outcome.refutations)
        expected = "wrong" if mutant.breaks else "right"
        print(
            f"{mutant.name} ({expected}): {outcome.verdict} {refuted} [{time.process_time() - start:.0f} s]", flush=True
        )
