"""Each sanity check, through each way in, refutes a mutant and passes its correct twin, however slow that is.

The convergence checks are called once on each of their models, where a whole check would repeat them.
"""

import math
from functools import partial

import numpy as np
import pytest

import rfcheck
from rfcheck.algorithms.catalogue import resolve
from rfcheck.checking.fitting import planned_case
from rfcheck.checking.playing import play_run
from rfcheck.checking.request import Request
from rfcheck.claims.known_claims import built_ins, claims_made
from rfcheck.claims.monitor import Detail
from rfcheck.claims.run_claim import SanityCheck
from rfcheck.native.fingerprint import snapshot

pytestmark = pytest.mark.filterwarnings("ignore::rfcheck.native.user_code.SlowCodeWarning")


def findings(algorithm, claim, work=3e7):
    """What one run shows on each of the check's models that it has evidence from."""
    (claim,), found = claims_made(algorithm, [claim]), set()
    with snapshot():
        for mdp in claim.models(algorithm):
            case = planned_case(Request(algorithm), claim, mdp).but(work_limit=work)
            if case.hypotheses_met and (one := play_run([case], 0, Detail.VERDICT)[0]).non_vacuous:
                found.add(one.finding)
            if "violated" in found:
                return {"violated"}
    return found


def log_term(c, fault=""):
    return math.log(2 * c.S * c.A * c.H / (1 - c.delta if fault == "delta" else c.delta))


def plan(counts, c, fault="", size=1.0):
    n, V, policy = np.maximum(counts.sum(axis=3), 1), np.zeros((c.H + 1, c.S)), np.zeros((c.H, c.S), int)
    bonus = size * np.sqrt(log_term(c, fault) / n) + 0.1 * (fault == "floor")
    bonus[:, -1] *= 1 + (fault == "label")
    for h in reversed(range(c.H)):
        Q = np.minimum(c.rewards[h] + bonus[h] + counts[h] @ V[h + 1] / n[h], c.H - h)
        policy[h], V[h] = c.rewards[h].argmax(axis=1) if fault == "myopic" else Q.argmax(axis=1), Q.max(axis=1)
    counts *= 1 + (fault == "scribble")
    return policy, V


def bound(counts, c, fault=""):
    n = counts.sum(axis=3)
    error = c.H * math.sqrt(log_term(c, fault) / max(n[0, c.start].min(), 1)) + 0.1 * (fault == "floor")
    return n.argmin(axis=2), error - 100 * (fault == "negative")


class Learner:
    """Optimistic Q-learning, with each fault and each way to be slow behind a number."""

    def __init__(self, c, *, bonus=1.0, rate=1.0, last=0.0, twice=0.0, label=0.0, flip=0.0, ends=1.0, stubborn=0.0):
        self.H, self.n = c.H, np.zeros((c.H, c.S, c.A))
        self.V = np.zeros((c.H + 1, c.S)) + np.arange(c.H, -1, -1.0)[:, None]
        self.Q = self.n + self.V[:-1, :, None]
        self.V[c.H] = last
        self.width = bonus * math.sqrt(log_term(c, "delta" * bool(flip))) * (1 + label * np.arange(c.S))
        self.rate, self.twice, self.ends, self.stubborn = rate, twice, ends, stubborn

    def act(self, h, s):
        return 0 if self.stubborn > 0 else self.Q[h, s].argmax()

    def observe(self, h, s, a, reward, next_state):
        self.update(h, s, a, reward * (1 + self.twice) + self.V[h + 1, next_state])

    def update(self, h, s, a, target):
        self.n[h, s, a] += 1
        n = self.n[h, s, a]
        self.Q[h, s, a] += self.rate * (self.H + 1) / (self.H + n) * (target + self.width[s] / n**0.5 - self.Q[h, s, a])
        self.V[h, s] = min(self.H - h, self.Q[h, s].max())

    def values(self):
        return self.V


class Terminating(Learner):
    def observe(self, h, s, a, reward, next_state, terminated=False):
        self.update(h, s, a, reward + self.V[h + 1, next_state] * (1 - self.ends * terminated))


class Counting:
    """A count-based class that gives values, a bonus and an error bound."""

    def __init__(self, c, *, floor=0.0, recent=0.0, scribble=0.0, negative=0.0):
        self.H, self.n, self.last, self.rewards = c.H, np.zeros((c.H, c.S, c.A)), 0, getattr(c, "rewards", np.zeros(1))
        self.floor, self.recent, self.scribble, self.negative = floor, recent, scribble, negative

    def act(self, h, s):
        return self.n[h, s].argmin()

    def observe(self, h, s, a, reward, next_state):
        self.n[h, s, a] += 1
        self.last = s + a
        self.rewards *= 1 - self.scribble

    def error_bound(self):
        return self.H / math.sqrt(1 + self.n[0, 0].min()) + self.floor + self.recent * self.last - self.negative

    def values(self):
        return np.full(self.n.shape[:2], self.error_bound())


