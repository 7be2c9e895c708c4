"""Sanity checks that values, bounds and policies get better with data.

Optimism and error bounds cannot see a fault that only pushes them up. These checks can. An algorithm that takes
batches plays 1e15 episodes. Any other plays runs that grow fourfold, where being slow is no fault: it is refuted only
by evidence that more episodes would not help:

- a wrong limit: two extrapolations agree on a positive one, which is nearly reached and is not the value's cap;
- lagging a control: the quantity does not fall, though far fewer episodes teach it a model with no choice and no end;
- worse than chance: on a bandit, it loses more than random play under both orders of the actions.
"""

from collections.abc import Sequence
from functools import cached_property, lru_cache, partial

import numpy as np

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.claims.case import LONG_RUN, Case
from rfcheck.claims.monitor import Measurement, Place
from rfcheck.claims.run_claim import SanityCheck
from rfcheck.claims.sanity import data_sets
from rfcheck.claims.sanity.late_means import LateMeans, is_deterministic, late_means
from rfcheck.claims.sanity.tiny_models import SOURCE, in_setting, no_evidence, reward_unit
from rfcheck.claims.schedules import acts_on_a_schedule
from rfcheck.claims.trivial import largest_values, per_model, worst_loss
from rfcheck.engine.settings import Settings
from rfcheck.engine.simulation import Simulation
from rfcheck.errors import UserCodeError
from rfcheck.judge import thresholds
from rfcheck.mdp.model import MDP
from rfcheck.native.fingerprint import once_per_job
from rfcheck.planning.values import evaluate, plan

_BEYOND_ANY_RUN = 1e60
# Of a run's work limit: what the longest run may cost in any case, and while its answer is open. One deterministic run
# stands for all, and a run that looks stuck is worth following.
_WORK_IF_RANDOM, _WORK_IF_DETERMINISTIC = (1 / 8, 1 / 2), (2, 24)
_DEFAULT_WORK = 3e7

_STAY, _LEAVE = [1.0, 0.0], [0.0, 1.0]
# The last action is the best in each, so that a tie-break cannot find it.
_ONE_STEP = MDP([[[[1.0]]]], [[0.3]], name="one step")
_TWO_STEPS = MDP([[[[1.0]]]] * 2, [[0.1]], name="two steps")
_COIN = MDP([[[[0.5, 0.5]], [[0.5, 0.5]]]] * 2, [[0.1], [0.2]], name="coin")
_BANDIT = MDP([[[[1.0], [1.0]]]], [[0.1, 0.6]], name="bandit")
_EXIT = MDP([[[_LEAVE, _STAY], [_LEAVE, _LEAVE]]] * 2, [[0.0, 0.2], [0.0, 0.0]], name="exit")
_DETOUR = MDP([[[_STAY, _LEAVE], [_LEAVE, _LEAVE]]] * 2, [[0.1, 0.0], [0.3, 0.7]], name="detour")
_TRAP = MDP([[[_LEAVE, [0.9, 0.1]], [_LEAVE, _LEAVE]]] * 3, [[0.0, 0.3], [0.0, 0.0]], name="trap")
_RANDOM = "random:S=3,A=2,H=3,seed=1"

_one_for_all_runs = once_per_job(late_means)


