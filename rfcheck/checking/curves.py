"""Learning curves: what an algorithm has lost and learnt after each number of episodes, with no verdict."""

import math
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.algorithms.setting import why_outside
from rfcheck.arrays import Floats
from rfcheck.checking.stored import Record
from rfcheck.claims.certificate import reference_loss
from rfcheck.claims.model_error import ModelError
from rfcheck.engine.executor import resumable
from rfcheck.engine.regret_sum import Regret, add_regret, blank_losses, total_regret
from rfcheck.engine.settings import Settings
from rfcheck.engine.simulation import Simulation
from rfcheck.mdp.model import MDP
from rfcheck.oracles.value_error import worst_value_error
from rfcheck.planning.values import plan
from rfcheck.progress import track

CONFIDENCE = 0.95
_POINTS_PER_DECADE = 4
_ORACLE_EFFORT = 0.002

Ends = tuple[float, float]  # a bracket on one number


class Metric(NamedTuple):
    title: str
    output: str | None = None  # that the algorithm has to give
    needs_rewards: bool = False

    def applies(self, algorithm: Algorithm, mdp: MDP) -> bool:
        return self.output in (None, *algorithm.outputs) and not (self.needs_rewards and mdp.rewards is None)


METRICS = {
    "regret": Metric("regret", needs_rewards=True),
    "mistakes": Metric("episodes not ε-optimal", needs_rewards=True),
    "error_bound": Metric("error bound", "error_bound"),
    "true_error": Metric("true error"),
    "gap_bound": Metric("gap bound", "gap_bound"),
    "true_gap": Metric("true gap", "recommendation", needs_rewards=True),
    "upper_value": Metric("optimistic value", "upper"),
}


def _read(metric: str, played: Simulation, regret: Regret) -> Ends:
    match metric:
        case "true_error":
            rewards = next((g.rewards for g in played.algorithm.guarantees if g.id == "value-error"), None)
            worst = ModelError(played, rewards).worst(worst_value_error, _ORACLE_EFFORT)
            return worst.lower, worst.upper
        case "regret":
            value = total_regret(regret, played.run)
        case "mistakes":
            value = regret.mistakes
        case "true_gap":
            value = reference_loss(played.mdp, played.out.recommendation)
        case "upper_value":
            value = played.out.upper[0, played.data.start]
        case _:
            value = getattr(played.out, metric)
    return float(value), float(value)


class Trace(NamedTuple):
    """One run. Values are for rewards in [0, 1]."""

    episodes: list[int]  # at each reading; the last is short of its checkpoint if the run stopped
    readings: dict[str, list[Ends]]
    stopped: bool
    work: float


class Estimate(NamedTuple):
    """A mean over runs, with Student's interval. One run has no interval, and then the ends are None.

    Where an oracle could only bracket the value, the mean is of the lower ends, and the interval covers both.
    """

    mean: float
    low: float | None
    high: float | None


class Curve(Record):
    """One algorithm on one model. Values are in the model's own units."""

    algorithm: str
    mdp: str
    engine: str
    eta: float | None
    optimal_value: float | None
    episodes: tuple[int, ...]
    stopped: tuple[int, ...]  # runs that had stopped by then; each keeps the values that it stopped with
    metrics: dict[str, tuple[Estimate, ...]]
    stopping_time: Estimate | None  # None unless every run stopped, since a mean of those that did would be too low
    stops: bool  # whether it has a stopping rule
    notes: tuple[str, ...]


