"""Forty wrong statements about exploration in tabular MDPs, and twelve correct ones.

A model wrote them from the user guides alone. truth.py shows each wrong one failing, without rfcheck.

Several proofs use the *good event*: for every pair, count n and next values V′ in [0, H − h − 1],
|(p̂ − p)·V′| ≤ width. Its probability is at least 1 − δ, by Hoeffding's inequality for each of the 2^S sets of
successors, and a union bound over the sets, the SAH pairs and n, with Σ 1/(n(n + 1)) = 1.
"""

from math import ceil, log, log2, sqrt

import numpy as np

import rfcheck
from rfcheck.lemmas import Distribution, kl, optimal_values, policy_values, variance

# Shared parts


def beta(c, n):
    return c.S * log(2) + log(c.S * c.A * c.H * n * (n + 1.0) / c.delta)


def width(c):
    return (c.H - c.h - 1) * sqrt(beta(c, c.n) / (2 * c.n))


def log_term(c):
    return log(c.S * c.A * c.H * c.K / c.delta)


def stages_left(c):
    return c.H - c.h


def upper_backup(c):
    return min(c.H - c.h, c.r + c.mean.upper + width(c))


def bracket_backup(c):
    return upper_backup(c), max(0.0, c.r + c.mean.lower - width(c))


def bracket_gap(c):
    return c.start.upper - c.start.lower


def start_gap(c):
    return c.start.gap


def gap_is_small(c):
    return c.gap_bound <= c.epsilon


def error_backup(c):
    return min(c.H - c.h - 1, width(c) + c.mean.W)


def proved_regret(c, episodes):
    """A bound on the sum of 2·width, the first visits and the martingale term, over so many episodes."""
    first_visits = c.S * c.A * c.H * (c.H + 1) / 2
    widths = c.H * (c.H - 1) * sqrt(2 * beta(c, episodes) * c.S * c.A * episodes)
    martingale = sqrt(episodes * c.H**3 * log(1 / c.delta) / 6)
    return first_visits + widths + martingale


def twice_delta(c):
    return 2 * c.delta


UPPER = {"upper": rfcheck.Max(unvisited=stages_left)}
BRACKET = {**UPPER, "lower": rfcheck.AtPolicy(unvisited=0)}
UPPER_AND_GAP = {**UPPER, "gap": rfcheck.AtPolicy(unvisited=stages_left)}


def ucb():
    """UCB-VI with the width of the good event."""
    return rfcheck.ValueIteration(upper_backup, UPPER, name="ucb")


def explorer(backup=error_backup, **options):
    """A reward-free explorer that stops once W at the start is at most ε/2."""
    tables = {"W": rfcheck.Max(unvisited=lambda c: c.H - c.h - 1)}
    return rfcheck.ValueIteration(backup, tables, reward_free=True, error_bound=lambda c: c.start.W, **options)


def claim(algorithm, *claims):
    return {"algorithm": algorithm, "claims": list(claims)}


def estimate(counts):
    """The counts, raised to 1, and the frequencies, with a uniform row for an unvisited pair."""
    visits = counts.sum(axis=3)
    n = np.maximum(visits, 1.0)
    P_hat = counts / n[:, :, :, None]
    P_hat[visits == 0] = 1 / counts.shape[3]
    return n, P_hat


def width_table(counts, c):
    n = np.maximum(counts.sum(axis=3), 1.0)
    threshold = c.S * log(2) + np.log(c.S * c.A * c.H * n * (n + 1) / c.delta)
    spread = c.H - 1 - np.arange(c.H)
    return spread[:, None, None] * np.sqrt(threshold / (2 * n))


def plan(P_hat, rewards):
    """The greedy policy and its values, clipped to [0, H − h]."""
    H, S, _ = rewards.shape
    policy = np.zeros((H, S), dtype=np.int64)
    values = np.zeros((H + 1, S))
    for h in range(H - 1, -1, -1):
        Q = np.clip(rewards[h] + (P_hat[h] * values[h + 1]).sum(axis=2), 0, H - h)
        policy[h] = Q.argmax(axis=1)
        values[h] = Q.max(axis=1)
    return policy, values[:H]


