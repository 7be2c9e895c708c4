"""A census: each headline claim on many random models, to show where its bound is tight and where it is vacuous."""

import math
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, groupby, islice
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field
from scipy import special

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.algorithms.setting import fit_to_setting, reward_factor, spec_in_setting
from rfcheck.checking.fitting import fit, planned_case, trivial_regret
from rfcheck.checking.panel import judge_model
from rfcheck.checking.playing import play_run, runs_in_python
from rfcheck.checking.request import Request
from rfcheck.checking.results import Result
from rfcheck.checking.stored import Record
from rfcheck.checking.work import PANEL_WORK, at_eta
from rfcheck.claims.case import Case
from rfcheck.claims.monitor import Detail, Measurement, Monitor
from rfcheck.claims.run_claim import RunClaim
from rfcheck.engine.executor import spread
from rfcheck.engine.simulation import Simulation
from rfcheck.engine.true_model import Run
from rfcheck.jit import kernel
from rfcheck.judge import thresholds
from rfcheck.judge.budget import SECOND
from rfcheck.judge.statistics import clopper_pearson
from rfcheck.mdp.model import MDP
from rfcheck.mdp.specs import resolve
from rfcheck.native.structs import Struct
from rfcheck.progress import track
from rfcheck.seeds import derived_seed

# Each size with its weight. Large models are expensive, so they are drawn less often.
_SIZES, ACTIONS = {2: 3, 3: 3, 5: 2, 8: 1}, {2: 4, 3: 2, 4: 1}
_SIZES_IN_PYTHON = {2: 2, 3: 1}
FAMILIES = ("dense", "peaked", "flat", "garnet", "chain", "lock", "fork")
_CONCENTRATIONS = {"dense": 1, "peaked": 0.1, "flat": 10}
_RUNS_AFTER_A_VIOLATION, _RUNS_TO_RANK_AGAIN = 11, 3
_EPISODES = 10**9
_BATCHED_WORK, _EXACT_WORK = 0.2 * SECOND, 0.02 * SECOND  # for one run
_TIGHTEST, _MOST_CHECKED, TIGHT_SHARE, _TRAIT_LEVEL = 5, 3, 0.05, 1e-3
_RECHECK = PANEL_WORK._replace(cheap=0.02 * SECOND)
_QUANTILES = (0.0, 0.1, 0.5, 0.9, 1.0)
_GRID = tuple(sorted({round(2 ** (step / 2)) for step in range(106)}))
_MODELS_PER_TASK = 25
_NEAR = 1.5  # a slack below which a claim may fail between two replannings
_FRESH = 1000  # the index of a run that ranked no model


class Row(Record):
    """One claim on one model."""

    mdp: str  # its SPEC
    family: str
    S: int
    A: int
    H: int
    engine: str
    eta: float | None
    finding: str  # of the first run
    runs: int
    failures: int
    undecided: int
    slack: float | None  # of the largest error found; of a cost, with the batches' expected excess taken off
    slack_interval: tuple[float, float] | None
    vacuous: bool
    vacuous_until: float | None  # ∞ if to the end of the run; None for a claim that has no trivial bound


class Group(Record):
    """Some of the models."""

    models: int
    vacuous: int  # models on which the bound never fell below the trivial one
    vacuous_until: float | None  # the median number of episodes
    slack_interval: tuple[float, float] | None  # the medians of both ends
    slack_quantiles: tuple[float, ...] | None  # least, 10%, median, 90%, most


class Cell(Group):
    S: int
    H: int


class Trait(NamedTuple):
    """A family or size that is commoner among the tightest models than chance allows."""

    trait: str
    among_tightest: float
    among_all: float


class ClaimCensus(Group):
    algorithm: str
    claim: str
    engine: str
    eta: float | None
    coverage: float | None  # over the first run on each model; None for a claim in expectation
    coverage_interval: tuple[float, float] | None  # 99%
    coverage_quantiles: tuple[float, ...] | None  # over models
    violated_on: int  # models with a run that violated it
    cells: tuple[Cell, ...]
    families: dict[str, Group]
    traits: tuple[Trait, ...]
    tightest: tuple[Row, ...]  # measured again on fresh runs
    results: tuple[Result, ...]  # a full check on the very tightest, and on those with the most violations
    rows: tuple[Row, ...] = Field(default=(), exclude=True, repr=False)


