"""How strong the search over a lemma's inputs is: python benchmarks/lemma_search.py

Prints the ratios of docs/lemmas.md. A step that holds is then cut to 90% of its tightest ratio and searched afresh with
another seed, which knows nothing of the first search. A false one is searched with five seeds.
"""

import rfcheck
from rfcheck.claims.catalogue import lemmas
from rfcheck.claims.proofs.mutants import LEMMA_MUTANTS

CUT, SEEDS = 0.9, range(5)


def main() -> None:
    caught, found = [], []
    for lemma in (*lemmas().values(), *LEMMA_MUTANTS):
        id = lemma.id
        if lemma.symbolic:
            continue
        if lemma.corrected_by:
            refuted = [rfcheck.check(lemma, seed=seed).verdict == "refuted" for seed in SEEDS]
            found += refuted
            print(f"{id}: refuted with {sum(refuted)} of {len(refuted)} seeds")
            continue
        outcome = rfcheck.check(lemma)
        ratio = max(result.figures["tightest ratio"] for result in outcome.results if result.engine != "crossing")
        again = "" if lemma.drawn else rfcheck.check(lemma.scaled(CUT * ratio), seed=1).verdict
        caught += [again == "refuted"] * bool(again)
        print(f"{id}: {outcome.verdict}, tightest ratio {ratio:.5g}; cut: {again or 'not tried'}")
    print(f"Cut steps refuted: {sum(caught)} of {len(caught)}. False ones refuted: {sum(found)} of {len(found)}.")


if __name__ == "__main__":
    main()