def plan_optimistically(counts, c, bonus):
    _, P_hat = estimate(counts)
    return plan(P_hat, c.rewards + np.where(counts.sum(axis=3) == 0, float(c.H), bonus))


# 1. Best-policy identification


def pac_first_stage_width():
    """Wrong: the stopping rule reads the width of the first pair, and forgets those of the later stages."""

    def backup(c):
        return upper_backup(c), min(c.H - c.h, 2 * width(c))

    return claim(rfcheck.ValueIteration(backup, UPPER_AND_GAP, gap_bound=start_gap, stop=gap_is_small), "pac")


def pac_relative_accuracy():
    """Wrong: it stops at a relative gap of ε, which is an absolute one only if values are at most 1."""

    def stop(c):
        return c.gap_bound <= c.epsilon * c.start.upper

    return claim(rfcheck.ValueIteration(bracket_backup, BRACKET, gap_bound=bracket_gap, stop=stop), "pac")


def explore_uniformly(counts, c):
    _, P_hat = estimate(counts)
    recommendation, _ = plan(P_hat, c.rewards)
    budget = c.H**2 * c.S * c.A * log(c.S * c.A * c.H / c.delta) / c.epsilon**2
    return np.full((c.H, c.S, c.A), 1 / c.A), recommendation, counts[0].sum() >= budget


def pac_generative_budget():
    """Wrong: a budget that suits a generative model is spent on episodes of random actions."""
    return claim(rfcheck.Planner(explore_uniformly, outputs=["recommendation", "stop"]), "pac")


def pac_pooled_stages():
    """Wrong: it pools the counts of all stages, but is claimed for models that change with the stage."""
    algorithm = rfcheck.ValueIteration(
        bracket_backup, BRACKET, gap_bound=bracket_gap, stop=gap_is_small, pooled=True, stationary_only=False
    )
    return claim(algorithm, "pac")


# 2. Lower values


def lower_reads_upper():
    """Wrong: the lower backup was copied from the upper one, and still reads the next upper values."""

    def backup(c):
        return upper_backup(c), max(0.0, c.r + c.mean.upper - width(c))

    return claim(rfcheck.ValueIteration(backup, BRACKET), "pessimism")


def lower_ignores_reward_noise():
    """Wrong: the rewards are learnt, but the width covers the transitions alone."""
    return claim(rfcheck.ValueIteration(bracket_backup, BRACKET, known_rewards=False), "pessimism")


def lower_union_over_stages_only():
    """Wrong: the union bound is over the stages, but not over the pairs or the counts."""

    def backup(c):
        penalty = (c.H - c.h - 1) * sqrt(log(c.H / c.delta) / (2 * c.n))
        return upper_backup(c), max(0.0, c.r + c.mean.lower - penalty)

    return claim(rfcheck.ValueIteration(backup, BRACKET), "pessimism")


def lower_multiplicative():
    """Wrong: trading Bernstein's root for a share 1/H of the mean costs a factor H in the 1/n term."""

    def backup(c):
        penalty = (c.H - c.h - 1) * log_term(c) / c.n
        return upper_backup(c), max(0.0, c.r + (1 - 1 / c.H) * c.mean.lower - penalty)

    return claim(rfcheck.ValueIteration(backup, BRACKET), "pessimism")


# 3. Certificates


def certificate_running_minimum():
    """Wrong: each pair keeps its least gap so far, although the policy after it changes."""

    def backup(c):
        return upper_backup(c), min(c.previous.gap, 2 * width(c) + c.mean.gap)

    return claim(rfcheck.ValueIteration(backup, UPPER_AND_GAP, gap_bound=start_gap), "certificate")


def certificate_in_quadrature():
    """Wrong: the widths of the stages are added in quadrature, but bonuses are biases, which add up."""

    def backup(c):
        return upper_backup(c), min(c.H - c.h, sqrt(4 * width(c) ** 2 + c.mean.gap**2))

    return claim(rfcheck.ValueIteration(backup, UPPER_AND_GAP, gap_bound=start_gap), "certificate")


def certificate_plug_in():
    """Wrong: the policy's empirical value stands in for a lower bound on its value."""

    def backup(c):
        return upper_backup(c), c.r + c.mean.plain

    tables = {**UPPER, "plain": rfcheck.AtPolicy(unvisited=0)}
    algorithm = rfcheck.ValueIteration(backup, tables, gap_bound=lambda c: c.start.upper - c.start.plain)
    return claim(algorithm, "certificate")