def default_checkpoints(last: int) -> list[int]:
    """Even steps on a logarithmic axis, and on a linear one."""
    powers = (round(10 ** (step / _POINTS_PER_DECADE)) for step in range(16 * _POINTS_PER_DECADE))
    return sorted({k for k in (*powers, *(last * tenth // 10 for tenth in range(1, 11))) if 0 < k <= last})


def follow(
    algorithm: Algorithm,
    mdp: MDP,
    settings: Settings,
    index: int,
    checkpoints: Sequence[int],
    metrics: Collection[str],
    cuts_batches: bool = True,
) -> Trace:
    """Play one run, and read each metric at each checkpoint, until the run ends or is out of work.

    Without `cuts_batches` it is the very run that a check played, read at the first replanning after each checkpoint.
    """
    regret = Regret(losses=blank_losses(mdp), accuracy=settings.accuracy)
    monitors = [(add_regret, regret)] if "regret" in metrics or "mistakes" in metrics else []
    played = Simulation(algorithm, mdp, settings, index, monitors, marks=checkpoints if cuts_batches else ())
    episodes, readings = list[int](), {name: list[Ends]() for name in metrics}
    for checkpoint in checkpoints:
        if episodes and episodes[-1] >= checkpoint:
            continue
        played.advance(checkpoint)
        played.refuse_nan()
        if played.out_of_work and played.data.episodes < checkpoint:
            break
        episodes.append(played.data.episodes)
        for name in metrics:
            readings[name].append(_read(name, played, regret))
        if played.ended:
            break
    if not regret.is_exact:  # its policies were known only as it acted
        readings.pop("mistakes", None)
    return Trace(episodes, readings, played.stopped, played.data.work)


def _unit(*arguments: Any) -> list[Trace]:
    return [follow(*arguments)]


def measure_curve(
    algorithm: Algorithm, mdp: MDP, settings: Settings, runs: int, checkpoints: Sequence[int], metrics: Collection[str]
) -> Curve:
    """Those of the metrics that apply, over independent runs. It ends where all have stopped, or one is out of work."""
    own = tuple(name for name in METRICS if name in metrics and METRICS[name].applies(algorithm, mdp))
    units = [(algorithm, mdp, settings, index, tuple(checkpoints), own) for index in range(runs)]
    played = resumable(_unit, units, (Trace,), holds_interpreter=Simulation(algorithm, mdp, settings).runs_in_python)
    traces = list(track(played, f"Running {algorithm.name} on {mdp.name}", runs))
    lengths, ends = [len(t.episodes) for t in traces], [t.episodes[-1] for t in traces if t.stopped]
    count = min((len(t.episodes) for t in traces if not t.stopped), default=max(lengths))
    episodes = [min(k, max(ends)) if len(ends) == runs else k for k in checkpoints[:count]]

    def estimates(name: str) -> tuple[Estimate, ...]:
        held = np.array([[t.readings[name][min(i, len(t.episodes) - 1)] for t in traces] for i in range(count)])
        if name == "upper_value":
            return tuple(mean_of(mdp.to_original_units(row), -math.inf) for row in held)
        return tuple(map(mean_of, held * (1 if name == "mistakes" else mdp.origin.reward_scale)))

    notes = []
    if outside := why_outside(algorithm, mdp):
        notes.append(f"{mdp.name} is outside the setting of {algorithm.name}: {outside}.")
    if "true_error" in own and algorithm.total_reward is not None:
        notes.append(
            f"The true error of {algorithm.name} is over rewards that total at most {algorithm.total_reward:g}."
        )
    return Curve(
        algorithm=algorithm.name,
        mdp=mdp.name,
        engine=settings.engine,
        eta=settings.eta,
        optimal_value=None if mdp.rewards is None else mdp.to_original_units(plan(mdp).value),
        episodes=tuple(episodes),
        stopped=tuple(sum(end <= k for end in ends) for k in episodes),
        metrics={name: estimates(name) for name in own if all(name in trace.readings for trace in traces)},
        stopping_time=mean_of(np.column_stack([ends, ends])) if len(ends) == runs else None,
        stops=algorithm.stops,
        notes=tuple(notes),
    )


def mean_of(brackets: Floats, least: float = 0.0) -> Estimate:
    """From a (runs, 2) array of lower and upper ends, of a quantity that is never below `least`."""
    runs, (lower, upper) = len(brackets), brackets.mean(axis=0).tolist()
    if runs == 1:
        return Estimate(lower, None, None)
    if not math.isfinite(upper):
        return Estimate(lower, float(brackets.min()), upper)
    below, above = special.stdtrit(runs - 1, (1 + CONFIDENCE) / 2) * brackets.std(axis=0, ddof=1) / math.sqrt(runs)
    return Estimate(lower, max(lower - float(below), min(least, lower)), upper + float(above))
