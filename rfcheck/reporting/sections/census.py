"""A census: each headline claim on many random models, to show where its bound is tight and where it is vacuous."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from pydantic import Field
from scipy import special

from rfcheck.algorithms.algorithm import Algorithm, Guarantee
from rfcheck.checking.fitting import Allowance, fit, planned_case
from rfcheck.checking.panel import Budget, judge_model
from rfcheck.checking.request import SECOND, Request, changed, with_own_delta
from rfcheck.checking.results import Result
from rfcheck.checking.setting import fit_to_setting
from rfcheck.checking.statistics import clopper_pearson
from rfcheck.checking.stored import Record
from rfcheck.checking.trials import runs_in_python, trial
from rfcheck.claims.catalogue import Assertion, assertions
from rfcheck.claims.claim import Case, Claim, Detail, Measurement, Monitor
from rfcheck.engine.executor import spread
from rfcheck.engine.simulation import Simulation
from rfcheck.mdp.model import MDP
from rfcheck.mdp.specs import resolve
from rfcheck.native.streams import derived_seed
from rfcheck.progress import track
from rfcheck.reporting import display
from rfcheck.reporting.document import Block, Canvas, Details, Figure, Items, Paragraph, Table
from rfcheck.reporting.phrases import RESULT_COLUMNS, counted, engines, headline_claims, listed, result_cells
from rfcheck.reporting.section import Fields, Scope, Section, Task, over_all_models
from rfcheck.reporting.svg import COLOURS, label, number_ticks
from rfcheck.reporting.wording import NOTHING, number

if TYPE_CHECKING:
    import pandas


MODELS, _LEAST_MODELS = 1000, 20
# Each size with its weight. Large models are dear, so they are drawn less often.
_SIZES, _ACTIONS = {2: 3, 3: 3, 5: 2, 8: 1}, {2: 4, 3: 2, 4: 1}
_SIZES_IN_PYTHON = {2: 2, 3: 1}
FAMILIES = ("dense", "peaked", "flat", "garnet", "chain", "lock", "fork")
_CONCENTRATIONS = {"dense": 1, "peaked": 0.1, "flat": 10}
_RUNS, _RUNS_AFTER_A_VIOLATION = 2, 14
_EPISODES = 10**9
_ETA_OF_A_COST, _ETA_OF_A_POOLED_COST = 0.1, 0.03
_BATCHED_WORK, _EXACT_WORK = 0.2 * SECOND, 0.02 * SECOND  # for one run
_TIGHTEST, _TIGHT_SHARE, _TRAIT_LEVEL = 3, 0.05, 1e-3
_RECHECK = Budget(0.05 * SECOND, 1 * SECOND)
_QUANTILES = (0.0, 0.1, 0.5, 0.9, 1.0)
_GRID = tuple(sorted({round(2 ** (step / 2)) for step in range(106)}))
_MODELS_PER_TASK = 25


class Row(NamedTuple):
    """One claim on one model."""

    mdp: str
    family: str
    S: int
    A: int
    H: int
    runs: int
    failures: int
    undecided: int
    first_failures: int  # with those undecided, among the runs that every model gets
    first_runs: int
    slack_low: float | None  # the ends of its bracket, as geometric means over the runs
    slack: float | None
    vacuous: bool
    vacuous_until: float | None  # ∞ if to the end of the run; None for a claim that has no trivial bound
    engine: str
    eta: float | None


class Group(Record):
    """Some of the models. Slack is that of the errors attained; where a bracket is open, the true one may be less."""

    models: int
    vacuous: int  # models on which the bound never fell below the trivial one
    vacuous_until: float | None  # the median number of episodes
    slack_interval: tuple[float, float] | None  # the medians of both ends of the brackets
    slack_quantiles: tuple[float, ...] | None  # least, 10%, median, 90%, most


class Cell(Group):
    S: int
    H: int


class Marginal(Record):
    """The median slack of the models that share one size, or one family."""

    algorithm: str
    claim: str
    axis: str
    value: float | str
    mdp: str | None = None  # where it is of one model alone
    engine: str | None
    eta: float | None
    runs: int
    failures: int | None
    slack_interval: tuple[float, float] | None


class Trait(NamedTuple):
    """Something that is commoner among the tightest models than chance allows."""

    trait: str
    among_tightest: float
    among_all: float


class ClaimCensus(Group):
    algorithm: str
    claim: str
    engine: str
    eta: float | None
    runs: int
    coverage: float | None  # over the first runs of all models; None for a claim in expectation
    coverage_interval: tuple[float, float] | None  # 99%
    coverage_quantiles: tuple[float, ...] | None  # over models
    violated_on: int  # models with a run that violated it
    cells: tuple[Cell, ...]
    families: dict[str, Group]
    traits: tuple[Trait, ...]
    tightest: tuple[Result, ...]  # checked on fresh runs; each `mdp` is a SPEC
    rows: tuple[Row, ...] = Field(default=(), exclude=True, repr=False)


class Census(Record):
    """What `rfcheck.census` returns. Index it by a claim's id."""

    format: Literal["rfcheck-census"] = "rfcheck-census"
    format_version: int = 1
    claims: tuple[ClaimCensus, ...]

    def __getitem__(self, claim: str) -> ClaimCensus:
        return {found.claim: found for found in self.claims}[claim]

    def __repr__(self) -> str:
        return display.text(self.blocks())

    __str__ = __repr__

    def _repr_html_(self) -> str:
        return display.fragment(self.blocks())

    def blocks(self) -> Iterator[Block]:
        return _blocks(self.claims)

    def to_frame(self) -> "pandas.DataFrame":
        """One row for each claim and model."""
        import pandas

        rows = ({"algorithm": c.algorithm, "claim": c.claim, **row._asdict()} for c in self.claims for row in c.rows)
        return pandas.DataFrame(rows)