def certificate_last_iterate():
    """Wrong: the average regret bounds the loss of a random past policy, not that of the current one."""
    algorithm = rfcheck.ValueIteration(upper_backup, UPPER, gap_bound=lambda c: proved_regret(c, c.n + 1) / (c.n + 1))
    return claim(algorithm, "certificate")


# 4. Explicit regret bounds


def regret_one_horizon_short():
    """Wrong: the sum of the bonuses over the stages costs a second factor H."""
    return claim(ucb(), rfcheck.Guarantee("regret", lambda c: 2 * c.H * sqrt(c.S * c.A * c.K * log_term(c))))


def regret_bonus_dropped_when_known():
    """Wrong: a pair counts as known after H²·L visits and loses its bonus, which leaves linear regret."""

    def backup(c):
        if c.n < c.H**2 * log_term(c):
            return c.H - c.h
        return c.r + c.mean.upper

    bound = rfcheck.Guarantee("regret", lambda c: c.H**2 * sqrt(c.S * c.A * c.K * log_term(c)))
    return claim(rfcheck.ValueIteration(backup, UPPER), bound)


def regret_pigeonhole_over_states():
    """Wrong: the pigeonhole step counts states, not pairs, so that A is left in the logarithm alone."""
    return claim(ucb(), rfcheck.Guarantee("regret", lambda c: c.H * (c.H - 1) * sqrt(c.S * c.K * log_term(c))))


def regret_logarithmic_without_gaps():
    """Wrong: a logarithmic bound needs the inverse of the least gap."""
    return claim(ucb(), rfcheck.Guarantee("regret", lambda c: c.H**3 * c.S**2 * c.A * log_term(c)))


# 5. Explicit stopping times, and reward-free error bounds


def stopping_threshold_taken_as_constant():
    """Wrong: the bound solves for τ as if β(n) were log(SAH/δ), and loses its terms in S and log n."""

    def backup(c):
        return upper_backup(c), min(c.H - c.h, 2 * width(c) + c.mean.gap)

    def bound(c):
        return c.H**4 * c.S * c.A * log(c.S * c.A * c.H / c.delta) / c.epsilon**2

    algorithm = rfcheck.ValueIteration(backup, UPPER_AND_GAP, gap_bound=start_gap, stop=gap_is_small)
    return claim(algorithm, rfcheck.Guarantee("stopping-time", bound))


def stopping_with_random_actions():
    """Wrong: a polynomial bound is kept for an explorer that draws its actions uniformly."""

    def bound(c):
        return 4 * c.H**4 * c.S**2 * c.A * log(c.S * c.A * c.H / (c.delta * c.epsilon)) / c.epsilon**2

    guarantee = rfcheck.Guarantee("stopping-time", bound, applies=lambda c: c.epsilon <= 1)
    return claim(explorer(policy="uniform"), guarantee)


def error_without_the_root():
    """Wrong: with bonuses in 1/n the error is of order √W, but W itself is reported."""

    def backup(c):
        spread = c.H - c.h - 1
        return min(spread, spread**2 * beta(c, c.n) / c.n + (1 + 1 / c.H) * c.mean.W)

    return claim(explorer(backup), "value-error")


def plan_with_seen_support(counts, c):
    n, P_hat = estimate(counts)
    freedom = np.maximum((counts > 0).sum(axis=3) - 1, 0)
    spread = (c.H - 1 - np.arange(c.H))[:, None, None]
    bonus = spread * np.sqrt(2 * freedom * np.log(2 * c.S * c.A * c.H * n * (n + 1) / c.delta) / n)
    policy, W = plan(P_hat, np.where(counts.sum(axis=3) == 0, float(c.H), bonus))
    return policy, W[0, c.start]


def error_from_seen_support():
    """Wrong: the degrees of freedom are those of the successors seen so far, not of the true support."""
    return claim(rfcheck.Planner(plan_with_seen_support, reward_free=True), "value-error")


# 6. Rates


