"""How strong and how fast the search over a lemma's inputs is: python benchmarks/lemma_search.py [fresh] [steps]

fresh  The lemmas of tests/support/fresh_lemmas.py, whose truth is known without the search.
steps  Each built-in step's tightest ratio. It is then cut to 90% of that, and searched afresh with another seed.
"""

import sys
import time
from pathlib import Path
from runpy import run_path

import rfcheck
from rfcheck.claims.catalogue import lemmas

CUT = 0.9


def check(lemma: rfcheck.Claim, seed: int = 0) -> rfcheck.Outcome:
    started = time.process_time()
    outcome = rfcheck.check(lemma, seed=seed)
    print(f"{lemma.name}: {outcome.verdict}, in {time.process_time() - started:.1f} CPU s")
    return outcome


def fresh() -> None:
    found = run_path(str(Path(__file__).parents[1] / "tests" / "support" / "fresh_lemmas.py"))
    for kind, listed in (("False", [lemma for lemma, _ in found["FALSE"]]), ("True", found["TRUE"])):
        print(f"{kind} ones refuted: {sum(check(lemma).verdict == 'refuted' for lemma in listed)} of {len(listed)}.")


def steps() -> None:
    caught = []
    for lemma in lemmas().values():
        if not lemma.symbolic and not lemma.corrected_by and lemma.relation == "<=":
            ratio = max(one.figures["tightest ratio"] for one in check(lemma).results if one.engine != "crossing")
            caught.append(check(lemma.scaled(CUT * ratio), seed=1).verdict == "refuted")
    print(f"Cut steps refuted: {sum(caught)} of {len(caught)}.")


if __name__ == "__main__":
    for name in sys.argv[1:] or ("fresh", "steps"):
        {"fresh": fresh, "steps": steps}[name]()