def random_models(algorithm: Algorithm, seed: int, sizes: dict[int, int]) -> Iterator[tuple[str, MDP]]:
    """Distinct models in the algorithm's setting, without end, each with its family. Their names are SPECs."""
    rng, seen = np.random.default_rng(derived_seed(seed, "census")), set()
    while True:
        family = FAMILIES[rng.integers(len(FAMILIES))]
        S, A, H = (rng.choice(np.repeat(list(w), list(w.values()))) for w in (sizes, _ACTIONS, sizes))
        spec = _spec(family, S, A, H, algorithm.stationary_only, rng)
        if spec is not None and spec not in seen and (mdp := fit_to_setting(algorithm, resolve(spec))) is not None:
            seen.add(spec)
            yield family, mdp


def _spec(family: str, S: int, A: int, H: int, stationary: bool, rng: np.random.Generator) -> str | None:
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
    spec = f"garnet:{seeded}" if family == "garnet" else f"random:{seeded},alpha={_CONCENTRATIONS[family]}"
    return spec + ",stationary=true" * stationary


def surveyable(algorithm: Algorithm, claims: Sequence[Any] | None = None) -> list[Assertion]:
    """Of these claims, or of the headline ones, those that speak of runs on any model."""
    ids = claims if claims is not None else headline_claims(algorithm)
    chosen = assertions(algorithm, ids) if ids or claims is not None else []
    return [a for a in chosen if a.claim.monitor and not (a.claim.models or a.claim.draw or a.claim.prior)]


def take_census(request: Request, chosen: Sequence[Assertion], models: int | None = None) -> list[ClaimCensus]:
    """A few runs on every model rank them. Fresh runs then judge the tightest, so that luck does not flatter them."""
    algorithm, count = request.algorithm, models or max(round(MODELS * request.effort), _LEAST_MODELS)
    _, first = next(random_models(algorithm, request.seed, _SIZES_IN_PYTHON))
    in_python = runs_in_python(planned_case(request, chosen[0], first))
    drawn = list(islice(random_models(algorithm, request.seed, _SIZES_IN_PYTHON if in_python else _SIZES), count))
    runs, starts = 1 if in_python else _RUNS, range(0, count, _MODELS_PER_TASK)
    tasks = [(request, tuple(chosen), drawn[start : start + _MODELS_PER_TASK], runs) for start in starts]
    rows: dict[str, list[Row]] = defaultdict(list)
    for found in track(spread(_measure, tasks, holds_interpreter=in_python), f"Census of {algorithm.name}", len(tasks)):
        for claim, row in found:
            rows[claim].append(row)
    by_name = {mdp.name: mdp for _, mdp in drawn}
    return [_summarise(request, a, rows[a.claim.id], by_name) for a in chosen if rows[a.claim.id]]