def random_models(algorithm: Algorithm, seed: int, sizes: dict[int, int]) -> Iterator[tuple[str, MDP]]:
    """Distinct models in the algorithm's setting, without end, each with its family. Their names are SPECs."""
    rng, seen = np.random.default_rng(derived_seed(seed, "census")), set()
    while True:
        family = FAMILIES[rng.integers(len(FAMILIES))]
        S, A, H = (rng.choice(np.repeat(list(w), list(w.values()))) for w in (sizes, ACTIONS, sizes))
        spec = _spec(family, S, A, H, rng)
        if spec is not None and spec not in seen and (mdp := _in_setting(algorithm, spec)) is not None:
            seen.add(spec)
            yield family, mdp


def _in_setting(algorithm: Algorithm, spec: str) -> MDP | None:
    """The model, moved into the setting by options of its SPEC, so that its name rebuilds it."""
    spec = spec_in_setting(algorithm, spec)
    mdp = resolve(spec)
    if (factor := reward_factor(algorithm, mdp)) < 1:
        spec += f",reward_factor={0.995 * factor:.3g}"  # rounding adds under 0.5%
        mdp = resolve(spec)
    fitted = fit_to_setting(algorithm, mdp)
    return fitted and fitted.renamed(f"{spec},noisy=true" if fitted.noisy_rewards else spec)


def _spec(family: str, S: int, A: int, H: int, rng: np.random.Generator) -> str | None:
    """None where the family has no such member, or none in which a reward can be reached."""
    seeded, slip = f"S={S},A={A},H={H},seed={rng.integers(10**6)}", f"{rng.uniform(0.01, 0.5):.3g}"
    if family == "chain":
        return f"chain:S={S},H={H},slip={slip}" if H >= S else None
    if family == "lock":
        return f"lock:{seeded},slip={slip}" if 3 <= S <= H + 1 else None
    if family == "fork":
        if S < 4 or H < 3:
            return None
        odds = f"rare={10 ** rng.uniform(-3, -0.3):.2g},split={rng.uniform(0.05, 0.95):.2g}"
        return f"fork:S={S},A={A},H={H},stage={rng.integers(1, H - 1)},{odds}"
    return f"garnet:{seeded}" if family == "garnet" else f"random:{seeded},alpha={_CONCENTRATIONS[family]}"


def take_census(request: Request, chosen: Sequence[RunClaim], count: int) -> list[ClaimCensus]:
    """One run on every model ranks them. Fresh runs then measure the tightest, so that luck does not flatter them."""
    algorithm = request.algorithm
    _, first = next(random_models(algorithm, request.seed, _SIZES_IN_PYTHON))
    in_python = any(runs_in_python(planned_case(request, claim, first)) for claim in chosen)
    drawn = list(islice(random_models(algorithm, request.seed, _SIZES_IN_PYTHON if in_python else _SIZES), count))

    def measure(claims: Sequence[RunClaim], models: Sequence[tuple[str, MDP]], runs: range) -> dict[str, list[Row]]:
        starts, rows = range(0, len(models), _MODELS_PER_TASK), defaultdict(list)
        tasks = [(request, tuple(claims), models[start : start + _MODELS_PER_TASK], runs, fine) for start in starts]
        done = spread(_measure, tasks, holds_interpreter=in_python)
        for claim, row in chain.from_iterable(track(done, f"Census of {algorithm.name}", len(tasks))):
            rows[claim].append(row)
        return rows

    fine: set[str] = set()  # the claims to play in fine batches, since coarse ones hide failures
    rows, by_name, found = measure(chosen, drawn, range(1)), {model[1].name: model for model in drawn}, []
    if not in_python:
        fine.update(id for id, own in rows.items() if any(map(_is_near_its_bound, own)))
        rows |= measure([a for a in chosen if a.id in fine], drawn if fine else [], range(1))
    for claim in (claim for claim in chosen if rows[claim.id]):
        id, fresh = claim.id, range(_FRESH, _FRESH + _RUNS_TO_RANK_AGAIN)
        candidates = [by_name[row.mdp] for row in _ranked(rows[id])[: 4 * _TIGHTEST]]
        tightest = _ranked(measure([claim], candidates, fresh)[id])[:_TIGHTEST]
        results: list[Result] = []
        for row in tightest[:_MOST_CHECKED]:
            if not results or (row.failures and results[-1].verdict != "refuted"):
                results += judge_model(request, [claim], by_name[row.mdp][1], _RECHECK)
        found.append(_summarise(algorithm.name, claim, rows[id], tightest, results))
    return found


