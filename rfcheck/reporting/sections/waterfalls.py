"""Which step of a proof loses the slack: each bound, rebuilt from the true value on the data of real runs."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import pairwise
from statistics import geometric_mean
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from rfcheck.algorithms import ucbvi
from rfcheck.algorithms.catalogue import built_ins
from rfcheck.algorithms.state import estimate
from rfcheck.arrays import Floats, Ints
from rfcheck.checking.stored import Record
from rfcheck.claims.claim import quotient
from rfcheck.claims.proofs import recursions as published
from rfcheck.claims.proofs.ucbvi_regret import lecture_log, regret_as_proved
from rfcheck.engine.settings import Settings, checked_settings
from rfcheck.engine.simulation import Simulation
from rfcheck.engine.true_model import Run, count_of, row_of
from rfcheck.errors import InputError, unknown, whole_number
from rfcheck.jit import kernel
from rfcheck.lemmas.arithmetic import kl, l1, mean, variance
from rfcheck.lemmas.dense_passes import along, following, occupancy, policy_values
from rfcheck.mdp.model import MDP
from rfcheck.mdp.specs import resolve
from rfcheck.mdp.successors import to_dense
from rfcheck.native.structs import Floats2, Struct
from rfcheck.oracles.value_error import worst_value_error
from rfcheck.reporting import display
from rfcheck.reporting.document import Block, Canvas, Details, Figure, Paragraph, Table
from rfcheck.reporting.section import Scope, Section, SectionTask, over_all_models
from rfcheck.reporting.svg import number_ticks
from rfcheck.reporting.wording import NOTHING, number
from rfcheck.shadowing.fallback import falls_back

if TYPE_CHECKING:
    from rfcheck.reporting.report import Report

CLAIMS = {"ucbvi": "regret", "rf-express": "value-error", "rf-pinsker": "value-error"}  # those with a waterfall
_MODELS = tuple(f"random:S={S},A=2,H={H},seed=0" for S, H in ((3, 3), (8, 3), (3, 8)))
_ERROR_RUNS, _REGRET_RUNS, _EPISODES = 8, 2, 200_000
_ETA, _ORACLE_EFFORT = 0.1, 0.01


class Waterfall(Record):
    """`values[i]` is the bound after `steps[i]`; the first is the truth. Each is a geometric mean over the runs."""

    algorithm: str
    mdp: str
    sizes: tuple[int, int, int]  # (S, A, H)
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

    def _repr_html_(self) -> str:
        return display.fragment([_figure(self)])


class Waterfalls(Record):
    waterfalls: tuple[Waterfall, ...]


class Stop(NamedTuple):
    """A run at its stop, with the policy and reward on which its estimate errs most."""

    P: Floats
    P_hat: Floats
    counts: Floats
    policy: Ints
    r: Floats
    start: int
    delta: float

    @property
    def error(self) -> float:
        return published.errors(self.P, self.P_hat, self.r, self.policy)[1][0, self.start]

    def by_stage(self, terms: Any) -> Floats:
        """Ê^π[terms] at each stage. A pair that the policy does not reach adds nothing, whatever its term."""
        d_hat = occupancy(self.P_hat, self.policy, self.start)
        return mean(d_hat, np.where(d_hat > 0, along(terms, self.policy), 0.0))


def express_chain(stop: Stop) -> dict[str, float]:
    P, P_hat, counts, policy, r, start, delta = stop
    tables, H = published.Express(P_hat, counts, delta), len(P)
    V, V_hat = (following(policy_values(kernel, r, policy)) for kernel in (P, P_hat))

    def transported(alpha: Floats) -> float:
        with np.errstate(invalid="ignore"):  # 0·∞ at an unvisited pair
            terms = np.sqrt(2 * variance(P, V) * alpha) + 2 / 3 * H * alpha
        return stop.by_stage(np.where(np.isfinite(alpha), terms, H)).sum()

    own_W, root_of_B = tables.W(policy)[1][0, start], math.sqrt(stop.by_stage(tables.B).sum())
    return {
        "worst error": stop.error,
        "triangle inequality": stop.by_stage(abs(mean(P_hat - P, V))).sum(),
        "Bernstein transport": transported(kl(P_hat, P)),
        "KL ≤ β(n)/n": transported(tables.radius),
        "one-step bound": tables.Z(r, policy)[1][0, start],
        "split into Y and W": tables.Y(r, policy)[1][0, start] + own_W,
        "growth ≤ e, Cauchy–Schwarz": (
            3 * math.e * math.sqrt(stop.by_stage(variance(P_hat, V_hat)).sum()) / H * root_of_B + own_W
        ),
        "total variance ≤ H²": 3 * math.e * root_of_B + own_W,
        "Σ B ≤ W^π": published.express_bound(own_W),
        "W^π ≤ W": published.express_bound(tables.W()[1][0, start]),
    }


def pinsker_chain(stop: Stop) -> dict[str, float]:
    P, P_hat, counts, policy, _, start, delta = stop
    d, d_hat = (occupancy(kernel, policy, start) for kernel in (P, P_hat))

    def bound(divergences: Floats) -> float:
        return published.pinsker_bound(stop.by_stage(divergences)[:-1].sum(), len(P))

    return {
        "worst error": stop.error,
        "sum of total variations": l1(d_hat, d).sum() / 2,
        "Pinsker": np.sqrt(kl(d_hat, d) / 2).sum(),
        "stage KL ≤ path KL": bound(kl(P_hat, P)),
        "KL ≤ β(n)/n": bound(published.pinsker_radius(counts, delta)),
        "maximum over policies": published.pinsker_bound(published.pinsker_U(P_hat, counts, delta, start), len(P)),
    }


CHAINS: dict[str, Callable[[Stop], dict[str, float]]] = {"rf-express": express_chain, "rf-pinsker": pinsker_chain}


def stop_of(simulation: Simulation, mdp: MDP) -> Stop:
    """Plays the run to its end."""
    simulation.advance()
    data = simulation.data
    worst = worst_value_error(mdp, estimate(data), effort=_ORACLE_EFFORT)
    P_hat = to_dense(estimate(data))
    return Stop(mdp.transitions, P_hat, data.visits, worst.policy, worst.reward, data.start, data.delta)


class Sums(Struct):
    """Over episodes and stages, under each policy's true occupancy."""

    states: Floats2
    root_of_L: float
    regret: float = 0.0
    excess: float = 0.0  # V̂ − V* at the start
    bonuses: float = 0.0
    shifts: float = 0.0  # (p̂ − p)·V̂′
    distances: float = 0.0  # ‖p̂ − p‖₁