class _Curve:
    """One quantity of `LateMeans` as a function of K."""

    def __init__(self, algorithm: Algorithm, mdp: MDP, settings: Settings, index: int, quantity: str) -> None:
        self.algorithm, self.mdp, self.settings, self.index, self.quantity = algorithm, mdp, settings, index, quantity
        self.plain_settings = Settings("exact", settings.delta, epsilon=settings.epsilon)
        self.is_deterministic = is_deterministic(algorithm, mdp, self.plain_settings)
        self.unit, self.runs = reward_unit(algorithm), dict[int, LateMeans]()

    def run(self, K: int) -> LateMeans:
        if K not in self.runs and self.is_deterministic:
            self.runs[K] = _one_for_all_runs(self.algorithm, self.mdp, self.settings.but(seed=0), 0, K)
        elif K not in self.runs:
            self.runs[K] = late_means(self.algorithm, self.mdp, self.settings, self.index, K)
        return self.runs[K]

    def __call__(self, K: int) -> float:
        return getattr(self.run(K), self.quantity)

    def on(self, mdp: MDP, quantity: str) -> "_Curve":
        return _Curve(self.algorithm, mdp, self.settings, self.index, quantity)

    def is_small(self, K: int) -> bool:
        return self(K) <= thresholds.SMALL[self.quantity] * self.unit

    def is_flat(self, K: int) -> bool:
        return not self.is_small(K) and min(self(K), self(K // 4)) >= thresholds.FLAT * self(K // 16)

    def limit(self, K: int) -> float | None:
        """Aitken's extrapolation from K/16, K/4 and K, if the falls shrink at least as fast as K^(−1/5)."""
        earlier, last = self(K // 16) - self(K // 4), self(K // 4) - self(K)
        if max(abs(earlier), abs(last)) <= thresholds.STILL * self(K):
            return self(K) if abs(last) <= abs(earlier) + thresholds.VALUE else None
        return self(K) - last**2 / (earlier - last) if 0 <= last <= thresholds.SHRINKING_FALLS * earlier else None

    def tends_to_zero(self, K: int) -> bool:
        low = worst_loss(self.mdp) / 4 if self.quantity == "loss" else thresholds.LEAST_WRONG_LIMIT * self.unit
        if self(K) <= min(low, thresholds.FALLING_FAST * self(K // 4)):
            return True
        limit = None if self.quantity == "loss" else self.limit(K)
        return limit is not None and self(K) <= self.unit / 4 and limit <= thresholds.VANISHING_LIMIT * self(K)

    def has_wrong_limit(self, K: int) -> bool:
        """Two extrapolations agree on a positive limit that is nearly reached, and is not just the value's cap."""
        limit, earlier = self.limit(K), self.limit(K // 4)
        if limit is None or earlier is None or limit < thresholds.LEAST_WRONG_LIMIT * self.unit:
            return False
        trivial = largest_values(self.algorithm, self.mdp).max() - plan(self.mdp).value * (self.quantity == "excess")
        has_moved = self(K) < thresholds.FALLEN * min(self(1), trivial) or self(K) < thresholds.MOVING * self(K // 4)
        return (
            has_moved
            and abs(earlier - limit) <= thresholds.AGREEING_LIMITS * limit
            and self(K) <= thresholds.LIMIT_REACHED * limit
        )

    @cached_property
    def control(self) -> "_Curve | None":
        """|V̂ − V*| on a model of this size with no choice and no end, which tells how fast the algorithm learns."""
        if "upper" not in self.algorithm.outputs or self.mdp.A == 1:
            return None
        return self.on(in_setting(self.algorithm, [_control(self.mdp.S, self.mdp.H)])[0], "distance")

    def lags_control(self, K: int, head_start: int = 16) -> bool:
        """It does not fall, though with this many times fewer episodes the algorithm learns the control far better."""
        if not self.is_flat(K) or self.control is None or not self.control.run(K // head_start).is_whole:
            return False
        return self.control(K // head_start) <= min(self(K) / 2, self.control(1) / 4)

    def is_worse_than_chance(self, K: int) -> bool:
        return self.is_flat(K) and self(K) > thresholds.WORSE_THAN_CHANCE * _loss_of_chance(self.mdp)

    def is_misled(self, K: int) -> bool:
        """A policy that has not begun to learn cannot be worse than chance under both orders of the actions."""
        is_bandit = self.mdp.H == 1 and self.mdp.A == 2
        return is_bandit and all(c.is_worse_than_chance(K) for c in (self, self.on(_mirrored(self.mdp), "loss")))


@lru_cache
def _control(S: int, H: int) -> MDP:
    return MDP([np.eye(S)[:, None]] * H, [[0.1]] + [[0.7]] * (S - 1), name="control")


@per_model
def _mirrored(mdp: MDP) -> MDP:
    return MDP(mdp.transitions[:, :, ::-1], mdp.required_rewards()[:, :, ::-1], name=f"{mdp.name}, mirrored")


@per_model
def _loss_of_chance(mdp: MDP) -> float:
    return plan(mdp).value - evaluate(mdp, np.full((mdp.H, mdp.S, mdp.A), 1 / mdp.A)).value


def _judge(quantity: str, case: Case, index: int) -> Measurement:
    algorithm, mdp, settings = case.algorithm, case.mdp, case.settings
    if quantity == "loss" and worst_loss(mdp) == 0:
        return no_evidence()
    work = settings.work_limit or _DEFAULT_WORK
    if settings.engine == "batched" and settings.last_episode >= LONG_RUN:
        curve = _Curve(algorithm, mdp, settings.but(work_limit=_WORK_IF_DETERMINISTIC[1] * work), index, quantity)
        found = _after_long_run(curve, settings.last_episode)
        if found.finding != "violated" or _batches_speak_for(curve):
            return found
    exact = settings.but(engine="exact", eta=None, work_limit=None)
    return _after_short_runs(_Curve(algorithm, mdp, exact, index, quantity), settings.last_episode, work)


def _batches_speak_for(curve: _Curve) -> bool:
    """A batch skips episodes that the algorithm may act at, and holds one draw, which can keep it from exploring."""
    if curve.algorithm.reads_previous or acts_on_a_schedule(curve.algorithm, curve.mdp, curve.settings):
        return False
    return curve.quantity != "loss" or curve.on(_BANDIT, "loss").is_deterministic


def _after_long_run(curve: _Curve, K: int) -> Measurement:
    last = curve.run(K)
    if (last.is_whole or last.stopped) and curve.is_small(K):
        return _found(curve, K, False)
    if not last.is_whole:
        return no_evidence()
    if curve(K) < thresholds.FALLEN * curve(K // 64):
        return _found(curve, K, curve.quantity != "loss" and curve.has_wrong_limit(K))
    return no_evidence() if _is_only_loose(curve) else _found(curve, K, True)


def _is_only_loose(curve: _Curve) -> bool:
    """Whether its bonus is so large that it still decides everything, and yet vanishes at counts beyond any run."""
    algorithm, mdp = curve.algorithm, curve.mdp
    if not algorithm.can_be_fed or algorithm.outputs.isdisjoint({"upper", "error_bound"}):
        return False
    run = Simulation(algorithm, mdp, curve.settings)
    data, out = run.data, run.out

    def excess() -> float:
        return out.error_bound if "error_bound" in algorithm.outputs else out.upper[0, data.start] - plan(mdp).value

    list(data_sets.batches(mdp, (1, LONG_RUN), np.random.default_rng(0)).feed(run))
    if not (before := excess()) > thresholds.LEAST_WRONG_LIMIT * curve.unit:
        return False
    data.counts[:], data.visits[:] = data.counts * _BEYOND_ANY_RUN, data.visits * _BEYOND_ANY_RUN
    data.step_count = int(np.count_nonzero(data.visits))  # the last batch's cells, which are all that can be visited
    try:
        run.call(run.observe)
        run.call(run.replan)
    except UserCodeError:  # as when it turns its counts into integers
        return False
    return excess() < before / 10


def _after_short_runs(curve: _Curve, most_episodes: int, work: float) -> Measurement:
    usual, most = (work * share for share in (_WORK_IF_DETERMINISTIC if curve.is_deterministic else _WORK_IF_RANDOM))
    K, is_loss = thresholds.SHORTEST_JUDGED // 4, curve.quantity == "loss"
    # On a larger model, a rare state whose value is still at its cap looks like a wrong limit.
    is_tiny = curve.mdp.H <= 2 and curve.mdp.S * curve.mdp.A <= 4 and curve.mdp.lists.probabilities.min() >= 0.5
    can_compare = is_tiny and not curve.mdp.noisy_rewards and curve.mdp.lists.probabilities.min() == 1
    while most_episodes >= K:
        if not curve.run(K).is_whole:
            return _found(curve, K, False) if curve.is_small(K) else no_evidence()
        next_work, is_settled = 4 * curve.run(K).work, curve.is_small(K) or curve.tends_to_zero(K)
        if is_settled and (next_work > usual or most_episodes < 4 * K or (curve.is_small(K) and K >= 4096)):
            return _found(curve, K, False)
        is_stuck = can_compare and curve.lags_control(K, 1)
        is_hopeful = (
            is_stuck
            or curve(K) < thresholds.FALLEN * curve(1)
            or curve(K) < thresholds.FALLEN * curve(K // 4)
            or K < thresholds.SHORTEST_JUDGED
        )
        allowed = work * _WORK_IF_DETERMINISTIC[1] if is_stuck else most if is_hopeful else usual
        is_last = next_work > allowed or most_episodes < 4 * K
        if K >= thresholds.SHORTEST_JUDGED and not is_settled:
            lags = is_stuck and curve.lags_control(K)
            if is_loss:
                is_wrong = (lags and (is_last or curve.is_worse_than_chance(K))) or (
                    can_compare and is_last and curve.is_misled(K)
                )
            else:
                is_wrong = lags or (is_tiny and curve.has_wrong_limit(K))
            if is_wrong:
                return _found(curve, K, True)
        if is_last and not is_settled:
            return _stuck(curve, K) if K >= thresholds.SHORTEST_JUDGED and curve.is_flat(K) else no_evidence()
        K *= 4
    return no_evidence()


def _stuck(curve: _Curve, K: int) -> Measurement:
    """It has stopped falling, and may only be slow. That refutes nothing, but no other model can make up for it."""
    return Measurement(finding="undecided", measured=curve(K), metrics={"episodes": float(K)})


def _found(curve: _Curve, K: int, violated: bool) -> Measurement:
    return Measurement(
        finding="violated" if violated else "satisfied",
        ratio=float(violated),
        measured=curve(K),
        bound=thresholds.SMALL[curve.quantity] * curve.unit if violated else None,
        place=Place(K) if violated else None,
        metrics={"episodes": float(K)},
    )


def _models(quantity: str, algorithm: Algorithm) -> Sequence[MDP]:
    quiet, noisy = {
        "excess": ([_ONE_STEP, _TWO_STEPS, _EXIT], [_COIN]),
        "error_bound": ([], [_COIN, _EXIT]),
        "loss": ([_BANDIT, _EXIT, _DETOUR], [_BANDIT] if algorithm.learns_rewards else []),
    }[quantity]
    larger: list[MDP | str] = [_TRAP, _RANDOM] if algorithm.batchable else []
    models = [*in_setting(algorithm, quiet), *in_setting(algorithm, noisy, noisy=True)]
    return list(dict.fromkeys(models + in_setting(algorithm, larger, noisy=True)))


def _learns_a_policy(algorithm: Algorithm) -> bool:
    is_optimistic = "upper" in algorithm.outputs and not algorithm.plays_uniformly
    plays_to_win = is_optimistic or any(guarantee.id == "regret" for guarantee in algorithm.guarantees)
    has_policy = "recommendation" in algorithm.outputs or (plays_to_win and not algorithm.stops)
    return algorithm.rewards != "hidden" and has_policy


def _check(id: str, quantity: str, name: str, hypotheses: str, **more: object) -> SanityCheck:
    return SanityCheck(
        id=id,
        statement=f"With probability at least 1 − δ, on a tiny model, {name} tends to 0 as the run grows.",
        source=SOURCE,
        hypotheses=hypotheses,
        sides=(f"the level at which {name} settled", "the level that it should have fallen below"),
        procedure=partial(_judge, quantity),
        length="endless",
        left_to_learns=True,
        models=partial(_models, quantity),
        **more,  # type: ignore[arg-type]
    )


CLAIMS = (
    _check(
        "values-shrink",
        "excess",
        "V̂ − V* at the start",
        "The algorithm gives upper values.",
        needs=frozenset({"upper"}),
        expected_of=lambda algorithm: "upper" in algorithm.outputs,
    ),
    _check(
        "bound-shrinks",
        "error_bound",
        "the error bound",
        "The algorithm gives an error bound.",
        needs=frozenset({"error_bound"}),
        expected_of=lambda algorithm: "error_bound" in algorithm.outputs,
    ),
    _check(
        "policy-improves",
        "loss",
        "the loss of the policy (recommended, or else played)",
        "The algorithm sees rewards, and either recommends a policy or plays for low regret over a budget.",
        also_reads=frozenset({"recommendation"}),
        expected_of=_learns_a_policy,
    ),
)
