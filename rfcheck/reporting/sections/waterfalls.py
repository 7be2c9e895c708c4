"""Which step of a proof loses the slack: the factor by which each entry of a chain passes the one before."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from statistics import geometric_mean
from typing import TYPE_CHECKING, Any

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.algorithms.catalogue import built_ins
from rfcheck.algorithms.setting import fit_to_setting, spec_in_setting
from rfcheck.checking.chain_values import Entries, at_random_cases, at_the_end
from rfcheck.checking.lemmas.lemma_request import lemma_requests
from rfcheck.checking.lemmas.symbolic import on_numbers
from rfcheck.checking.lemmas.targets import Target, refuse_options, subject
from rfcheck.checking.stored import Record
from rfcheck.claims.case import Case
from rfcheck.claims.claim import quotient
from rfcheck.claims.known_claims import claims_made
from rfcheck.claims.proofs.slack_chains import CHAINS
from rfcheck.claims.run_claim import RunClaim
from rfcheck.engine.settings import checked_settings
from rfcheck.errors import InputError, whole_number
from rfcheck.mdp.model import MDP
from rfcheck.mdp.specs import resolve
from rfcheck.reporting import display
from rfcheck.reporting.document import Block, Canvas, Details, Figure, Paragraph, Table
from rfcheck.reporting.section import Scope, Section, SectionTask, over_all_models
from rfcheck.reporting.svg import number_ticks
from rfcheck.reporting.wording import NOTHING, number
from rfcheck.shadowing.fallback import falls_back

if TYPE_CHECKING:
    from rfcheck.reporting.report import Report

_MODELS = tuple(f"random:S={S},A=2,H={H},seed=0" for S, H in ((3, 3), (8, 3), (3, 8)))
_BATCHED_RUNS, _EXACT_RUNS, _CASES, _EPISODES, _ETA = 8, 2, 300, 200_000, 0.1


class Waterfall(Record):
    """`values[i]` is the bound after `steps[i]`; the first is the truth. Each is a geometric mean over the runs.

    For a chain over inputs, `algorithm` is its id, and `runs` counts its cases.
    """

    algorithm: str
    mdp: str
    sizes: tuple[int, int, int] | None  # (S, A, H)
    engine: str
    runs: int
    episodes: float
    steps: tuple[str, ...]
    values: tuple[float, ...]

    @property
    def factors(self) -> dict[str, float]:
        """What each step multiplies the bound by. Their product is the slack."""
        return {step: quotient(b, a) for step, (a, b) in zip(self.steps[1:], pairwise(self.values), strict=True)}

    @property
    def slack(self) -> float:
        return quotient(self.values[-1], self.values[0])

    @property
    def loosest(self) -> str:
        return max(self.factors, key=self.factors.__getitem__)

    def __repr__(self) -> str:
        factors = [NOTHING, *(f"×{number(factor)}" for factor in self.factors.values())]
        rows = list(zip(self.steps, map(number, self.values), factors, strict=True))
        return display.text([Table(("step", "value", "factor"), rows, _caption(self))])

    __str__ = __repr__

    def _repr_html_(self) -> str:
        return display.fragment([_figure(self)])


class Waterfalls(Record):
    waterfalls: tuple[Waterfall, ...]


@falls_back
def waterfall(
    algorithm: Target,
    mdp: MDP | str | None = None,
    *,
    epsilon: float = 0.1,
    delta: float = 0.1,
    episodes: int = _EPISODES,
    runs: int | None = None,
    seed: int = 0,
) -> Waterfall:
    """Show what each step of a chain multiplies its bound by: over the chain's inputs, or at the end of real runs.

    Parameters
    ----------
    algorithm : Claim or str
        A lemma that returns a dict of successive bounds. Or "ucbvi", for its regret; or "rf-express", "rf-pinsker" or
        "rf-joint", for their error bound at the stop.
    mdp : MDP or str, optional
        For a chain about a run: a model, or its SPEC. By default, a random one with (S, A, H) = (3, 2, 3).
    epsilon, delta : float
        UCB-VI's regret bound fixes δ = 1/(KH).
    episodes : int
        K, for an algorithm that does not stop by itself.
    runs : int, optional
        By default 8 batched runs, or 2 exact ones; or 300 random cases of the inputs.
    seed : int

    Returns
    -------
    Waterfall
        `factors` maps each step to what it multiplies the bound by, as a geometric mean. `slack` is their product, and
        `loosest` names the step with the largest. A run or case in which an entry is 0 or infinite is left out.

    Examples
    --------
    >>> import rfcheck
    >>> from rfcheck.lemmas import kl, l1, sqrt
    >>> @rfcheck.lemma
    ... def chain(p, q, f):
    ...     return {"error": abs((p - q) @ f), "Hölder": l1(p, q) / 2, "Pinsker": sqrt(kl(p, q) / 2)}
    >>> list(rfcheck.waterfall(chain).factors)
    ['Hölder', 'Pinsker']
    """
    found, own_claims = subject(algorithm)
    if isinstance(found, list):
        refuse_options(mdp=mdp)
        (request,) = lemma_requests([on_numbers(found[0])], delta, seed, 1.0)
        chains = list(at_random_cases(request, whole_number("runs", _CASES if runs is None else runs)))
        return _average(request.lemma.id, chains, mdp="its inputs", sizes=None, engine="random cases", episodes=0)
    chain = _built_in_chain(found) if own_claims is None else claims_made(found, own_claims)[0]
    model = resolve(spec_in_setting(found, _MODELS[0]) if mdp is None else mdp).with_fixed_start()
    model = model if mdp is not None else fit_to_setting(found, model) or model
    is_exact = chain.exact_only or not found.batchable
    options: dict[str, Any] = {"epsilon": epsilon, "delta": delta, "seed": seed, "eta": _ETA}
    options["episodes"] = None if found.stops else whole_number("episodes", episodes, 2)
    settings = checked_settings(found, model, engine="exact" if is_exact else "batched", **options)
    case = Case(found, chain, model, settings).with_own_delta()
    runs = whole_number("runs", (_EXACT_RUNS if is_exact else _BATCHED_RUNS) if runs is None else runs)
    ends, played = zip(*(at_the_end(case, index) for index in range(runs)), strict=True)
    where = {"mdp": model.name, "sizes": (model.S, model.A, model.H), "engine": settings.describe_engine()}
    return _average(found.name, ends, **where, episodes=geometric_mean(max(K, 1) for K in played))


def _built_in_chain(algorithm: Algorithm) -> RunClaim:
    if algorithm.name not in CHAINS or algorithm is not built_ins()[algorithm.name]:
        raise InputError(
            f"{algorithm.name} has no waterfall of its own, as {', '.join(CHAINS)} do. Write its proof as a lemma "
            "about a run that returns a dict of successive bounds, and pass that."
        )
    return CHAINS[algorithm.name][1]


def _average(name: str, chains: Sequence[Entries | None], **where: Any) -> Waterfall:
    """Geometric means keep the product of the factors equal to the slack."""
    if not (kept := [chain for chain in chains if chain is not None]):
        raise InputError(
            f"On {where['mdp']}, an entry of {name} is always 0 or infinite, so there is no slack to divide."
        )
    values = tuple(geometric_mean(chain[step] for chain in kept) for step in kept[0])
    return Waterfall(algorithm=name, runs=len(kept), steps=tuple(kept[0]), values=values, **where)


def tasks(scope: Scope) -> Iterator[SectionTask]:
    for name in scope.names:
        if name in CHAINS and name not in scope.variants:
            yield SectionTask(2, partial(_study, scope, name))


def _study(scope: Scope, name: str) -> Waterfalls:
    runs = math.ceil((_EXACT_RUNS if CHAINS[name][1].exact_only else _BATCHED_RUNS) * min(scope.effort, 4))
    episodes = int(_EPISODES * max(scope.effort, 1))  # after fewer, the bound is vacuous
    found = (
        waterfall(name, spec, delta=scope.delta, episodes=episodes, runs=runs, seed=scope.seed) for spec in _MODELS
    )
    return Waterfalls(waterfalls=tuple(found))


def _of(report: "Report", algorithm: str) -> list[Waterfall]:
    record = report.record("waterfalls", Waterfalls)
    return [found for found in record.waterfalls if found.algorithm == algorithm] if record else []


def cell(report: "Report", algorithm: str, claim: str) -> str:
    """The loosest step of a claim's proof, with its factor."""
    series = _of(report, algorithm) if algorithm in CHAINS and CHAINS[algorithm][0] == claim else []
    return f"{series[0].loosest} (×{number(series[0].factors[series[0].loosest], 2)})" if series else NOTHING


