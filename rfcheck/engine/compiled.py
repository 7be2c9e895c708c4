"""The exact and the batched engine."""

import math

import numpy as np

from rfcheck.algorithms.state import ASK, RANDOMISED
from rfcheck.engine.sampling import binomial
from rfcheck.engine.true_model import Run, place_of, row_of
from rfcheck.jit import inlined_kernel, kernel
from rfcheck.native.calls import call_at, invoke
from rfcheck.native.streams import uniform

OBSERVING, REPLANNING, ACTING = 1, 2, 3
NO_NOISE = -1.0
_WORK_PER_DRAW = 35.0


class BadAction(Exception):
    """The policy holds something that is no action, at the stage `data.step_count` and the state `data.state`."""


@kernel
def advance(run: Run, until_episode: int, until_work: float) -> None:
    """Play on until the run ends or passes either mark. Where it pauses has no effect on the run."""
    data = run.data
    while run.batch > 0 and data.episodes < until_episode and data.work < until_work:
        if run.batch == 1:
            _play_episode(run)
        else:
            _play_batch(run)
        data.episodes += run.batch
        if run.observe.native or run.observe.callback:
            run.calling = OBSERVING
            invoke(run.observe)
        replan_and_watch(run)


@kernel
def replan_and_watch(run: Run) -> None:
    """Replan, choose how long to hold the policy, and show all that to the monitors."""
    data = run.data
    run.calling = REPLANNING
    invoke(run.replan)
    run.calling = 0
    data.work += 30 + 0.5 * data.H * data.S + 0.5 * run.distinct
    left = run.last_episode - data.episodes
    if left == 0 or (run.may_stop and run.out.stop):
        run.batch = 0
    elif run.eta > 0:
        for mark in run.marks:
            left = min(left, mark - data.episodes) if mark > data.episodes else left
        run.batch = int(max(1.0, min(_longest_batch(run), left)))
    else:
        run.batch = 1
    for address in run.monitors:
        invoke(call_at(address))
    if run.unsettled == 0:
        run.batch = 0


@inlined_kernel
def _refuse(run: Run, h: int, s: int) -> None:
    run.data.step_count, run.data.state = h, s
    raise BadAction


@inlined_kernel
def record(run: Run, h: int, s: int, a: int, entry: int, times: float) -> None:
    """Count draws of one entry of the cell's true row."""
    data, index = run.data, place_of(run, h, entry)
    if run.places[index] == 0:
        _discover(run, h, s, a, entry)
    data.counts[data.first[h, s, a] + run.places[index] - 1] += times


@kernel
def _discover(run: Run, h: int, s: int, a: int, entry: int) -> None:
    # A row's room depends only on what has been seen, so its layout tells an algorithm nothing of the true support.
    data = run.data
    seen, first = data.seen[h, s, a], data.first[h, s, a]
    if seen != 1 and seen & (seen - 1) == 0:
        for place in range(seen):
            data.successors[run.used + place] = data.successors[first + place]
            data.counts[run.used + place] = data.counts[first + place]
        first = data.first[h, s, a] = run.used
        run.used += max(2, 2 * seen)
    # Rows stay sorted, so that the same counts give the same sums to the last bit.
    place = seen
    for later in range(run.true_model.offsets[row_of(run.true_model, h, s, a) + 1] - 1, entry, -1):
        if run.places[place_of(run, h, later)]:
            run.places[place_of(run, h, later)] += 1
            data.successors[first + place] = data.successors[first + place - 1]
            data.counts[first + place] = data.counts[first + place - 1]
            place -= 1
    data.successors[first + place], data.counts[first + place] = run.true_model.states[entry], 0.0
    data.seen[h, s, a], run.places[place_of(run, h, entry)] = seen + 1, place + 1
    run.distinct += 1


@inlined_kernel
def visit(run: Run, h: int, s: int, a: int, following: int, times: float, share: float) -> None:
    """Count visits to a cell, and list it for `observe`.

    This share of their rewards is 1 and the rest 0. If it is no share, each reward is the mean.
    """
    data, step, mean = run.data, run.data.step_count, run.true_model.rewards[h, s, a]
    data.visits[h, s, a] += times
    data.steps[step, 0], data.steps[step, 1], data.steps[step, 2], data.steps[step, 3] = h, s, a, following
    data.step_count, reward = step + 1, mean
    run.earned += times * mean
    if run.observes_rewards:
        reward, square = (share, share) if share >= 0 else (mean, mean * mean)
        weight = times / data.visits[h, s, a]
        data.rewards[h, s, a] += (reward - data.rewards[h, s, a]) * weight
        data.reward_squares[h, s, a] += (square - data.reward_squares[h, s, a]) * weight
    data.step_rewards[step] = math.nan if run.hides_rewards else reward


@inlined_kernel
def _draw_rewards(run: Run, h: int, s: int, a: int, times: float) -> float:
    """The share for `visit`."""
    is_noisy = run.observes_rewards and run.true_model.noisy_rewards
    return binomial(run.random, times, run.true_model.rewards[h, s, a]) / times if is_noisy else NO_NOISE


