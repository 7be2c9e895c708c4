"""Builds one case of a claim by hand."""

import rfcheck
from rfcheck.claims.catalogue import assertions
from rfcheck.claims.claim import Case
from rfcheck.engine.settings import Settings


def case_of(algorithm, claim, mdp, engine="exact", delta=0.1, **settings):
    (assertion,) = assertions(algorithm, [claim])
    return Case(
        algorithm, assertion.claim, assertion.guarantee, rfcheck.resolve(mdp), Settings(engine, delta, **settings)
    )


def quick_check(algorithm, claims=None, **options):
    """A check with no search and no critical scale."""
    return rfcheck.check(algorithm, claims, **{"search": False, "critical_scale": False, "effort": 0.2, **options})