def blocks(report: "Report") -> Iterator[Block]:
    if found := [series for algorithm in report.in_depth if (series := _of(report, algorithm.name))]:
        yield Paragraph(
            "Each bound is rebuilt from the true value, one step of its proof at a time, on the data of real runs. "
            "The steps' factors multiply to the slack."
        )
        yield from (_figure(series[0]) for series in found)
        yield Details("The factors at other sizes (S, A, H)", list(map(_factor_table, found)))


def _caption(found: Waterfall) -> str:
    after = (
        f"after {number(found.episodes)} episodes ({found.engine})" if found.sizes else f"at {found.runs} random cases"
    )
    return f"The bound of {found.algorithm} on {found.mdp}, {after}. Its slack is {number(found.slack)}."


def _figure(found: Waterfall) -> Figure:
    height = 0.7 + 0.22 * len(found.steps)
    return Figure(f"waterfall-{found.algorithm}", _caption(found), partial(_draw_steps, found), height)


def _draw_steps(waterfall: Waterfall, canvas: Canvas) -> None:
    axes, values = canvas.subplots(), waterfall.values
    axes.plot(values[0], 0, "o", color="C6")
    for row, (before, (step, factor)) in enumerate(zip(values, waterfall.factors.items(), strict=False), start=1):
        colour = "C1" if step == waterfall.loosest else "C0" if factor > 0.99 else "C2"
        axes.barh(row, values[row] - before, left=before, height=0.6, color=colour, edgecolor=colour)
        right = max(before, values[row])
        axes.annotate(f"×{number(factor)}", (right, row), (4, 0), textcoords="offset points", va="center")
    axes.set(xscale="log", xlim=(min(values) / 1.3, max(values) * 1.8), xlabel="the bound after each step")
    number_ticks(axes.xaxis)
    axes.set_yticks(range(len(values)), [step.replace("^π", "(π)") for step in waterfall.steps])
    axes.invert_yaxis()


def _factor_table(series: Sequence[Waterfall]) -> Table:
    rows = [(step, *(number(waterfall.factors[step]) for waterfall in series)) for step in series[0].factors]
    rows.append(("slack", *(number(waterfall.slack) for waterfall in series)))
    return Table((series[0].algorithm, *(str(waterfall.sizes) for waterfall in series)), rows)


SECTIONS = (
    Section(
        id="waterfalls",
        title="Which step loses the slack",
        position=25,
        tasks=tasks,
        blocks=blocks,
        by_default=over_all_models,
    ),
)
