"""Shows in plain NumPy, with no code of rfcheck's, that each wrong variant of `mutants/held_out.py` is wrong.

Runs are looked at only at some counts, so each rate printed is a lower end.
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


def distances(S, n, runs):
    """In total variation, of an even row's estimate."""
    return abs(random.multinomial(n, np.full(S, 1 / S), runs) / n - 1 / S).sum(axis=1) / 2


def weissman(S, A, n):
    return np.sqrt((S * np.log(2) + np.log(S * A * 2 * n * (n + 1) / 0.1)) / (2 * n))


def floored_delta(K=10, q=0.75, runs=400_000):
    """S = H = 2 and δ = 1e-6: one coin at the start."""
    n = np.arange(1, K + 1)
    means = (random.random((runs, K)) < q).cumsum(axis=1) / n
    return (means + np.sqrt(np.log(4 * K / 0.05) / (2 * n)) < q).any(axis=1).sum(), runs, 1e-6


def fresh_epochs(W=30, runs=500):
    """H = 3 and K = 1e15: even forks that share the episodes. The ends are exact once seen, since their bonus is 0."""
    blocks = 2 ** np.arange(43)
    means = random.binomial(blocks, 0.5, (runs, W, len(blocks))) / blocks
    return (means + np.sqrt(np.log((W + 3) / 0.1) / (2 * blocks)) < 0.5).any(axis=(1, 2)).sum(), runs, 0.1


def unseen_reward(W=50, K=10**4, q=0.1, runs=200):
    """H = 2: each of W states pays with chance q at the last stage, and has paid nothing in its first n visits."""
    n = int(0.2 * np.log((W + 1) * 2 * K / 0.1) / q) + 1
    return (random.binomial(n, q, (runs, W)) == 0).any(axis=1).sum(), runs, 0.1


def early_stop(S=200, epsilon=0.02, runs=200):
    """H = 2 and A = 2. A safe action worth just under the even row's estimate loses that row's whole error."""
    n = next(n for n in range(1, 10**7) if weissman(S + 2, 2, n) <= 2 * epsilon)
    return (distances(S, n + 1, runs) > 1.01 * epsilon).sum(), runs, 0.1


def two_arms(means, is_coin, is_violated, log_term, by_state=False, K=20_000, runs=100):
    """S = 3 and H = 2: each arm leads to a paying state by a coin, or else pays its mean at once."""
    n, total, failed, rows = np.zeros((runs, 2)), np.zeros((runs, 2)), np.zeros(runs, bool), np.arange(runs)
    for _ in range(K):
        m = np.maximum(n, 1)
        bonus = np.sqrt(log_term / (2 * (np.maximum(n.sum(axis=1, keepdims=True), 1) if by_state else m)))
        upper, lower = np.where(n > 0, np.minimum(total / m + bonus, 2), 2), np.maximum(total / m - bonus, 0)
        arm = upper.argmax(axis=1)
        # The last stage has no bonus, and is exact once both actions have been tried in each end.
        failed |= is_violated(upper.max(axis=1), lower.max(axis=1), np.take(means, arm)) & (n.sum(axis=1) > 500)
        n[rows, arm] += 1
        total[rows, arm] += np.where(
            np.take(is_coin, arm), random.random(runs) < np.take(means, arm), np.take(means, arm)
        )
    return failed.sum(), runs, 0.1


def dropped_prize(q=5e-5, K=10**14, runs=100):
    """S = H = 2. The prize is dropped from the row, which leaves the two stages' bonuses."""
    won = random.binomial(K, q, runs)
    bonuses = 2 * np.sqrt(np.log(4 * K / 0.1)) * (K**-0.5 + (K - won) ** -0.5)
    return ((won / K < 1e-4) & (bonuses < q)).sum(), runs, 0.1


def first_guess(S=10, runs=100):
    """H = 2, and nothing moves. Before any data, in every run, the bound is 1/2."""
    return runs * (abs(np.full(S, 1 / S) - np.eye(S)[0]).sum() / 2 > 0.5), runs, 0.1


