import numpy as np
import pytest

import rfcheck
from rfcheck.lemmas import KLBall, kl, l1, sqrt

MODEL = "riverswim:S=3,H=4"


def over_inputs(divisor):
    def chain(p, q, f):
        return {"error": abs((p - q) @ f), "Hölder": l1(p, q) / divisor, "Pinsker": sqrt(kl(p, q))}

    return rfcheck.lemma(chain)


def along_a_run(factor):
    def chain(run):
        return {"V^π": run.policy_value, "V*": run.optimal, "V̂": factor * run.upper}

    return rfcheck.lemma(chain, algorithm="ucbvi")


def check_runs(lemma):
    return rfcheck.check(lemma, mdps=MODEL, episodes=300, search=False)


def test_a_false_step_is_named_though_the_ends_of_the_chain_are_in_order():
    assert rfcheck.check(over_inputs(2), quick=True).verdict == "holds"
    outcome = rfcheck.check(over_inputs(2.5), quick=True)
    assert outcome.verdict == "refuted"
    assert "“error” ≤ “Hölder”" in str(outcome)


def test_a_false_step_along_a_run_is_named():
    assert check_runs(along_a_run(1.0)).verdict == "holds"
    outcome = check_runs(along_a_run(0.01))
    assert outcome.verdict == "refuted"
    assert "“V*” ≤ “V̂”" in str(outcome)


def test_a_waterfall_over_inputs_gives_each_steps_factor():
    chain = rfcheck.lemma(lambda p, q: {"half": l1(p, q) / 2, "whole": l1(p, q), "thrice": 3 * l1(p, q)})
    assert rfcheck.waterfall(chain).factors == pytest.approx({"whole": 2, "thrice": 3})


def test_a_lemma_that_is_no_chain_has_no_waterfall():
    with pytest.raises(rfcheck.InputError, match="no chain"):
        rfcheck.waterfall(rfcheck.lemma(lambda p, q: (l1(p, q), 2)))


def test_a_witness_has_no_unused_outcome():
    assert "S = 2\n" in str(rfcheck.check(rfcheck.lemma(lambda p, q: (l1(p, q), sqrt(kl(p, q))))))


def test_a_witness_has_the_fewest_outcomes_even_if_a_radius_grows_with_them():
    ball = KLBall(lambda n, S: S / n, around="p", axes="")
    lemma = rfcheck.lemma(lambda p, q, n, S: (l1(p, q), sqrt(S / n)), over={"q": ball}, S=[2, 3, 50])
    assert "S = 2\n" in str(rfcheck.check(lemma))


@pytest.mark.parametrize(("episodes", "verdict"), [("last", "holds"), ("all", "refuted")])
def test_a_claim_can_be_about_the_end_alone(episodes, verdict):
    all_played = rfcheck.lemma(lambda run: (run.K * run.H, run.counts.sum()), algorithm="ucbvi", episodes=episodes)
    assert check_runs(all_played).verdict == verdict


@pytest.mark.parametrize(("shift", "verdict"), [(0, "holds"), (1, "refuted")])
def test_the_last_path_is_what_was_counted(shift, verdict):
    def counted(run):
        if run.episodes == 0:
            return None
        along = [run.new_counts[h, run.states[h], (run.actions[h] + shift) % run.A] for h in range(run.H)]
        return 1.0, min(along)

    assert check_runs(rfcheck.lemma(counted, algorithm="ucbvi")).verdict == verdict


def test_only_a_lemma_that_reads_the_path_is_kept_to_exact_runs():
    by_oracle = rfcheck.lemma(lambda run: (rfcheck.worst_value_error(run.mdp, run.P_hat).lower, 1))
    assert not by_oracle.exact_only
    assert rfcheck.lemma(lambda run: (run.states, run.S)).exact_only


@pytest.mark.parametrize(("factor", "verdict"), [(4, "holds"), (3, "refuted")])
def test_mvps_estimate_rests_on_a_quarter_of_the_samples_or_more(factor, verdict):
    """Just before a count doubles, the last refresh took the second half of half of them."""
    stale = rfcheck.lemma(lambda run: (run.counts, factor * run.stale_counts), algorithm="mvp")
    assert check_runs(stale).verdict == verdict


def test_the_recommendations_value_is_that_of_evaluate():
    def gap(run):
        value = rfcheck.evaluate(run.mdp, np.array(run.recommendation), backend="reference").value
        return abs(value - run.recommendation_value[0, run.start]), 1e-12

    lemma = rfcheck.lemma(gap, algorithm="bpi-ucbvi", episodes="last")
    assert rfcheck.check(lemma, mdps="random:S=2,A=2,H=2", epsilon=0.5, search=False).verdict == "holds"
