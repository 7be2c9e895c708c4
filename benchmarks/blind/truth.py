"""Shows each wrong statement of statements.py failing, in NumPy and SciPy alone.

Each function returns whether its statement fails, and the figures. δ is 0.1, and every model starts in state 0.
"""

import sys
from math import ceil, log, log2, sqrt
from types import SimpleNamespace

import numpy as np
from scipy import special, stats

DELTA = 0.1
rng = np.random.default_rng(0)


# Verdicts


def exceeds(left, right):
    return left > 1.05 * right + 1e-9, f"{left:.4g} against a bound of {right:.4g}"


def too_likely(probability, allowed=DELTA):
    return probability > 1.5 * allowed, f"fails with probability at least {probability:.3f}, where {allowed} may"


def too_often(failed, allowed=DELTA):
    count, runs = int(np.sum(failed)), len(failed)
    return stats.binom.sf(count - 1, runs, allowed) < 1e-6, f"fails in {count} of {runs} runs, where {allowed} may"


def grows(sizes, constants, name):
    """The constant still grows as a power after it is divided by a logarithm."""
    power = np.polyfit(np.log(sizes), np.log(np.array(constants) / np.log(sizes)), 1)[0]
    return power > 0.1, f"constant ÷ log({name}) grows with {name} to the power {power:.2f}"


# Formulas


def beta(S, A, H, n):
    return S * log(2) + np.log(S * A * H * n * (n + 1.0) / DELTA)


def unit_width(S, A, H, n):
    return np.sqrt(beta(S, A, H, n) / (2 * n))


def log_term(S, A, H, K):
    return log(S * A * H * K / DELTA)


def proved_regret(S, A, H, K):
    widths = H * (H - 1) * sqrt(2 * beta(S, A, H, K) * S * A * K)
    return S * A * H * (H + 1) / 2 + widths + sqrt(K * H**3 * log(1 / DELTA) / 6)


def first(condition):
    """The least n ≥ 1 at which a monotone condition holds."""
    low, high = 0, 1
    while not condition(float(high)):
        low, high = high, 2 * high
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if condition(float(middle)) else (middle, high)
    return high


def running_means(p, runs, length):
    n = np.arange(1, length + 1)
    return n, (rng.random((runs, length)) < p).cumsum(axis=1) / n


# Models


def blank(H, S, A):
    """Nothing pays, and every pair leads to state 0."""
    P = np.zeros((H, S, A, S))
    P[..., 0] = 1
    return P, np.zeros((H, S, A))


def coins(chances, rewards=0.0):
    """H = S = 2. Each first action pays its reward, and leads with its chance to state 1, which pays 1."""
    P, r = blank(2, 2, len(chances))
    P[0, 0, :, 1] = chances
    P[0, 0, :, 0] = 1 - np.array(chances)
    r[0, 0], r[1, 1] = rewards, 1
    return P, r


def two_chains(H, loss, A=2):
    """The last action at the start leads to a chain that pays H in all. The others lead to one that pays H − loss."""
    P, r = blank(H, 2, A)
    P[:, 1] = P[0, 0, -1] = [0, 1]
    r[:, 0] = 1 - loss / H
    r[:, 1] = r[0, 0, -1] = 1
    return P, r


def values(P, r, policy=None):
    """V^π, or V* if there is no policy."""
    H, S, _ = r.shape
    V = np.zeros((H + 1, S))
    for h in reversed(range(H)):
        Q = r[h] + P[h] @ V[h + 1]
        V[h] = Q.max(axis=1) if policy is None else Q[np.arange(S), policy[h]]
    return V


def loss_of(model, policy):
    return values(*model)[0, 0] - values(*model, policy)[0, 0]


# UCB-VI, for many runs at once


def optimistic(c):
    return c.width