def _is_near_its_bound(row: Row) -> bool:
    return (row.eta or 0) > thresholds.FINE_ETA and (row.failures > 0 or (row.slack or math.inf) < _NEAR)


def _ranked(rows: Sequence[Row]) -> list[Row]:
    """The most violated first, and then the least slack."""
    telling = (row for row in rows if row.failures or (row.slack is not None and not row.vacuous))
    return sorted(telling, key=lambda row: (-row.failures / row.runs, row.slack or 0))


def _measure(
    request: Request, chosen: Sequence[RunClaim], models: Sequence[tuple[str, MDP]], runs: range, fine: set[str]
) -> list[tuple[str, Row]]:
    found: list[tuple[str, Row]] = []
    for family, mdp in models:
        here, groups = replace(request, seed=derived_seed(request.seed, "census", mdp.name)), defaultdict(list)
        for case in (planned_case(here, claim, mdp) for claim in chosen):
            groups[case.settings, case.claim.length].append(case)
        for planned in groups.values():
            if cases := [case for case in _affordable(here, planned) if case.hypotheses_met]:
                is_fine = cases[0].claim.id in fine and cases[0].settings.eta is not None
                found += _play(
                    [at_eta(case, thresholds.FINE_ETA) for case in cases] if is_fine else cases, family, runs
                )
    return found


def _affordable(request: Request, cases: list[Case]) -> list[Case]:
    first = cases[0]
    if first.settings.engine == "exact":
        return fit(request, cases, _EXACT_WORK, _EXACT_WORK)[0]
    settings: dict[str, Any] = {"seed": request.seed, "work_limit": _BATCHED_WORK}
    if first.claim.length == "cost" and first.algorithm.stationary_only:  # pooled counts grow faster than η allows for
        settings["eta"] = thresholds.FINE_ETA
    if first.claim.length == "any" and first.settings.episodes and not (request.episodes or runs_in_python(first)):
        settings["episodes"] = _EPISODES
    return [case.but(**settings).with_own_delta() for case in cases]


class _Since(Struct):
    """The first episodes at which the error bound, and the optimistic value at the start, were below `trivial`."""

    trivial: float
    error_bound: float = math.inf
    upper: float = math.inf


@kernel
def _note_vacuity(since: _Since, run: Run) -> None:
    if run.out.error_bound < since.trivial:
        since.error_bound = min(since.error_bound, run.data.episodes)
    if run.out.upper[0, run.data.start] < since.trivial:
        since.upper = min(since.upper, run.data.episodes)


class _Vacuity(Monitor):
    kernel = staticmethod(_note_vacuity)

    def bind(self, simulation: Simulation) -> _Since:
        self.since = _Since(trivial=min(self.case.mdp.H, self.case.algorithm.total_reward or math.inf))
        return self.since

    def conclude(self, simulation: Simulation) -> Measurement:
        by_claim = {"value-error": self.since.error_bound, "optimism": self.since.upper}
        return Measurement(finding="satisfied", metrics=by_claim)


_VACUITY = RunClaim(id="vacuity", statement="", monitor=_Vacuity)


def _play(cases: list[Case], family: str, runs: range) -> Iterator[tuple[str, Row]]:
    timer = replace(cases[0], claim=_VACUITY)
    played = [play_run([*cases, timer], index, Detail.SLACK) for index in runs]
    for column, case in enumerate(cases):
        seen, has_coverage = [run[column] for run in played], _has_coverage(case.claim)
        slack, ends = _slack(case, seen)
        if has_coverage and any(m.finding == "violated" for m in seen):
            more = range(runs.stop, runs.stop + _RUNS_AFTER_A_VIOLATION)
            seen += [play_run([case], index, Detail.VERDICT)[0] for index in more]
        row = Row(
            mdp=case.mdp.name,
            family=family,
            **{size: getattr(case.mdp, size) for size in "SAH"},
            engine=case.settings.engine,
            eta=case.settings.eta,
            finding=seen[0].finding,
            runs=len(seen),
            failures=sum(m.finding == "violated" for m in seen) if has_coverage else 0,
            undecided=sum(m.finding == "undecided" for m in seen) if has_coverage else 0,
            slack=slack,
            slack_interval=ends,
            vacuous=not any(m.non_vacuous for m in seen),
            vacuous_until=_trivial_until(case) if case.claim.is_cost else played[0][-1].metrics.get(case.claim.id),
        )
        yield case.claim.id, row