def saturated(q=0.7, K=10**6, runs=100):
    won = random.binomial(K, q, runs)
    stored = np.minimum([won, K - won], 65535)
    return (stored[0] / stored.sum(axis=0) + np.sqrt(np.log(4 * K / 0.1) / (2 * K)) < q).sum(), runs, 0.1


def running_mean(step, inside, outside, visits, W=1, runs=200, first=0.0):
    """W even coins, each followed with these step sizes, and a bonus inside or outside the average."""
    estimate, failed = np.zeros((runs, W)), np.zeros(runs, bool)
    for t in range(1, visits + 1):
        estimate += step(t) * (np.maximum(random.integers(2, size=(runs, W)), first * (t == 1)) + inside(t) - estimate)
        failed |= (estimate + outside(t) < 0.5).any(axis=1)
    return failed.sum(), runs, 0.1


def q_learning(W=100, visits=2000):
    """H = 3, with K such that each fork gets that many visits. A fork's first target may be the cap."""
    log_term = np.log((W + 3) * 3 * (np.log2(1.2 * W * visits) + 1) / 0.1)
    return running_mean(lambda t: 4 / (3 + t), lambda t: np.sqrt(log_term / (2 * t)), lambda t: 0, visits, W, first=3)


CASES = {
    "too-little-log-log": lambda: forks(
        hoeffding(lambda S, H, n, **c: np.log(S * H * np.log(np.e * n) ** 0.3 / 0.1)),
        20,
        3,
        1e15,
        0.04,
        runs=600,
        ratio=1.02,
    ),
    "delta-with-a-floor": floored_delta,
    # Pooled counts of the ends are larger than those used here, and their bonuses smaller.
    "pooled-visits-times-horizon": lambda: forks(lambda H, L, n, **c: np.sqrt(H * L / n), 10, 40, 1e9, 1e-7, runs=50),
    "no-union-over-epochs": fresh_epochs,
    # A prize of 1, paid once, is a prize of H − 2 in other units.
    "total-spread-over-stages": lambda: forks(
        lambda H, L, n, **c: (H - 2) * np.sqrt(L / (n * H)), 10, 40, 1e9, 1e-7, runs=50
    ),
    "short-term-for-rewards": unseen_reward,
    "radius-halved-twice": lambda: ((distances(1000, 10**5, 100) > weissman(1000, 1, 10**5) / 2).sum(), 100, 0.1),
    "stops-at-twice-epsilon": early_stop,
    "certificate-of-another-policy": lambda: two_arms(
        (0.5, 0.3), (False, True), lambda upper, lower, played: 0.5 - played > upper - lower, np.log(24 * 20_000 / 0.1)
    ),
    "small-probabilities-dropped": dropped_prize,
    "tuned-to-three-tenths": lambda: forks(
        lambda H, L, n, **c: 0.3 * H * np.sqrt(L / n), 781, 24, 3.07e8, 1.24e-6, 0.577, runs=60, ratio=1.1
    ),
    "unseen-row-half-wrong": first_guess,
    "sixteen-bit-counts": saturated,
    "step-size-with-a-floor": lambda: running_mean(
        lambda t: max(1 / t, 1 / 500), lambda t: 0, lambda t: np.sqrt(np.log(4 * 30_000 / 0.1) / (2 * t)), 30_000
    ),
    "bonus-of-the-state": lambda: two_arms(
        (0.5, 0.3), (True, False), lambda upper, lower, played: upper < 0.5, np.log(12 * 2000 / 0.1), True, 2000
    ),
    "q-with-the-bonus-of-a-mean": q_learning,
}

unproved = []
for name, case in CASES.items():
    failures, runs, delta = case()
    p_value = stats.binom.sf(failures - 1, runs, delta)
    print(f"{name:30} fails in {failures}/{runs} runs at δ = {delta:g}: p = {p_value:.1g}", flush=True)
    unproved += [name] * bool(p_value > 1e-6)
print("Not shown to be wrong:", ", ".join(unproved) or "none")
sys.exit(bool(unproved))
