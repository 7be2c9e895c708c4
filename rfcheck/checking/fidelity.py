"""Whether a violation in a case's runs is a violation of its claim. If not, the judge wants it confirmed."""

import numpy as np

from rfcheck.claims.case import Case
from rfcheck.claims.estimate import is_pooled
from rfcheck.claims.run_claim import SanityCheck, procedure_of
from rfcheck.claims.schedules import acts_on_a_schedule, may_skip_its_stop
from rfcheck.engine.simulation import Simulation
from rfcheck.judge.experiment import Fidelity


def fidelity_of(case: Case) -> tuple[Fidelity, str]:
    """And, unless it is exact, why not and what would settle a violation."""
    claim = case.claim
    if isinstance(claim, SanityCheck) and claim.warning and not claim.declared:
        return Fidelity.UNKNOWN, f"{claim.warning} So this is a warning: it refutes only with --claim {claim.id}."
    if may_pool_unsaid(case):
        return Fidelity.UNKNOWN, "It fails on the estimate by stage. Say which one it uses, with pooled=True or False."
    if case.settings.engine != "batched" or procedure_of(claim):  # a procedure turns to exact runs by itself
        return Fidelity.EXACT, ""
    if why := _how_batches_mislead(case):
        return Fidelity.UNKNOWN, (
            f"They were batched, and {case.algorithm.name} {why}, so only exact runs can refute it. That takes a "
            "larger effort, or fewer episodes."
        )
    if case.mdp.A == 1 and claim.time_uniform and _reads_only_the_present(case):
        return Fidelity.EXACT, ""  # a batch holds back no choice, so the counts at each replanning have their true law
    return Fidelity.CONVERGENT, "They were batched. A larger effort buys more fresh runs with smaller batches."


def may_pool_unsaid(case: Case) -> bool:
    """Whether the claim is about the algorithm's estimate, and that may or may not pool the stages."""
    return case.claim.reads_estimate and is_pooled(case.algorithm) is None


def _reads_only_the_present(case: Case) -> bool:
    """A lemma of free form can sum over episodes, or read what a batch added."""
    return case.claim.scalable or (case.algorithm.count_based and case.claim.function is None)


def _how_batches_mislead(case: Case) -> str:
    """How the algorithm can tell a batch from its episodes, unless that is shown not to matter to this claim."""
    algorithm, claim, mdp, settings = case.algorithm, case.claim, case.model(0), case.settings
    compares_outputs = claim.time_uniform and claim.scalable
    # With no choice and no stop to miss, outputs that are a function of the counts and the episode are the true ones.
    has_nothing_to_skip = compares_outputs and mdp.A == 1 and not algorithm.stops
    if not has_nothing_to_skip and acts_on_a_schedule(algorithm, mdp, settings):
        return "reads the episode's number"
    if algorithm.reads_previous and not (compares_outputs and _is_idempotent(case)):
        return "reads its previous values"
    if algorithm.stops and not claim.time_uniform and may_skip_its_stop(algorithm, mdp, settings):
        return "may stop only at some episodes, which batches skip"
    return ""


def _is_idempotent(case: Case) -> bool:
    """Whether replanning again on the same data changes nothing, as with a running minimum."""
    run = Simulation(case.algorithm, case.model(0), case.settings)
    run.advance()
    before = {name: table.copy() for name, table in run.tables.items()}
    run.call(run.observe)
    run.call(run.replan)
    return all(np.array_equal(before[name], table, equal_nan=True) for name, table in run.tables.items())
