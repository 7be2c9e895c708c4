"""The lower bound of the value error: a search that alternates between the reward and the policy.

The value-error kernels maximise V̂ − V, with its sign, over a box of rewards. `box` has shape (2, H, S, A): the least
and the largest reward of each cell. The unit box, one given reward and a set of cells that may pay are all boxes.
"""

import numpy as np

from rfcheck.arrays import Floats, Ints
from rfcheck.jit import allocating_kernel, kernel
from rfcheck.oracles.inner import inner_kernel, plain_int
from rfcheck.oracles.pair import ESTIMATE, TRUE, Pair, sweep_cost
from rfcheck.oracles.restarts import shake

LOW, HIGH = 0, 1

# On a small model, more sweeps than this only find the same optima again.
MOST_SWEEPS = 20_000


@kernel
def policy_error(pair: Pair, box: Floats, policy: Ints, d: Floats) -> float:
    """V̂ − V of a policy at its worst reward, which is high where d̂ > d. Fills the (2, H, S) occupancies."""
    H, S, A = pair.choices.shape
    error = spread = 0.0
    for h in range(H):
        for s in range(S):
            d[TRUE, h, s] = d[ESTIMATE, h, s] = pair.start[s] if h == 0 else 0.0
    for h in range(H):
        arrived, spread = spread, 0.0
        for s in range(S):
            d[ESTIMATE, h, s] += arrived
            mass, mass_hat = d[TRUE, h, s], d[ESTIMATE, h, s]
            error += (mass_hat - mass) * box[HIGH if mass_hat > mass else LOW, h, s, policy[h, s]]
            if h < H - 1:
                row = (h * S + s) * A + policy[h, s]
                spread += mass_hat * pair.uniform[row]
                for i in range(pair.offsets[row], pair.offsets[row + 1]):
                    d[TRUE, h + 1, pair.states[i]] += mass * pair.p[i]
                    d[ESTIMATE, h + 1, pair.states[i]] += mass_hat * pair.p_hat[i]
    return error


@inner_kernel
def _improve(pair: Pair, box: Floats, policy: Ints, d: Floats, V: Floats) -> None:
    """One backward sweep. Each action maximises d̂·Q̂ − d·Q, which cannot lower the error at the present reward."""
    H, S, A = pair.choices.shape
    for s in range(S):
        V[TRUE, H, s] = V[ESTIMATE, H, s] = 0.0
    total = 0.0
    for h in range(H - 1, -1, -1):
        next_total, total = total, 0.0
        for s in range(S):
            mass, mass_hat = d[TRUE, h, s], d[ESTIMATE, h, s]
            if mass + mass_hat == 0:  # an earlier change may lead both chains here
                mass = mass_hat = 1.0
            best, V[TRUE, h, s], V[ESTIMATE, h, s] = -np.inf, 0.0, 0.0
            for k in range(pair.counts[h, s]):
                a = pair.choices[h, s, k]
                row, Q = (h * S + s) * A + a, box[HIGH if mass_hat > mass else LOW, h, s, a]
                Q_hat = Q + pair.uniform[row] * next_total
                for i in range(pair.offsets[row], pair.offsets[row + 1]):
                    Q += pair.p[i] * V[TRUE, h + 1, pair.states[i]]
                    Q_hat += pair.p_hat[i] * V[ESTIMATE, h + 1, pair.states[i]]
                if mass_hat * Q_hat - mass * Q > best:
                    best, V[TRUE, h, s], V[ESTIMATE, h, s], policy[h, s] = mass_hat * Q_hat - mass * Q, Q, Q_hat, a
            total += V[ESTIMATE, h, s]


@allocating_kernel
def search_value_error(pair: Pair, box: Floats, policy: Ints, enough: float, work: int, seed: int) -> float:
    """The largest error found from `policy` and from restarts, which it leaves in `policy`. Stops above `enough`."""
    H, S, A = pair.choices.shape
    d, V, trial = np.empty((2, H + 1, S)), np.empty((2, H + 1, S)), np.empty((H, S), np.int64)
    best, attempt = -np.inf, plain_int(0)
    while attempt == 0 or (best <= enough and work > 0):
        seed = shake(policy, trial, A, attempt, seed)
        attempt += 1
        previous = -np.inf
        while True:
            error = policy_error(pair, box, trial, d)
            work -= 2 * sweep_cost(pair)
            if error <= previous or error > enough:
                break
            previous = error
            _improve(pair, box, trial, d, V)
        if error > best:
            best = error
            shake(trial, policy, A, plain_int(0), seed)
    return best
