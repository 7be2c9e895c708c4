"""Only what follows from the user's declarations can refute, and `holds` means that nothing speaks against it."""

import json
import math

import numpy as np
import pytest

import rfcheck
from rfcheck.lemmas import Count, Real

QUICK = {"quick": True, "workers": 1}


def share_delta_by_state(counts, c):
    """A correct UCB-VI, which gives state s the share 1/((s + 1)(s + 2)) of δ."""
    n, rank = np.maximum(counts.sum(axis=3), 1), np.arange(1, c.S + 1)[:, None]
    bonus = c.H * np.sqrt(np.log(rank * (rank + 1) * c.A * c.H * c.K / c.delta) / n)
    V, policy = np.zeros((c.H + 1, c.S)), np.zeros((c.H, c.S), np.int64)
    for h in range(c.H - 1, -1, -1):
        Q = np.minimum(c.rewards[h] + counts[h] @ V[h + 1] / n[h] + bonus[h], c.H)
        V[h], policy[h] = Q.max(axis=1), Q.argmax(axis=1)
    return policy, V[:-1]


def test_a_symmetry_that_nobody_declared_is_a_warning_until_it_is_asked_for():
    planner = rfcheck.Planner(share_delta_by_state)
    outcome = rfcheck.check(planner, **QUICK)
    assert outcome.verdict == "holds" and "--claim relabelling" in " ".join(str(outcome).split())
    assert rfcheck.check(planner, ["relabelling"], **QUICK).verdict == "refuted"


@pytest.mark.parametrize(("sign", "verdict"), [(-1, "holds"), (1, "refuted")])
def test_rules_with_only_a_lower_table_claim_only_pessimism(sign, verdict):
    def backup(c):
        return max(c.r + c.mean.lower + sign * c.H * math.sqrt(math.log(c.S * c.A * c.H * c.K / c.delta) / c.n), 0.0)

    offline = rfcheck.ValueIteration(backup, {"lower": rfcheck.Max(unvisited=0)}, policy="uniform")
    outcome = rfcheck.check(offline, **QUICK)
    assert outcome.claims["pessimism"] == outcome.verdict == verdict and "optimism" not in outcome.claims


def test_rules_that_are_declared_to_play_at_random_need_not_improve():
    def backup(c):
        return min(c.r + c.mean.upper + c.H * math.sqrt(math.log(c.S * c.A * c.H * c.K / c.delta) / c.n), c.H)

    offline = rfcheck.ValueIteration(backup, {"upper": rfcheck.Max(unvisited=lambda c: c.H)}, policy="uniform")
    assert rfcheck.check(offline, **QUICK).verdict == "holds"


def test_a_sound_bonus_may_dip_as_delta_falls():
    def bonus(c):
        return (2 if c.delta > 1e-3 else 1) * c.H * math.sqrt(math.log(c.S * c.A * c.H * c.K / c.delta) / c.n)

    assert rfcheck.check(rfcheck.UCBVI(bonus), **QUICK).verdict == "holds"


def test_a_mean_that_one_rare_outcome_carries_is_refuted():
    @rfcheck.lemma(in_expectation=True, S=20, over={"n": Count(1000, 10**6)})
    def never_seen(p_hat, p, n):
        return 1e300 * float(p_hat[0] == 0 and p[0] > 0.01), 1.0

    assert rfcheck.check(never_seen, workers=1).verdict == "refuted"


def test_a_failure_that_is_predicted_and_not_confirmed_is_inconclusive_and_shown():
    def bonus(c):  # `tanh` keeps it from being calculated
        return 0.31 * c.H * math.sqrt(math.log(c.S * c.A * c.H * c.K / c.delta) / c.n) + 0 * math.tanh(c.n)

    outcome = rfcheck.check(rfcheck.UCBVI(bonus), ["optimism"], effort=0.1, workers=1)
    assert outcome.verdict == "inconclusive" and "predicted to fail" in " ".join(str(outcome).split())


class Knows:
    def __init__(self, c):
        self.best = c.rewards.argmax(axis=2)

    def act(self, h, s):
        return self.best[h, s]

    def observe(self, h, s, a, reward, next_state):
        pass

    def recommendation(self):
        return self.best


def test_an_output_that_a_sanity_check_read_is_not_called_unchecked():
    agent = rfcheck.Agent(Knows, known_rewards=True, outputs=["recommendation"], compile=False)
    outcome = rfcheck.check(agent, **QUICK)
    assert "policy-improves" in outcome.claims and outcome.unchecked == ()


def test_the_last_line_names_every_declared_claim():
    claims = ["optimism", rfcheck.Guarantee("regret", lambda c: c.K**0.5, open_constant=True)]
    last = str(rfcheck.check("ucbvi", claims, "random:S=2,A=2,H=2", effort=0.02, **QUICK)).strip().split("\n\n")[-1]
    assert "optimism" in last and "regret" in last


def test_a_constant_in_a_hypothesis_is_bracketed():
    @rfcheck.lemma(over={"x": Real(1, 1e9, log=True)}, constants={"c": 16.0})
    def burn_in(x, c):
        return (5 * math.sqrt(x), x / 16) if x > 4 * c else None

    found = rfcheck.sharpest(burn_in, "c", workers=1)
    assert 1200 < found.refuted_at < 1600 <= 1.01 * found.holds_at


def test_the_schema_allows_each_infinity_that_a_result_holds():
    fields = rfcheck.Outcome.model_json_schema()["$defs"]["Result"]["properties"]
    results = json.loads(rfcheck.check("sum-below-its-mean", workers=1).to_json())["results"]
    infinite = {name for result in results for name, value in result.items() if value == "Infinity"}
    assert infinite and all("Infinity" in json.dumps(fields[name]) for name in infinite)


class Shrinking:
    """On a fair coin of 100 stages, its bound covers the error of the pooled estimate, and not of that by stage."""

    def __init__(self, c):
        self.steps = 0

    def act(self, h, s):
        return 0

    def observe(self, h, s, a, reward, next_state):
        self.steps += 1

    def error_bound(self):
        return 300 / math.sqrt(self.steps) if self.steps else 100.0


@pytest.mark.parametrize(("pooled", "verdict"), [(True, "holds"), (False, "refuted"), (None, "inconclusive")])
def test_a_stationary_class_is_judged_on_the_estimate_that_it_says_it_uses(pooled, verdict):
    agent = rfcheck.Agent(Shrinking, reward_free=True, stationary_only=True, pooled=pooled, compile=False)
    coin = rfcheck.MDP(np.full((100, 2, 1, 2), 0.5))
    assert rfcheck.check(agent, ["value-error"], coin, episodes=5, search=False, workers=1).verdict == verdict


def test_a_sanity_check_that_was_stuck_on_one_model_does_not_hold_because_of_another():
    """It recommends the best immediate reward, which is optimal on a bandit and not on a detour."""
    agent = rfcheck.Agent(Knows, known_rewards=True, outputs=["recommendation"], compile=False)
    outcome = rfcheck.check(agent, ["policy-improves"], **QUICK)
    assert outcome.verdict == "inconclusive" and "holds" in {result.verdict for result in outcome.results}
