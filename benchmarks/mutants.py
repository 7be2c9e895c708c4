"""The whole zoo under the default `check`, with several seeds. Exits 1 if it misses its targets."""

import argparse
import sys
import time

import rfcheck
from rfcheck.mutants.mutant import mutants

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("names", nargs="*", help="specimens; by default all")
parser.add_argument("--seeds", type=int, default=10)
parser.add_argument("--first-seed", type=int, default=0)
parser.add_argument("--workers", type=int)
parser.add_argument("--fail-fast", action="store_true", help="only verdicts: no shrinking, and no critical scales")
arguments = parser.parse_args()
options = {"workers": arguments.workers, "fail_fast": arguments.fail_fast, "critical_scale": not arguments.fail_fast}

missed = []
for name in arguments.names or mutants():
    mutant, verdicts, named, times = mutants()[name], [], 0, []
    for seed in range(arguments.first_seed, arguments.first_seed + arguments.seeds):
        start = time.perf_counter()
        outcome = rfcheck.check(mutant.algorithm, seed=seed, **options)
        times.append(time.perf_counter() - start)
        verdicts.append(outcome.verdict)
        refuted = {claim for claim, verdict in outcome.claims.items() if verdict == "refuted"}
        named += refuted >= set(mutant.breaks) and not refuted & set(mutant.keeps)
    caught = verdicts.count("refuted")
    if caught < 0.9 * arguments.seeds if mutant.breaks else caught > 0:
        missed.append(name)
    claims = "" if arguments.fail_fast else f", claims as named {named}"
    print(
        f"{name:32} {mutant.way:8} {'broken' if mutant.breaks else 'correct':8} "
        f"refuted {caught}/{arguments.seeds}, holds {verdicts.count('holds')}{claims}, longest {max(times):.1f} s",
        flush=True,
    )
print("Missed:", ", ".join(missed) or "none")
sys.exit(bool(missed))
