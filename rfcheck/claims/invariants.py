"""Invariants that are checked by feeding the same data to two copies of an algorithm."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from rfcheck import tolerances
from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.arrays import Floats, Ints
from rfcheck.claims.claim import Case, Claim, Measurement, Place
from rfcheck.engine.reference import Reference
from rfcheck.engine.settings import MOST_EPISODES, Settings
from rfcheck.mdp.model import MDP
from rfcheck.mdp.specs import resolve
from rfcheck.native.calls import Routine

_SOURCE = "rfcheck's own check"
_EPISODES = 1000
_BATCHES = (3, 300, 10**5, 10**9, 10**13)
_SMALLER_DELTA = 1e-4
_COMPARED = ("upper", "lower", "error_bound", "gap_bound")
_WIDTHS = ("upper", "error_bound", "gap_bound")

Values = dict[str, Floats]


@cache
def _small_models(stationary: bool) -> tuple[MDP, ...]:
    specs = ("random:S=2,A=2,H=2,seed=2", "random:S=3,A=2,H=3,seed=2", "garnet:S=5,A=3,H=4,seed=2")
    return tuple(resolve(spec + ",stationary=true" * stationary) for spec in specs)


def small_models(algorithm: Algorithm) -> Sequence[MDP]:
    """A few models with nothing special about them. Fewer for an algorithm that has to see each episode."""
    return _small_models(algorithm.stationary_only)[: 3 if algorithm.batchable else 2]


@dataclass(frozen=True)
class _Lessons:
    """Data from uniformly random actions: (H, S, A, S) batches of counts, or else (H, 4) episodes."""

    mdp: MDP
    items: list[Ints]

    def reversed(self) -> "_Lessons":
        return _Lessons(self.mdp, self.items[::-1])

    def relabelled(self, label: Ints) -> "_Lessons":
        """The same with state s called label[s]."""
        old = np.argsort(label)
        mdp = MDP(
            self.mdp.transitions[:, old][..., old], self.mdp.required_rewards()[:, old], label[int(self.mdp.start)]
        )
        if self.items[0].ndim == 4:
            return _Lessons(mdp, [counts[:, old][..., old] for counts in self.items])
        items = [
            np.column_stack([h, label[s], a, label[following]]) for h, s, a, following in map(np.transpose, self.items)
        ]
        return _Lessons(mdp, items)


def _lessons(case: Case, index: int) -> _Lessons:
    mdp, random = case.mdp, np.random.default_rng([case.settings.seed, index])
    if case.algorithm.batchable:
        return _Lessons(mdp, [_batch(mdp, size, random) for size in _BATCHES])
    cumulative, s = mdp.transitions.cumsum(axis=3)[..., :-1], np.full(_EPISODES, mdp.start)
    steps = np.zeros((_EPISODES, mdp.H, 4), np.int64)
    for h in range(mdp.H):
        a = random.integers(mdp.A, size=_EPISODES)
        following = (cumulative[h, s, a] <= random.random((_EPISODES, 1))).sum(axis=1)
        steps[:, h] = np.column_stack([np.full(_EPISODES, h), s, a, following])
        s = following
    return _Lessons(mdp, list(steps))


def _batch(mdp: MDP, size: int, random: np.random.Generator) -> Ints:
    arrivals, stages = size * mdp.start_distribution.astype(np.int64), []
    for rows in mdp.transitions:
        stages.append(random.multinomial(random.multinomial(arrivals, np.full(mdp.A, 1 / mdp.A)), rows))
        arrivals = stages[-1].sum(axis=(0, 1))
    return np.array(stages)


class _Guarded(Reference):
    """Notices when a function of the algorithm writes into its data."""

    def call(self, routine: Routine | None) -> None:
        tables = [getattr(self.data, name) for name in ("rewards", "visits", "first", "seen", "successors", "counts")]
        before = [table.tobytes() for table in tables]
        super().call(routine)
        self.out.altered_inputs |= before != [table.tobytes() for table in tables]


def _taught(
    case: Case, lessons: _Lessons, index: int, settings: Settings | None = None, kind: type[Reference] = Reference
) -> Reference:
    settings = settings or case.settings
    if settings.episodes is not None:
        settings = settings.but(episodes=MOST_EPISODES if case.algorithm.batchable else _EPISODES)
    pupil = kind(case.algorithm, lessons.mdp, settings, index)
    for item in lessons.items:
        if item.ndim == 4:
            pupil.feed_counts(item)
        else:
            pupil.feed_episode(item.tolist())
    pupil.refuse_nan()
    return pupil


def _values(pupil: Reference, names: Sequence[str] = _COMPARED) -> Values:
    return {name: np.array(getattr(pupil.out, name)) for name in names if name in pupil.algorithm.outputs}


def _prefixes(lessons: _Lessons) -> list[_Lessons]:
    """Some faults show only while counts are small, and others only once they are large."""
    lengths = range(2, len(lessons.items) + 1) if lessons.items[0].ndim == 4 else (len(lessons.items),)
    return [_Lessons(lessons.mdp, lessons.items[:length]) for length in lengths]


def _comparison(pupil: Reference, first: Values, second: Values, *, one_sided: bool = False) -> Measurement:
    """Broken where `first` differs from `second`, or with `one_sided`, where it is the larger."""
    for name, values in first.items():
        differs = ~np.isclose(values, second[name], rtol=tolerances.SAME_VALUES, atol=tolerances.VALUE)
        for cell in np.argwhere(differs & (values > second[name]) if one_sided else differs).tolist():
            measured, bound = float(values[tuple(cell)]), float(second[name][tuple(cell)])
            place = Place(pupil.data.episodes, *cell)
            return Measurement(finding="violated", closeness=1.0, measured=measured, bound=bound, place=place)
    return Measurement(finding="satisfied")


def _unless_randomised(case: Case, lessons: _Lessons, index: int, values: Values, found: Measurement) -> Measurement:
    """Values drawn at random may differ for no fault, so such an algorithm cannot be judged this way."""
    if found.finding == "violated":
        again = _taught(case, lessons, index, case.settings.but(seed=case.settings.seed + 1))
        if _comparison(again, values, _values(again, list(values))).finding == "violated":
            return Measurement(finding="undecided", informative=False)
    return found


def _counts_determine_values(case: Case, index: int) -> Measurement:
    for lessons in _prefixes(_lessons(case, index)):
        values, backwards = _values(_taught(case, lessons, index)), _taught(case, lessons.reversed(), index)
        found = _unless_randomised(case, lessons, index, values, _comparison(backwards, values, _values(backwards)))
        if found.finding != "satisfied":
            break
    return found


def _relabelling(case: Case, index: int) -> Measurement:
    label = np.roll(np.arange(case.mdp.S), 1 + index % max(case.mdp.S - 1, 1))
    for lessons in _prefixes(_lessons(case, index)):
        values, renamed = _values(_taught(case, lessons, index)), _taught(case, lessons.relabelled(label), index)
        restored = {name: table[:, label] if table.ndim else table for name, table in _values(renamed).items()}
        found = _unless_randomised(case, lessons, index, values, _comparison(renamed, values, restored))
        if found.finding != "satisfied":
            break
    return found


def _widths_grow(case: Case, index: int) -> Measurement:
    lessons = _lessons(case, index)
    values = _values(_taught(case, lessons, index), _WIDTHS)
    cautious = _taught(case, lessons, index, case.settings.but(delta=case.settings.delta * _SMALLER_DELTA))
    found = _comparison(cautious, values, _values(cautious, _WIDTHS), one_sided=True)
    return _unless_randomised(case, lessons, index, values, found)


def _inputs_unchanged(case: Case, index: int) -> Measurement:
    pupil = _taught(case, _lessons(case, index), index, kind=_Guarded)
    if pupil.out.altered_inputs:
        return Measurement(finding="violated", closeness=1.0, place=Place(pupil.data.episodes))
    return Measurement(finding="satisfied")


def _has_values(algorithm: Algorithm) -> bool:
    return bool(algorithm.outputs & set(_COMPARED))


CLAIMS = (
    Claim(
        id="inputs-unchanged",
        statement="Planning leaves the counts and rewards that it was given as they were.",
        source=_SOURCE,
        kind="always",
        experiment=_inputs_unchanged,
        models=small_models,
        expected_of=lambda algorithm: True,
    ),
    Claim(
        id="counts-determine-values",
        statement="The same counts give the same values and bounds, in whatever order the data came.",
        source=_SOURCE,
        hypotheses="The algorithm is count-based, and gives values or a bound.",
        sides=("the value", "the value after the same data in reverse order"),
        kind="always",
        experiment=_counts_determine_values,
        models=small_models,
        expected_of=lambda algorithm: algorithm.count_based and _has_values(algorithm),
    ),
    Claim(
        id="relabelling",
        statement="Renaming the states renames the values, and changes nothing else.",
        source=_SOURCE,
        hypotheses="The algorithm gives values or a bound.",
        sides=("the value", "the value after the same data with states renamed"),
        kind="always",
        experiment=_relabelling,
        models=small_models,
        expected_of=_has_values,
    ),
    Claim(
        id="widths-grow",
        statement="On the same data, a smaller δ never gives lower upper values or a smaller bound.",
        source=_SOURCE,
        hypotheses="The algorithm gives upper values or a bound.",
        sides=("the value at δ", "the value at δ/10,000"),
        kind="always",
        experiment=_widths_grow,
        models=small_models,
        expected_of=lambda algorithm: bool(algorithm.outputs & set(_WIDTHS)),
    ),
)
