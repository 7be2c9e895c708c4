"""The values that a sampled lemma's draws can take: at random, along paths, or all of them with their probabilities."""

import math
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import special

from rfcheck.arrays import Floats
from rfcheck.lemmas.inputs import Known
from rfcheck.lemmas.statement import Lemma
from rfcheck.oracles.crossing import binomial_law

Weighted = tuple[list[Known], Floats]  # cases, and the probability of each
_WIDEST_LAW = 300**2  # the variance above which a search takes a coin's count to be normal
_TAIL_SHARES = np.array([0.02, 0.26, 0.51, 0.76, 1.0 + 1e-4])
_PEAKS_EVERY = 4  # a path is evaluated once each time that n grows by this factor


def _whole_law(n: int, p: float) -> tuple[int, Floats]:
    """As `binomial_law`, with no count left out."""
    k = np.arange(n + 1)
    ways = special.gammaln(n + 1) - special.gammaln(k + 1) - special.gammaln(n - k + 1)
    return 0, special.softmax(ways + special.xlogy(k, p) + special.xlog1py(n - k, -p))


class Rows:
    """All the distributions that a case draws from, stacked, with the number of draws from each."""

    def __init__(self, lemma: Lemma, case: Known) -> None:
        self.case, self.shapes = case, {name: np.shape(case[name]) for name in lemma.drawn}
        kinds: list[Any] = [lemma.inputs[name] for name in lemma.drawn]
        self.law = np.concatenate([case[kind.of].reshape(-1, case["S"]) for kind in kinds])
        counts = (np.full(case[kind.of].shape[:-1], case[kind.count], np.int64).ravel() for kind in kinds)
        self.counts = np.concatenate(list(counts))

    def cases(self, tallies: Any, n: Any = None) -> list[Known]:
        """The case with each of these tallies, of shape (how many, rows, S). `n` is that of each, along a path."""
        totals = tallies.sum(axis=-1, keepdims=True)
        shares, first = np.where(totals > 0, tallies / np.maximum(totals, 1), 1 / self.case["S"]), 0
        columns = {} if n is None else {"n": np.asarray(n, float)}
        for name, shape in self.shapes.items():
            rows = math.prod(shape[:-1])
            columns[name], first = shares[:, first : first + rows].reshape(-1, *shape), first + rows
        return [{**self.case, **{name: column[i] for name, column in columns.items()}} for i in range(len(tallies))]

    def draws(self, how_many: int, random: np.random.Generator) -> Iterator[Known]:
        batch = max(10**6 // self.law.size, 1)
        for done in range(0, how_many, batch):
            yield from self.cases(
                random.multinomial(self.counts, self.law, (min(batch, how_many - done), len(self.law)))
            )

    def paths(self, grid: Any, how_many: int, random: np.random.Generator) -> Iterator[list[Known]]:
        """For each path over this grid of n, its cases where the χ² distance from the law peaks, and at its end.

        The lemma is evaluated only there. That can miss a violation, and can never make one up.
        """
        expected = grid[:, None, None] * self.law
        blocks = np.where(grid <= _PEAKS_EVERY, -grid, np.log(grid) // math.log(_PEAKS_EVERY))
        edges = [0, *(np.flatnonzero(np.diff(blocks)) + 1), len(grid)]
        steps, weights = np.diff(grid, prepend=0)[:, None], 1 / np.where(expected > 0, expected, math.inf)
        for _ in range(how_many):
            tallies = random.multinomial(steps, self.law).cumsum(axis=0)
            distance = ((tallies - expected) ** 2 * weights).sum(axis=2).max(axis=1)
            peaks = sorted({len(grid) - 1, *(a + distance[a:b].argmax() for a, b in pairwise(edges))})
            yield self.cases(tallies[peaks], grid[peaks])

    def outcome_count(self) -> float:
        supports = (self.law > 0).sum(axis=1)
        return math.prod(special.comb(self.counts + supports - 1, supports - 1).tolist())

    def enumerate(self, negligible: float, most: int) -> Weighted | None:
        """Every outcome whose probability is not negligible, which at 0 is every one; None if more than `most`."""
        tallies, weights = np.zeros((1, *self.law.shape), np.int64), np.ones(1)
        rows, largest = np.arange(len(self.law)), self.law.argmax(axis=1)
        tallies[0, rows, largest] = self.counts  # each other outcome then takes its draws from the likeliest
        others = (self.law > 0) & (self.counts > 0)[:, None]
        others[rows, largest] = False
        spreads = np.sqrt(self.counts[:, None] * self.law * (1 - self.law))[others]
        likely = np.prod(1 + 4 * spreads) if negligible > 0 and len(spreads) <= 12 else math.inf
        if min(likely, self.outcome_count()) > most:
            return None
        left = self.law.sum(axis=1)
        for row, outcome in np.argwhere(others):
            share, left[row] = self.law[row, outcome] / left[row], left[row] - self.law[row, outcome]
            pool = tallies[:, row, largest[row]]
            pairs = zip(pool, weights, strict=True)
            laws = [
                binomial_law(n, share, negligible / weight) if negligible else _whole_law(n, share)
                for n, weight in pairs
            ]
            if sum(lengths := [len(law) for _, law in laws]) > most:
                return None
            taken = np.concatenate([least + np.arange(len(law)) for least, law in laws])
            tallies = tallies.repeat(lengths, axis=0)
            weights = weights.repeat(lengths) * np.concatenate([law for _, law in laws])
            tallies[:, row, outcome] = taken
            tallies[:, row, largest[row]] -= taken
        return self.cases(tallies), weights

    @cached_property
    def coin(self) -> tuple[int, int] | None:
        """The row and the rarer outcome, if all that is random is one choice between two outcomes."""
        supports = (self.law > 0).sum(axis=1) - 1
        if len(self.shapes) > 1 or (supports * (self.counts > 0)).sum() != 1:
            return None
        row = int((supports * (self.counts > 0)).argmax())
        return row, int(np.where(self.law[row] > 0, self.law[row], 2).argmin())

    def toss(self, heads: float, n: float | None = None) -> Known:
        """The case in which the coin's rarer outcome has this count; along a path, after n draws."""
        name, shares, row, rare, common = self._coin_place
        shares, draws = shares.copy(), n or self.counts[row]
        shares[row, rare], shares[row, common] = heads / draws, (draws - heads) / draws
        return {**self.case, name: shares.reshape(self.shapes[name]), **({"n": np.float64(n)} if n else {})}

    @cached_property
    def _coin_place(self) -> tuple[str, Floats, int, int, int]:
        (row, rare), (name,) = self.coin or (0, 0), self.shapes
        (common,) = (int(outcome) for outcome in np.flatnonzero(self.law[row]) if outcome != rare)
        return name, np.where(self.counts[:, None] > 0, self.law, 1 / self.case["S"]), row, rare, common

    def strata(self, tail: float | None) -> Weighted:
        """A few counts of the coin, each standing for its neighbours: near these tails, or evenly for a mean."""
        row, rare = self.coin or (0, 0)
        n, p = self.counts[row], self.law[row, rare]
        if n * p * (1 - p) > _WIDEST_LAW:
            z = np.linspace(-7, 7, 2801)
            counts, law = np.rint(n * p + z * math.sqrt(n * p * (1 - p))), special.softmax(-(z**2) / 2)
        else:
            least, law = binomial_law(n, p, 1e-7 * tail if tail else 1e-12 if tail is None else 0.0)
            counts = least + np.arange(len(law))
        if tail is None:
            stride = math.ceil(len(law) / 24)
            chances = dict(zip(counts[::stride], law[::stride] / law[::stride].sum(), strict=True))
            # The rarest outcomes can carry a mean, if their values are huge.
            chances = {0: math.exp(n * math.log1p(-p)), n: p**n, **chances}
            return list(map(self.toss, chances)), np.array(list(chances.values()))
        below, above, last = law.cumsum(), law[::-1].cumsum(), len(law) - 1
        low = np.unique(below.searchsorted(tail * _TAIL_SHARES).clip(0, last))
        high = np.unique(above.searchsorted(tail * _TAIL_SHARES).clip(0, last))
        middle = int(below.searchsorted(0.5))
        low, high = low[low < middle], high[last - high > middle]
        weights = np.concatenate([np.diff(below[low], prepend=0), np.diff(above[high], prepend=0)])
        return list(map(self.toss, counts[[*low, *(last - high), middle]])), np.append(weights, 1 - weights.sum())