@kernel
def monitor(sums: Sums, run: Run) -> None:
    if run.batch == 0:
        return
    true_model, upper = run.true_model, run.out.upper
    sums.excess += upper[0, true_model.start] - true_model.optimal[0, true_model.start]
    sums.states[0, true_model.start] = 1.0
    for h in range(true_model.H):
        for s in range(true_model.S):
            d, sums.states[h, s] = sums.states[h, s], 0.0
            if d == 0:
                continue
            a = run.out.policy[h, s]
            n, row = max(run.data.visits[h, s, a], 1.0), row_of(true_model, h, s, a)
            sums.regret += d * (true_model.optimal[h, s] - true_model.optimal_q[h, s, a])
            sums.bonuses += d * true_model.H * sums.root_of_L / math.sqrt(n)
            for entry in range(true_model.offsets[row], true_model.offsets[row + 1]):
                p, following = true_model.probabilities[entry], true_model.states[entry]
                gap = count_of(run, h, s, a, entry) / n - p
                sums.shifts += d * gap * upper[h + 1, following]
                sums.distances += d * abs(gap)
                if h < true_model.H - 1:
                    sums.states[h + 1, following] += d * p


def regret_chain(mdp: MDP, settings: Settings, index: int) -> dict[str, float]:
    """One run's chain. An unvisited pair has the zero row, and the bonus of one visit."""
    c = settings.context(mdp)
    L = lecture_log(c)
    sums = Sums(states=np.zeros((mdp.H, mdp.S)), root_of_L=math.sqrt(L))
    simulation = Simulation(built_ins()["ucbvi"], mdp, settings, index, [(monitor, sums)])
    simulation.advance()
    per_visit = 2 * c.H * math.sqrt(c.S * L)
    return {
        "regret": sums.regret,
        "optimism": sums.regret + sums.excess,
        "simulation lemma": sums.bonuses + sums.shifts,
        "Hölder": sums.bonuses + c.H * sums.distances,
        "Lemma 2": (1 + math.sqrt(c.S)) * sums.bonuses,
        "1 + √S ≤ 2√S": 2 * math.sqrt(c.S) * sums.bonuses,
        "Σ 1/√n ≤ 2√N": per_visit * 2 * np.sqrt(simulation.data.visits).sum(),
        "Cauchy–Schwarz": per_visit * 2 * c.H * math.sqrt(c.S * c.A * c.K),
        "bad event, 2δKH": regret_as_proved(c),
        "constant as stated": ucbvi.regret_bound(c),
    }