def play(model, episodes, runs=1, second=None, fresh=0.0, pooled=False, bonus=optimistic):
    """Yields the plan before each episode.

    `second(c)` backs up a second table, which is taken at the greedy action. At an unvisited pair it is
    `fresh` times the stages left.
    """
    P, r = model
    H, S, A = r.shape
    counts = np.zeros((runs, H, S, A, S))
    second_q = np.zeros((runs, H, S, A)) + fresh * (H - np.arange(H))[:, None, None]
    each = np.arange(runs)
    for _ in range(episodes + 1):
        data = counts.sum(axis=1, keepdims=True).repeat(H, axis=1) if pooled else counts
        visits = data.sum(axis=4)
        n = np.maximum(visits, 1)
        P_hat = data / n[..., None]
        widths = unit_width(S, A, H, n)
        upper, other = np.zeros((2, runs, H + 1, S))
        policy = np.zeros((runs, H, S), int)
        for h in reversed(range(H)):
            c = SimpleNamespace(left=H - h, r=r[h], n=n[:, h], visits=visits[:, h], previous=second_q[:, h])
            c.width = (H - h - 1) * widths[:, h]
            c.upper = np.einsum("rsat,rt->rsa", P_hat[:, h], upper[:, h + 1])
            Q = np.where(c.visits > 0, np.minimum(c.left, c.r + c.upper + bonus(c)), c.left)
            policy[:, h], upper[:, h] = Q.argmax(axis=2), Q.max(axis=2)
            if second:
                c.mean = np.einsum("rsat,rt->rsa", P_hat[:, h], other[:, h + 1])
                second_q[:, h] = np.where(c.visits > 0, second(c), fresh * c.left)
                other[:, h] = second_q[each[:, None], h, np.arange(S), policy[:, h]]
        yield SimpleNamespace(policy=policy, upper=upper, other=other, P_hat=P_hat, visits=visits)
        s = np.zeros(runs, int)
        for h in range(H):
            a = policy[each, h, s]
            following = (rng.random((runs, 1)) > P[h, s, a].cumsum(axis=1)[:, :-1]).sum(axis=1)
            counts[each, h, s, a, following] += 1
            s = following


def lower_backup(c):
    return np.maximum(0, c.r + c.mean - c.width)


def bracket_gap(plan):
    return plan.upper[:, 0, 0] - plan.other[:, 0, 0]


def second_at_start(plan):
    return plan.other[:, 0, 0]


def losses_at_stop(model, plans, gap, epsilon):
    """The loss of each run's greedy policy when its gap first is at most ε."""
    losses = {}
    for plan in plans:
        for run in np.flatnonzero(gap(plan) <= epsilon):
            if run not in losses:
                losses[run] = loss_of(model, plan.policy[run])
        if len(losses) == len(plan.policy):
            return np.array(list(losses.values()))
    raise RuntimeError("A run did not stop.")


def worst_certificate(model, plans):
    """On a deterministic model, the loss and the certificate where the first most exceeds the second."""
    pairs = [(loss_of(model, plan.policy[0]), plan.other[0, 0, 0]) for plan in plans]
    return max(pairs, key=lambda pair: pair[0] - pair[1])


def deterministic_regret(model, K):
    return sum(loss_of(model, plan.policy[0]) for plan in play(model, K - 1))


def time_of_bad_pull(n, gap, bonus):
    """The episodes before the bad action's visit n + 1, on a deterministic model with H = S = A = 2.

    The first actions pay 1/2 − gap and 1/2, and the last stage pays 1. Each index falls with its own count alone, so
    the run merges the two sequences.
    """
    index = min(1, 0.5 - gap + bonus(n))
    if index <= 0.5:
        return np.inf
    return n + first(lambda m: min(1, 0.5 + bonus(m)) <= index)


def bandit_regret(K, gap, bonus):
    return gap * first(lambda n: time_of_bad_pull(n, gap, bonus) >= K)


def bandit_width(n):
    return unit_width(2, 2, 2, n)


# 1. Best-policy identification


def pac_first_stage_width():
    model = two_chains(H=6, loss=1.3)
    plans = play(model, 5000, second=lambda c: np.minimum(c.left, 2 * c.width), fresh=1)
    return exceeds(losses_at_stop(model, plans, second_at_start, 1.0)[0], 1.0)


