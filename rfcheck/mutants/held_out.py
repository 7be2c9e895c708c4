"""Variants that were written, with their ground truth, before the search had seen them.

`benchmarks/mutant_truth.py` shows in plain NumPy that each wrong one fails too often. Each correct one has its proof.
"""

import math
from typing import Any

import numpy as np

from rfcheck import UCBVI, Agent, Algorithm, Context, Formula, Max, Planner, RFExpress, ValueIteration
from rfcheck.arrays import Floats, Ints
from rfcheck.mutants.mutant import Mutant, Way

_EPOCH = 1.1  # the ratio of counts within one step of a peeling argument
_VALUES = {"upper": Max(unvisited=lambda c: c.H)}


def _hoeffding(c: Context, union: float) -> float:
    return (c.H - 1 - c.h) * math.sqrt(math.log(c.S * c.A * c.H * union) / (2 * c.n))


def _rate(c: Context) -> float:
    return math.log(c.S * c.A * c.H * c.K / c.delta) / c.n


def _rule(name: str, bonus: Formula, **options: Any) -> Algorithm:
    def backup(c: Context) -> float:
        return min(c.H, c.r + c.bonus + c.mean.upper)

    return ValueIteration(backup, _VALUES, per_visit={"bonus": bonus}, name=name, **options)


def _weissman(c: Context) -> float:
    return c.S * math.log(2) + math.log(c.S * c.A * c.H * c.n * (c.n + 1) / c.delta)


def _peeled_weissman(c: Context) -> float:
    epoch = math.floor(math.log(c.n) / math.log(_EPOCH))
    return _EPOCH * (c.S * math.log(2) + math.log(c.S * c.A * c.H * (epoch + 1) * (epoch + 2) / c.delta))


def _simulation_lemma(name: str, beta: Formula) -> Algorithm:
    def bonus(c: Context) -> float:
        return (c.H - 1 - c.h) * math.sqrt(c.beta / (2 * c.n))

    return RFExpress(beta, bonus, lambda c: 1.0, lambda c: c.H - 1 - c.h, lambda w, c: w, name=name)


def _error_backup(c: Context) -> float:
    return min(c.H - 1 - c.h, (c.H - 1 - c.h) * math.sqrt(_weissman(c) / (2 * c.n)) + c.mean.W)


def _bracket_backup(c: Context) -> tuple[float, float]:
    bonus = _hoeffding(c, 2 * c.K / c.delta)
    return min(c.H, c.r + bonus + c.mean.upper), max(0.0, c.r - bonus + c.mean.lower)


def _plan(p_hat: Floats, n: Floats, gains: Floats) -> tuple[Ints, Floats]:
    H, S, _ = n.shape
    policy, V = np.zeros((H, S), np.int64), np.zeros((H + 1, S))
    for h in range(H - 1, -1, -1):
        Q = np.where(n[h] > 0, np.minimum(gains[h] + p_hat[h] @ V[h + 1], H), H)
        policy[h], V[h] = Q.argmax(axis=1), Q.max(axis=1)
    return policy, V


def _lecture_bonus(n: Floats, c: Any) -> Floats:
    return c.H * np.sqrt(math.log(c.S * c.A * c.H * c.K / c.delta) / np.maximum(n, 1))


def small_probabilities_dropped(counts: Floats, c: Any) -> tuple[Ints, Floats]:
    n = counts.sum(axis=3)
    p_hat = counts / np.maximum(n, 1)[..., None]
    return _plan(np.where(p_hat < 1e-4, 0.0, p_hat), n, c.rewards + _lecture_bonus(n, c))


def tuned_to_three_tenths(counts: Floats, c: Any) -> tuple[Ints, Floats]:
    n = counts.sum(axis=3)
    return _plan(counts / np.maximum(n, 1)[..., None], n, c.rewards + 0.3 * _lecture_bonus(n, c))


def anytime_with_learnt_rewards(counts: Floats, c: Any) -> tuple[Ints, Floats]:
    n = counts.sum(axis=3)
    m, ranges = np.maximum(n, 1), np.arange(c.H, 0, -1).reshape(c.H, 1, 1)
    bonus = ranges * np.sqrt(np.log(c.S * c.A * c.H * m * (m + 1) / c.delta) / (2 * m))
    return _plan(counts / m[..., None], n, c.rewards + bonus)


def unseen_row_half_wrong(counts: Floats, c: Any) -> tuple[Ints, float]:
    n = counts.sum(axis=3)
    m, policy, W = np.maximum(n, 1), np.zeros((c.H, c.S), np.int64), np.zeros(c.S)
    radius = np.sqrt((c.S * math.log(2) + np.log(c.S * c.A * c.H * m * (m + 1) / c.delta)) / (2 * m))
    for h in range(c.H - 1, -1, -1):
        Q = np.minimum((c.H - 1 - h) * np.where(n[h] > 0, radius[h], 0.5) + counts[h] @ W / m[h], c.H - 1 - h)
        policy[h], W = Q.argmax(axis=1), Q.max(axis=1)
    return policy, W[c.start]


