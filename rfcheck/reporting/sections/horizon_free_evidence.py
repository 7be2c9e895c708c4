"""Whether a variant of RF-Express can be horizon-free when rewards total at most 1, with SSTP beside the variants."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from rfcheck.algorithms.algorithm import Algorithm
from rfcheck.algorithms.horizon_free import CONTROL, VARIANTS
from rfcheck.algorithms.sstp import SSTP
from rfcheck.checking.check import run_check
from rfcheck.checking.playing import play_run
from rfcheck.checking.request import Request
from rfcheck.checking.results import Result, claim_verdicts
from rfcheck.checking.stored import Record
from rfcheck.claims.case import Case
from rfcheck.claims.known_claims import claims_made
from rfcheck.claims.monitor import Detail, Measurement
from rfcheck.engine.settings import Settings
from rfcheck.judge import thresholds
from rfcheck.judge.growth import fit_exponent
from rfcheck.mdp.model import MDP
from rfcheck.reporting.document import Block, Canvas, Figure, Paragraph, Table
from rfcheck.reporting.section import Scope, Section, SectionTask
from rfcheck.reporting.wording import number

if TYPE_CHECKING:
    from rfcheck.reporting.report import Report

HORIZONS = (4, 8, 16, 32, 64, 128, 256)
_FITTED = 4  # the longest horizons
_EPSILON, _ETA, _RUNS = 0.25, 0.2, 3
_SSTP = SSTP()


def models(H: int) -> tuple[MDP, MDP]:
    """Pooling gains nothing at a state that is met once an episode. Errors add up at one that leaks at every step."""

    def model(name: str, rate: float) -> MDP:
        start = [[1 - rate, rate / 2, rate / 2], [1 - rate, rate / 4, 3 * rate / 4]]
        return MDP([[start, [[0.0, 1.0, 0.0]] * 2, [[0.0, 0.0, 1.0]] * 2]] * H, name=name)

    return model("fork", 1.0), model("leak", 1 / H)


class Growth(Record):
    algorithm: str
    mdp: str
    horizons: tuple[int, ...]
    episodes: tuple[float, ...]  # the geometric mean over runs
    power: float
    interval: tuple[float, float]
    unsatisfied: int = 0  # runs in which the certificate was violated, or undecided


class HorizonFree(Record):
    results: tuple[Result, ...] = ()  # of the certificates' checks
    growths: tuple[Growth, ...] = ()


def judge(scope: Scope, index: int) -> HorizonFree:
    """The default check of one variant's certificate."""
    request = Request((*VARIANTS, CONTROL)[index], scope.delta, seed=scope.seed, effort=scope.effort)
    return HorizonFree(results=run_check(request, claims_made(request.algorithm, ["value-error"])).results)


def measure_variant(scope: Scope, index: int, model: int) -> HorizonFree:
    """Its stopping times, with the certificate followed along each run."""
    algorithm, horizons = VARIANTS[index], _horizons(scope)
    runs = [[_play(algorithm, "value-error", models(H)[model], scope, run) for run in range(_RUNS)] for H in horizons]
    unsatisfied = sum(run.finding != "satisfied" for row in runs for run in row)
    return _growth(algorithm.name, model, horizons, [[run.episodes for run in row] for row in runs], unsatisfied)


def measure_sstp(scope: Scope, model: int) -> HorizonFree:
    """The episodes that it needs: its phases are as long as a formula says, so they are shortened until it fails."""
    horizons = _horizons(scope)
    episodes = [[fewest_episodes(models(H)[model], scope, run) for run in range(_RUNS)] for H in horizons]
    return _growth("sstp", model, horizons, episodes, 0)


def fewest_episodes(mdp: MDP, scope: Scope, index: int) -> int:
    """Of the run with the shortest phases, to within 19%, whose data set meets SSTP's condition."""
    length, step = 2.0**-8, 4.0
    while True:
        run = _play(_SSTP.with_constants(length=length * step), "dataset-condition", mdp, scope, index)
        if run.finding != "satisfied":
            length *= step
        elif step < 1.2:
            return run.episodes
        else:
            step **= 0.5


def _horizons(scope: Scope) -> tuple[int, ...]:
    return HORIZONS if scope.effort >= 1 else HORIZONS[:_FITTED]