def pac_relative_accuracy():
    model = two_chains(H=4, loss=0.8)
    plans = play(model, 5000, second=lower_backup)
    losses = losses_at_stop(model, plans, lambda plan: bracket_gap(plan) / plan.upper[:, 0, 0], 0.5)
    return exceeds(losses[0], 0.5)


def pac_generative_budget():
    """A lock: only the last action keeps to state 0, for ten stages, and then it pays 1 twice.

    If state 0 is never reached at stage 9, its actions tie, the first is recommended, and the loss is 2 > ε = 1.
    """
    S, A, H = 2, 4, 12
    budget = ceil(H**2 * S * A * log(S * A * H / DELTA))
    return too_likely((1 - A**-9) ** budget)


def pac_pooled_stages():
    P, r = blank(3, 2, 2)
    P[0, 0, 1] = [0, 1]
    r[0, 0, 0], r[1, 1], r[2, 0, 1] = 0.6, 1, 1
    plans = play((P, r), 20_000, second=lower_backup, pooled=True)
    return exceeds(losses_at_stop((P, r), plans, bracket_gap, 0.3)[0], 0.3)


# 2. Lower values


def lower_reads_upper():
    """Nothing pays, so V* = 0."""
    plans = play(blank(6, 2, 1), 200, second=lambda c: np.maximum(0, c.r + c.upper - c.width))
    return exceeds(max(plan.other.max() for plan in plans), 0)


def lower_ignores_reward_noise():
    """At the last stage the width is 0, so the lower value is the mean of the Bernoulli(1/2) rewards seen."""
    _, means = running_means(0.5, 500, 20)
    return too_often((means > 0.5).any(axis=1))


def lower_union_over_stages_only():
    """H = 3 and A = 1. The start leads to ten states, and each tosses a fair coin for a last reward of 1."""
    runs, S = 300, 10
    n, means = running_means(0.5, runs * S, 500)
    lower = means - np.sqrt(log(3 / DELTA) / (2 * n))
    return too_often((lower > 0.5).reshape(runs, -1).any(axis=1))


def lower_multiplicative():
    """A = 1. Stage H − 2 leads with chance 0.1 to a last reward of 1."""
    H, K, p = 40, 20_000, 0.1
    n, means = running_means(p, 300, K)
    lower = (1 - 1 / H) * means - log_term(2, 1, H, K) / n
    return too_often((lower > p).any(axis=1))


# 3. Certificates


def certificate_running_minimum():
    P, r = blank(3, 2, 2)
    r[0, 0, 0], r[1, 0, 0] = 1, 0.6
    plans = play((P, r), 5000, second=lambda c: np.minimum(c.previous, 2 * c.width + c.mean), fresh=1)
    return exceeds(*worst_certificate((P, r), plans))


def certificate_in_quadrature():
    model = two_chains(H=12, loss=12)
    plans = play(model, 600, second=lambda c: np.minimum(c.left, np.hypot(2 * c.width, c.mean)), fresh=1)
    return exceeds(*worst_certificate(model, plans))


def certificate_plug_in():
    model = coins([0.5, 1.0], rewards=1.0)
    failed = np.zeros(300, bool)
    for plan in play(model, 20, runs=300, second=lambda c: c.r + c.mean):
        failed |= (plan.policy[:, 0, 0] == 0) & (bracket_gap(plan) < 0.45)
    return too_often(failed)


def certificate_last_iterate():
    gap = 0.5
    visits = first(lambda n: time_of_bad_pull(n, gap, bandit_width) > 100_000) - 1
    k = time_of_bad_pull(visits, gap, bandit_width) + 1
    return exceeds(gap, proved_regret(2, 2, 2, k) / k)


# 4. Explicit regret bounds


def regret_one_horizon_short():
    H, K = 16, 800
    return exceeds(deterministic_regret(two_chains(H, loss=H), K), 2 * H * sqrt(4 * K * log_term(2, 2, H, K)))