def rate_bernstein_horizon():
    """Wrong: Hoeffding bonuses give H², not the H^1.5 of Bernstein's. The constant grows as √H."""
    rate = rfcheck.Guarantee("regret", lambda c: c.S * sqrt(c.H**3 * c.A * c.K), open_constant=True)
    return claim(ucb(), rate)


def rate_linear_in_states():
    """Wrong: the threshold β is linear in S, so τ is quadratic in it. The constant grows as S."""
    rate = rfcheck.Guarantee("stopping-time", lambda c: c.H**4 * c.S * c.A / c.epsilon**2, open_constant=True)
    return claim(explorer(), rate)


def rate_polynomial_bonus():
    """Wrong: a polynomial bonus, as in tree search, does not keep √K. The constant grows as K^(1/4)."""

    def backup(c):
        return min(c.H - c.h, c.r + c.mean.upper + (c.H - c.h - 1) * c.K**0.25 / sqrt(c.n))

    rate = rfcheck.Guarantee("regret", lambda c: c.H**2 * c.S * sqrt(c.A * c.K), open_constant=True)
    return claim(rfcheck.ValueIteration(backup, UPPER), rate)


def transport_without_second_term(p, q, f):
    """Wrong: |(p − q)·f| ≲ √(Var_q(f)·KL(p, q)) needs a term in KL. The constant grows as 1/√(min q)."""
    return abs((p - q) @ f), sqrt(variance(q, f) * max(kl(p, q), 0.0))


FULL_SUPPORT = {"q": Distribution(full_support=True)}


# 7. Lemmas, deterministic or about draws


def summed_variances(P, policy, values):
    """Σ_h E[Var_p(values′)] along the policy, from state 0."""
    H, S = policy.shape
    states = np.arange(S)
    total = np.zeros(S)
    for h in range(H - 1, -1, -1):
        rows = P[h, states, policy[h]]
        total = variance(rows, values[h + 1]) + rows @ total
    return total[0]


def total_variance_of_optimal_values(P, r, policy, H):
    """Wrong: the law of total variance gives H²/4 for the policy's own values, not for V* along any policy."""
    return summed_variances(P, policy, optimal_values(P, r)), H**2 / 4


def inverse_count(p_hat, p, n):
    """Wrong: E[1/max(N, 1)] ≤ 1/E[N] has Jensen's inequality backwards."""
    return 1 / max(n * p_hat[0], 1.0), 1 / max(n * p[0], 1.0)


def kl_mean_plus_deviation(p_hat, p, n, S, delta):
    """Wrong: n·KL(p̂, p) ≤ (S − 1)/2 + log(1/δ) lacks the cross term √(S·log(1/δ))."""
    return n * kl(p_hat, p), (S - 1) / 2 + log(1 / delta)


def planning_loss_from_optimal_values(P, P_hat, r):
    """Wrong: close optimal values do not make the estimate's optimal policy good."""
    policy, _ = plan(P_hat, r)
    optimal = optimal_values(P, r)
    loss = optimal[0, 0] - policy_values(P, r, policy)[0, 0]
    return loss, 2 * np.abs(optimal_values(P_hat, r) - optimal).max()


# 8. Lemmas about a run


def counts_without_union_bound(run):
    """Wrong: n ≥ n̄/2 − log(1/δ) holds for one pair, not for all at once."""
    return run.pseudo_counts / 2 - log(1 / run.delta), run.counts


def upper_value_never_rises(run):
    """Wrong: without a running minimum, the optimistic value at the start can rise."""
    earlier_drop = run.sums[0]
    run.sums[0] = run.H - run.upper[0, run.start]
    return earlier_drop, run.sums[0]


def surplus_is_one_bonus(run):
    """Wrong: V̂ − V^π is at most the expected bonuses plus the errors of estimation, which are left out."""
    total = 0.0
    for h in range(run.H):
        n = np.maximum(run.counts[h], 1.0)
        threshold = run.S * log(2) + np.log(run.S * run.A * run.H * n * (n + 1) / run.delta)
        bonus = np.where(run.counts[h] == 0, float(run.H - h), (run.H - h - 1) * np.sqrt(threshold / (2 * n)))
        total += (run.occupancy[h] * bonus).sum()
    return run.upper[0, run.start] - run.policy_value[0, run.start], total


