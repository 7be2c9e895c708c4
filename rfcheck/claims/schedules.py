"""Whether an algorithm acts at particular episodes, which batches skip. A planner can tell them from its counts."""

import numpy as np

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.engine.settings import MOST_EPISODES, Settings
from rfcheck.engine.simulation import Simulation
from rfcheck.mdp.model import MDP
from rfcheck.native.fingerprint import once_per_job

# Doublings, squares and multiples of a round number all pick many of these.
_ROUND = sorted({base**power for base in (2, 10) for power in range(54) if 1000 <= base**power < MOST_EPISODES / 2})
_AROUND = range(-2, 2)  # episodes count from 0 or from 1
_MARKS = [episode + step for episode in _ROUND for step in _AROUND]
_ETA = 0.3
_MORE_WORK = 10  # than one run of the case may take
_BATCHES_PAST_THE_STOP = 8


def acts_on_a_schedule(algorithm: Algorithm, mdp: MDP, settings: Settings) -> bool:
    """Rules do if they read the episode's number. Any other algorithm is watched around round episodes."""
    if algorithm.reads_episode is not None:
        return algorithm.reads_episode
    work = settings.work_limit and _MORE_WORK * settings.work_limit
    return _has_odd_episodes(algorithm, mdp, settings.but(engine="batched", eta=_ETA, seed=0, work_limit=work))


@once_per_job
def _has_odd_episodes(algorithm: Algorithm, mdp: MDP, settings: Settings) -> bool:
    """A long batch ends far from any tie, so a policy that changes and at once changes back follows the episode."""
    run, odd = Simulation(algorithm, mdp, settings, marks=_MARKS), 0
    for episode in _ROUND:
        policies = []
        for step in _AROUND:
            run.advance(episode + step)
            policies.append(np.append(run.out.policy, run.out.mixture).tobytes())
        odd += policies[0] == policies[-1] and len(set(policies)) > 1
    return odd > 1


def may_skip_its_stop(algorithm: Algorithm, mdp: MDP, settings: Settings) -> bool:
    """Unless its stop, once reached, lasts through later batches; or it never stops because its bound stays above ε."""
    run = Simulation(algorithm, mdp, settings, marks=_MARKS)
    run.advance()
    if not run.stopped:
        bounds = [getattr(run.out, name) for name in ("error_bound", "gap_bound") if name in algorithm.outputs]
        return not any(bound > (settings.epsilon or 0.0) / 2 for bound in bounds)
    run.play_past_the_stop()
    for _ in range(_BATCHES_PAST_THE_STOP):
        run.advance(run.data.episodes + 1)
        if not run.stopped:
            return True
    return False