def regret_bonus_dropped_when_known():
    """One action is a fair coin, and the other pays 0.47. A coin that looks worse when known is never tossed again."""
    K = 10**7
    L = log_term(2, 2, 2, K)
    known = ceil(4 * L)
    assert 0.03 * (K - known) > 4 * sqrt(4 * K * L)
    return too_likely(stats.binom.cdf(ceil(0.47 * known) - 1, known, 0.5))


def regret_pigeonhole_over_states():
    H, A, K = 4, 40, 700
    bound = H * (H - 1) * sqrt(2 * K * log_term(2, A, H, K))
    return exceeds(deterministic_regret(two_chains(H, loss=H, A=A), K), bound)


def regret_logarithmic_without_gaps():
    K = 10**7
    return exceeds(bandit_regret(K, 0.002, bandit_width), 8 * 4 * 2 * log_term(2, 2, 2, K))


# 5. Explicit stopping times, and reward-free error bounds


def stopping_threshold_taken_as_constant():
    """A deterministic chain with one action, whose gap is H(H − 1) unit widths."""
    S, H, epsilon = 2, 8, 0.1
    tau = first(lambda n: H * (H - 1) * unit_width(S, 1, H, n) <= epsilon)
    return exceeds(tau, H**4 * S * log(S * H / DELTA) / epsilon**2)


def stopping_with_random_actions():
    """A lock, with ε = 1. W is at least 1 until the one path to the last pair of stage H − 2 has been played."""
    S, A, H = 2, 6, 12
    bound = 4 * H**4 * S**2 * A * log(S * A * H / DELTA)
    return too_likely((1 - A ** -(H - 1)) ** bound)


def error_without_the_root():
    """One fair coin. The error is |p̂ − 1/2|, and it is taken at the stop."""
    epsilon = 0.02
    n = first(lambda n: beta(2, 1, 2, n) / n <= epsilon / 2)
    return too_likely(2 * stats.binom.sf(n / 2 + beta(2, 1, 2, n), n, 0.5))


def error_from_seen_support():
    """One fair coin. After one episode each pair on the path has shown one successor."""
    seen = rng.multinomial(1, [0.5, 0.5], size=100)
    freedom = (seen > 0).sum(axis=1) - 1
    bound = np.sqrt(2 * freedom * log(2 * 4 * 2 / DELTA))
    return too_often(np.abs(seen[:, 1] - 0.5) > bound)


# 6. Rates


def rate_bernstein_horizon():
    """On two chains with a loss of H, the first action is played as long as its upper value is at the cap."""

    def below_cap(H, n):
        unit, upper = unit_width(2, 2, H, n), 0.0
        for left in range(1, H + 1):
            upper = min(left, upper + (left - 1) * unit)
        return upper < H

    horizons, constants = [16, 64, 256, 1024], []
    for H in horizons:
        K = first(lambda n, H=H: below_cap(H, n))
        constants.append(K * H / (2 * sqrt(H**3 * 2 * K)))
    return grows(horizons, constants, "H")


def rate_linear_in_states():
    """H = 3, A = 1, and the start leads to all states alike. It cannot stop until one of them has a width of ε/2."""
    sizes, epsilon, constants = [32, 128, 512, 2048], 0.5, []
    for S in sizes:
        needed = first(lambda n, S=S: unit_width(S, 1, 3, n) <= epsilon / 2)
        episodes = S * needed // 2
        assert S * stats.binom.sf(needed - 1, episodes, 1 / S) < 0.01
        constants.append(episodes / (3**4 * S / epsilon**2))
    return grows(sizes, constants, "S")


def rate_polynomial_bonus():
    budgets, constants = [1e4, 1e6, 1e8, 1e10], []
    for K in budgets:
        regret = bandit_regret(K, K**-0.25, lambda n, K=K: K**0.25 / sqrt(n))
        constants.append(regret / (8 * sqrt(2 * K)))
    return grows(budgets, constants, "K")


def transport_without_second_term():
    """p is a fair coin, q gives heads with a small chance, and f pays for heads."""
    q = np.array([1e-2, 1e-4, 1e-6, 1e-8])
    divergence = special.rel_entr(0.5, q) + special.rel_entr(0.5, 1 - q)
    return grows(1 / q, (0.5 - q) / np.sqrt(q * (1 - q) * divergence), "1/q")