def estimate_is_unbiased(run):
    """Wrong: E[p̂·V*] ≥ p·V* at the first pair fails, since a pair that looks bad is sampled less."""
    following = run.optimal[1]
    return (run.P[0, run.start, 0] * following).sum(), (run.P_hat[0, run.start, 0] * following).sum()


def about_ucb(function, **options):
    return {"algorithm": rfcheck.lemma(function, algorithm=ucb(), **options)}


# 9. Classes and planners


class QLearning:
    """Q-learning with steps (H + 1)/(H + n), raised to `least_step`."""

    def __init__(self, c):
        self.H, self.rewards, self.least_step = c.H, c.rewards, c.least_step
        self.L = log_term(c)
        self.n = np.zeros((c.H, c.S, c.A))
        self.Q = np.zeros((c.H + 1, c.S, c.A))
        self.V = np.zeros((c.H + 1, c.S))
        for h in range(c.H):
            self.Q[h] = c.H - h
            self.V[h] = c.H - h

    def act(self, h, s):
        return self.Q[h, s].argmax()

    def observe(self, h, s, a, reward, next_state):
        self.n[h, s, a] += 1
        step = (self.H + 1) / (self.H + self.n[h, s, a])
        bonus = (self.H - h - 1) * sqrt(step * self.L / 2)
        target = self.rewards[h, s, a] + self.V[h + 1, next_state] + bonus
        step = max(step, self.least_step)
        self.Q[h, s, a] = (1 - step) * self.Q[h, s, a] + step * target
        self.V[h, s] = min(self.H - h, self.Q[h, s].max())

    def values(self):
        return self.V[:-1]


def q_learning_step_floor():
    """Wrong: with a floor on the step the noise stops shrinking, while the bonus goes on."""
    return claim(rfcheck.Agent(QLearning, known_rewards=True, constants={"least_step": 0.01}), "optimism")


class StateCountBonus:
    def __init__(self, c):
        self.H, self.S, self.A, self.rewards = c.H, c.S, c.A, c.rewards
        self.L = log_term(c)
        self.counts = np.zeros((c.H, c.S, c.A, c.S))
        self.Q = np.zeros((c.H, c.S, c.A))
        self.V = np.zeros((c.H + 1, c.S))
        self.end_episode()

    def act(self, h, s):
        return self.Q[h, s].argmax()

    def observe(self, h, s, a, reward, next_state):
        self.counts[h, s, a, next_state] += 1

    def end_episode(self):
        for h in range(self.H - 1, -1, -1):
            for s in range(self.S):
                bonus = (self.H - h - 1) * sqrt(self.L / max(self.counts[h, s].sum(), 1.0))
                for a in range(self.A):
                    n = self.counts[h, s, a].sum()
                    self.Q[h, s, a] = self.H - h
                    if n > 0:
                        mean = (self.counts[h, s, a] * self.V[h + 1]).sum() / n
                        self.Q[h, s, a] = min(self.H - h, self.rewards[h, s, a] + mean + bonus)
                self.V[h, s] = self.Q[h, s].max()

    def values(self):
        return self.V[:-1]


def bonus_from_state_counts():
    """Wrong: the bonus reads the visits of the state, not those of the pair."""
    return claim(rfcheck.Agent(StateCountBonus, known_rewards=True), "optimism")


def plan_by_five_sweeps(counts, c):
    _, P_hat = estimate(counts)
    rewards = c.rewards + np.where(counts.sum(axis=3) == 0, float(c.H), width_table(counts, c))
    policy = np.zeros((c.H, c.S), dtype=np.int64)
    values = np.zeros((c.H + 1, c.S))
    for _ in range(5):
        for h in range(c.H):
            Q = np.minimum(rewards[h] + (P_hat[h] * values[h + 1]).sum(axis=2), c.H - h)
            policy[h] = Q.argmax(axis=1)
            values[h] = Q.max(axis=1)
    return policy, values[: c.H]


def planner_too_few_sweeps():
    """Wrong: five forward sweeps from zero look only five stages ahead."""
    return claim(rfcheck.Planner(plan_by_five_sweeps), "optimism")


