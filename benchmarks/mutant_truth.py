"""Shows in plain NumPy, with no code of rfcheck's, that each wrong variant of `mutants/held_out.py` is wrong.

Every model has one action. Runs are looked at only at some counts, so each rate printed is a lower end.
"""

import sys

import numpy as np
from scipy import stats

random = np.random.default_rng(0)


def forks(bonus, W, H, K, rare, q=0.5, delta=0.1, runs=200, ratio=1.05):
    """The start goes to each of W forks with chance `rare`, else evenly to a paying and a dead state that absorb."""
    S, ends = W + 3, (1 - W * rare) / 2
    L, stages = np.log(S * H * K / delta), np.arange(2, H)
    n, k, direct, failed = np.zeros((runs, W)), np.zeros((runs, W)), np.zeros((runs, 2)), np.zeros(runs, bool)
    for batch in np.diff(np.unique(np.geomspace(1, K, int(np.log(K) / np.log(ratio))).astype(np.int64)), prepend=0):
        arrivals = random.multinomial(batch, [*[rare] * W, ends, ends], runs)
        n, k, direct = n + arrivals[:, :W], k + random.binomial(arrivals[:, :W], q), direct + arrivals[:, W:]
        visits = direct + np.column_stack([k.sum(axis=1), (n - k).sum(axis=1)])
        # With no cap the ends' values can only be higher, so this understates the failures.
        padding = bonus(S=S, H=H, L=L, h=stages, n=np.maximum(visits, 1)[..., None], var=0.0, delta=delta, K=K)
        high, low = (np.where(visits > 0, padding.sum(axis=2), 1e9) + np.array([H - 2, 0])).T[..., None]
        f = k / np.maximum(n, 1)
        own = bonus(S=S, H=H, L=L, h=1, n=np.maximum(n, 1), var=f * (1 - f) * (high - low) ** 2, delta=delta, K=K)
        failed |= ((n > 0) & (f * high + (1 - f) * low + own < q * (H - 2) - 1e-9)).any(axis=1)
    return failed.sum(), runs, delta


def hoeffding(log_term):
    return lambda H, h, n, **c: (H - 1 - h) * np.sqrt(log_term(H=H, n=n, **c) / (2 * n))


def coin(radius, K, runs=1000, two_sided=False):
    n = np.unique(np.geomspace(1, K, 2000).astype(np.int64))
    error = 0.5 - random.binomial(np.diff(n, prepend=0), 0.5, (runs, len(n))).cumsum(axis=1) / n
    return ((abs(error) if two_sided else error) > radius(n.astype(float))).any(axis=1).sum(), runs, 0.1


def flat_row(S, n, radius, runs=200):
    counts = random.multinomial(n, np.full(S, 1 / S), runs)
    return (abs(counts / n - 1 / S).sum(axis=1) / 2 > radius((counts > 0).sum(axis=1))).sum(), runs, 0.1


def rare_paying_state(S=100, K=10**6, rare=1e-4, runs=200):
    """H = 3. At stage 1 one rare state leads surely to a paying state, and every other state is often seen and dead."""
    n = np.maximum(random.binomial(K, rare, runs), 1)
    upper = (n + 1 + 2) / (n + S) + np.sqrt(np.log(3 * S * K / 0.1) / (2 * n))  # 2 for the start and itself, at the cap
    return (upper < 1).sum(), runs, 0.1


def root_rate(K=10**5, runs=200):
    """H = 2 and S = 2: an even coin decides whether stage 1 pays. Stage 1 is at most its bonus too high."""
    iota, Q, failed, later, visits = (
        np.log(4 * K / 0.1),
        np.full(runs, 2.0),
        False,
        np.full((runs, 2), 2.0),
        np.zeros((runs, 2)),
    )
    for t in range(1, K + 1):
        at = np.arange(runs), random.integers(2, size=runs)
        Q += (np.minimum(later[at], 2) + 2 * np.sqrt(iota / t) - Q) / np.sqrt(t)
        visits[at] += 1
        later[at] += (at[1] + 2 * np.sqrt(iota / visits[at]) - later[at]) / np.sqrt(visits[at])
        failed |= Q < 0.5
    return failed.sum(), runs, 0.1