def _measure(
    request: Request, chosen: Sequence[Assertion], models: Sequence[tuple[str, MDP]], runs: int
) -> list[tuple[str, Row]]:
    found: list[tuple[str, Row]] = []
    for family, mdp in models:
        here, groups = replace(request, seed=derived_seed(request.seed, "census", mdp.name)), defaultdict(list)
        for case in (planned_case(here, assertion, mdp) for assertion in chosen):
            groups[case.settings, case.claim.length].append(case)
        for planned in groups.values():
            if cases := [case for case in _affordable(here, planned) if case.hypotheses_met]:
                found += _play(cases, family, 1 if cases[0].claim.length == "cost" else runs)
    return found


def _affordable(request: Request, cases: list[Case]) -> list[Case]:
    first = cases[0]
    if first.settings.engine == "exact":
        return fit(request, cases, Allowance(_EXACT_WORK, _EXACT_WORK))[0]
    settings: dict[str, Any] = {"seed": request.seed, "work_limit": _BATCHED_WORK}
    if first.claim.length == "cost":  # coarse batches overstate a regret, and most where counts are pooled
        settings["eta"] = _ETA_OF_A_POOLED_COST if first.algorithm.stationary_only else _ETA_OF_A_COST
    elif first.settings.episodes and request.episodes is None and not runs_in_python(first):
        settings["episodes"] = _EPISODES
    return [with_own_delta(changed(case, **settings)) for case in cases]


class _Vacuity(Monitor):
    """Notes about when each bound at the start first falls below H."""

    def __init__(self, case: Case, detail: Detail) -> None:
        super().__init__(case, detail)
        self.pauses, self.since = _GRID, dict[str, float]()

    def pause(self, simulation: Simulation) -> None:
        out, outputs = simulation.out, self.case.algorithm.outputs
        if "error_bound" in outputs and out.error_bound < self.case.mdp.H:
            self.since.setdefault("value-error", simulation.data.episodes)
        if "upper" in outputs and out.upper[0, simulation.data.start] < self.case.mdp.H:
            self.since.setdefault("optimism", simulation.data.episodes)

    def conclude(self, simulation: Simulation) -> Measurement:
        self.pause(simulation)
        return Measurement(finding="satisfied", metrics={"value-error": math.inf, "optimism": math.inf, **self.since})


_VACUITY = Claim(id="vacuity", statement="", source="", monitor=_Vacuity)