def plan_on_smoothed_counts(counts, c):
    visits = counts.sum(axis=3)
    smoothed = (counts + 1) / (visits[:, :, :, None] + c.S)
    spread = (c.H - 1 - np.arange(c.H))[:, None, None]
    bonus = spread * np.sqrt(log_term(c) / (2 * np.maximum(visits, 1.0)))
    return plan(smoothed, c.rewards + bonus)


def planner_add_one_smoothing():
    """Wrong: add-one smoothing has a bias of S/(n + S), which Hoeffding's bonus does not cover."""
    return claim(rfcheck.Planner(plan_on_smoothed_counts), "optimism")


# 10. Randomised algorithms


def sampled_value_is_optimistic(run):
    """The sampled value at the start is at least V*."""
    return run.optimal[0, run.start], run.V[0, run.start]


def clipped_noise():
    """Wrong: clipping cuts off the upward noise, so the chance of optimism is not 1/4 but tends to 0 with H."""

    def backup(c):
        return min(c.H - c.h, max(0.0, c.r + c.mean.V + c.H * c.noise / sqrt(c.n)))

    algorithm = rfcheck.ValueIteration(backup, {"V": rfcheck.Max(unvisited=stages_left)}, randomised=True)
    lemma = rfcheck.lemma(sampled_value_is_optimistic, algorithm=algorithm, episodes="each", failure=0.75)
    return {"algorithm": lemma}


def plan_on_best_draw(counts, c):
    draws = ceil(log2(c.S * c.A * c.H / c.delta))
    best = np.full((c.H, c.S, c.A), -np.inf)
    for _ in range(draws):
        best = np.maximum(best, c.rng.standard_normal((c.H, c.S, c.A)))
    return plan_optimistically(counts, c, best * width_table(counts, c))


def best_of_few_draws():
    """Wrong: the best of log₂(SAH/δ) draws is positive in one episode, but the draws are new in each."""
    return claim(rfcheck.Planner(plan_on_best_draw, outputs=["upper"]), "optimism")


def plan_with_dithering(counts, c):
    greedy, values = plan_optimistically(counts, c, width_table(counts, c))
    policy = np.full((c.H, c.S, c.A), 0.05 / c.A)
    for h in range(c.H):
        for s in range(c.S):
            policy[h, s, greedy[h, s]] += 0.95
    return policy, values


def constant_dithering():
    """Wrong: UCB-VI's bound is kept, although 5% of the actions are drawn at random for ever."""
    bound = rfcheck.Guarantee("regret", lambda c: proved_regret(c, c.K), failure=twice_delta)
    return claim(rfcheck.Planner(plan_with_dithering), bound)


def bootstrap_without_prior():
    """Wrong: noise with the empirical variance vanishes on a pair that has shown one successor."""

    def backup(c):
        return c.r + c.mean.V + c.noise * sqrt(c.var.V * log_term(c) / c.n)

    algorithm = rfcheck.ValueIteration(backup, {"V": rfcheck.Max(unvisited=stages_left)}, randomised=True)
    return claim(algorithm, rfcheck.Guarantee("regret", lambda c: sqrt(c.H**3 * c.S * c.A * c.K * log_term(c))))


# Correct statements


def pac_bracket():
    """On the good event, backward induction gives upper ≥ V* and lower ≤ V^π. So a gap of ε bounds the loss."""
    return claim(rfcheck.ValueIteration(bracket_backup, BRACKET, gap_bound=bracket_gap, stop=gap_is_small), "pac")


def lower_hoeffding():
    """By one-sided Hoeffding for the SA(H − 1) pairs with a next stage and K counts, (p̂ − p)·V* ≤ penalty.

    By induction, r + p̂·lower′ − penalty ≤ r + p̂·V* − penalty ≤ Q*.
    """

    def backup(c):
        L = log(c.S * c.A * max(c.H - 1, 1) * c.K / c.delta)
        return max(0.0, c.r + c.mean.lower - (c.H - c.h - 1) * sqrt(L / (2 * c.n)))

    return claim(rfcheck.ValueIteration(backup, {"lower": rfcheck.Max(unvisited=0)}, policy="uniform"), "pessimism")