class Sampling:
    """RLSVI with known rewards, whose values are noise around the estimate."""

    def __init__(self, c, noise=1.0):
        self.H, self.rewards, self.noise = c.H, c.rewards, noise
        self.counts, self.rng = np.zeros((c.H, c.S, c.A, c.S)), np.random.default_rng(c.seed)
        self.end_episode()

    def policy(self):
        return self.Q.argmax(axis=2)

    def observe(self, h, s, a, reward, next_state):
        self.counts[h, s, a, next_state] += 1

    def end_episode(self):
        n = np.maximum(self.counts.sum(axis=3), 1)
        self.Q = self.rewards + self.noise * self.rng.normal(size=n.shape) / np.sqrt(n)
        for h in range(self.H - 2, -1, -1):
            self.Q[h] += self.counts[h] @ self.Q[h + 1].max(axis=1) / n[h]

    def values(self):
        return self.Q.max(axis=2)


class Recommending:
    """It plays the least tried action, and recommends what is optimal on its counts for `sign` times the rewards."""

    def __init__(self, c, sign):
        self.rewards, self.counts = sign * c.rewards, np.zeros((c.H, c.S, c.A, c.S))

    def act(self, h, s):
        return self.counts[h, s].sum(axis=1).argmin()

    def observe(self, h, s, a, reward, next_state):
        self.counts[h, s, a, next_state] += 1

    def recommendation(self):
        Q, n = self.rewards.copy(), np.maximum(self.counts.sum(axis=3), 1)
        for h in range(len(Q) - 2, -1, -1):
            Q[h] += self.counts[h] @ Q[h + 1].max(axis=1) / n[h]
        return Q.argmax(axis=2)


def planner(fault="", function=plan, **options):
    return rfcheck.Planner(partial(function, fault=fault, **options), reward_free=function is bound, compile=False)


def learner(kind=Learner, **numbers):
    return rfcheck.Agent(partial(kind, **numbers))


def counting(reward_free=True, **numbers):
    options = {"reward_free": reward_free, "known_rewards": not reward_free, "count_based": True}
    return rfcheck.Agent(partial(Counting, **numbers), **options)


def recommending(sign):
    return rfcheck.Agent(partial(Recommending, sign=sign), known_rewards=True, outputs=["recommendation"])


def hoeffding(c):
    return c.floor + c.size * math.sqrt(math.log(2 * c.S * c.A * c.H / abs(c.flip - c.delta)) / c.n)


def rule(floor=0.0, size=3.0, flip=0.0, **options):
    return rfcheck.UCBVI(hoeffding, constants={"floor": floor, "size": size, "flip": flip}, **options)


class Stale:
    """A rule sees no labels and no order, so only a variable left over from the last call can bring them in.

    One that shows from the start is refused as impure. This one shows only after a warm-up.
    """

    def __init__(self, leak):
        self.leak, self.n = leak, 1.0

    def __call__(self, c):
        self.n = c.n + self.n * (self.leak and c.episodes > 200)
        return min(c.H - c.h, c.r + c.mean.V + 3 / math.sqrt(self.n))


def stale_rule(leak):
    return rfcheck.ValueIteration(Stale(leak), {"V": rfcheck.Max(unvisited=None)})


class Remembering:
    """A planner that averages its values with the last ones."""

    def __init__(self, weight):
        self.weight, self.V = weight, 0.0

    def __call__(self, counts, c):
        policy, V = plan(counts, c)
        self.V = V + self.weight * (self.V - V) if counts.any() else V
        return policy, self.V


PAIRS = {
    "values-shrink": {
        "rule": (rule(floor=0.1), rule()),
        "planner": (planner("floor"), planner()),
        "class": (learner(last=1.0), learner()),
        "class that ignores the end of an episode": (learner(Terminating, ends=0.0), learner(Terminating)),
        "class that counts rewards twice": (learner(twice=1.0), learner()),
    },
    "bound-shrinks": {
        "rule": (rfcheck.RFExpress(bonus=lambda c: 1e-4 + c.beta / c.n), rfcheck.RFExpress()),
        "planner": (planner("floor", bound), planner("", bound)),
        "class": (counting(floor=0.3), counting()),
    },
    "policy-improves": {
        "rule": (rfcheck.UCBVI(lambda c: 1 - 1 / c.n), rule()),
        "planner": (planner("myopic"), planner()),
        "class": (learner(stubborn=1.0), learner()),
        "class that recommends": (recommending(-1.0), recommending(1.0)),
    },
    "widths-grow": {
        "rule": (rule(flip=1.0), rule()),
        "planner": (planner("delta"), planner()),
        "planner of a bound": (planner("delta", bound), planner("", bound)),
        "class": (learner(flip=1.0), learner()),
    },
    "widths-valid": {
        "rule": (rule(floor=-0.1), rule()),
        "planner": (planner("negative", bound), planner("", bound)),
        "class": (counting(negative=100.0), counting()),
    },
    "relabelling": {
        "rule": (stale_rule(True), stale_rule(False)),
        "planner": (planner("label"), planner()),
        "class": (learner(label=1.0), learner()),
    },
    "counts-determine-values": {
        "rule": (stale_rule(True), stale_rule(False)),
        "planner": (rfcheck.Planner(Remembering(0.5)), rfcheck.Planner(Remembering(0.0))),
        "class": (counting(recent=0.1), counting()),
    },
    "inputs-unchanged": {
        "planner": (planner("scribble"), planner()),
        "class": (counting(False, scribble=0.5), counting(False)),
    },
}


