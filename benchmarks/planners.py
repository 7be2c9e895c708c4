"""Times `rfcheck.plan` beside QuantEcon's `backward_induction` and pymdptoolbox's `FiniteHorizon`, on one core.

    pip install quantecon pymdptoolbox gymnasium
    python benchmarks/planners.py

Each library's model is built before the clock starts, and the peers get dense arrays. A time is the least CPU time
per call over rounds that take the three in turn. A ratio above 1 means that rfcheck is faster.
"""

import os

from rfcheck.judge import thresholds

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")  # before NumPy loads

import contextlib
import io
import time
import warnings
from collections.abc import Callable

import numpy as np
from mdptoolbox.mdp import FiniteHorizon
from quantecon.markov import DiscreteDP, backward_induction

import rfcheck

MODELS = {
    "random:S=5,A=2,H=5,stationary=true": 1,  # the least ratio that is aimed for
    "random:S=50,A=4,H=20,stationary=true": 1,
    "random:S=500,A=6,H=50,stationary=true": 1,
    "gym:Taxi-v4,H=30": 10,
}
ROUNDS, SECONDS_PER_ROUND = 9, 0.03

Planner = Callable[[], np.ndarray]  # returns the optimal values at stage 0


def planners(mdp: rfcheck.MDP) -> dict[str, Planner]:
    P, R = np.array(mdp.transitions[0]), np.array(mdp.required_rewards()[0])
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):  # both dislike discount 1
        program = DiscreteDP(R, P, 1)
        toolbox = FiniteHorizon(np.ascontiguousarray(P.transpose(1, 0, 2)), R, 1, mdp.H)

    def run_toolbox() -> np.ndarray:
        toolbox.run()
        return toolbox.V[:, 0]

    return {
        "rfcheck": lambda: rfcheck.plan(mdp).V[0],
        "QuantEcon": lambda: backward_induction(program, mdp.H)[0][0],
        "pymdptoolbox": run_toolbox,
    }


def seconds_per_call(planner: Planner, calls: int) -> float:
    began = time.process_time()
    for _ in range(calls):
        planner()
    return (time.process_time() - began) / calls


def least_times(rivals: dict[str, Planner]) -> dict[str, float]:
    calls = {name: 1 + int(SECONDS_PER_ROUND / max(seconds_per_call(run, 3), 1e-6)) for name, run in rivals.items()}
    rounds = [{name: seconds_per_call(run, calls[name]) for name, run in rivals.items()} for _ in range(ROUNDS)]
    return {name: min(times[name] for times in rounds) for name in rivals}


def slowly_mixing(S: int, A: int, H: int) -> rfcheck.MDP:
    """Dense, yet `plan` can skip no backup: the states' gains never even out."""
    random = np.random.default_rng(0)
    P = 0.01 * random.dirichlet(np.ones(S), (S, A)) + 0.99 * np.eye(S)[:, None]
    return rfcheck.MDP.from_arrays(P, random.random((S, A)), horizon=H, layout="sas")


def main() -> None:
    print(f"{'model':40}{'rfcheck':>12}{'QuantEcon':>12}{'pymdptoolbox':>14}{'target':>8}{'values differ by':>18}")
    models = [(spec, rfcheck.resolve(spec), target) for spec, target in MODELS.items()]
    for spec, mdp, target in [*models, ("slowly mixing, (500, 6, 50)", slowly_mixing(500, 6, 50), 1)]:
        rivals = planners(mdp)
        difference = np.ptp([run() for run in rivals.values()], axis=0).max()
        if difference > thresholds.VALUE:
            raise SystemExit(f"{spec}: the planners' values differ by {difference:g}.")
        ours, quantecon, toolbox = least_times(rivals).values()
        ratios = f"{quantecon / ours:11.2f}×{toolbox / ours:13.2f}×"
        print(f"{spec:40}{ours * 1e6:9.1f} µs{ratios}{target:7}×{difference:18.0e}")


if __name__ == "__main__":
    main()
