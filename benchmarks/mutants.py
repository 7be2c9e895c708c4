"""Every mutant under the default check. Exits 1 if a wrong one is missed or a correct one refuted."""

import argparse
import sys
import time

import rfcheck
from rfcheck.engine.executor import using
from rfcheck.mutants import held_out
from rfcheck.mutants.mutant import hunt, mutants

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("names", nargs="*", help="mutants; by default all")
parser.add_argument("--held-out", action="store_true", help="only those of mutants/held_out.py")
parser.add_argument("--seeds", type=int, default=1)
parser.add_argument("--first-seed", type=int, default=0)
parser.add_argument("--workers", type=int)
parser.add_argument("--fail-fast", action="store_true", help="check only the claims named, and shrink nothing")
arguments = parser.parse_args()

missed = []
for name in arguments.names or ([one.name for one in held_out.MUTANTS] if arguments.held_out else mutants()):
    mutant, right, times, models = mutants()[name], 0, [], []
    for seed in range(arguments.first_seed, arguments.first_seed + arguments.seeds):
        start = time.process_time()
        with using(arguments.workers):
            if arguments.fail_fast:
                found = [result for result in [hunt(mutant, seed)] if result]
            else:
                found = rfcheck.check(mutant.algorithm, seed=seed).refutations
        times.append(time.process_time() - start)
        refuted = {result.claim for result in found}
        wanted = set(mutant.breaks[:1] if arguments.fail_fast else mutant.breaks)
        right += refuted >= wanted and not refuted & set(mutant.keeps) and bool(refuted) == bool(wanted)
        models += [result.mdp for result in found]
    if right < (0.9 if mutant.breaks else 1) * arguments.seeds:
        missed.append(name)
    print(
        f"{name:34} {mutant.way:8} {'wrong' if mutant.breaks else 'correct':8} right in {right}/{arguments.seeds}, "
        f"at most {max(times):4.1f} CPU s  {models[0] if models else ''}",
        flush=True,
    )
print("Missed:", ", ".join(missed) or "none")
sys.exit(bool(missed))