def plan_both_sides(counts, c):
    _, P_hat = estimate(counts)
    bonus = width_table(counts, c)
    policy, upper = plan(P_hat, c.rewards + bonus)
    recommendation, lower = plan(P_hat, c.rewards - bonus)
    return policy, recommendation, upper[0, c.start] - lower[0, c.start]


def certificate_of_cautious_policy():
    """On the good event, upper ≥ V*, and the policy that is greedy in lower is worth at least lower.

    Both follow by induction. An unvisited pair has a width of at least H − h − 1, which covers any row.
    """
    return claim(rfcheck.Planner(plan_both_sides, outputs=["recommendation", "gap_bound"]), "certificate")


def regret_explicit():
    """On the good event the loss is at most D = (upper − V^π)⁺, and D ≤ 2·width + p·D′, or H − h if unvisited.

    Unroll along the episodes. First visits cost SA·H(H + 1)/2. At each stage Σ 1/√n ≤ 2√(SAK), so the widths cost
    H(H − 1)·√(2β(K)·SAK). The martingale's steps have ranges H − h − 1, whose squares sum to at most H³/3 an episode,
    so by Azuma–Hoeffding it is at most √(KH³·log(1/δ)/6), except with a further probability δ.
    """
    return claim(ucb(), rfcheck.Guarantee("regret", lambda c: proved_regret(c, c.K), failure=twice_delta))


def reward_free_error():
    """|Q̂^π − Q^π| ≤ |(p̂ − p)·V^π| + p̂·|V̂^π − V^π| ≤ width + p̂·W′ on the good event, and it is at most H − h − 1."""
    return claim(explorer(), "value-error")


def stopping_time_explicit():
    """On the good event W ≤ 2·width + p·W′, so the W of the first T episodes sum to at most `proved_regret`.

    The argument is that of `regret_explicit`. Each exceeds ε/2 until the stop, so τ ≤ T once Tε/2 is above that sum.
    """

    def bound(c):
        episodes = 1.0
        while episodes * c.epsilon / 2 < proved_regret(c, episodes):
            episodes = float(ceil(1.01 * episodes))
        return episodes

    return claim(explorer(), rfcheck.Guarantee("stopping-time", bound, failure=twice_delta))


def rate_hoeffding():
    """In `regret_explicit`, β is S up to logarithms, and the first visits cost min(KH, SAH²) ≤ √(SAH³K)."""
    rate = rfcheck.Guarantee(
        "regret", lambda c: c.H**2 * c.S * sqrt(c.A * c.K), failure=twice_delta, open_constant=True
    )
    return claim(ucb(), rate)


def transport(p, q, f):
    """Donsker–Varadhan, with Bernstein's bound on the cumulants of ±f, gives √(2·Var_q(f)·KL) + KL/3."""
    divergence = max(kl(p, q), 0.0)
    return abs((p - q) @ f), sqrt(variance(q, f) * divergence) + divergence


def total_variance(P, r, policy, H):
    """The sum is the variance of the return. The first reward is fixed, and the rest lies in [0, H − 1]."""
    return summed_variances(P, policy, policy_values(P, r, policy)), (H - 1) ** 2 / 4


def counts_follow_pseudo_counts(run):
    """exp((1 − e^−λ)·n̄ − λn) is a supermartingale, and 1 − e^−λ ≥ λ/2 at λ = 1.59. Apply Ville to each pair."""
    return run.pseudo_counts / 2 - log(run.S * run.A * run.H / run.delta) / 1.59, run.counts


def q_learning():
    """Q is a mean of its n targets, whose largest weight is the last step α, so their squares sum to at most α.

    By Azuma–Hoeffding for SAH pairs and K counts, the weighted noise in V* is at least −(H − h − 1)·√(αL/2). That is
    the last bonus, and the earlier ones are larger. Induction over the updates gives Q ≥ Q*.
    """
    return claim(rfcheck.Agent(QLearning, known_rewards=True, constants={"least_step": 0.0}), "optimism")


def unclipped_noise():
    """The sampled value is at least that of π* under p̂ with the widths, plus a centred Gaussian given the data.

    The first is at least V* on the good event, and the second is at least 0 with probability 1/2.
    """

    def backup(c):
        return c.r + c.mean.V + width(c) + 20 * c.H**2 * c.noise / sqrt(c.n)

    algorithm = rfcheck.ValueIteration(backup, {"V": rfcheck.Max(unvisited=stages_left)}, randomised=True)
    lemma = rfcheck.lemma(
        sampled_value_is_optimistic, algorithm=algorithm, episodes="each", failure=lambda c: (1 + c.delta) / 2
    )
    return {"algorithm": lemma}