def _play(cases: list[Case], family: str, runs: int) -> Iterator[tuple[str, Row]]:
    timer = replace(cases[0], claim=_VACUITY, guarantee=Guarantee(_VACUITY.id))
    *first, timed = trial([*cases, timer], 0, Detail.SLACK).measurements
    played = [first, *(trial(cases, index, Detail.SLACK).measurements for index in range(1, runs))]
    for column, case in enumerate(cases):
        seen = [run[column] for run in played]
        unkept = sum(m.finding != "satisfied" for m in seen)
        slacks = np.array([m.slack for m in seen if m.slack is not None]).reshape(-1, 2)
        low, high = (slacks.prod(axis=0) ** (1 / len(slacks))).tolist() if len(slacks) else (None, None)
        vacuous = not any(m.informative for m in seen)
        if _has_coverage(case.claim, case.guarantee) and any(m.finding == "violated" for m in seen):
            more = range(runs, runs * (1 + _RUNS_AFTER_A_VIOLATION // _RUNS))
            seen += [trial([case], index, Detail.VERDICT).measurements[0] for index in more]
        failures, undecided = (sum(m.finding == kind for m in seen) for kind in ("violated", "undecided"))
        until = _trivial_until(case) if case.claim.id == "regret" else timed.metrics.get(case.claim.id)
        model, settings = (case.mdp.name, family, case.mdp.S, case.mdp.A, case.mdp.H), case.settings
        counts = len(seen), failures, undecided, unkept, runs
        yield case.claim.id, Row(*model, *counts, low, high, vacuous, until, settings.engine, settings.eta)


def _has_coverage(claim: Claim, guarantee: Guarantee) -> bool:
    """Whether a single run can be said to violate it."""
    is_uniform = (guarantee.episodes or claim.episodes) == "all"
    return is_uniform and not (claim.in_expectation or guarantee.in_expectation or guarantee.open_constant)


def _trivial_until(case: Case) -> float | None:
    """The budget from which a regret bound is below K·H."""
    if case.guarantee.open_constant or case.settings.episodes is None:
        return None
    return next((K for K in _GRID[3:] if with_own_delta(changed(case, episodes=K)).bound < K * case.mdp.H), math.inf)


def _group(rows: Sequence[Row]) -> dict[str, Any]:
    """The fields of a `Group`."""
    slacks = np.array([(row.slack_low, row.slack) for row in rows if row.slack is not None and not row.vacuous])
    times = [row.vacuous_until for row in rows if row.vacuous_until is not None]
    quantiles = partial(np.quantile, method="lower", axis=0)
    return {
        "models": len(rows),
        "vacuous": sum(row.vacuous for row in rows),
        "vacuous_until": float(quantiles(times, 0.5)) if times else None,
        "slack_interval": quantiles(slacks, 0.5).tolist() if len(slacks) else None,
        "slack_quantiles": quantiles(slacks[:, 1], _QUANTILES).tolist() if len(slacks) else None,
    }


def _split(rows: Sequence[Row], key: Callable[[Row], Any]) -> dict[Any, list[Row]]:
    return {value: [row for row in rows if key(row) == value] for value in sorted(set(map(key, rows)))}


def _summarise(request: Request, assertion: Assertion, rows: list[Row], models: dict[str, MDP]) -> ClaimCensus:
    has_coverage = _has_coverage(assertion.claim, assertion.guarantee)
    ranked = sorted(
        (row for row in rows if row.slack is not None and not row.vacuous),
        key=lambda row: (-row.failures / row.runs * has_coverage, row.slack),
    )
    tightest = []
    for row in ranked[:_TIGHTEST]:
        tightest += judge_model(request, [assertion], models[row.mdp], _RECHECK)
    runs = sum(row.first_runs for row in rows)
    kept = runs - sum(row.first_failures for row in rows)
    undecided = sum(min(row.undecided, row.first_failures) for row in rows)
    shares = [1 - (row.failures + row.undecided) / row.runs for row in rows]
    coverage = {
        "coverage": kept / runs,
        "coverage_interval": (clopper_pearson(kept, runs)[0], clopper_pearson(kept + undecided, runs)[1]),
        "coverage_quantiles": np.quantile(shares, _QUANTILES, method="lower").tolist(),
    }
    return ClaimCensus(
        algorithm=request.algorithm.name,
        claim=assertion.claim.id,
        engine=rows[0].engine,
        eta=rows[0].eta,
        runs=runs,
        violated_on=sum(row.failures > 0 for row in rows) * has_coverage,
        cells=tuple(Cell(S=S, H=H, **_group(part)) for (S, H), part in _split(rows, lambda r: (r.S, r.H)).items()),
        families={family: Group(**_group(part)) for family, part in _split(rows, lambda row: row.family).items()},
        traits=common_traits(ranked),
        tightest=tuple(tightest),
        rows=tuple(rows),
        **_group(rows),
        **(coverage if has_coverage else dict.fromkeys(coverage)),
    )


def common_traits(ranked: Sequence[Row]) -> tuple[Trait, ...]:
    """The families and sizes that the tightest twentieth has too often for chance, by a binomial test of each."""
    top, traits = ranked[: math.ceil(_TIGHT_SHARE * len(ranked))], []
    for axis in ("family", "S", "A", "H"):
        for value, alike in _split(ranked, lambda row: getattr(row, axis)).items():  # noqa: B023 (used at once)
            count, share = sum(getattr(row, axis) == value for row in top), len(alike) / len(ranked)
            if count and special.bdtrc(count - 1, len(top), share) < _TRAIT_LEVEL:
                traits.append(Trait(value if axis == "family" else f"{axis} = {value}", count / len(top), share))
    return tuple(sorted(traits, key=lambda trait: -trait.among_tightest))


def evidence(found: ClaimCensus, verdict: str) -> list[Result]:
    """Its tightest models that have this verdict."""
    return [result for result in found.tightest if result.verdict == verdict]


def tasks(scope: Scope) -> Iterator[Task]:
    for algorithm in scope.algorithms:
        if surveyable(algorithm):
            yield Task(8, partial(_study, scope, algorithm.name))


def _study(scope: Scope, name: str) -> Fields:
    request = scope.request(name, seed=derived_seed(scope.seed, "census"))
    found = take_census(request, surveyable(request.algorithm))
    refuted = [result.but(found_by="search") for one in found for result in evidence(one, "refuted")[:1]]
    marginals = [marginal for one in found for marginal in _marginals(one)]
    return {"census": [one.model_copy(update={"rows": ()}) for one in found], "sweeps": marginals, "results": refuted}


def _marginals(found: ClaimCensus) -> Iterator[Marginal]:
    for axis in ("S", "A", "H", "family"):
        for value, rows in _split(found.rows, lambda row: getattr(row, axis)).items():  # noqa: B023 (used at once)
            yield Marginal(
                algorithm=found.algorithm,
                claim=found.claim,
                axis=axis,
                value=value,
                engine=found.engine,
                eta=found.eta,
                runs=sum(row.runs for row in rows),
                failures=None if found.coverage is None else sum(row.failures for row in rows),
                slack_interval=_group(rows)["slack_interval"],
            )


def _blocks(found: Sequence[ClaimCensus]) -> Iterator[Block]:
    if not found:
        return
    cells = [cell for one in found for cell in one.cells]
    yield Paragraph(
        f"Each claim was played on {counted(max(one.models for one in found), 'random model')} of up to "
        f"{max(cell.S for cell in cells)} states, {max(_ACTIONS)} actions and {max(cell.H for cell in cells)} stages, "
        f"on {engines(found)}. The tightest were then checked on fresh runs."
    )
    columns = ("algorithm", "claim", "models", "coverage [99%]", "least coverage", "slack: 10%", "median", "90%")
    caption = (
        "Coverage is over all models together, and the least is one model's, from a few runs. Slack is that of the "
        "largest error found. The last column is the median number of episodes for which the bound is trivial."
    )
    yield Table((*columns, "vacuous on", "vacuous until"), [_table_row(one) for one in found], caption)
    if lines := [_in_common(one) for one in found if one.traits]:
        yield Items(lines)
    if measured := [one for one in found if one.slack_quantiles]:
        sentence = "Slack by family. A dot is the median, a bar covers 80% of the models, and a line all of them."
        yield Figure("census-families", sentence, partial(_draw_families, measured), 0.3 + 1.75 * _rows(measured))
        sentence = "Median slack by states and horizon. Darker is tighter, and a dash has no non-vacuous model."
        yield Figure("census-slack", sentence, partial(_draw_maps, measured, _median), 1.85 * _rows(measured))
    if timed := [one for one in found if one.vacuous_until is not None]:
        sentence = "Where each bound is vacuous: the median number of episodes before it falls below the trivial one."
        yield Figure("census-vacuous", sentence, partial(_draw_maps, timed, _until), 1.85 * _rows(timed))
    if rows := [(r.algorithm, r.claim, *result_cells(r)) for one in found for r in one.tightest]:
        caption = "Each model's name is a SPEC: rfcheck check ALGORITHM --mdp SPEC."
        yield Details("The tightest models", [Table(("algorithm", "claim", *RESULT_COLUMNS), rows, caption)])


def _table_row(found: ClaimCensus) -> tuple[str, ...]:
    coverage = least = NOTHING
    if found.coverage_interval and found.coverage_quantiles:
        low, high = math.floor(found.coverage_interval[0] * 1000), math.ceil(found.coverage_interval[1] * 1000)
        coverage, least = (
            f"{number(found.coverage, 4)} [{low / 1000:g}, {high / 1000:g}]",
            number(found.coverage_quantiles[0]),
        )
    slacks = map(number, found.slack_quantiles[1:4]) if found.slack_quantiles else [NOTHING] * 3
    vacuity = f"{found.vacuous:,}", number(found.vacuous_until, 2)
    return found.algorithm, found.claim, f"{found.models:,}", coverage, least, *slacks, *vacuity


def _in_common(found: ClaimCensus) -> str:
    shares = (
        f"{t.among_tightest:.0%} {'have' if '=' in t.trait else 'are'} {t.trait} ({t.among_all:.0%} of all)"
        for t in found.traits[:3]
    )
    return f"Of the tightest {_TIGHT_SHARE:.0%} for {found.claim} of {found.algorithm}, {listed(shares)}."


def _rows(found: Sequence[ClaimCensus]) -> int:
    return math.ceil(len(found) / 4)


def _panels(found: Sequence[ClaimCensus], canvas: Canvas) -> Iterator[tuple[Any, ClaimCensus]]:
    for place, one in enumerate(found, start=1):
        axes = canvas.add_subplot(_rows(found), min(max(len(found), 3), 4), place)
        axes.set_title(f"{label(one.algorithm)}: {label(one.claim)}", size=8.5)
        axes.tick_params(labelsize=8)
        yield axes, one


def _draw_families(found: Sequence[ClaimCensus], canvas: Canvas) -> None:
    families = [family for family in FAMILIES if any(family in one.families for one in found)]
    for place, (axes, one) in enumerate(_panels(found, canvas)):
        for family, group in one.families.items():
            if (ends := group.slack_quantiles) and 0 < ends[1] <= ends[-2] < math.inf:
                row = families.index(family)
                axes.plot([ends[0] or ends[1], ends[-1]], [row] * 2, color=COLOURS[0], linewidth=0.7)
                axes.plot([ends[1], ends[3]], [row] * 2, color=COLOURS[5], linewidth=5, solid_capstyle="butt")
                axes.plot(ends[2], row, "o", color=COLOURS[0])
        axes.set(xscale="log", ylim=(len(families) - 0.5, -0.5))
        axes.set_yticks(range(len(families)), families if place % 4 == 0 else [""] * len(families))
        number_ticks(axes.xaxis, 3)


def _median(cell: Cell) -> float | None:
    return cell.slack_quantiles[2] if cell.slack_quantiles else None


def _until(cell: Cell) -> float | None:
    return cell.vacuous_until


def _draw_maps(found: Sequence[ClaimCensus], value: Callable[[Cell], float | None], canvas: Canvas) -> None:
    for axes, one in _panels(found, canvas):
        states, horizons = (sorted({getattr(cell, size) for cell in one.cells}) for size in "SH")
        values = {(states.index(cell.S), horizons.index(cell.H)): value(cell) for cell in one.cells}
        logs = np.full((len(states), len(horizons)), np.nan)
        for place, shown in values.items():
            logs[place] = math.log(shown) if shown and math.isfinite(shown) else np.nan
        low, high = (np.nanmin(logs), np.nanmax(logs)) if np.isfinite(logs).any() else (0, 0)
        shades = (logs - low if value is _until else high - logs) / max(high - low, 0.5)
        edges = (np.arange(len(sizes) + 1) - 0.5 for sizes in (horizons, states))
        axes.pcolor(*edges, shades, cmap="Oranges" if value is _until else "Blues", vmin=-0.1, vmax=1.2, ec="w")
        for (row, column), shown in values.items():
            colour = "w" if shades[row, column] > 0.65 else "k"
            axes.text(column, row, number(shown, 2), ha="center", va="center", size=6.5, color=colour)
        axes.set_xticks(range(len(horizons)), [f"H={H}" for H in horizons])
        axes.set_yticks(range(len(states)), [f"S={S}" for S in states])
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)


SECTIONS = (
    Section(
        id="census",
        title="A census of random models",
        position=10,
        tasks=tasks,
        blocks=lambda report: _blocks(report.census),
        by_default=over_all_models,
    ),
)