def _slack(case: Case, runs: Sequence[Measurement]) -> tuple[float | None, tuple[float, float] | None]:
    """Geometric means over the runs. Batches inflate a cost by about η/2, so its slack is widened by η."""
    if not (slacks := [run.slack for run in runs if run.slack is not None]):
        return None, None
    low, high = (math.prod(ends) ** (1 / len(ends)) for ends in zip(*slacks, strict=True))
    excess = 1 + (case.settings.eta or 0) * case.claim.is_cost
    return high * math.sqrt(excess), (low, high * excess)


def _has_coverage(claim: RunClaim) -> bool:
    """Whether a single run can be said to violate it."""
    return claim.episodes == "all" and not claim.in_expectation and not claim.open_constant


def _trivial_until(case: Case) -> float | None:
    """The budget from which a regret bound is below the most that its episodes can lose."""
    if case.claim.id != "regret" or case.claim.open_constant or case.settings.episodes is None:
        return None

    def is_below(K: int) -> bool:
        return case.but(episodes=K).with_own_delta().bound < K * trivial_regret(case)

    return (*_GRID, math.inf)[bisect_left(_GRID, True, 3, key=is_below)]


def summarise_group(rows: Sequence[Row]) -> dict[str, Any]:
    """The fields of a `Group`."""
    slacks = np.array([(*row.slack_interval, row.slack) for row in rows if row.slack_interval and not row.vacuous])
    times = [row.vacuous_until for row in rows if row.vacuous_until is not None]
    quantiles = partial(np.quantile, method="lower", axis=0)
    return {
        "models": len(rows),
        "vacuous": sum(row.vacuous for row in rows),
        "vacuous_until": float(quantiles(times, 0.5)) if times else None,
        "slack_interval": quantiles(slacks[:, :2], 0.5).tolist() if len(slacks) else None,
        "slack_quantiles": quantiles(slacks[:, 2], _QUANTILES).tolist() if len(slacks) else None,
    }


def split_by(rows: Sequence[Row], *fields: str) -> dict[Any, list[Row]]:
    key = attrgetter(*fields)
    return {value: list(alike) for value, alike in groupby(sorted(rows, key=key), key)}


def _summarise(
    algorithm: str, claim: RunClaim, rows: list[Row], tightest: list[Row], results: list[Result]
) -> ClaimCensus:
    findings = Counter(row.finding for row in rows)
    fewest, most = findings["satisfied"], len(rows) - findings["violated"]
    shares = [1 - (row.failures + row.undecided) / row.runs for row in rows]
    coverage: dict[str, Any] = {
        "coverage": fewest / len(rows),
        "coverage_interval": (clopper_pearson(fewest, len(rows))[0], clopper_pearson(most, len(rows))[1]),
        "coverage_quantiles": np.quantile(shares, _QUANTILES, method="lower").tolist(),
    }
    return ClaimCensus(
        algorithm=algorithm,
        claim=claim.id,
        engine=rows[0].engine,
        eta=rows[0].eta,
        violated_on=sum(row.failures > 0 for row in rows),
        cells=tuple(Cell(S=S, H=H, **summarise_group(alike)) for (S, H), alike in split_by(rows, "S", "H").items()),
        families={family: Group(**summarise_group(alike)) for family, alike in split_by(rows, "family").items()},
        traits=common_traits(_ranked(rows)),
        tightest=tuple(tightest),
        results=tuple(results),
        rows=tuple(rows),
        **summarise_group(rows),
        **(coverage if _has_coverage(claim) else dict.fromkeys(coverage)),
    )


def common_traits(ranked: Sequence[Row]) -> tuple[Trait, ...]:
    """The families and sizes that the tightest twentieth has too often for chance, by a binomial test of each."""
    top, traits = ranked[: math.ceil(TIGHT_SHARE * len(ranked))], []
    for axis in ("family", "S", "A", "H"):
        for value, alike in split_by(ranked, axis).items():
            count, share = sum(getattr(row, axis) == value for row in top), len(alike) / len(ranked)
            if count and special.bdtrc(count - 1, len(top), share) < _TRAIT_LEVEL:
                traits.append(Trait(value if axis == "family" else f"{axis} = {value}", count / len(top), share))
    return tuple(sorted(traits, key=lambda trait: -trait.among_tightest))