class Hoeffding:
    """UCB-VI with the least Hoeffding bonus that a union bound over K counts allows."""

    def __init__(self, c: Any) -> None:
        self.c, self.log_term = c, math.log(c.S * c.A * c.H * c.K / c.delta)
        self.counts, self.p_hat = np.zeros((c.H, c.S, c.A, c.S)), np.zeros((c.H, c.S, c.A, c.S))
        self.n, self.bonus = np.zeros((c.H, c.S, c.A)), np.full((c.H, c.S, c.A), np.inf)
        self.Q, self.V = np.zeros((c.H, c.S, c.A)), np.zeros((c.H + 1, c.S))
        self.end_episode()

    def act(self, h: int, s: int) -> int:
        return int(self.Q[h, s].argmax())

    def observe(self, h: int, s: int, a: int, reward: float, next_state: int) -> None:
        self.n[h, s, a] += 1
        self.counts[h, s, a, next_state] += 1
        self.refresh(h, s, a, next_state)

    def refresh(self, h: int, s: int, a: int, next_state: int) -> None:
        self.p_hat[h, s, a] = self.counts[h, s, a] / self.n[h, s, a]
        self.bonus[h, s, a] = self.radius(h, self.n[h, s, a])

    def radius(self, h: int, n: float) -> float:
        return (self.c.H - 1 - h) * math.sqrt(self.log_term / (2 * n))

    def end_episode(self) -> None:
        for h in range(self.c.H - 1, -1, -1):
            self.Q[h] = np.minimum(self.c.rewards[h] + self.bonus[h] + self.p_hat[h] @ self.V[h + 1], self.c.H)
            self.V[h] = self.Q[h].max(axis=1)

    def values(self) -> Floats:
        return self.V[:-1]


class SixteenBitCounts(Hoeffding):
    def refresh(self, h: int, s: int, a: int, next_state: int) -> None:
        stored = np.minimum(self.counts[h, s, a], 65535.0)
        self.p_hat[h, s, a] = stored / stored.sum()
        self.bonus[h, s, a] = self.radius(h, self.n[h, s, a])


class Forgetful(Hoeffding):
    def refresh(self, h: int, s: int, a: int, next_state: int) -> None:
        step = max(1 / self.n[h, s, a], 1 / 500)
        self.p_hat[h, s, a] *= 1 - step
        self.p_hat[h, s, a, next_state] += step
        self.bonus[h, s, a] = self.radius(h, self.n[h, s, a])


class BonusOfTheState(Hoeffding):
    def refresh(self, h: int, s: int, a: int, next_state: int) -> None:
        self.p_hat[h, s, a] = self.counts[h, s, a] / self.n[h, s, a]
        self.bonus[h, s] = np.where(self.n[h, s] > 0, self.radius(h, self.n[h, s].sum()), np.inf)


class AtDoublings(Hoeffding):
    def __init__(self, c: Any) -> None:
        super().__init__(c)
        self.log_term = math.log(c.S * max(c.H - 1, 1) * (math.log2(c.K) + 1) / c.delta)

    def refresh(self, h: int, s: int, a: int, next_state: int) -> None:
        n = int(self.n[h, s, a])
        if n & (n - 1) == 0:
            self.p_hat[h, s, a] = self.counts[h, s, a] / n
            self.bonus[h, s, a] = self.radius(h, self.n[h, s, a])


class QWithTheBonusOfAMean:
    def __init__(self, c: Any) -> None:
        self.H, self.log_term = c.H, math.log(c.S * c.A * c.H * (math.log2(c.K) + 1) / c.delta)
        self.Q, self.n = np.full((c.H, c.S, c.A), float(c.H)), np.zeros((c.H, c.S, c.A))
        self.V = np.vstack([self.Q.max(axis=2), np.zeros(c.S)])

    def act(self, h: int, s: int) -> int:
        return int(self.Q[h, s].argmax())

    def observe(self, h: int, s: int, a: int, reward: float, next_state: int) -> None:
        self.n[h, s, a] += 1
        t = self.n[h, s, a]
        target = reward + self.V[h + 1, next_state] + (self.H - 1 - h) * math.sqrt(self.log_term / (2 * t))
        self.Q[h, s, a] += (self.H + 1) / (self.H + t) * (target - self.Q[h, s, a])
        self.V[h, s] = min(self.H, self.Q[h, s].max())

    def values(self) -> Floats:
        return self.V


def _wrong(way: Way, algorithm: Algorithm, reason: str, claim: str = "optimism") -> Mutant:
    return Mutant(algorithm, way, reason, breaks=(claim,))


def _correct(way: Way, algorithm: Algorithm, reason: str, claim: str = "optimism") -> Mutant:
    return Mutant(algorithm, way, reason, keeps=(claim,))


def _planner(function: Any, **options: Any) -> Algorithm:
    return Planner(function, name=function.__name__.replace("_", "-"), **options)


def _agent(factory: type, name: str) -> Algorithm:
    return Agent(factory, name=name, known_rewards=True)


