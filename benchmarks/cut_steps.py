"""The strength of the search over a lemma's inputs: each built-in step is cut to 90% of its tightest ratio."""

import time

import rfcheck
from rfcheck.claims.known_claims import lemmas

CUT = 0.9


def check(lemma: rfcheck.Claim, seed: int = 0) -> rfcheck.Outcome:
    started = time.process_time()
    outcome = rfcheck.check(lemma, seed=seed)
    print(f"{lemma.name}: {outcome.verdict}, in {time.process_time() - started:.1f} CPU s")
    return outcome


caught = []
for lemma in lemmas().values():
    if lemma.domain == "inputs" and not lemma.corrected_by and lemma.relation == "<=":
        ratio = max(one.figures["tightest ratio"] for one in check(lemma).results if one.engine != "crossing")
        caught.append(check(lemma.scaled(CUT * ratio), seed=1).verdict == "refuted")
print(f"Cut steps refuted: {sum(caught)} of {len(caught)}.")
