"""A lower bound on the chance that a rule breaks its claim, on a coin or on forks: Theorem 7 of docs/proofs.md."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.arrays import Floats
from rfcheck.claims.run_claim import RunClaim
from rfcheck.claims.trivial import limit_on_total
from rfcheck.intervals import Interval, as_interval
from rfcheck.judge import thresholds
from rfcheck.oracles.reward_classes import TotalAtMostOne, UnitBox
from rfcheck.proving.boxes import Box
from rfcheck.proving.coin_model import FIRST_FORK, CoinModel
from rfcheck.proving.formulas import Formulas
from rfcheck.proving.linear_forms import Expression, NotCovered, variable
from rfcheck.proving.theorems import OUTPUTS, Size

_TRUSTED = 1 - 1e-6  # of SciPy's binomial tails
_SPARE_VISITS = math.sqrt(2)  # a fork expects this many times the visits that it needs
_LARGEST_REACH = 0.5

Values = dict[str, Interval]  # of a state, by table


class Failures(NamedTuple):
    """For each candidate: its chance of failing; and the likeliest count of heads that fails, with both sides there."""

    chance: Floats
    heads: Floats
    measured: Floats
    bound: Floats


class Calculation:
    """With one action, so that the counts alone decide what the algorithm computes."""

    def __init__(self, algorithm: Algorithm, claim: RunClaim, size: Size) -> None:
        if size.A != 1 or claim.id not in (*OUTPUTS, "value-error") or claim.prior is not None:
            raise NotCovered("only a bound on values or on their error is calculated, with one action")
        if not isinstance(claim.rewards, UnitBox | TotalAtMostOne | None):
            raise NotCovered("the claim has a class of rewards of its own")
        self.algorithm, self.claim, self.size = algorithm, claim, size
        self.formulas = formulas = Formulas(algorithm, claim, *size)
        self.rules, H = formulas.rules, size.H
        if H < 2 or not all(formulas.of_problem(hypothesis) for hypothesis in claim.applies):
            raise NotCovered("the claim's hypotheses are not met")
        total = algorithm.total_reward if claim.id in OUTPUTS else limit_on_total(algorithm, claim.rewards, H)
        self.pay = 1.0 if total is None or total >= H - 1 else math.nextafter(total / (H - 1), 0)
        stages = {"earlier": variable("h", 0, H - 2), "last": H - 1}
        self._backups = {
            when: {table: formulas.backup(table, h) for table in self.rules.tables} for when, h in stages.items()
        }
        self._of_next = {
            name: formulas.of_next_state(name, variable("h", 0, H - 1)) for name in self.rules.per_next_state
        }

    def stages(self) -> range:
        """Where the coins can be: 0 for the start itself, and later for forks."""
        algorithm, (S, _, H, *_) = self.algorithm, self.size
        has_coin = self.rules.refresh == "episode" and (S > 2 or (S == 2 and not algorithm.stationary_only))
        has_forks = S > FIRST_FORK and self.claim.id in OUTPUTS and not algorithm.stops and self.claim.episodes == "all"
        last = min(1, H - 2) if algorithm.stationary_only else H - 2
        return range(0 if has_coin else 1, 1 + (last if has_forks else 0))

    def counts(self, stage: int, wanted: Floats) -> Floats:
        """The nearest sample sizes that an estimate can rest on, and that the episodes afford."""
        most = self.size.episodes - 1 if stage == 0 else _LARGEST_REACH / self._reach(1.0) * (1 - 1e-9)
        found = np.floor(np.minimum(wanted, most))
        found = found[found >= 1]
        return found if self.rules.refresh == "episode" else 2 ** np.floor(np.log2(found))

    def model(self, stage: int, n: float, heads: float) -> CoinModel:
        return CoinModel(self.size.S, self.size.H, stage, self._reach(n) if stage else 1.0, heads, self.pay)

    def _visits(self, n: Floats | float) -> Floats | float:
        """By when an estimate rests on n draws."""
        return 2 * n if self.rules.refresh == "fresh-doubling" else n

    def _reach(self, n: float) -> float:
        return float(self._visits(n)) * _SPARE_VISITS * (self.size.S - FIRST_FORK) / self.size.episodes

    def failures(self, stage: int, n: Floats, p: Floats, cells: int) -> Failures:
        """For coins with each chance p of heads, once their estimates rest on n draws."""
        with np.errstate(all="ignore"):
            heads = _cells_of_heads(n, p, cells, self.formulas.allowed / self.size.S)
            draws, share = as_interval(n[:, None]), (heads / as_interval(n[:, None])).minimum(as_interval(1))
            if stage == 0:
                tails = Interval(draws.low - heads.high, draws.low - heads.low)
                values = self._at_coin(0, draws, share, (heads, tails), draws)
                measured, bound, excess = self._sides(0, values, share, p, draws)
                chance, place = _mass_of_heads(n, p, heads, excess > thresholds.VALUE)
                chance *= self._goes_on(n)
            else:
                K = self.size.episodes
                at_ends = Interval(max(K // 10, 1.0), float(K))
                values = self._at_coin(stage, draws, share, (at_ends, at_ends), Interval(float(K // 2), float(K)))
                measured, bound, excess = self._sides(stage, values, share, p, draws)
                of_one, place = _mass_of_heads(n, p, heads, excess > thresholds.VALUE)
                chance = -np.expm1((self.size.S - FIRST_FORK) * np.log1p(-of_one)) * self._is_timely(n)
        examples = [
            np.broadcast_to(table, heads.low.shape)[np.arange(len(n)), place] for table in (heads.low, measured, bound)
        ]
        return Failures(chance * _TRUSTED, *examples)

    def _sides(
        self, stage: int, values: Values, share: Interval, p: Floats, episodes: Interval
    ) -> tuple[Floats, Floats, Floats]:
        """The truth, the algorithm's bound on it, and the least by which that is wrong."""
        prize, chance = as_interval(self.pay) * (self.size.H - 1 - stage), as_interval(p[:, None])
        if self.claim.id == "value-error":
            error, bound = abs(share - chance) * prize, self._at_start(self.formulas.error_bound, values, episodes)
            return error.low, bound.high, (error - bound).low
        output = OUTPUTS[self.claim.id].removeprefix("q_")
        truth, bound = prize * chance, values[self.rules.outputs[output]]
        if output == "upper":
            return truth.low, bound.high, (truth - bound).low
        return truth.high, bound.low, (bound - truth).low

    def _at_start(self, formula: Expression, values: Values, episodes: Interval) -> Interval:
        ranges = {f"start.{table}": value for table, value in values.items()}
        return Box(ranges | {"episodes": episodes, "episodes or 1": episodes.maximum(as_interval(1))}).enclose(formula)

    def _at_coin(
        self, stage: int, n: Interval, share: Interval, visits: tuple[Interval, Interval], episodes: Interval
    ) -> Values:
        """Its values, given the share of its draws that came up heads, and the episodes that have led to each end."""
        paying, dead = (self._at_end(stage + 1, *end, episodes) for end in zip(visits, (self.pay, 0.0), strict=True))
        paying, dead = self._with_formulas(stage, paying), self._with_formulas(stage, dead)
        means, variances = {}, {}
        for name in paying:
            fewest, most = (as_interval(end) for end in (share.low, share.high))
            means[name] = _mixed(paying[name], dead[name], fewest).hull(_mixed(paying[name], dead[name], most))
            variances[name] = share * (1 - share) * (paying[name] - dead[name]) ** 2
        return self._backed_up(stage, n, 0.0, means, variances, episodes)

    def _at_end(self, first_stage: int, visits: Interval, reward: float, episodes: Interval) -> Values:
        """The values of a state that is never left. If it has no visit they count for nothing, so 1 stands for 0."""
        rules, H = self.rules, self.size.H
        repeats = H - 1 if rules.pooled else 1
        staleness = {"episode": 1, "doubling": 2, "fresh-doubling": 4}[rules.refresh] * (
            H if rules.pooled and rules.refresh != "episode" else 1
        )
        n = Interval(np.maximum(np.floor(visits.low * repeats / staleness), 1), np.maximum(visits.high * repeats, 1))
        values = dict.fromkeys(rules.tables, as_interval(0))
        for h in range(H - 1, first_stage - 1, -1):
            means = self._with_formulas(h, values)
            values = self._backed_up(h, n, reward, means, dict.fromkeys(means, as_interval(0)), episodes)
        return values

    def _with_formulas(self, h: int, later: Values) -> Values:
        box = Box({"h": as_interval(h)} | {f"next.{table}": value for table, value in later.items()})
        return later | {name: box.enclose(formula) for name, formula in self._of_next.items()}

    def _backed_up(
        self, h: int, n: Interval, reward: float, means: Values, variances: Values, episodes: Interval
    ) -> Values:
        ranges = {
            "h": as_interval(h),
            "n": n,
            "r": as_interval(reward),
            "reward_variance": as_interval(0),
            "episodes": episodes,
        }
        ranges |= {f"mean.{name}": mean for name, mean in means.items()}
        box = Box(ranges | {f"var.{name}": variance for name, variance in variances.items()})
        backups = self._backups["last" if h == self.size.H - 1 else "earlier"]
        return {table: box.enclose(backup) for table, backup in backups.items()}

    def _goes_on(self, n: Floats) -> np.ndarray:
        """Whether it cannot have stopped before n episodes."""
        if not self.algorithm.stops:
            return np.ones(len(n), bool)
        stop, so_far = self.formulas.bound("stop"), Interval(1.0, n)
        first = {table: Box().enclose(self.formulas.before_any_visit(table, 0)[0]) for table in self.rules.tables}
        later = self._at_coin(0, so_far, Interval(0.0, 1.0), (so_far, so_far), so_far)
        stops = self._at_start(stop, first, as_interval(0)).hull(self._at_start(stop, later, so_far))
        return np.broadcast_to(abs(stops).high == 0, len(n))

    def _is_timely(self, n: Floats) -> Floats:
        """The chance that a fork has its n draws in the second half of the run, when each end has K/10 visits."""
        K, visits = self.size.episodes, self._visits(n)
        rate = visits * _SPARE_VISITS / K
        in_time = _at_least(visits, K - 1, rate) * _TRUSTED - _at_least(visits, K // 2, rate) / _TRUSTED
        return np.maximum(in_time - 2 * (1 - _at_least(max(K // 10, 1), K // 2, (1 - _LARGEST_REACH) / 2)), 0)


def _mixed(first: Interval, second: Interval, share: Interval) -> Interval:
    return share * first + (1 - share) * second


def _at_least(k: Floats | float, n: Floats | float, p: Floats | float) -> Floats:
    """P(Binomial(n, p) ≥ k)."""
    return np.where(k <= 0, 1.0, np.where(k > n, 0.0, special.betainc(k, n - k + 1, p)))


def _below(k: Floats, n: Floats, p: Floats) -> Floats:
    return np.where(k <= 0, 0.0, np.where(k > n, 1.0, special.betaincc(k, n - k + 1, p)))


def _cells_of_heads(n: Floats, p: Floats, cells: int, negligible: float) -> Interval:
    """(candidate, cell): ranges of the heads, in order. What they leave out is far rarer than `negligible`."""
    level = 6 - math.log(max(negligible, 1e-300))
    reach = np.sqrt(2 * level * n * p * (1 - p)) + level
    edges = np.floor(np.linspace(np.maximum(n * p - reach, 0), np.minimum(n * p + reach, n) + 1, cells + 1, axis=1))
    low = np.minimum(edges[:, :-1], n[:, None])
    return Interval(low, np.maximum(edges[:, 1:] - 1, low))


def _mass_of_heads(n: Floats, p: Floats, heads: Interval, fails: np.ndarray) -> tuple[Floats, np.ndarray]:
    """The probability of the cells that fail, and the one of them that is nearest to the mean."""
    fails = np.broadcast_to(fails, heads.low.shape)
    changes = np.diff(fails.astype(int), axis=1, prepend=0, append=0)
    (owner, first), (_, end) = np.nonzero(changes > 0), np.nonzero(changes < 0)
    low, beyond, coin = heads.low[owner, first], heads.high[owner, end - 1] + 1, (n[owner], p[owner])
    from_above = _at_least(low, *coin) * _TRUSTED - _at_least(beyond, *coin) / _TRUSTED
    from_below = _below(beyond, *coin) * _TRUSTED - _below(low, *coin) / _TRUSTED
    masses = np.fmax(np.fmax(from_above, from_below), 0)
    nearest = np.where(fails, abs(heads.low - (n * p)[:, None]), math.inf).argmin(axis=1)
    return np.minimum(np.bincount(owner, masses, len(n)), 1.0), nearest