MUTANTS = (
    _wrong(
        "rules",
        UCBVI(lambda c: _hoeffding(c, math.log(math.e * c.n) ** 0.3 / c.delta), name="too-little-log-log"),
        "A union bound over time needs a power of log n above 1, and this has 0.3.",
    ),
    _wrong(
        "rules",
        UCBVI(lambda c: _hoeffding(c, c.K / max(c.delta, 0.05)), name="delta-with-a-floor"),
        "Below δ = 0.05 its chance of failing no longer falls.",
    ),
    _wrong(
        "rules",
        _rule("pooled-visits-times-horizon", lambda c: math.sqrt(c.H * _rate(c)), pooled=True),
        "It takes a pooled count to be H times as large, but a state may be met at one stage only.",
    ),
    _wrong(
        "rules",
        _rule("no-union-over-epochs", lambda c: _hoeffding(c, 1 / (c.H * c.delta)), refresh="fresh-doubling"),
        "Its union is over pairs alone, and each of up to 50 fresh estimates is a new chance to fail.",
    ),
    _wrong(
        "rules",
        UCBVI(lambda c: math.sqrt(_rate(c) / c.H), total_reward=1, name="total-spread-over-stages"),
        "A total reward of 1 can be decided by one step, whose variance is then not 1/H.",
    ),
    _wrong(
        "rules",
        UCBVI(
            lambda c: math.sqrt(2 * c.reward_variance * _rate(c)) + 0.2 * _rate(c) + _hoeffding(c, c.K / c.delta),
            known_rewards=False,
            name="short-term-for-rewards",
        ),
        "A rare reward goes unseen for longer than the term 0.2·L/n covers.",
    ),
    _wrong(
        "rules",
        _simulation_lemma("radius-halved-twice", lambda c: _weissman(c) / 4),
        "An even row's distance is 0.40·√(S/n), and the radius tends to 0.29·√(S/n).",
        "value-error",
    ),
    _wrong(
        "rules",
        ValueIteration(
            _error_backup,
            {"W": Max(unvisited=lambda c: c.H - 1 - c.h)},
            reward_free=True,
            error_bound=lambda c: c.start.W,
            stop=lambda c: c.error_bound <= 2 * c.epsilon,
            name="stops-at-twice-epsilon",
        ),
        "A wide row's error is more than half of its bound, and a safe action turns all of it into a gap.",
        "pac",
    ),
    _wrong(
        "rules",
        ValueIteration(
            _bracket_backup,
            {**_VALUES, "lower": Max(unvisited=0)},
            gap_bound=lambda c: c.start.upper - c.start.lower,
            name="certificate-of-another-policy",
        ),
        "Its lower value is that of the best-known action, which need not be the one recommended.",
        "certificate",
    ),
    _wrong("planner", _planner(small_probabilities_dropped), "A prize of probability 5e-5 outlasts the bonus."),
    _wrong("planner", _planner(tuned_to_three_tenths), "Among hundreds of rare forks, one is that unlucky."),
    _wrong(
        "planner",
        _planner(unseen_row_half_wrong, reward_free=True),
        "The uniform first guess is at distance 1 − 1/S from a deterministic row, not 1/2.",
        "value-error",
    ),
    _wrong("agent", _agent(SixteenBitCounts, "sixteen-bit-counts"), "Once both counts saturate, every coin is even."),
    _wrong("agent", _agent(Forgetful, "step-size-with-a-floor"), "Its error stops falling, and its bonus does not."),
    _wrong(
        "agent",
        _agent(BonusOfTheState, "bonus-of-the-state"),
        "The best action loses its bonus while another is played, so one bad sample is final.",
    ),
    _wrong(
        "agent",
        _agent(QWithTheBonusOfAMean, "q-with-the-bonus-of-a-mean"),
        "Its step size rests on the latest samples, so it varies about H/2 times as much as a mean.",
    ),
    _correct(
        "rules",
        UCBVI(
            lambda c: math.sqrt(_EPOCH) * _hoeffding(c, (math.log(c.K) / math.log(_EPOCH) + 1) / c.delta),
            name="peeled-hoeffding",
        ),
        "Hoeffding's maximal inequality covers all counts within a factor 1.1 at once, with a union over those ranges.",
    ),
    _correct(
        "rules",
        _rule("union-over-epochs", lambda c: _hoeffding(c, (math.log2(c.K) + 1) / c.delta), refresh="fresh-doubling"),
        "A pair has at most log₂K + 1 estimates, and Hoeffding's inequality covers each.",
    ),
    _correct(
        "rules",
        _simulation_lemma("peeled-weissman", _peeled_weissman),
        "The same peeling for each of the 2^S sets of next states, with weights 1/((j + 1)(j + 2)) on the ranges.",
        "value-error",
    ),
    _correct(
        "planner",
        _planner(anytime_with_learnt_rewards, known_rewards=False),
        "r + V*′ ranges over H − h, and Hoeffding's inequality is taken at level δ/(SAH·n(n + 1)).",
    ),
    _correct(
        "agent",
        _agent(AtDoublings, "refreshed-at-doublings"),
        "Only an optimal action matters, at the stages before the last, and at log₂K + 1 counts.",
    ),
)