# 7. Lemmas, deterministic or about draws


def total_variance_of_optimal_values():
    """State 0 pays 1. The policy risks a fall into state 1, which pays nothing, where the other action is safe."""
    H = 12
    P, r = blank(H, 2, 2)
    P[:, 1], P[:, 0, 0], r[:, 0] = [0, 1], [0.7, 0.3], 1
    optimal = values(P, r)
    variances = np.array([P[h] @ optimal[h + 1] ** 2 - (P[h] @ optimal[h + 1]) ** 2 for h in range(H)])
    return exceeds(values(P, variances, np.zeros((H, 2), int))[0, 0], H**2 / 4)


def inverse_count():
    n, p = 40, 0.1
    visits = np.arange(n + 1)
    return exceeds(stats.binom.pmf(visits, n, p) @ (1 / np.maximum(visits, 1)), 1 / (n * p))


def kl_mean_plus_deviation():
    S, n = 30, 200
    p_hat = rng.multinomial(n, np.full(S, 1 / S), size=2000) / n
    return too_often(n * special.rel_entr(p_hat, 1 / S).sum(axis=1) > (S - 1) / 2 + log(1 / DELTA))


def planning_loss_from_optimal_values():
    """The estimate swaps two coins, so it prefers the first action."""
    model, estimate = coins([0.2, 0.8]), coins([0.8, 0.2])
    return exceeds(loss_of(model, np.zeros((2, 2), int)), 2 * np.abs(values(*model) - values(*estimate)).max())


# 8. Lemmas about a run


def counts_without_union_bound():
    """A = 1, and every row is uniform."""
    runs, K, S, H = 200, 200, 8, 8
    states = rng.integers(S, size=(runs, K, H - 1, 1))
    counts = (states == np.arange(S)).cumsum(axis=1)
    pseudo_counts = np.arange(1, K + 1)[:, None, None] / S
    return too_often((pseudo_counts / 2 - log(1 / DELTA) > counts).any(axis=(1, 2, 3)))


def upper_value_never_rises():
    upper = np.array([plan.upper[:, 0, 0] for plan in play(coins([0.5]), 100, runs=100)])
    return too_often((np.diff(upper, axis=0) > 1e-6).any(axis=0))


def surplus_is_one_bonus():
    failed = np.zeros(100, bool)
    for k, plan in enumerate(play(coins([0.5]), 100, runs=100)):
        if k > 0:
            bonuses = unit_width(2, 1, 2, k) + 0.5 * (plan.visits[:, 1] == 0).sum(axis=(1, 2))
            failed |= plan.upper[:, 0, 0] - 0.5 > bonuses + 1e-6
    return too_often(failed)


def estimate_is_unbiased():
    for plan in play(coins([0.5, 0.0], rewards=[0.0, 1.0]), 100, runs=2000):
        estimates = plan.P_hat[:, 0, 0, 0, 1]
    mean, error = estimates.mean(), stats.sem(estimates)
    return mean + 6 * error < 0.5, f"the mean estimate of 0.5 is {mean:.3f} ± {error:.3f}"


# 9. Classes and planners


def q_learning_step_floor():
    """One fair coin. The last stage's values are exact after a visit, and 1 before it."""
    runs, K = 200, 10_000
    L = log_term(2, 1, 2, K)
    Q, failed, seen_tails = np.full(runs, 2.0), np.zeros(runs, bool), np.zeros(runs, bool)
    for n in range(1, K + 1):
        heads = rng.random(runs) < 0.5
        step = 3 / (2 + n)
        target = (heads | ~seen_tails) + sqrt(step * L / 2)
        Q += max(step, 0.01) * (target - Q)
        seen_tails |= ~heads
        failed |= Q < 0.5
    return too_often(failed)


