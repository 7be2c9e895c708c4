"""The score: each statement that is known to be false or true, with the stage that refuted it and the work spent.

mutants    rfcheck/mutants, each on the first claim that it breaks, or on those that it keeps.
held-out   Only those of mutants/held_out.py.
lemmas     The false lemmas of the proofs, and tests/support/fresh_lemmas.py.
blind      benchmarks/blind, which was written from the guides alone. Tuning the search on it would spoil it.
truths     The tight true statements of tests/support/tight_truths.py.
built-ins  The default check of each built-in algorithm, and of each built-in lemma that is not known to be false.

It exits with 1 if a true statement is caught, or a false one is missed under most seeds. To be caught is to be
refuted, or to diverge.
"""

import argparse
import sys
import time
import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from runpy import run_path
from typing import Any, NamedTuple

import rfcheck
from rfcheck.algorithms.catalogue import built_ins
from rfcheck.claims.known_claims import lemmas
from rfcheck.mutants import held_out
from rfcheck.mutants.mutant import Mutant, mutants
from rfcheck.registry import declared

SUPPORT = Path(__file__).parents[1] / "tests" / "support"


class Known(NamedTuple):
    name: str
    is_true: bool
    arguments: dict[str, Any]  # of `rfcheck.check`


def of_mutant(mutant: Mutant) -> Known:
    arguments = {"algorithm": mutant.algorithm, "claims": mutant.breaks[:1] or mutant.keeps, "fail_fast": True}
    return Known(mutant.name, not mutant.breaks, arguments)


def known_lemmas() -> Iterator[Known]:
    fresh = run_path(str(SUPPORT / "fresh_lemmas.py"))
    printed = [lemma for lemma in lemmas().values() if lemma.corrected_by]
    for lemma in (*declared("rfcheck.claims.proofs", "LEMMA_MUTANTS"), *printed, *(one for one, _ in fresh["FALSE"])):
        yield Known(lemma.name, False, {"algorithm": lemma})
    for lemma in fresh["TRUE"]:
        yield Known(lemma.name, True, {"algorithm": lemma})


def truths() -> Iterator[Known]:
    for name, arguments in run_path(str(SUPPORT / "tight_truths.py"))["truths"]().items():
        yield Known(name, True, arguments)


def blind() -> Iterator[Known]:
    statements = run_path(str(Path(__file__).parent / "blind" / "statements.py"))
    for is_true, group in ((False, "WRONG"), (True, "CORRECT")):
        for name, arguments in statements[group].items():
            yield Known(name, is_true, {"fail_fast": True, **arguments()})


SETS = {
    "mutants": lambda: map(of_mutant, mutants().values()),
    "held-out": lambda: map(of_mutant, held_out.MUTANTS),
    "lemmas": known_lemmas,
    "blind": blind,
    "truths": truths,
    "built-ins": lambda: (Known(id, True, {"algorithm": id}) for id in (*built_ins(), "lemmas")),
}


def score(known: Known, seeds: range) -> list[str]:
    """Under each seed: the stage that refuted it, or else its verdict."""
    started, found = time.process_time(), []
    for seed in seeds:
        outcome = rfcheck.check(**known.arguments, seed=seed, workers=1)
        found.append(f"refuted ({outcome.refutations[0].stage})" if outcome.refutations else outcome.verdict)
    seconds = (time.process_time() - started) / len(seeds)
    print(f"{known.name:38} {known.is_true!s:5} {seconds:5.1f} CPU s  {listed(found)}", flush=True)
    return found


def listed(found: list[str]) -> str:
    return ", ".join(f"{what} ×{times}" for what, times in Counter(found).most_common())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sets", nargs="*", default=["mutants", "lemmas"], help="by default, mutants and lemmas")
    parser.add_argument("--only", nargs="+", metavar="NAME")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    warnings.simplefilter("ignore", rfcheck.SlowCodeWarning)
    totals, wrong = {False: list[str](), True: list[str]()}, []
    for known in (one for name in options.sets for one in SETS[name]() if one.name in (options.only or [one.name])):
        found = score(known, range(options.seeds))
        totals[known.is_true] += found
        caught = sum(one.startswith(("refuted", "diverges")) for one in found)
        if caught > 0 if known.is_true else 2 * caught < options.seeds:
            wrong.append(known.name)
    print(f"False statements: {listed(totals[False])}\nTrue statements: {listed(totals[True])}")
    print("Wrong:", ", ".join(wrong) or "none")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