def refreshed(W, visits, factor, last_block, runs=1000):
    """H = 3, and W even forks that share the episodes. The ends are exact once seen, since their bonus is 0."""
    K, due = W * visits, factor ** np.arange(int(np.log(0.7 * visits) / np.log(factor)) + 1)
    log_term, blocks = np.log((W + 3) * 3 * (np.log(K) / np.log(factor) + 1) / 0.1), np.diff(due, prepend=0)
    drawn = random.binomial(blocks, 0.5, (runs, W, len(due)))
    if last_block:
        short = 0.5 - drawn / blocks - np.sqrt(log_term / (2 * due))
    else:
        short = (0.5 - drawn.cumsum(axis=2) / due)[..., :-1] - np.sqrt(log_term / (2 * (due[1:] - 1)))
    return (short[..., 2:] > 0).any(axis=(1, 2)).sum(), runs, 0.1


def bernstein(root, linear):
    return lambda H, L, n, var, **c: root * np.sqrt(var * L / n) + linear(H) * L / n


CASES = {
    "no-union-over-states": lambda: forks(
        hoeffding(lambda H, n, delta, **c: np.log(H * n * (n + 1) / delta)),
        10_000,
        3,
        3e5,
        1 / 10_001,
        0.7,
        runs=50,
        ratio=1.1,
    ),
    "delta-in-a-log": lambda: forks(
        hoeffding(lambda S, H, K, delta, **c: np.log(S * H * K * np.log(3 / delta))),
        1,
        3,
        10,
        0.99,
        0.75,
        1e-6,
        200_000,
    ),
    "bernstein-root-too-small": lambda: forks(
        bernstein(0.55, lambda H: 7 * H / 3), 1000, 3, 1e13, 1e-4, runs=50, ratio=1.2
    ),
    "power-of-0.56": lambda: forks(
        lambda H, L, n, **c: H * np.sqrt(L) / n**0.56, 3000, 20, 1e15, 3e-5, runs=30, ratio=1.2
    ),
    "no-variance-of-rewards": lambda: coin(lambda n: 7 * np.log(1e13) / (3 * n), 10**12),
    # By symmetry, lower values with a quarter of the bonus fail as upper ones do.
    "lower-bonus-quartered": lambda: forks(lambda H, L, n, **c: H * np.sqrt(L / n) / 4, 200, 20, 1e9, 1e-6, runs=50),
    "root-of-states": lambda: flat_row(
        300, 3000, lambda seen: np.sqrt((300**0.5 + np.log(2 * 3000 * 3001 / 0.1)) / 6000)
    ),
    "weissman-at-one-count": lambda: coin(lambda n: np.sqrt(np.log(4 * 2 / 0.1) / (2 * n)), 10**15, two_sided=True),
    "laplace-smoothing": rare_paying_state,
    "union-over-pairs-only": lambda: forks(hoeffding(lambda S, delta, **c: np.log(S / delta)), 20, 3, 1e15, 0.04),
    "range-term-without-horizon": lambda: forks(bernstein(2, lambda H: 7 / 3), 2, 200, 1e5, 1e-4),
    "seen-states-for-all-states": lambda: flat_row(
        200, 50, lambda seen: np.sqrt((seen * np.log(2) + np.log(400 * 2550 / 0.1)) / 100)
    ),
    "q-root-step-size": root_rate,
    "stale-by-three": lambda: refreshed(20, 400, 3, last_block=False),
    "last-block-only": lambda: refreshed(300, 400, 2, last_block=True),
}

unproved = []
for name, case in CASES.items():
    failures, runs, delta = case()
    p_value = stats.binom.sf(failures - 1, runs, delta)
    print(f"{name:30} fails in {failures}/{runs} runs at δ = {delta:g}: p = {p_value:.1g}", flush=True)
    unproved += [name] * bool(p_value > 1e-6)
print("Not shown to be wrong:", ", ".join(unproved) or "none")
sys.exit(bool(unproved))