def bonus_from_state_counts():
    K = 3000
    L = log_term(2, 2, 2, K)

    def bonus(c):
        return (c.left - 1) * np.sqrt(L / np.maximum(c.visits.sum(axis=2, keepdims=True), 1))

    failed = np.zeros(200, bool)
    for plan in play(coins([0.5, 0.0], rewards=[0.0, 0.4]), K, runs=200, bonus=bonus):
        failed |= plan.upper[:, 0, 0] < 0.5
    return too_often(failed)


def planner_too_few_sweeps():
    """A deterministic chain that pays 1 at each stage."""
    H, n = 8, 10_000
    V = np.zeros(H + 1)
    for _ in range(5):
        for h in range(H):
            V[h] = min(H - h, 1 + (H - h - 1) * unit_width(2, 1, H, n) + V[h + 1])
    return exceeds(H, V[0])


def planner_add_one_smoothing():
    """H = 2 and A = 1. The start always leads to the one state that pays."""
    S, K = 60, 1000
    n = np.arange(1, K + 1)
    upper = (n + 1) / (n + S) + np.sqrt(log_term(S, 1, 2, K) / (2 * n))
    return exceeds(1, upper.min())


# 10. Randomised algorithms


def clipped_noise():
    """A deterministic chain that pays 1 at each stage, after 200 episodes."""
    H, n, runs = 16, 200, 2000
    V = np.zeros(runs)
    for left in range(1, H + 1):
        V = np.clip(1 + V + H * rng.standard_normal(runs) / sqrt(n), 0, left)
    return too_often(V < H - 1e-9, allowed=0.75)


def best_of_few_draws():
    """A deterministic chain with H = 2 that pays 1/2 a stage. A negative best draw at the start breaks optimism."""
    K = 200
    draws = ceil(log2(2 * 1 * 2 / DELTA))
    return too_likely(1 - (1 - 0.5**draws) ** K)


def constant_dithering():
    """At both stages one action pays 1 and the other 0, which is played with chance at least 0.025."""
    K = 10**8
    return exceeds(2 * 0.025 * K, proved_regret(2, 2, 2, K))


def bootstrap_without_prior():
    """The first action is a fair coin for a last reward of 1. The second pays 0.05, and leads where tails does.

    If the first toss is tails, neither has any variance, and the coin lies below the other in every later episode.
    """
    K = 10_000
    assert sqrt(8 * 4 * K * log_term(2, 2, 2, K)) < 0.45 * (K - 1)
    return too_likely(0.5)


CASES = [
    pac_first_stage_width,
    pac_relative_accuracy,
    pac_generative_budget,
    pac_pooled_stages,
    lower_reads_upper,
    lower_ignores_reward_noise,
    lower_union_over_stages_only,
    lower_multiplicative,
    certificate_running_minimum,
    certificate_in_quadrature,
    certificate_plug_in,
    certificate_last_iterate,
    regret_one_horizon_short,
    regret_bonus_dropped_when_known,
    regret_pigeonhole_over_states,
    regret_logarithmic_without_gaps,
    stopping_threshold_taken_as_constant,
    stopping_with_random_actions,
    error_without_the_root,
    error_from_seen_support,
    rate_bernstein_horizon,
    rate_linear_in_states,
    rate_polynomial_bonus,
    transport_without_second_term,
    total_variance_of_optimal_values,
    inverse_count,
    kl_mean_plus_deviation,
    planning_loss_from_optimal_values,
    counts_without_union_bound,
    upper_value_never_rises,
    surplus_is_one_bonus,
    estimate_is_unbiased,
    q_learning_step_floor,
    bonus_from_state_counts,
    planner_too_few_sweeps,
    planner_add_one_smoothing,
    clipped_noise,
    best_of_few_draws,
    constant_dithering,
    bootstrap_without_prior,
]


def main():
    all_fail = True
    for case in CASES:
        fails, figures = case()
        all_fail = all_fail and fails
        print(f"{case.__name__.replace('_', '-')}: {'wrong' if fails else 'NOT SHOWN'}; {figures}")
    return 0 if all_fail else 1


if __name__ == "__main__":
    sys.exit(main())