def _play(algorithm: Algorithm, claim: str, mdp: MDP, scope: Scope, index: int) -> Measurement:
    engine, eta = ("batched", _ETA) if algorithm.batchable else ("exact", None)
    epsilon = _EPSILON * (1 + index / 25)  # so that the ends of batches do not line up
    (made,) = claims_made(algorithm, [claim])
    settings = Settings(engine, scope.delta, scope.seed, epsilon=epsilon, eta=eta)
    return play_run([Case(algorithm, made, mdp, settings)], index, Detail.VERDICT)[0]


def _growth(name: str, model: int, horizons: tuple[int, ...], runs: list[list[int]], unsatisfied: int) -> HorizonFree:
    logs = np.log(np.maximum(runs, 1))
    power, interval = fit_exponent(np.array(horizons[-_FITTED:], float), logs[-_FITTED:])
    fit = {"episodes": np.exp(logs.mean(axis=1)).tolist(), "power": power, "interval": interval}
    mdp = models(1)[model].name
    return HorizonFree(growths=(Growth(algorithm=name, mdp=mdp, horizons=horizons, unsatisfied=unsatisfied, **fit),))


def tasks(scope: Scope) -> Iterator[SectionTask]:
    yield from (SectionTask(10, partial(judge, scope, index)) for index in range(len(VARIANTS) + 1))
    for model in range(2):
        yield from (SectionTask(10, partial(measure_variant, scope, index, model)) for index in range(len(VARIANTS)))
        yield SectionTask(20, partial(measure_sstp, scope, model))


def blocks(report: "Report") -> Iterator[Block]:
    record: HorizonFree = report.sections["horizon-free"]
    horizons = record.growths[0].horizons
    yield Paragraph(
        "Can a variant of RF-Express do without H when rewards total at most 1? This is evidence, and no proof. Each "
        "certificate gets the default check, where holds needs a bound below 1. The power of H is fitted to the "
        f"episodes at H = {horizons[-_FITTED]} to {horizons[-1]}, at ε near {_EPSILON}, from {_RUNS} runs each "
        f"(η = {_ETA}), and is shown with its {thresholds.GROWTH_CONFIDENCE:.0%} interval. A logarithm reads as a "
        "small power. The last variant is a control that should be refuted. sstp is a reconstruction, whose schedule "
        "has three logarithms. "
        "Its episodes are the fewest with which its data set meets its condition."
    )
    rows = []
    for name in (*(variant.name for variant in VARIANTS), CONTROL.name, "sstp"):
        verdicts = claim_verdicts([result for result in record.results if result.algorithm == name])
        growths = [growth for growth in record.growths if growth.algorithm == name]
        powers = [f"{g.power:.2f} ({g.interval[0]:.2f} to {g.interval[1]:.2f})" for g in growths] or ["–"] * 2
        doubts = f", but not in {n} of the timed runs" if (n := sum(g.unsatisfied for g in growths)) else ""
        most = max((growth.episodes[-1] for growth in growths), default=None)
        rows.append((name, verdicts.get("value-error", "–") + doubts, *powers, number(most)))
    yield Table(("algorithm", "certificate", "power on fork", "power on leak", f"episodes at H = {horizons[-1]}"), rows)
    yield Figure("horizon-free", "Episodes against the horizon. A flat line is horizon-free.", partial(_draw, record))


def _draw(record: HorizonFree, canvas: Canvas) -> None:
    names = [mdp.name for mdp in models(1)]
    panels = dict(zip(names, canvas.subplots(1, 2, sharey=True), strict=True))
    for growth in record.growths:
        axes = panels[growth.mdp]
        axes.loglog(growth.horizons, growth.episodes, "o-", markersize=3, label=growth.algorithm)
        axes.set(title=growth.mdp, xlabel="H", xticks=growth.horizons, xticklabels=growth.horizons)
        axes.minorticks_off()
    panels[names[0]].set_ylabel("episodes")
    panels[names[1]].legend(loc="center left", bbox_to_anchor=(1, 0.5))


SECTIONS = (Section(id="horizon-free", title="Horizon-free exploration", position=66, tasks=tasks, blocks=blocks),)