@pytest.mark.parametrize(("claim", "way"), [(claim, way) for claim, ways in PAIRS.items() for way in ways])
def test_a_mutant_is_caught_and_its_twin_is_not(claim, way):
    mutant, twin = PAIRS[claim][way]
    assert findings(mutant, claim) == {"violated"}
    assert findings(twin, claim) == {"satisfied"}


def test_every_check_meets_every_way_in():
    checks = {claim.id for claim in built_ins().values() if isinstance(claim, SanityCheck)}
    missing = {(claim, way) for claim in checks for way in ("rule", "planner", "class") if way not in PAIRS[claim]}
    assert missing == {("inputs-unchanged", "rule")}


def test_a_rule_cannot_change_its_inputs():
    def scribble(c):
        c.n += 1
        return 1 / c.n

    with pytest.raises(rfcheck.UserCodeError, match="c is read-only"):
        findings(rfcheck.UCBVI(scribble), "inputs-unchanged")
    assert findings(rule(), "inputs-unchanged") == {"satisfied"}


def noisy_rule(bonus):
    return rfcheck.ValueIteration(
        lambda c: c.r + c.mean.V + c.bonus, {"V": rfcheck.Max(unvisited=9)}, per_visit={"bonus": bonus}, randomised=True
    )


def test_a_randomised_algorithm_may_have_a_negative_bonus_only_if_that_is_drawn():
    assert findings(noisy_rule(lambda c: c.noise / c.n), "widths-valid") == set()
    assert findings(noisy_rule(lambda c: -1 / c.n), "widths-valid") == {"violated"}


def floor_at_one_stage(c):
    return 3 / math.sqrt(c.n) + 0.1 * (c.H == 1)


def test_a_check_keeps_to_the_hypotheses_of_the_guarantees():
    limited = rfcheck.Guarantee("optimism", applies=lambda c: c.H >= 2)
    assert findings(rfcheck.UCBVI(floor_at_one_stage), "values-shrink") == {"violated"}
    assert findings(rfcheck.UCBVI(floor_at_one_stage, guarantees=[limited]), "values-shrink") == {"satisfied"}


@pytest.mark.parametrize(
    "setting", [{"total_reward": 0.1}, {"stationary_only": True}, {"known_rewards": False, "total_reward": 1}]
)
def test_a_check_has_models_in_each_setting_and_still_tells_a_fault(setting):
    for claim in claims_made(rule(**setting)):
        assert claim.declared or all(map(rule(**setting).admits, claim.models(rule(**setting))))
    assert findings(rule(floor=0.02, **setting), "values-shrink") == {"violated"}
    assert findings(rule(**setting), "values-shrink") == {"satisfied"}


def test_a_greedy_learner_of_rewards_is_judged_on_noisy_ones():
    """One sample of each arm is enough where rewards are exact, and can mislead it for ever where they are noisy."""
    (claim,) = claims_made(greedy := rule(size=0.0, known_rewards=False), ["policy-improves"])
    bandits = [mdp for mdp in claim.models(greedy) if mdp.H == 1]
    outcome = rfcheck.check(greedy, ["policy-improves"], bandits, search=False, workers=1)
    assert [result.verdict for result in outcome.results] == ["holds", "refuted"]


SLOW = {
    "a rule with a huge bonus": rule(size=1e9),
    "a planner with a large bonus": planner(size=1e3),
    "a planner with a huge bonus": planner(size=1e12),
    "a large bonus": learner(bonus=30.0),
    "a huge bonus": learner(bonus=1e4),
    "a slow rate": learner(rate=0.05),
    "a very slow rate": learner(rate=1e-4),
    "a rule that draws noise": "rlsvi",
    "noise": rfcheck.Agent(Sampling, known_rewards=True),
    "much noise": rfcheck.Agent(partial(Sampling, noise=30.0), known_rewards=True),
}


@pytest.mark.parametrize("claim", ["values-shrink", "policy-improves"])
@pytest.mark.parametrize("name", SLOW)
def test_being_slow_or_random_is_no_fault(name, claim):
    assert "violated" not in findings(resolve(SLOW[name]), claim)
