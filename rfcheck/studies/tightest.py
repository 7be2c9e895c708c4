"""The run in which the value-error bound was tightest, with the policy and reward that came closest to it."""

from collections.abc import Iterable

import numpy as np

from rfcheck.checking.results import Result
from rfcheck.checking.stored import Record
from rfcheck.claims.claim import Case
from rfcheck.planning.api import occupancies
from rfcheck.studies.courses import traced_run


class Tightest(Record):
    """`bound` and `error` are for rewards in [0, 1]. The tables are indexed by stage, then state."""

    algorithm: str
    mdp: str
    engine: str
    eta: float | None
    seed: int
    run: int
    episodes: int
    bound: float
    error: tuple[float, float]  # a bracket on the worst |V̂^π − V^π|, whose lower end this policy and reward attain
    slack: tuple[float, float]
    policy: list[list[int]]
    reward: list[list[float]]  # of the policy's own action; no other bears on its value
    reached: list[list[bool]]  # by the policy, in the true model


def tightest_run(results: Iterable[Result]) -> Tightest | None:
    """Among the runs that kept the bound and had their slack measured. One that broke it belongs in a witness."""
    candidates = [
        (run.slack[1], index, result.sample.case)
        for result in results
        if result.claim == "value-error" and result.sample is not None
        for index, run in enumerate(result.sample.measurements)
        if run.finding == "satisfied" and run.slack is not None
    ]
    if not candidates:
        return None
    _, index, case = min(candidates, key=lambda candidate: candidate[0])
    return _replayed(case, index)


def _replayed(case: Case, index: int) -> Tightest | None:
    run, mdp = traced_run(case, index, ()), case.mdp
    if run.slack is None or not run.evidence:  # an agent with randomness of its own need not play the same run twice
        return None
    policy, end = np.array(run.evidence["policy"]), run.trace[-1]
    return Tightest(
        algorithm=case.algorithm.name,
        mdp=mdp.name,
        engine=case.settings.engine,
        eta=case.settings.eta,
        seed=case.settings.seed,
        run=index,
        episodes=end.episode,
        bound=end.bound,
        error=(end.lower, end.upper),
        slack=run.slack,
        policy=policy.tolist(),
        reward=np.take_along_axis(np.array(run.evidence["reward"]), policy[..., None], 2)[..., 0].tolist(),
        reached=(occupancies(mdp, policy).sum(axis=2) > 0).tolist(),
    )