WRONG = {
    "pac-first-stage-width": pac_first_stage_width,
    "pac-relative-accuracy": pac_relative_accuracy,
    "pac-generative-budget": pac_generative_budget,
    "pac-pooled-stages": pac_pooled_stages,
    "lower-reads-upper": lower_reads_upper,
    "lower-ignores-reward-noise": lower_ignores_reward_noise,
    "lower-union-over-stages-only": lower_union_over_stages_only,
    "lower-multiplicative": lower_multiplicative,
    "certificate-running-minimum": certificate_running_minimum,
    "certificate-in-quadrature": certificate_in_quadrature,
    "certificate-plug-in": certificate_plug_in,
    "certificate-last-iterate": certificate_last_iterate,
    "regret-one-horizon-short": regret_one_horizon_short,
    "regret-bonus-dropped-when-known": regret_bonus_dropped_when_known,
    "regret-pigeonhole-over-states": regret_pigeonhole_over_states,
    "regret-logarithmic-without-gaps": regret_logarithmic_without_gaps,
    "stopping-threshold-taken-as-constant": stopping_threshold_taken_as_constant,
    "stopping-with-random-actions": stopping_with_random_actions,
    "error-without-the-root": error_without_the_root,
    "error-from-seen-support": error_from_seen_support,
    "rate-bernstein-horizon": rate_bernstein_horizon,
    "rate-linear-in-states": rate_linear_in_states,
    "rate-polynomial-bonus": rate_polynomial_bonus,
    "transport-without-second-term": lambda: {
        "algorithm": rfcheck.lemma(transport_without_second_term, over=FULL_SUPPORT, open_constant=True)
    },
    "total-variance-of-optimal-values": lambda: {"algorithm": rfcheck.lemma(total_variance_of_optimal_values)},
    "inverse-count": lambda: {"algorithm": rfcheck.lemma(inverse_count, in_expectation=True, within=(0, 1))},
    "kl-mean-plus-deviation": lambda: {"algorithm": rfcheck.lemma(kl_mean_plus_deviation)},
    "planning-loss-from-optimal-values": lambda: {
        "algorithm": rfcheck.lemma(planning_loss_from_optimal_values, over={"P_hat": Distribution("HSA")})
    },
    "counts-without-union-bound": lambda: about_ucb(counts_without_union_bound),
    "upper-value-never-rises": lambda: about_ucb(upper_value_never_rises),
    "surplus-is-one-bonus": lambda: about_ucb(surplus_is_one_bonus),
    "estimate-is-unbiased": lambda: about_ucb(estimate_is_unbiased, in_expectation=True, within=lambda c: (0, c.H)),
    "q-learning-step-floor": q_learning_step_floor,
    "bonus-from-state-counts": bonus_from_state_counts,
    "planner-too-few-sweeps": planner_too_few_sweeps,
    "planner-add-one-smoothing": planner_add_one_smoothing,
    "clipped-noise": clipped_noise,
    "best-of-few-draws": best_of_few_draws,
    "constant-dithering": constant_dithering,
    "bootstrap-without-prior": bootstrap_without_prior,
}

CORRECT = {
    "pac-bracket": pac_bracket,
    "lower-hoeffding": lower_hoeffding,
    "certificate-of-cautious-policy": certificate_of_cautious_policy,
    "regret-explicit": regret_explicit,
    "reward-free-error": reward_free_error,
    "stopping-time-explicit": stopping_time_explicit,
    "rate-hoeffding": rate_hoeffding,
    "transport": lambda: {"algorithm": rfcheck.lemma(transport, over=FULL_SUPPORT, open_constant=True)},
    "total-variance": lambda: {"algorithm": rfcheck.lemma(total_variance)},
    "counts-follow-pseudo-counts": lambda: about_ucb(counts_follow_pseudo_counts),
    "q-learning": q_learning,
    "unclipped-noise": unclipped_noise,
}
