"""Builds one case of a claim by hand."""

import rfcheck
from rfcheck.claims.case import Case
from rfcheck.claims.known_claims import claims_made
from rfcheck.engine.settings import Settings


def case_of(algorithm, claim, mdp, engine="exact", delta=0.1, **settings):
    (claim,) = claims_made(algorithm, [claim])
    return Case(algorithm, claim, rfcheck.resolve(mdp), Settings(engine, delta, **settings))


def quick_check(algorithm, claims=None, **options):
    """A check with no search."""
    return rfcheck.check(algorithm, claims, **{"search": False, "effort": 0.2, **options})