@kernel
def choose(run: Run, h: int, s: int) -> int:
    out, A = run.out, run.true_model.A
    if out.policy[h, s] == ASK and (run.act.native or run.act.callback):
        run.data.state, run.calling = s, ACTING
        invoke(run.act)
        run.calling = 0
        if 0 <= out.action < A:
            return out.action
    elif out.policy[h, s] == RANDOMISED:
        u, last = uniform(run.random), -1
        for a in range(A):
            if out.mixture[h, s, a] > 0:
                u, last = u - out.mixture[h, s, a], a
                if u < 0:
                    break
        if last >= 0:
            return last
    _refuse(run, h, s)
    return 0


@inlined_kernel
def _play_episode(run: Run) -> None:
    true_model, s = run.true_model, run.true_model.start
    run.data.step_count = 0
    for h in range(true_model.H):
        a = run.out.policy[h, s]
        if not 0 <= a < true_model.A:
            a = choose(run, h, s)
        row, u = row_of(true_model, h, s, a), uniform(run.random)
        entry = true_model.offsets[row]
        for candidate in range(np.uint64(entry), np.uint64(true_model.offsets[row + 1] - 1)):
            entry += true_model.cumulative[candidate] <= u  # counted, not searched: a mispredicted branch costs more
        record(run, h, s, a, entry, 1.0)
        visit(run, h, s, a, true_model.states[entry], 1.0, _draw_rewards(run, h, s, a, 1.0))
        s = true_model.states[entry]
    run.data.work += 15 * true_model.H


@inlined_kernel
def action_range(run: Run, h: int, s: int) -> tuple[int, int]:
    """The actions that the policy may play here, as the ends of a range."""
    a = run.out.policy[h, s]
    if a == RANDOMISED:
        return 0, run.true_model.A
    if not 0 <= a < run.true_model.A:
        _refuse(run, h, s)
    return a, a + 1


@inlined_kernel
def action_probability(run: Run, h: int, s: int, a: int) -> float:
    """The policy's probability of an action within `action_range`."""
    return run.out.mixture[h, s, a] if run.out.policy[h, s] == RANDOMISED else 1.0


@inlined_kernel
def _enter(run: Run, amount: float) -> None:
    for s in range(run.true_model.S):
        run.mass[0, s] = run.mass[1, s] = 0.0
    run.mass[0, run.true_model.start] = amount


@kernel
def _longest_batch(run: Run) -> float:
    """η·min n/d over the cells that the policy reaches, with d their true occupancy."""
    true_model, fastest, entries = run.true_model, 0.0, 0
    _enter(run, 1.0)
    for h in range(true_model.H):
        here, there = run.mass[h & 1], run.mass[1 - (h & 1)]
        for s in range(true_model.S):
            if here[s] == 0:
                continue
            first, end = action_range(run, h, s)
            for a in range(first, end):
                d = here[s] * action_probability(run, h, s, a)
                fastest = max(fastest, d / max(run.data.visits[h, s, a], 1.0))
                row = row_of(true_model, h, s, a)
                entries += true_model.offsets[row + 1] - true_model.offsets[row]
                for entry in range(np.uint64(true_model.offsets[row]), np.uint64(true_model.offsets[row + 1])):
                    there[np.uint64(true_model.states[entry])] += d * true_model.probabilities[entry]
            here[s] = 0.0
    run.data.work += true_model.H * true_model.S + entries
    return run.eta / fastest


@kernel
def _play_batch(run: Run) -> None:
    """Split each state's arrivals by one multinomial draw, stage by stage: the exact law of that many episodes."""
    true_model = run.true_model
    run.data.step_count = 0
    _enter(run, float(run.batch))
    for h in range(true_model.H):
        here, there = run.mass[h & 1], run.mass[1 - (h & 1)]
        for s in range(true_model.S):
            waiting, here[s] = here[s], 0.0
            if waiting == 0:
                continue
            first, end = action_range(run, h, s)
            for a in range(first, end):
                times = waiting if end - first == 1 else binomial(run.random, waiting, _share(run, h, s, a))
                if times > 0:
                    waiting -= times
                    _spread(run, h, s, a, times, there)
            if waiting > 0:
                _refuse(run, h, s)


@inlined_kernel
def _share(run: Run, h: int, s: int, a: int) -> float:
    rest = 0.0
    for other in range(a, run.true_model.A):
        rest += run.out.mixture[h, s, other]
    return run.out.mixture[h, s, a] / rest if rest > 0 else 0.0


@inlined_kernel
def _spread(run: Run, h: int, s: int, a: int, times: float, arrivals: np.ndarray) -> None:
    true_model, left = run.true_model, times
    first = entry = true_model.offsets[row_of(true_model, h, s, a)]
    while left > 0:  # the last entry's share is exactly 1
        drawn = binomial(run.random, left, true_model.shares[entry])
        if drawn > 0:
            record(run, h, s, a, entry, drawn)
            arrivals[true_model.states[entry]] += drawn
            left -= drawn
        entry += 1
    visit(run, h, s, a, -1, times, _draw_rewards(run, h, s, a, times))
    run.data.work += _WORK_PER_DRAW * (entry - first - 0.5)
