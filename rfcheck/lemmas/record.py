"""A temporary alias."""

from rfcheck.claims.claim import Claim

Lemma = Claim
