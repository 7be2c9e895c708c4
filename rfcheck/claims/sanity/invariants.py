"""Sanity checks that feed the same data set to two copies of an algorithm, and compare their outputs."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.algorithms.state import dense_counts
from rfcheck.arrays import Floats
from rfcheck.claims.case import Case
from rfcheck.claims.monitor import Measurement, Place
from rfcheck.claims.run_claim import SanityCheck
from rfcheck.claims.sanity import data_sets
from rfcheck.claims.sanity.data_sets import DataSet
from rfcheck.claims.sanity.tiny_models import SOURCE, in_setting, no_evidence, reward_unit
from rfcheck.claims.trivial import reachable
from rfcheck.engine.settings import MOST_EPISODES
from rfcheck.engine.simulation import Simulation
from rfcheck.engine.true_model import true_model_of
from rfcheck.judge import thresholds
from rfcheck.judge.quantifiers import Always
from rfcheck.mdp.model import MDP

# Some faults show only while counts are small, and others only once they are large.
_BATCHES = (3, 300, 1000, 3000, 30_000, 10**5, 10**7, 10**9, 10**11, 10**13)
_EPISODES_IN_PYTHON = (100, 1000)
_EPISODES_COMPILED = (100, 1000, 10_000)
_SMALLER_DELTA = 1e-4
_WIDTHS = ("upper", "q_upper", "error_bound", "gap_bound")
_COMPARED = (*_WIDTHS, "lower", "q_lower")
_MODELS = ("random:S=2,A=2,H=2,seed=2", "random:S=3,A=2,H=3,seed=2", "garnet:S=5,A=3,H=4,seed=2")


class Moment(NamedTuple):
    episodes: int
    outputs: dict[str, Floats]


class Difference(NamedTuple):
    """The first cell at which an output differs between two copies."""

    episodes: int
    cell: list[int]
    first: float
    second: float


def small_models(algorithm: Algorithm) -> Sequence[MDP]:
    """A few models with nothing special about them. Fewer for an algorithm that has to see each episode."""
    models = _MODELS[: 3 if algorithm.batchable else 2]
    return [*in_setting(algorithm, models[:1]), *in_setting(algorithm, models[1:], noisy=True)]


def _started(case: Case, mdp: MDP, index: int, **changes: float) -> Simulation:
    K = MOST_EPISODES if case.algorithm.batchable else _EPISODES_COMPILED[-1]
    settings = case.settings.but(engine="exact", eta=None, episodes=case.settings.episodes and K, **changes)
    return Simulation(case.algorithm, mdp, settings, index)


def _data_set(case: Case, index: int) -> DataSet:
    random = np.random.default_rng([case.settings.seed, index])
    if case.algorithm.batchable:
        return data_sets.batches(case.mdp, _BATCHES, random)
    is_slow = _started(case, case.mdp, index).runs_in_python
    return data_sets.episodes(case.mdp, _EPISODES_IN_PYTHON if is_slow else _EPISODES_COMPILED, random)


def _moments(case: Case, data: DataSet, index: int, **changes: float) -> list[Moment]:
    """The outputs before any data, and after each block."""
    simulation = _started(case, data.mdp, index, **changes)

    def now() -> Moment:
        names = [name for name in _COMPARED if name in case.algorithm.outputs]
        return Moment(simulation.data.episodes, {name: np.array(getattr(simulation.out, name)) for name in names})

    return [now(), *(now() for _ in data.feed(simulation))]


def _differs(first: Floats, second: Floats) -> NDArray[np.bool_]:
    return ~np.isclose(first, second, rtol=thresholds.SAME_VALUES, atol=thresholds.VALUE)


def _first_of(where: NDArray[np.bool_], name: str, one: Moment, other: Moment) -> Difference | None:
    for cell in np.argwhere(where).tolist():
        return Difference(one.episodes, cell, *(float(moment.outputs[name][tuple(cell)]) for moment in (one, other)))
    return None


def _difference(first: list[Moment], second: list[Moment]) -> Difference | None:
    for one, other in zip(first, second, strict=True):
        for name, values in one.outputs.items():
            if found := _first_of(_differs(values, other.outputs[name]), name, one, other):
                return found
    return None


Comparison = Callable[[Case, DataSet, int, list[Moment]], Difference | None]


def _compared(comparison: Comparison, case: Case, index: int) -> Measurement:
    """Values that are drawn at random may differ for no fault, and values that never move cannot differ."""
    if case.algorithm.randomised:
        return no_evidence()
    data = _data_set(case, index)
    moments = _moments(case, data, index)
    found = comparison(case, data, index, moments)
    if found is None:
        return Measurement(finding="satisfied", non_vacuous=_difference(moments[:1], moments[-1:]) is not None)
    if _difference(moments, _moments(case, data, index, seed=case.settings.seed + 1)):
        return no_evidence()
    place = Place(found.episodes, *found.cell)
    return Measurement(finding="violated", ratio=1.0, measured=found.first, bound=found.second, place=place)


def _in_another_order(case: Case, data: DataSet, index: int, moments: list[Moment]) -> Difference | None:
    return _difference(moments, _moments(case, data.in_another_order(), index))


def _relabelled(case: Case, data: DataSet, index: int, moments: list[Moment]) -> Difference | None:
    label = np.roll(np.arange(case.mdp.S), 1 + index % max(case.mdp.S - 1, 1))
    restored = [
        Moment(episodes, {name: table[:, label] if table.ndim else table for name, table in outputs.items()})
        for episodes, outputs in _moments(case, data.relabelled(label), index)
    ]
    return _difference(moments, restored)


def _at_smaller_delta(case: Case, data: DataSet, index: int, moments: list[Moment]) -> Difference | None:
    """Higher next values can lower a sound bonus that reads their variance. So while the values are far from V*, only
    the last stage at which the two copies differ is compared; and a bound must be smaller wherever it differs."""
    pairs = list(zip(moments, _moments(case, data, index, delta=case.settings.delta * _SMALLER_DELTA), strict=True))
    optimal, occurs = true_model_of(case.mdp).optimal, reachable(case.mdp)
    for name in (name for name in _WIDTHS if name in case.algorithm.outputs):
        changes = [
            (one, other, where)
            for one, other in pairs
            if (where := _differs(one.outputs[name], other.outputs[name])).any()
        ]
        for one, other, where in changes:
            if where.ndim == 0:
                is_judged = one is moments[-1] or all(a.outputs[name] > b.outputs[name] for a, b, _ in changes)
                where = where & is_judged
            elif "upper" not in one.outputs or (
                (one.outputs["upper"] - optimal)[occurs].max()
                > thresholds.NEARLY_CONVERGED * reward_unit(case.algorithm)
            ):
                where[: where.nonzero()[0].max()] = False
            if found := _first_of(where & (one.outputs[name] > other.outputs[name]), name, one, other):
                return None if _widens_again(case, data, index, name, found) else found
    return None


def _widens_again(case: Case, data: DataSet, index: int, name: str, found: Difference) -> bool:
    """A sound width may dip as δ falls, as where it changes from one formula to another. It cannot stay down."""
    moments = _moments(case, data, index, delta=case.settings.delta * _SMALLER_DELTA**2)
    width = next(moment for moment in moments if moment.episodes == found.episodes).outputs[name][tuple(found.cell)]
    return bool(width > found.second and _differs(width, np.array(found.second)))


def _inputs_unchanged(case: Case, index: int) -> Measurement:
    data, simulation = _data_set(case, index), _started(case, case.mdp, index)
    for end in data.feed(simulation):
        counts, given = data.counts(end), simulation.data
        is_intact = np.array_equal(dense_counts(given), counts) and np.array_equal(given.visits, counts.sum(axis=3))
        is_intact &= case.algorithm.rewards != "known" or np.array_equal(given.rewards, case.mdp.rewards)  # type: ignore[arg-type]
        if simulation.out.altered_inputs or not is_intact:
            return Measurement(finding="violated", ratio=1.0, place=Place(given.episodes))
    return Measurement(finding="satisfied")


def _gives(outputs: Sequence[str], algorithm: Algorithm) -> bool:
    return algorithm.can_be_fed and not algorithm.outputs.isdisjoint(outputs)


_check = partial(SanityCheck, source=SOURCE, quantifier=Always(), models=small_models)
CLAIMS = (
    _check(
        id="inputs-unchanged",
        statement="Planning leaves the counts and rewards that it was given as they were.",
        hypotheses="The algorithm can be shown episodes that it did not choose.",
        procedure=_inputs_unchanged,
        expected_of=lambda algorithm: algorithm.can_be_fed,
    ),
    _check(
        id="counts-determine-values",
        statement="The same counts give the same values and bounds, in whatever order the data came.",
        hypotheses="The algorithm is count-based, can be shown data, and gives values or a bound.",
        sides=("the value", "the value after the same data in another order"),
        procedure=partial(_compared, _in_another_order),
        expected_of=lambda algorithm: algorithm.count_based and _gives(_COMPARED, algorithm),
    ),
    _check(
        id="relabelling",
        statement="Renaming the states renames the values, and changes nothing else.",
        hypotheses="The algorithm can be shown data, and gives values or a bound.",
        sides=("the value", "the value after the same data with states renamed"),
        procedure=partial(_compared, _relabelled),
        warning="A correct algorithm may treat states by their labels, as by giving each another share of δ.",
        expected_of=partial(_gives, _COMPARED),
    ),
    _check(
        id="widths-grow",
        statement="On the same data, upper values and bounds do not fall, and stay down, as δ tends to 0.",
        hypotheses="The algorithm can be shown data, and gives upper values or a bound.",
        sides=("the value at δ", "the value at δ/10,000"),
        procedure=partial(_compared, _at_smaller_delta),
        also_reads=frozenset({"width"}),
        expected_of=partial(_gives, _WIDTHS),
    ),
)
