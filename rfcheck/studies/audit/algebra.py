"""Temporary: the symbolic steps as reporting/sections/proofs.py reads them, until it calls `check_proof`."""

from rfcheck.checking.lemmas.check import check_lemmas
from rfcheck.checking.stored import Record
from rfcheck.claims.catalogue import lemmas


class Fact(Record):
    id: str
    statement: str
    verdict: str
    method: str
    counterexample: str | None = None


def facts() -> list[Fact]:
    results = check_lemmas([lemma for lemma in lemmas().values() if lemma.symbolic]).results
    return [
        Fact(id=r.claim, statement=lemmas()[r.claim].statement, verdict=r.verdict, method=str(r.engine))
        for r in results
    ]