@falls_back
def waterfall(
    algorithm: str,
    mdp: MDP | str,
    *,
    epsilon: float = 0.1,
    delta: float = 0.1,
    episodes: int = _EPISODES,
    runs: int | None = None,
    seed: int = 0,
) -> Waterfall:
    """Rebuild a bound from the true value, one step of its proof at a time, on the data of real runs.

    Parameters
    ----------
    algorithm : {"rf-express", "rf-pinsker", "ucbvi"}
        The first two give their error bound at the stop, for the worst policy and reward. UCB-VI gives its regret.
    mdp : MDP or str
        A model, or its SPEC.
    epsilon, delta : float
        For an error bound. The regret bound fixes δ = 1/(KH).
    episodes : int
        K, for the regret bound. Every episode is played.
    runs : int, optional
        By default 8 for an error bound, and 2 for the regret.
    seed : int

    Returns
    -------
    Waterfall
        `factors` maps each step to what it multiplies the bound by, `slack` is their product, and `loosest` names
        the step with the largest.

    Examples
    --------
    >>> import rfcheck
    >>> rfcheck.waterfall("rf-express", "random:S=3,A=2,H=3,seed=0").loosest
    'KL ≤ β(n)/n'
    """
    name = getattr(algorithm, "name", algorithm)
    if name not in CLAIMS or algorithm not in (name, built_ins()[name]):
        raise unknown("built-in with a waterfall", algorithm, CLAIMS)
    model, built_in = resolve(mdp).with_fixed_start(), built_ins()[name]
    indices = range(whole_number("runs", (_ERROR_RUNS if name in CHAINS else _REGRET_RUNS) if runs is None else runs))
    if name in CHAINS:
        settings = checked_settings(
            built_in, model, epsilon=epsilon, delta=delta, seed=seed, engine="batched", eta=_ETA
        )
        played = [Simulation(built_in, model, settings, index) for index in indices]
        chains = [CHAINS[name](stop_of(simulation, model)) for simulation in played]
        return _average(name, model, settings, chains, [simulation.data.episodes for simulation in played])
    K = whole_number("episodes", episodes, 2)
    settings = checked_settings(built_in, model, episodes=K, seed=seed, engine="exact")
    settings = settings.but(delta=ucbvi.regret_delta(settings.context(model)))
    return _average(name, model, settings, [regret_chain(model, settings, index) for index in indices], [K])


def _average(
    algorithm: str, mdp: MDP, settings: Settings, chains: Sequence[Mapping[str, float]], episodes: Sequence[int]
) -> Waterfall:
    """Geometric means keep the product of the factors equal to the slack."""
    steps = tuple(chains[0])
    if not all(value > 0 for chain in chains for value in chain.values()):
        raise InputError(f"On {mdp.name} the {steps[0]} of {algorithm} is 0 in a run, so there is no slack to divide.")
    return Waterfall(
        algorithm=algorithm,
        mdp=mdp.name,
        sizes=(mdp.S, mdp.A, mdp.H),
        engine=settings.describe_engine(),
        runs=len(chains),
        episodes=geometric_mean(episodes),
        steps=steps,
        values=tuple(geometric_mean(chain[step] for chain in chains) for step in steps),
    )


def tasks(scope: Scope) -> Iterator[SectionTask]:
    for name in scope.names:
        if name in CLAIMS and name not in scope.variants:
            yield SectionTask(1, partial(_study, scope, name))


def _study(scope: Scope, name: str) -> Waterfalls:
    runs = math.ceil((_ERROR_RUNS if name in CHAINS else _REGRET_RUNS) * min(scope.effort, 4))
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
    series = _of(report, algorithm) if CLAIMS.get(algorithm) == claim else []
    return f"{series[0].loosest} (×{number(series[0].factors[series[0].loosest], 2)})" if series else NOTHING


def blocks(report: "Report") -> Iterator[Block]:
    if found := [series for algorithm in report.in_depth if (series := _of(report, algorithm.name))]:
        yield Paragraph(
            "Each bound is rebuilt from the true value, one step of its proof at a time, on the data of real runs. "
            "The steps' factors multiply to the slack."
        )
        yield from (_figure(series[0]) for series in found)
        yield Details("The factors at other sizes (S, A, H)", list(map(_factor_table, found)))


def _figure(found: Waterfall) -> Figure:
    sentence = (
        f"The {CLAIMS[found.algorithm]} bound of {found.algorithm} on {found.mdp}, after {number(found.episodes)} "
        f"episodes ({found.engine}). Its slack is {number(found.slack)}."
    )
    return Figure(f"waterfall-{found.algorithm}", sentence, partial(_draw_steps, found), 0.7 + 0.22 * len(found.steps))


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
